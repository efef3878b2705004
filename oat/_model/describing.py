"""What a model is, in plain values."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from oat._data.held import Origin
from oat._model.format import VERSION, stamp_of
from oat._model.parts import DefaultMethod, ModelParts
from oat._model.scorer import Scorer
from oat._model.source import Source

if TYPE_CHECKING:
    from oat._model.episodes.parts import EpisodeParts


def describe(scorer: Scorer) -> dict[str, Any]:
    parts = scorer.stored
    if not isinstance(parts, ModelParts):
        return _of_episodes(scorer, parts)
    calibration, method, source = parts.calibration, parts.method, parts.source
    kinds = method.learned.ensemble.classes.names if isinstance(method, DefaultMethod) else []
    carried = source.carried and source.carried.classifier
    return {
        "fingerprint": scorer.fingerprint,
        "format_version": VERSION,
        "feature_version": stamp_of(parts),
        "method": "default" if isinstance(method, DefaultMethod) else "paper",
        "encoder": source.recipe.encoder or "the user's own",
        "encoder_revision": source.recipe.revision or "none",
        "seed": source.recipe.seed,
        "successes": len(parts.library),
        "failures": len(source.failures) + (carried.failures if carried else 0),
        "outcomes": outcomes_of(source),
        "steps": source.successes.steps,
        "left_out": source.left_out,
        "task_ids": len(parts.library.by_task),
        "kinds": sorted(name for name in kinds if not name.endswith("…")),
        "stakes": dict(parts.declared),
        "masks": list(source.recipe.masks),
        "rules": [rule.name for rule in source.recipe.rules],
        "calibration_runs": len(calibration),
        "calibration_runs_with_precedent": int(calibration.has_precedent.sum()),
        "pooled_calibration": calibration.pooled,
        "smallest_alpha": 1 / (len(calibration) + 1),
        "ungraded": calibration.ungraded,
        "adapted": parts.offsets is not None,
        "search": "approximate" if len(parts.library.centroids) else "exact",
    }


def outcomes_of(source: Source) -> dict[str, dict[str, int]]:
    """For each place that outcomes came from, how many of the held runs succeeded and failed."""
    found = {}
    for origin in Origin.PERSON, Origin.FILE, Origin.JUDGE, Origin.ASSUMED:
        counts = (int((held.origins == origin).sum()) for held in (source.successes, source.failures))
        found[origin.name.lower()] = dict(zip(("successes", "failures"), counts, strict=True))
    found["none"] = {"typical": int((source.successes.origins == Origin.TYPICAL).sum()), "other": len(source.unknown)}
    return {origin: counts for origin, counts in found.items() if any(counts.values())}


def _of_episodes(scorer: Scorer, parts: EpisodeParts) -> dict[str, Any]:
    space, source = parts.detector.space, parts.source
    observed = space.groups["observation"].stop
    return {
        "fingerprint": scorer.fingerprint,
        "format_version": VERSION,
        "method": "episodes",
        "seed": source.recipe.seed,
        "successes": scorer.successes,
        "steps": max(source.successes.steps, int(parts.detector.states.lengths.sum())),
        "left_out": source.left_out,
        "observations": space.names[:observed],
        "actions": space.names[observed:],
        "usual_time_step": space.gap,
        "masks": list(source.recipe.masks),
        "calibration_runs": len(parts.calibration),
        "smallest_alpha": 1 / (len(parts.calibration) + 1),
        "ungraded": parts.calibration.ungraded,
    }
