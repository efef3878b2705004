"""Telling from a result's text that a call failed, by the shipped cues."""

from oat._features.cues import shipped_cues


def reports_failure(result: str) -> bool:
    return shipped_cues(1).reports_failure(result)
