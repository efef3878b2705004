"""The texts that a peer of oat embeds."""

from __future__ import annotations

from collections.abc import Iterable

import msgspec

from oat import Run
from oat._io.text import clip

LONGEST_TEXT = 1_200
"""As much as oat embeds of a text."""


def step_texts(runs: Iterable[Run]) -> list[str]:
    """Two for each step: what the agent did, and what came back."""
    texts = []
    for run in runs:
        for step in run.steps:
            calls = (f"{call.name} {msgspec.json.encode(call.arguments).decode()}" for call in step.calls)
            results = (call.result or "" for call in step.calls)
            texts += [" ".join([*calls, step.text or step.reasoning]), " ".join([*results, step.reply])]
    return [clip(text, LONGEST_TEXT) for text in texts]
