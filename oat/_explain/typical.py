"""Rewording "successes" as "typical runs", for a model that was fitted on runs with no outcome."""

from __future__ import annotations

import re

from msgspec.structs import replace

from oat._data.diagnosis import Evidence

# What stands in backticks or quotation marks comes from the trace, and is matched only to be passed over.
_CLAIM_OF_SUCCESS = re.compile(r"`[^`]*`|“[^”]*”|\b(?P<claim>[Ss]uccess(?:es|ful)?)\b")
_TYPICAL = {"success": "typical run", "successes": "typical runs", "successful": "typical"}


def about_typical_runs(evidence: Evidence) -> Evidence:
    pattern = evidence.pattern.replace("successes", "typical runs")
    return replace(evidence, pattern=pattern, reason=_CLAIM_OF_SUCCESS.sub(_typical, evidence.reason))


def _typical(match: re.Match[str]) -> str:
    if not (claim := match["claim"]):
        return match[0]
    return _TYPICAL[claim] if claim.islower() else _TYPICAL[claim.lower()].capitalize()
