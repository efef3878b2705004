"""Which runs may be compared: those of one task, or else those with similar requests."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from oat._arrays import Flags, Ints
from oat._data.runs import Run
from oat_embed import Words

_ENOUGH_MIXED_TASKS = 10
_LARGEST_GROUP = 12
_LONGEST_REQUEST = 6_000
_SHORTEST_IDENTIFYING_REQUEST = 40
"""A shorter one may be a greeting that many tasks share."""


@dataclass(frozen=True)
class Stratum:
    """Units of both sides that would be interchangeable if the sides did not differ. A unit is a list of runs."""

    units: list[list[int]]
    is_one_task: bool
    """Each unit is then one run. Otherwise each is a task, all of whose runs are on one side."""

    @property
    def runs(self) -> list[int]:
        return [run for unit in self.units for run in unit]


def identifying_request(run: Run) -> str | None:
    """The request, if it is long enough to stand in for a task id."""
    return run.task if len(run.task) >= _SHORTEST_IDENTIFYING_REQUEST else None


def strata_of(runs: Sequence[Run], is_case: Flags) -> list[Stratum]:
    tasks: dict[str | int, list[int]] = {}
    for number, run in enumerate(runs):
        tasks.setdefault(run.task_id or identifying_request(run) or number, []).append(number)

    parts = [part for members in tasks.values() for part in _by_set_up(members, runs)]

    def is_mixed(members: list[int]) -> bool:
        return 0 < int(is_case[members].sum()) < len(members)

    strata = [Stratum([[run] for run in members], True) for members in parts if is_mixed(members)]
    # Similar tasks still ask for different things, so a repeated task with one outcome is used only as a last resort.
    has_enough = len(strata) >= _ENOUGH_MIXED_TASKS
    others = [members for members in parts if len(members) == 1 or not (has_enough or is_mixed(members))]
    for group in _similar_requests([runs[members[0]].task[:_LONGEST_REQUEST] for members in others]):
        stratum = Stratum([others[task] for task in group], False)
        if is_mixed(stratum.runs):
            strata.append(stratum)
    return strata


def _by_set_up(members: list[int], runs: Sequence[Run]) -> list[list[int]]:
    """A task may be run both with a person and without, and the agent then has other tools to call."""
    alone = [number for number in members if not any(step.reply for step in runs[number].steps)]
    together = sorted(set(members) - set(alone))
    is_same_request = {runs[number].task for number in alone} & {runs[number].task for number in together}
    return [alone, together] if min(len(alone), len(together)) > 1 and not is_same_request else [members]


def _similar_requests(requests: list[str]) -> Iterator[list[int]]:
    """Small groups, by Ward's clustering of TF-IDF vectors. The sides play no part in forming them."""
    if len(requests) <= _LARGEST_GROUP:
        yield list(range(len(requests)))
        return
    from scipy.cluster.hierarchy import to_tree, ward
    from scipy.spatial.distance import squareform

    pending = [to_tree(ward(squareform(_distances(requests), checks=False)))]
    while pending:
        node = pending.pop()
        if node.count <= _LARGEST_GROUP:
            yield node.pre_order()
        else:
            pending += node.left, node.right


def _distances(requests: list[str]) -> np.ndarray:
    from scipy.sparse import csr_array

    words = Words(requests)
    owners: Ints = np.repeat(np.arange(len(requests)), np.diff(words.bounds))
    # Ids and amounts differ between requests that ask for the same thing.
    distinct, columns = np.unique(words.hashes[~words.is_value], return_inverse=True)
    cells = np.ones(len(columns), np.float32), (owners[~words.is_value], columns)
    has_word = csr_array(cells, (len(requests), len(distinct))).sign()
    users = has_word.sum(axis=0)
    rarity = np.where(users > 1, np.log((len(requests) + 1) / users), 0)
    vectors = has_word.multiply(rarity.astype(np.float32)).tocsr()
    products = (vectors @ vectors.T).toarray()
    lengths = np.sqrt(np.maximum(products.diagonal(), 1e-9))
    products /= lengths[:, None] * lengths
    # Ties, as between equal requests, would give one long chain in place of groups.
    jitter = np.random.default_rng(0).random(products.shape, np.float32) * np.float32(1e-4)
    distances: np.ndarray = np.sqrt(np.maximum(2 - 2 * products, 0) + jitter)
    return distances
