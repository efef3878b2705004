"""Telling formats apart by their content."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from itertools import chain, islice
from typing import Any, Literal

from oat._data.readers.format import Format
from oat._data.readers.formats import arrays, built_in, candidates
from oat._data.readers.messages import is_message
from oat._data.readers.options import ReadOptions
from oat._data.readers.values import Json, items, mapping

LOOKAHEAD = 64
"""A log may open with this many records of bookkeeping."""
_VOTES = 5

Layout = Format | Literal["runs", "turns"] | None
"""How records make runs: each by itself, as the turns of one conversation, or as a log of some format."""


def format_of(record: Json, options: ReadOptions) -> Format | None:
    formats: Iterable[Format] = chain(options.readers, candidates(record))
    fallback = arrays.FORMAT if options.columns else None
    if options.format is not None:
        formats = [known for known in (*options.readers, *built_in()) if known.name == options.format]
        fallback = formats[0]
    with suppress(RecursionError):
        for known in formats:
            if known.detect(record):
                return known
    return fallback


def layout(records: Iterable[Any], options: ReadOptions) -> Layout:
    """The layout that most of the first recognised records have, so that a stray one cannot decide it."""
    votes = list(islice(filter(None, (_layout_of(record, options) for record in records)), _VOTES))
    if votes.count("runs") * 2 > len(votes):
        return "runs"
    return next((vote for vote in votes if isinstance(vote, Format)), "turns" if votes else None)


def _layout_of(record: Any, options: ReadOptions) -> Layout:
    if isinstance(record, list):
        if _is_pair(record):
            return "turns"
        inner = (entry for entry in record[:LOOKAHEAD] if isinstance(entry, dict) or _is_pair(items(entry)))
        return "runs" if layout(inner, options) else None
    if not isinstance(record, dict):
        return None
    known = format_of(record, options)
    if known and known.is_log:
        return known
    is_turn = (is_message(record) and not record.get("choices")) or ("from" in record and "value" in record)
    if is_turn and known not in options.readers:
        return "turns"
    return "runs" if known else None


def _is_pair(record: list[Any]) -> bool:
    """LangChain's (role, text), or the (action, observation) of an old OpenHands history."""
    if len(record) != 2:
        return False
    is_event = "action" in mapping(record[0]) and "observation" in mapping(record[1])
    return is_event or (isinstance(record[0], str) and is_message({"type": record[0], "content": ""}))
