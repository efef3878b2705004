"""What a run did, as hashes: enough to compare two runs without reading either again."""

from __future__ import annotations

from itertools import islice
from zlib import crc32

import msgspec
import numpy as np
from msgspec.structs import replace

from oat._arrays import Ints
from oat._data.runs import Run
from oat._features.answers import final_answer
from oat._features.arguments import digest, pairing_of
from oat._features.batch import Batch
from oat._features.caching import cached_property
from oat._features.cues import Cues
from oat._features.files import Change, changed_files
from oat._features.kinds import definition_of
from oat._features.steps import Action, StepView, Value
from oat._features.values import Respelled
from oat._io.masking import MASK
from oat_embed import Words
from oat_kernels import NEW_ID, Source

LAST_RESULTS = 4
_MOST_WORDS = 1_000
_MOST_FILES = 24
_SHORT_HASH = 0xFFFFFFFF
_PHRASE_FIRMNESS = 0.3

Files = dict[int, list[tuple[Action, Change]]]
"""By the digest of its name, for each file that a run changed, the calls that made its last content."""


class CallSummary(msgspec.Struct, array_like=True, eq=False, dict=True):
    step: int
    place: int
    """Among its step's calls, as they were written."""
    turn: int
    kind: int
    name: str
    is_command: bool
    """It is one command of a tool that does everything."""
    writes: bool
    failed: bool
    values: dict[str, int]
    """For each argument path, the sum of its values' digests. Free text is left out."""
    firmness: dict[str, float]
    """For each argument that the agent worded itself, how much another wording counts, from 0 to 1."""
    pairing: int = 0
    """For a call with lists, which of their items go together."""

    @property
    def position(self) -> tuple[int, int]:
        return self.step, self.place

    @cached_property
    def identity(self) -> int:
        """Equal for calls that mean the same, within one process."""
        return hash((self.kind, self.pairing, frozenset(self.values.items())))


class RunSummary(msgspec.Struct, array_like=True, dict=True):
    calls: list[CallSummary]
    steps: int = 0
    """Other than retries."""
    answer: str = ""
    requests: list[int] = []
    """The digest of each turn's request."""
    has_request: bool = True
    set_up: int = 0
    last_results: frozenset[int] = frozenset()
    """The words of its last results, as short hashes."""
    files: dict[int, frozenset[int]] = {}
    """For the digest of each file's name, the words that were written to it."""

    @cached_property
    def distinct_calls(self) -> list[CallSummary]:
        """The accepted calls, but for reads that only look at the same thing again."""
        first: dict[object, CallSummary] = {}
        for call in self.calls:
            if not call.failed:
                first.setdefault(call if call.writes or call.is_command else call.identity, call)
        return list(first.values())

    @cached_property
    def identities(self) -> frozenset[int]:
        return frozenset(call.identity for call in self.distinct_calls)

    @cached_property
    def by_kind(self) -> dict[int, list[CallSummary]]:
        calls: dict[int, list[CallSummary]] = {}
        for call in self.distinct_calls:
            calls.setdefault(call.kind, []).append(call)
        return calls


def summarise(batch: Batch, run: int) -> RunSummary:
    return replace(
        summarise_work(batch, run)[0],
        has_request=bool(batch.runs[run].task.strip()),
        set_up=set_up_of(batch.runs[run]),
        last_results=_word_set(last_result_words(batch, run, LAST_RESULTS)),
    )


def summarise_work(batch: Batch, run: int) -> tuple[RunSummary, Files]:
    """The part that scoring a run reads, and the files that it changed. Both are found once."""
    if run not in batch.summaries:
        steps = batch.steps_of(run)
        files = _writes_by_file(steps, batch.cues)
        written = list(files.items())[-_MOST_FILES:]
        summary = RunSummary(
            calls=summarise_calls(steps),
            steps=batch.steps_besides_asides[run],
            answer=final_answer(steps[-1].step),
            requests=[digest(request.text) for request in dict.fromkeys(step.request for step in steps)],
            files={key: _word_set(Words([change.content for _, change in writes]).hashes) for key, writes in written},
        )
        batch.summaries[run] = summary, files
    return batch.summaries[run]


def set_up_of(run: Run) -> int:
    """A digest of the instructions and of the tools on offer."""
    return digest("\0".join([run.context, *sorted(str(definition_of(tool).get("name")) for tool in run.tools)]))


def _writes_by_file(steps: list[StepView], cues: Cues) -> Files:
    writes: Files = {}
    for action in (action for step in steps for action in step.actions):
        for change in changed_files(action.call, action.kind, cues):
            key = crc32(change.name.encode(errors="replace"))
            writes[key] = [*(() if change.is_whole else writes.get(key, ())), (action, change)]
    return writes


def last_result_words(batch: Batch, run: int, count: int) -> Ints:
    texts = [action.result_text for step in batch.steps_of(run) for action in step.actions][-count:]
    return np.concatenate([batch.trace.words.hashes[:0], *map(batch.words_of, texts)])


def short_hashes(hashes: Ints) -> Ints:
    """Half the size to store, and still unlikely to collide within a task."""
    return hashes & _SHORT_HASH


def _word_set(words: Ints) -> frozenset[int]:
    """Where the words are too many, the last ones."""
    latest_first = short_hashes(words[::-1]).tolist()
    distinct = frozenset(latest_first)
    return distinct if len(distinct) <= _MOST_WORDS else frozenset(islice(dict.fromkeys(latest_first), _MOST_WORDS))


def summarise_calls(steps: list[StepView]) -> list[CallSummary]:
    return [_summarised(action) for step in steps for action in step.actions]


def _summarised(action: Action) -> CallSummary:
    values, firmnesses, has_new_id = dict[str, int](), dict[str, float](), False
    for value in action.values:
        has_new_id |= value.is_new_id
        if firmness := _firmness(value):
            values[value.path] = values.get(value.path, 0) + (NEW_ID if value.is_new_id else value.digest)
        if firmness < 1:
            firmnesses[value.path] = firmness
    # Ids that the run made, and its own wording, differ from run to run.
    is_paired = len(action.values) > len(values) and not firmnesses and not has_new_id
    about = action.kind.key, action.tool, action.is_command, action.writes, action.failed
    pairing = pairing_of(action.call.arguments) if is_paired else 0
    return CallSummary(action.step, action.place, action.turn, *about, values, firmnesses, pairing)


def _firmness(value: Value) -> float:
    """How surely a good run would spell the value the same: not at all where the agent worded it itself."""
    # An older model does not know the patterns that hid its values, so a scored run may still show them.
    if MASK in value.text:
        return 0.0
    if value.is_prose:
        return float(value.source == Source.REQUEST)
    is_own_phrase = value.source >= Source.SEVERAL and " " in value.text and not isinstance(value.text, Respelled)
    return _PHRASE_FIRMNESS if is_own_phrase else 1.0
