"""What a report needs to know beyond the diagnoses themselves."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from oat._data.masking import Masker
from oat._features.cues import Cues
from oat._model.scorer import Scorer

_MARKS = "oat-marks.csv"


@dataclass(frozen=True, kw_only=True)
class Origin:
    """Where the diagnoses came from. Each must come with its reasons."""

    alpha: float
    masks: Sequence[str] = ()
    """What the model was told to hide."""
    held_out_scores: Sequence[float] = ()
    """The scores of successes that the model never saw, for the chart."""
    caveats: Sequence[str] = ()
    """Warnings for the top of every view."""
    is_fitted_on_typical_runs: bool = False
    """Whether the model's runs had no outcome, so that the page must not call them successes."""
    compare_with: Scorer | None = None
    """The scorer, if it explained any run with `REASONS_ONLY`. It compares such a run if the page shows it."""
    cues: Cues | None = None
    """The model's phrases that mark a result as an error. None for the shipped ones."""

    @classmethod
    def of(cls, scorer: Scorer, alpha: float) -> Origin:
        return cls(
            alpha=alpha,
            masks=scorer.masks,
            held_out_scores=scorer.held_out_scores(),
            caveats=scorer.caveats(alpha),
            is_fitted_on_typical_runs=scorer.stored.calibration.ungraded,
            compare_with=scorer,
            cues=None if scorer.reads_episodes else scorer.parts.features.cues,
        )


@dataclass(frozen=True)
class Arguments:
    """How the runs were given on the command line, for the commands that the page offers."""

    model: str | None = "MODEL"
    """None where the model was not saved."""
    reading: Sequence[str] = ("RUNS",)
    scoring: Sequence[str] = ()

    def commands(self, masker: Masker) -> dict[str, str]:
        model, marked = self.model or "MODEL", [*self.reading, "--labels", _MARKS]
        commands = {
            "explain": ["explain", model, *self.reading, *self.scoring],
            "fit": ["fit", *marked, *(["--extend", model] if self.model else []), "-o", "marked.oat"],
            "evaluate": ["evaluate", model, *marked, *self.scoring],
        }
        joined = {name: shlex.join(["oat", *map(masker.text, words)]) for name, words in commands.items()}
        return joined | {"marks": _MARKS}
