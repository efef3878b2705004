"""Which runs a model can be fitted on, and what that means for the results."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from oat._data.runs import Run
from oat._io.text import counted

_FEWEST_TO_FIT = 2
_FEWEST_TO_CALIBRATE = 9
"""With fewer successes, no run can be flagged at the default alpha."""
_FEWEST_TO_TRIM = 12


class Basis(Enum):
    SUCCESSES = auto()
    FEW_SUCCESSES = auto()
    TYPICAL_RUNS = auto()
    """The successes, if any, and all but the most unusual of the runs with no outcome."""
    NOTHING = auto()


@dataclass(frozen=True)
class Outcomes:
    successes: int
    failures: int
    ungraded: int
    passed_by_judge: int
    judged: int

    @classmethod
    def of(cls, runs: Sequence[Run]) -> Outcomes:
        outcomes = [run.success for run in runs]
        verdicts = [run.success for run in runs if run.grade and run.grade.by == "judge"]
        return cls(
            outcomes.count(True), outcomes.count(False), outcomes.count(None), verdicts.count(True), len(verdicts)
        )

    @property
    def basis(self) -> Basis:
        # A judge that saw only a few runs saw the odd ones, so those it passed do not show what is usual.
        if self.successes - self.passed_by_judge * (self.ungraded > self.passed_by_judge) >= _FEWEST_TO_CALIBRATE:
            return Basis.SUCCESSES
        if self.successes + self.ungraded >= _FEWEST_TO_TRIM:
            return Basis.TYPICAL_RUNS
        return Basis.FEW_SUCCESSES if self.successes >= _FEWEST_TO_FIT else Basis.NOTHING

    def __str__(self) -> str:
        counts = {"succeeded": self.successes, "failed": self.failures, "with no outcome": self.ungraded}
        told = ", ".join(f"{count:,} {words}" for words, count in counts.items() if count)
        return f"{told} (a judge graded {self.judged:,})" if self.judged else told

    def need(self) -> str:
        return (
            f"a model needs {_FEWEST_TO_FIT} successes, or {_FEWEST_TO_TRIM} runs that are not known to have failed, "
            f"and the input has {self}"
        )

    def caveat(self, fitted: int, has_votes: bool) -> str | None:
        """Why the results are not calibrated, and what was left out."""
        known = {0: "no run is", 1: "only 1 run is"}.get(self.successes, f"only {self.successes} runs are")
        if self.basis == Basis.TYPICAL_RUNS and self.judged:
            return (
                f"a judge graded {counted(self.judged, 'run')}, and may have erred. The most typical of the others "
                "stand in for successes, so the false alarm rate is only an estimate."
            )
        if self.basis == Basis.TYPICAL_RUNS:
            return (
                f"{known} known to have succeeded, so the {fitted:,} most typical "
                "runs stand in for successes. Scores are not calibrated: --alpha sets the least share that is "
                "flagged, and a mistake that most runs make is not seen. Give outcomes with --labels FILE, or mark "
                "runs in the report."
            )
        if self.basis == Basis.FEW_SUCCESSES and has_votes:
            return (
                f"{known} known to have succeeded, which is too few to calibrate on. Scores rank the runs, and a run "
                "is flagged if it differs much from the others of its task. "
                f"Alpha 0.1 needs {_FEWEST_TO_CALIBRATE} successes."
            )
        if self.basis == Basis.NOTHING:
            left = "Runs of one task were compared, and all" if has_votes else "Runs"
            return (
                f"{self.need()}. {left} were checked for loops and for calls that failed and never worked later. "
                "Every check that needs successes, such as of the order of calls or of their values, was left out."
            )
        return None
