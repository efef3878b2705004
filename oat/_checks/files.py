"""Did the run leave what the successes of its task left: their words in its files, and in its last results?

There are many good ways to do one thing in a shell, so for a coding agent this says more than its commands do.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from oat._arrays import Ints, Reals, find
from oat._checks.check import Check, Finding, quoted
from oat._data.diagnosis import Quote
from oat._features.averages import Averages
from oat._features.batch import Batch
from oat._precedents.library import Library, common_words
from oat._precedents.summary import LAST_RESULTS, Files, RunSummary, last_result_words, short_hashes
from oat_embed import Words

OMITTED_WORDS = Check("omitted_words", "Writes a file without something that the task names")
OTHER_FILE = Check("other_file", "Changes a file that successes of the task leave alone", sure=True)
CHECKS = OMITTED_WORDS, OTHER_FILE

_OWN_RESULTS = 2 * LAST_RESULTS
"""A good run may check a few more things after it has got what the successes got."""
_STEADYING = 5.0
"""Added to the weight of the expected words, so that a share of very few of them stays small."""
_BY_CHANCE = 0.7
"""About how often a word of the task that one good run writes to a file is left out by another."""
_LONG_WORD = re.compile(r"[^\W_]{4,}")
_MOST_NAMED = 4


def lacking_in_results(batch: Batch, run: int, library: Library, rows: Sequence[int]) -> float:
    own = short_hashes(last_result_words(batch, run, _OWN_RESULTS))
    return _share_lacking(*library.last_results(tuple(rows)), own)


def lacking_in_files(own: RunSummary, successes: Sequence[RunSummary], rarity: Averages) -> float:
    shared = [key for key, words in own.files.items() if words and all(key in other.files for other in successes)]
    return sum(
        _share_lacking(
            *common_words([other.files[key] for other in successes], rarity), np.fromiter(own.files[key], int)
        )
        for key in shared
    )


def _share_lacking(expected: Ints, weights: Reals, own: Ints) -> float:
    return float(weights[find(np.sort(own), expected) < 0].sum() / (weights.sum() + _STEADYING))


def file_findings(task: str, files: Files, successes: Sequence[RunSummary]) -> Iterator[tuple[Check, Finding]]:
    theirs = "the one success of this task" if len(successes) == 1 else f"all {len(successes)} successes of this task"
    for key, all_writes in files.items():
        if not (writes := [write for write in all_writes if not write[0].failed]):
            continue
        action, change = writes[0]
        step, name = action.step, change.name
        quotes = [Quote(step, "arguments", change.path, action.place)]
        if not any(key in success.files for success in successes):
            if not (change.is_whole or change.is_scratch):
                reason = f"It changes {quoted(change.path)}. oat saw no change to a file of that name in {theirs}."
                yield OTHER_FILE, Finding(step, reason, quotes)
        # Two runs may give a scratch file one name by chance.
        elif change.content and all(key in success.files for success in successes) and (name in task or successes[1:]):
            expected = frozenset.intersection(*(success.files[key] for success in successes))
            written = "\n".join(change.content for _, change in writes).lower()
            lacking = [word for key, word in _long_words(task).items() if key in expected and word not in written]
            if lacking:
                listed = ", ".join(map(quoted, lacking[:_MOST_NAMED]))
                reason = f"What it writes to {quoted(name)} lacks {listed}, named in the task and written by {theirs}."
                size = 1 - _BY_CHANCE ** (min(len(lacking), 2) * len(successes))
                yield OMITTED_WORDS, Finding(step, reason, [*quotes, Quote(None, "task", lacking[0])], size=size)


@lru_cache(maxsize=64)
def _long_words(text: str) -> dict[int, str]:
    """Short words turn up in any comment."""
    words = Words([" ".join(_LONG_WORD.findall(text))])
    return dict(zip(short_hashes(words.hashes).tolist(), map(str.lower, words.spellings()), strict=True))
