"""What a model is, in plain values."""

from __future__ import annotations

from typing import Any

from oat._model.format import version_of
from oat._model.parts import DefaultMethod
from oat._model.scorer import Scorer


def describe(scorer: Scorer) -> dict[str, Any]:
    parts = scorer.parts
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
        "steps": parts.corpus.steps,
        "left_out": parts.corpus.left_out,
        "task_ids": len(parts.library.by_task),
        "kinds": sorted(name for name in kinds if not name.endswith("…")),
        "stakes": dict(parts.declared),
        "calibration_runs": len(calibration),
        "calibration_runs_with_precedent": int(calibration.has_precedent.sum()),
        "pooled_calibration": calibration.pooled,
        "smallest_alpha": 1 / (len(calibration) + 1),
        "adapted": parts.offsets is not None,
        "search": "approximate" if len(parts.library.centroids) else "exact",
    }
