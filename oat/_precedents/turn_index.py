"""The turns of the successes: the words of each request, and the facts of the steps that answered it."""

from __future__ import annotations

from functools import cached_property

import msgspec
import numpy as np
from numpy.typing import NDArray

from oat._arrays import Ints, Reals, bounds_of, find, firsts, require, sum_by
from oat._features.batch import Batch
from oat_kernels import Fact, KnownFacts, Rows, fact_keys, table_of

MOST_TURNS = 12_000
_MOST_POSTINGS = 600
"""A word in more requests than this says little, and would make search slow."""
_LONGEST_NAME = 80


class KeySets(msgspec.Struct, frozen=True, dict=True):
    """A set of keys for each turn. A member is a place in `keys`."""

    keys: Ints
    members: NDArray[np.int32]
    bounds: Ints

    def __post_init__(self) -> None:
        require(self.keys.ndim == self.members.ndim == self.bounds.ndim == 1 and len(self.bounds), "the turns' axes")
        require(self.bounds[0] == 0 and self.bounds[-1] == len(self.members), "the turns' bounds")
        require((self.bounds[1:] >= self.bounds[:-1]).all(), "the turns' bounds")
        require(((self.members >= 0) & (self.members < len(self.keys))).all(), "the turns and their keys")

    @classmethod
    def of(cls, turns: Ints, keys: Ints, count: int) -> KeySets:
        """`turns` is sorted, and says whose each key is."""
        is_first = firsts(turns, keys)
        distinct, members = np.unique(keys[is_first], return_inverse=True)
        return cls(distinct, members.astype(np.int32), bounds_of(turns[is_first], count))

    def __len__(self) -> int:
        return len(self.bounds) - 1

    @cached_property
    def turns(self) -> Ints:
        return np.repeat(np.arange(len(self)), np.diff(self.bounds))

    def first(self, count: int) -> KeySets:
        end = self.bounds[count]
        return KeySets.of(self.turns[:end], self.keys[self.members[:end]], count)


class TurnIndex(msgspec.Struct, frozen=True, dict=True):
    rows: Ints
    """For each turn, its success's row in the library."""
    tasks: Ints
    weights: Reals
    """The runs of one task share a weight of 1."""
    words: KeySets
    facts: KeySets
    fact_types: Ints
    fact_subjects: Ints
    fact_conditions: Ints
    names: dict[int, str]
    """Of the kinds and the arguments that facts are about."""

    def __post_init__(self) -> None:
        shape = (len(self.words),)
        require(self.rows.shape == self.tasks.shape == self.weights.shape == (len(self.facts),) == shape, "the turns")
        columns = self.fact_types, self.fact_subjects, self.fact_conditions
        require(all(column.shape == self.facts.keys.shape for column in columns), "the facts")
        require(((self.fact_types >= 0) & (self.fact_types < len(Fact))).all(), "the facts and their types")
        require(len(self.facts.keys) and len(self.rows) and (self.weights > 0).all(), "the turns' weights")

    @classmethod
    def of(cls, batch: Batch, rows: Ints, tasks: Ints, weights: Reals) -> TurnIndex:
        """`rows`, `tasks` and `weights` have an entry for each run."""
        turn, facts, (askers, terms) = batch.turn, batch.facts, batch.search_terms
        runs, distinct = (
            batch.run[batch.trace.steps["starts_turn"]],
            facts[np.unique(facts["key"], return_index=True)[1]],
        )
        names = {action.kind.key: action.tool for action in batch.calls}
        for subject, item in distinct[distinct["type"] == Fact.ARGUMENT][["subject", "item"]].tolist():
            names[subject] = batch.values[item].path
        index = cls(
            rows[runs],
            tasks[runs],
            weights[runs],
            KeySets.of(turn[askers], terms, len(runs)),
            KeySets.of(turn[facts["step"]], facts["key"], len(runs)),
            distinct["type"].copy(),
            distinct["subject"].copy(),
            distinct["condition"].copy(),
            {key: name[:_LONGEST_NAME] for key, name in names.items()},
        )
        return index._first(MOST_TURNS) if len(runs) > MOST_TURNS else index

    def _first(self, count: int) -> TurnIndex:
        facts = self.facts.first(count)
        places = np.searchsorted(self.facts.keys, facts.keys)
        return TurnIndex(
            self.rows[:count],
            self.tasks[:count],
            self.weights[:count],
            self.words.first(count),
            facts,
            self.fact_types[places],
            self.fact_subjects[places],
            self.fact_conditions[places],
            self.names,
        )

    def counts(self, sets: KeySets) -> Reals:
        """In how many turns each key is, by weight."""
        return sum_by(sets.members, self.weights[sets.turns], len(sets.keys))  # type: ignore[arg-type]

    @cached_property
    def search(self) -> tuple[Ints, Reals, Rows]:
        """The first three parts of `Turns`."""
        words = self.words
        rarity = np.log((self.weights.sum() + 1.5) / (np.maximum(np.append(self.counts(words), 0), 1) + 0.5))
        rarity = np.maximum(rarity, 1e-3)
        values = rarity[words.members]
        values = values / np.sqrt(sum_by(words.turns, values**2, len(words)))[words.turns]
        order = np.argsort(words.members, kind="stable")
        order = order[np.bincount(words.members)[words.members[order]] <= _MOST_POSTINGS]
        bounds = bounds_of(words.members[order].astype(np.int64), len(words.keys))
        postings = Rows(words.turns[order].astype(np.int32), values[order].astype(np.float32), bounds)
        return table_of(words.keys), rarity, postings

    @cached_property
    def known_facts(self) -> KnownFacts:
        counts = self.counts(self.facts)
        subjects, owners = np.unique(fact_keys(self.fact_types, self.fact_subjects), return_inverse=True)
        # Good and Turing's estimate: the next fact is new as often as an earlier one was the only one of its kind.
        once, all_ = (sum_by(owners, own, len(subjects) + 1) for own in (counts * (counts < 1.001), counts))
        conditions = find(self.facts.keys, self.fact_conditions)
        one_offs = (once + 0.5) / (all_ + 1)
        return KnownFacts(table_of(self.facts.keys), self.fact_types.copy(), conditions, table_of(subjects), one_offs)
