"""What a model is, in plain values."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from oat._model.format import version_of
from oat._model.parts import DefaultMethod, ModelParts
from oat._model.scorer import Scorer

if TYPE_CHECKING:
    from oat._model.episodes.parts import EpisodeParts


def describe(scorer: Scorer) -> dict[str, Any]:
    parts = scorer.stored
    if not isinstance(parts, ModelParts):
        return _of_episodes(scorer, parts)
    calibration, method = parts.calibration, parts.method
    kinds = method.ensemble.classes.names if isinstance(method, DefaultMethod) else []
    return {
        "fingerprint": scorer.fingerprint,
        "format_version": version_of(parts),
        "feature_version": parts.features.version,
        "method": "default" if isinstance(method, DefaultMethod) else "paper",
        "encoder": parts.encoder_name or "the user's own",
        "seed": parts.corpus.seed,
        "successes": len(parts.library),
        "failures": method.lessons.failures if isinstance(method, DefaultMethod) and method.lessons else 0,
        "steps": parts.corpus.steps,
        "left_out": parts.corpus.left_out,
        "task_ids": len(parts.library.by_task),
        "kinds": sorted(name for name in kinds if not name.endswith("…")),
        "stakes": dict(parts.declared),
        "calibration_runs": len(calibration),
        "calibration_runs_with_precedent": int(calibration.has_precedent.sum()),
        "pooled_calibration": calibration.pooled,
        "smallest_alpha": 1 / (len(calibration) + 1),
        "ungraded": calibration.ungraded,
        "adapted": parts.offsets is not None,
        "search": "approximate" if len(parts.library.centroids) else "exact",
    }


def _of_episodes(scorer: Scorer, parts: EpisodeParts) -> dict[str, Any]:
    space = parts.detector.space
    observed = space.groups["observation"].stop
    return {
        "fingerprint": scorer.fingerprint,
        "format_version": version_of(parts),
        "method": "episodes",
        "seed": parts.corpus.seed,
        "successes": scorer.successes,
        "steps": parts.corpus.steps,
        "left_out": parts.corpus.left_out,
        "observations": space.names[:observed],
        "actions": space.names[observed:],
        "usual_time_step": space.gap,
        "calibration_runs": len(parts.calibration),
        "smallest_alpha": 1 / (len(parts.calibration) + 1),
        "ungraded": parts.calibration.ungraded,
    }
