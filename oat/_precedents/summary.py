"""What a run did, as hashes: enough to compare two runs, whatever was cut or masked for display."""

from __future__ import annotations

import re
from collections.abc import Iterator

import msgspec
import numpy as np

from oat._data.runs import Step
from oat._features.arguments import flatten
from oat._features.batch import Batch
from oat._features.roles import Role
from oat_embed import Words

_CLOSING_TAG = re.compile(r"</([\w-]{1,30})>\W*$")
_LONGEST_ANSWER = 300


class CallSummary(msgspec.Struct, array_like=True, gc=False):
    """A call that was not refused."""

    kind: int
    cue: float
    name: str
    is_command: bool
    """It is one command of a tool that does everything."""
    values: dict[int, int]
    """For each argument path, the sum of its values' digests. Free text is left out."""

    @property
    def values_hash(self) -> int:
        """Equal for equal values."""
        return hash(frozenset(self.values.items()))


class RunSummary(msgspec.Struct, array_like=True, gc=False):
    steps: int
    calls: list[CallSummary]
    answer: frozenset[int]
    """The words of its conclusion."""
    told: frozenset[int]
    """The numbers and ids in its last two messages that hold any."""


def summarise(batch: Batch, run: int) -> RunSummary:
    steps = batch.runs[run].steps
    calls = range(batch.calls_of_run[run], batch.calls_of_run[run + 1])
    summaries = [
        summary
        for call, summary in zip(calls, summarise_calls(batch, calls), strict=True)
        if not batch.call_failed[call]
    ]
    answer = conclusion(steps[-1])
    return RunSummary(
        len(steps), summaries, frozenset(Words([answer]).hashes.tolist() if answer else ()), _told(batch, run)
    )


def _told(batch: Batch, run: int) -> frozenset[int]:
    span = slice(*batch.words_of_run[run : run + 2])
    words = np.flatnonzero(batch.words.is_value[span] & (batch.word_role[span] == Role.SAID)) + span.start
    steps = batch.step_of_words(words)
    return frozenset(batch.words.hashes[words[np.isin(steps, np.unique(steps)[-2:])]].tolist())


def summarise_calls(batch: Batch, calls: range) -> Iterator[CallSummary]:
    bounds = batch.values_of_call[calls.start : calls.stop + 1]
    span = slice(bounds[0], bounds[-1])
    columns = batch.value_slot[span].tolist(), batch.value_digest[span].tolist(), batch.value_is_prose[span].tolist()
    rows, offsets = list(zip(*columns, strict=True)), (bounds - bounds[0]).tolist()
    for number in range(len(calls)):
        values: dict[int, int] = {}
        for slot, digest, is_prose in rows[offsets[number] : offsets[number + 1]]:
            if not is_prose:
                values[slot] = values.get(slot, 0) + digest
        kind = batch.call_kinds[calls.start + number]
        yield CallSummary(kind.key, kind.changes, kind.name, kind.key != kind.family, values)


def conclusion(last: Step) -> str:
    """The answer a run ends on: the last tagged span or the last line. A run that ends in talk has none."""
    if last.reply:
        return ""
    text = last.text
    if last.calls:
        text = "\n".join(value for path, value in flatten(last.calls[-1].arguments) if "answer" in path.lower())
    text = text.rstrip()[-2000:]
    if (tag := _CLOSING_TAG.search(text)) and (opening := text.rfind(f"<{tag[1]}>")) >= 0:
        return text[opening + len(tag[1]) + 2 : tag.start()].strip()[:_LONGEST_ANSWER]
    return text.rpartition("\n")[2].strip()[-_LONGEST_ANSWER:]
