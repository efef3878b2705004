"""Telling from a result's text that a call failed, since most traces have no error flag."""

from __future__ import annotations

import re

_OPENS_WITH_ERROR = re.compile(
    r"""[\s<\[{"'*]*(?:\w*(?:error|exception)\b(?!s?["']?:\s*(?:null|none|false|""|''|\[\]|0\b))|fatal\b|failed\b"""
    r"""|invalid\b|permission denied|(?:success|ok)["']:\s*false|status["']:\s*["'](?:error|fail))""",
    re.IGNORECASE,
)
_BAD_STATUS = re.compile(r"(?:[Ee]xit|eturn|xited with)[ _]?(?:[Cc]ode|status)\W{1,4}[1-9]")
_TRACEBACK = "Traceback (most recent call last)"


def reports_crash(text: str) -> bool:
    """A program's failure, in words that no person would use in a reply."""
    head = text[:300]
    return _TRACEBACK in head or (("ode" in head or "status" in head) and _BAD_STATUS.search(head) is not None)


def reports_failure(result: str) -> bool:
    return _OPENS_WITH_ERROR.match(result, 0, 120) is not None or reports_crash(result)
