"""Recognising the runs that a model was fitted on, which it would score too kindly."""

from __future__ import annotations

from collections.abc import Iterable

from oat._data.runs import Run
from oat._model.parts import ModelParts
from oat._model.scorer import Scorer
from oat._precedents.library import content_key

_SHARE_OF_LOOKALIKES = 0.8
_COMPARED_CHARACTERS = 20
"""Only the start of each text is compared, because a model from an older release holds only excerpts."""


class FittedRuns:
    def __init__(self, scorer: Scorer) -> None:
        parts = scorer.stored
        self._source, self._is_text = parts.source, isinstance(parts, ModelParts)
        self._keys = set((parts.source.failures.keys if isinstance(parts, ModelParts) else parts.digests).tolist())
        """Episodes and failures are held whole, so their exact content identifies them."""
        self._successes = set(map(_identity, parts.source.successes if self._is_text else ()))

    def __contains__(self, run: Run) -> bool:
        if not self._is_text:
            return content_key(run) in self._keys
        masked = self._source.masked(run)
        return content_key(masked) in self._keys if run.success is False else _identity(masked) in self._successes

    def may_overlap(self, runs: Iterable[Run]) -> bool:
        """Whether some of the runs seem to be the model's successes, perhaps under other ids."""
        if not self._is_text:
            return any(run in self for run in runs)
        identities = {_identity(self._source.masked(run)) for run in runs if run.success is not False}, self._successes
        ours, theirs = ({(name, content) for name, _, content in side} for side in identities)
        # A steady agent repeats itself, so runs with other ids count only if most of them look the same.
        own, held = ({content for _, content in side} for side in (ours, theirs))
        return bool(ours & theirs) or len(own & held) > _SHARE_OF_LOOKALIKES * min(len(own), len(held))


def _identity(run: Run) -> tuple[str, str | None, int]:
    texts = (text for step in run.steps for text in (step.text, *(call.result or "" for call in step.calls)))
    names = (call.name for step in run.steps for call in step.calls)
    return run.id, run.task_id, hash((*(text[:_COMPARED_CHARACTERS] for text in (run.task, *texts)), *names))
