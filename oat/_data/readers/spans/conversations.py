"""Which traces make one run: those of a session, and model calls that each repeat the conversation so far."""

from __future__ import annotations

import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import groupby, takewhile
from typing import NamedTuple, TypeVar

import msgspec

from oat._data.readers.jsontext import arguments
from oat._data.readers.messages import content_of, is_item, is_turn, opened, role_of
from oat._data.readers.spans.span import Span
from oat._data.readers.values import Json, string

_T = TypeVar("_T")
# What the agent was told, and what it answered.
_EXCHANGE = 2


class Link(msgspec.Struct, frozen=True):
    """Where a trace fits into a conversation. Each number is a hash of one party's turn."""

    before: list[int]
    """The history that its first call was given, up to the agent's last turn."""
    after: list[int]
    """The history once its last call has answered."""
    start: int
    end: int
    """When its last call started."""
    is_client_only: bool = True
    """Whether only the model's client was instrumented, so that no span stands for a run."""

    def then(self, later: Link) -> Link:
        return Link(self.before, later.after, self.start, later.end, self.is_client_only and later.is_client_only)


def exchange_key(history: list[int]) -> str | None:
    """A key made of the last exchange, so it is equal for any two histories that may overlap."""
    return str(history[-_EXCHANGE:]) if len(history) >= _EXCHANGE else None


def overlap(earlier: Link, later: Link) -> int:
    """How many turns show that `later` continues `earlier`; 0 if it does not."""
    pairs = zip(reversed(earlier.after), reversed(later.before), strict=False)
    shared = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
    lengths = {len(earlier.after), len(later.before)}
    # A sliding window, or a limit on attributes, takes the oldest turns and may leave half of one.
    needed = min(lengths) - (len(lengths) > 1)
    return shared if shared >= max(needed, _EXCHANGE) and earlier.end <= later.start else 0


def is_client_only(span: Span) -> bool:
    """Whether this is a model call, or a span that says nothing of a run, such as an HTTP request's."""
    return span.kind == "model" or (span.kind == "other" and span.given is None and span.returned is None)


def link_of(spans: list[Span]) -> Link | None:
    calls = sorted((span for span in spans if span.kind == "model"), key=lambda span: span.start)
    if not calls:
        return None
    first, last = calls[0], calls[-1]
    # A call that failed passes its history on to the retry.
    before, after = _history(first.inputs), _history(last.inputs + last.outputs)
    return Link(before, after, first.start, last.start, all(map(is_client_only, spans)))


def is_lone_tool(spans: list[Span]) -> bool:
    """Whether a trace is one tool's call, made outside any run's span. The model's next input has its result."""
    return [span.kind for span in spans if span.kind != "other" or span.outputs] == ["tool"]


class Outline(NamedTuple):
    """All that is needed of a trace to say which run it belongs to."""

    start: int
    session: str | None
    link: Link | None
    is_lone_tool: bool


def outline_of(spans: list[Span], session: str | None) -> Outline:
    link = link_of(spans) if not session and all(map(is_client_only, spans)) else None
    return Outline(min(span.start for span in spans), session, link, not session and is_lone_tool(spans))


def conversations(traces: Mapping[_T, Outline]) -> list[list[_T]]:
    """The traces of each run, all in order of time."""
    runs: list[list[_T]] = []
    by_session: dict[str, list[_T]] = {}
    open_ends: defaultdict[str | None, list[tuple[Link, list[_T]]]] = defaultdict(list)
    has_chains = False
    for trace, (_, session, link, _) in sorted(traces.items(), key=lambda pair: pair[1].start):
        run: list[_T] = []
        if session:
            run = by_session.setdefault(session, run)
        elif link:
            run = _take_continued(open_ends[exchange_key(link.before)], link)
            has_chains = has_chains or bool(run)
            if key := exchange_key(link.after):
                open_ends[key].append((link, run))
        if not run:
            runs.append(run)
        run.append(trace)
    return [run for run in runs if not (has_chains and traces[run[0]].is_lone_tool)]


def _take_continued(ends: list[tuple[Link, list[_T]]], link: Link) -> list[_T]:
    """Remove and return the conversation that `link` continues. Of several that fit equally, take the latest."""
    best, place = 0, None
    for n in reversed(range(len(ends))):
        if (shared := overlap(ends[n][0], link)) > best:
            best, place = shared, n
        if best == len(link.before):
            break
    return [] if place is None else ends.pop(place)[1]


def _history(messages: list[Json]) -> list[int]:
    spoken = (message for message in map(opened, messages) if role_of(message) not in ("system", "instructions"))
    turns = [(is_own, _answer_key(turn) if is_own else _request_key(turn)) for is_own, turn in groupby(spoken, is_turn)]
    if turns and not turns[-1][0]:
        turns.pop()
    return [zlib.crc32(msgspec.json.encode(turn, order="sorted")) for turn in turns]


def _answer_key(messages: Iterable[Json]) -> object:
    """The part of an answer that every client repeats unchanged: the calls, or else the text."""
    calls, texts = [], []
    for message in messages:
        text, _, made, _ = content_of(message)
        texts.append(text)
        calls += [(string(call.name), arguments(call.arguments)) for call in made]
        if is_item(message) and message.get("name"):
            calls.append((string(message["name"]), arguments(message.get("arguments"))))
    return calls or "".join(texts).strip()


def _request_key(messages: Iterable[Json]) -> object:
    *_, last = messages
    text, _, _, results = content_of(last)
    return text, [result.text for result in results], string(last.get("output"))
