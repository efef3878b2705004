"""Diagnosing with a judge: a few rounds of choosing runs, asking about them, and learning from the verdicts."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from msgspec.structs import replace

from oat._apps.diagnose.diagnosing import diagnose
from oat._apps.diagnose.findings import Diagnosed
from oat._apps.judge.connection import Connection
from oat._apps.judge.excerpt import excerpt_of
from oat._apps.judge.journal import Journal
from oat._apps.judge.judging import Judge
from oat._apps.judge.options import DEFAULT_EXCERPT_CHARS, GateOptions, suspects_in
from oat._apps.judge.results import Pick
from oat._data.diagnosis import Diagnosis
from oat._data.runs import Run, Skipped
from oat._errors import OatError
from oat._io.text import counted, one_line
from oat._model.fitting import FitOptions

_MOST_ROUNDS = 3
_LEAST_A_ROUND = 10
_CONCURRENCY = 4


@dataclass(frozen=True)
class Judging:
    connection: Connection
    model: str
    rules: GateOptions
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


def diagnose_with(
    judging: Judging | None, items: Iterable[Run | Skipped], alpha: float, options: FitOptions, *, needs_model: bool
) -> Diagnosed:
    """The same verdicts lead to the same choices, so a second run finds its replies in the journal."""
    given, again = list(items), partial(diagnose, alpha=alpha, options=options, needs_model=needs_model)
    if judging is None:
        return again(given)
    from oat._apps.judge.endpoint import Endpoint

    waiting = {place for place, item in enumerate(given) if isinstance(item, Run) and item.success is None}
    calls, errors = judging.rules.quota(len(waiting)), list[str]()
    rounds = min(_MOST_ROUNDS, math.ceil(calls / _LEAST_A_ROUND))
    judging.connection.key()  # A missing key is found before the first fit.
    with closing(Journal(None)) as journal:
        address, masker = judging.connection.base_url, options.masker
        judge = Judge(address, judging.model, journal, masker, DEFAULT_EXCERPT_CHARS, judging.criteria, judging.extra)
        judging.tell(
            f"The judge will read {calls:,} of the {counted(len(waiting), 'run')} with no outcome: at most "
            f"{counted(calls, 'call')} besides retries, in {counted(rounds, 'round')}. "
            f"Replies are kept in {journal.path}."
        )
        found = again(given)
        for turn in range(rounds):
            results = {place: own for place in sorted(waiting) if isinstance(own := found.results[place], Diagnosis)}
            places = _chosen(results, calls * (turn + 1) // rounds - calls * turn // rounds, judging.rules)
            waiting -= set(places)
            packets = (excerpt_of(masker.diagnosis(results[place]), DEFAULT_EXCERPT_CHARS).text for place in places)
            picks = [
                Pick(id=results[place].id, why="suspect", diagnosis=results[place], packet=packet)
                for place, packet in zip(places, packets, strict=True)
            ]
            with (
                closing(Endpoint(judging.connection)) as endpoint,
                closing(judge.verdicts(picks, endpoint, _CONCURRENCY)) as verdicts,
            ):
                for done, (place, judged) in enumerate(zip(places, verdicts, strict=True)):
                    options.progress(f"Asking the judge, round {turn + 1} of {rounds}", done / len(places))
                    if judged.verdict:
                        given[place] = replace(results[place].run, **judged.verdict.outcome())
                    else:
                        errors.append(f"{one_line(masker.text(judged.pick.id), 80)}: {judged.error}")
            found = again(given, earlier=found)
    lacking = [f"no verdict on {counted(len(errors), 'run')}. The first is {errors[0]}"] if errors else []
    return dataclasses.replace(found, caveats=found.caveats + lacking, unjudged=len(errors))


def _chosen(diagnoses: dict[int, Diagnosis], count: int, rules: GateOptions) -> list[int]:
    ranked, worst = sorted(diagnoses, key=lambda place: -diagnoses[place].score), suspects_in(count)
    shuffled = sorted(ranked[worst:], key=lambda place: rules.random_key(diagnoses[place].run))
    return ranked[:worst] + shuffled[: count - worst]
