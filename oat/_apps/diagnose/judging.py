"""Diagnosing with a judge: a few rounds of choosing runs, asking about them, and learning from the verdicts."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from oat._apps.diagnose.findings import Diagnosed
from oat._apps.judge.connection import Connection
from oat._apps.judge.excerpt import excerpt_of
from oat._apps.judge.journal import Journal
from oat._apps.judge.judging import Judge
from oat._apps.judge.options import DEFAULT_EXCERPT_CHARS, GateOptions, suspects_in
from oat._apps.judge.results import Pick
from oat._data.diagnosis import Diagnosis
from oat._data.masked_diagnosis import masked_diagnosis
from oat._data.masking import Masker
from oat._data.runs import Run, Skipped
from oat._errors import OatError
from oat._io.text import counted, one_line
from oat._model.fitting import FitOptions

_MOST_ROUNDS = 3
_LEAST_A_ROUND = 10
_CONCURRENCY = 4
_Score = Callable[[list[Run | Skipped], Diagnosed | None], Diagnosed]


@dataclass(frozen=True)
class Judging:
    connection: Connection
    model: str
    budget: GateOptions
    criteria: str = ""
    extra: Mapping[str, Any] = field(default_factory=dict)
    tell: Callable[[str], None] = lambda plan: None
    """Gets the plan, before anything is sent."""

    @classmethod
    def of(
        cls, base_url: str | None, model: str | None, budget: float | None, key_variable: str | None, **more: Any
    ) -> Judging | None:
        if base_url and model:
            return cls(Connection(base_url, key_variable), model, GateOptions(budget=budget), **more)
        if base_url or model or budget is not None or key_variable or more.get("criteria") or more.get("extra"):
            raise OatError("a judge needs both --base-url and --judge-model. Give both, or none of its options.")
        return None

    def rounds(self, given: list[Run | Skipped], score: _Score, options: FitOptions) -> Diagnosed:
        """The same verdicts lead to the same choices, so a second run finds its replies in the journal."""
        from oat._apps.judge.endpoint import Endpoint  # Its HTTP client is slow to import.

        waiting = {place for place, item in enumerate(given) if isinstance(item, Run) and item.success is None}
        calls, errors, masker = self.budget.quota(len(waiting)), list[str](), options.masker
        rounds = min(_MOST_ROUNDS, math.ceil(calls / _LEAST_A_ROUND))
        self.connection.key()  # A missing key is found before the first fit.
        with closing(Journal(None)) as journal:
            address = self.connection.base_url
            judge = Judge(address, self.model, journal, masker, DEFAULT_EXCERPT_CHARS, self.criteria, self.extra)
            self.tell(
                f"The judge will read {calls:,} of the {counted(len(waiting), 'run')} with no outcome: at most "
                f"{counted(calls, 'call')} besides retries, in {counted(rounds, 'round')}. "
                f"Replies are kept in {journal.path}."
            )
            found = score(given, None)
            for turn in range(rounds):
                left = {place: own for place in sorted(waiting) if isinstance(own := found.results[place], Diagnosis)}
                places = self._chosen(left, calls * (turn + 1) // rounds - calls * turn // rounds)
                waiting -= set(places)
                picks = [_pick(left[place], masker) for place in places]
                with (
                    closing(Endpoint(self.connection)) as endpoint,
                    closing(judge.verdicts(picks, endpoint, _CONCURRENCY)) as verdicts,
                ):
                    for done, (place, judged) in enumerate(zip(places, verdicts, strict=True)):
                        options.progress(f"Asking the judge, round {turn + 1} of {rounds}", done / len(places))
                        if judged.verdict:
                            given[place] = replace(left[place].run, **judged.verdict.outcome())
                        else:
                            errors.append(f"{one_line(masker.text(judged.pick.id), 80)}: {judged.error}")
                found = score(given, found)
        lacking = [f"no verdict on {counted(len(errors), 'run')}. The first is {errors[0]}"] if errors else []
        return dataclasses.replace(found, caveats=found.caveats + lacking, unjudged=len(errors))

    def _chosen(self, diagnoses: dict[int, Diagnosis], count: int) -> list[int]:
        """The worst runs, and a random sample of the others."""
        ranked, worst = sorted(diagnoses, key=lambda place: -diagnoses[place].score), suspects_in(count)
        shuffled = sorted(ranked[worst:], key=lambda place: self.budget.random_key(diagnoses[place].run))
        return ranked[:worst] + shuffled[: count - worst]


def _pick(diagnosis: Diagnosis, masker: Masker) -> Pick:
    excerpt = excerpt_of(masked_diagnosis(diagnosis, masker), DEFAULT_EXCERPT_CHARS)
    return Pick(id=diagnosis.id, why="suspect", diagnosis=diagnosis, packet=excerpt.text)
