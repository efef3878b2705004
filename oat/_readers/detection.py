"""Telling formats apart by their content."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oat._readers.format import Format
from oat._readers.messages import is_message
from oat._readers.options import ReadOptions
from oat._readers.values import Json, mapping

LOOKAHEAD = 64
"""A log may open with this many records of bookkeeping."""


def format_of(record: Json, options: ReadOptions) -> Format | None:
    formats = options.formats
    return next((known for known in formats if known.detect(record)), formats[0] if options.format else None)


def is_turn(record: Any) -> bool:
    """Whether this is one message of a conversation, and not a run."""
    return is_message(record) or (isinstance(record, dict) and "from" in record and "value" in record)


def layout(records: Sequence[Any], options: ReadOptions) -> Format | str | None:
    """How records make runs: "runs", each by itself; "turns", as one conversation; or as a log of some format.

    None where no record says.
    """
    for record in records[:LOOKAHEAD]:
        if isinstance(record, list):
            if _is_pair(record):
                return "turns"
            if layout([inner for inner in record[:LOOKAHEAD] if isinstance(inner, dict)], options) is not None:
                return "runs"
        elif isinstance(record, dict):
            known = format_of(record, options)
            if known and known.is_log:
                return known
            if is_turn(record) and not _is_response(record) and known not in options.readers:
                return "turns"
            if known:
                return "runs"
    return None


def _is_pair(record: list[Any]) -> bool:
    """LangChain's (role, text), or the (action, observation) of an old OpenHands history."""
    if len(record) != 2:
        return False
    is_event = "action" in mapping(record[0]) and "observation" in mapping(record[1])
    return is_event or (isinstance(record[0], str) and is_message({"type": record[0], "content": ""}))


def _is_response(record: Json) -> bool:
    return bool(record.get("choices"))
