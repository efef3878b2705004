"""A scorer whose verdicts a test dictates, so that tests of the report do not move when the method is tuned."""

from msgspec.structs import replace

from oat._apps.report import Origin, report_of
from oat._data.diagnosis import (
    CallStatus,
    Comparison,
    Diagnosis,
    Difference,
    Evidence,
    Pairing,
    Precedent,
    Quote,
    StepDiagnosis,
)
from oat._data.runs import Call, Run, Skipped, Step
from oat._explain.comparing import Side, pair_up
from oat._features.batch import Batch
from oat._io.text import clip
from oat._precedents.summary import summarise

SUCCESS = Run(
    id="good",
    task="Refund my order.",
    steps=[
        Step(1, calls=[Call("find_order", {"order": "A1"}, "found")]),
        Step(3, calls=[Call("check_policy", {}, "allowed")]),
        Step(5, calls=[Call("refund", {"order": "A1", "items": ["pen", "ink"]}, "done")]),
    ],
)
OTHER = Run(id="also-good", steps=[Step(1, calls=[Call("find_order", {"order": "Z9"}, "found elsewhere")])])
ROWS = [
    Pairing("same", 0, 0, [], [(0, 0)]),
    Pairing("missing", None, 1),
    Pairing("changed", 1, 2, [Difference("items", "ink, cup", "pen, ink")], [(2, 0)]),
    Pairing("extra", 2, None),
    Pairing("extra", 3, None),
]


def run(name, score=0.5, faults=None, *, task="Refund my order.", output="found", success=None, **metadata):
    """`faults` gives each step to flag its pattern. A pattern that starts with "vague" is not specific evidence."""
    steps = [
        Step(1, "clerk", calls=[Call("find_order", {"order": "A1"}, output)]),
        Step(3, "clerk", calls=[Call("refund", {"order": "A1", "items": ["ink", "cup"]}, "done")]),
        Step(5, "manager", calls=[Call("cancel_order", {"order": "A1"}, "Error: too late")]),
        Step(7, "manager", text="All done.", reply="Thanks."),
    ]
    metadata |= {"score": score, "faults": faults or {}}
    return Run(id=name, task=task, success=success, steps=steps, metadata=metadata)


def batch(**counts):
    """So many flagged runs for each pattern, and `clean` ones."""
    return [
        run(f"{name}-{number}", *(() if name == "clean" else (3 + number / 100, {1: name})))
        for name, count in counts.items()
        for number in range(count)
    ]


def graded(success, **counts):
    """So many runs for each pattern, with this outcome and not flagged."""
    kind = "won" if success else "lost"
    return [
        run(f"{kind}-{name}-{number}", success=success, hint=name)
        for name, count in counts.items()
        for number in range(count)
    ]


def statuses(run):
    """Every call is a write, but for those that find or check."""
    return [
        [
            CallStatus(call.name, not call.name.startswith(("find", "check")), "Error" in (call.result or ""))
            for call in step.calls
        ]
        for step in run.steps
    ]


class Scripted:
    """A run that is not flagged has its highest step at 0, with the evidence in its metadata's `hint`, if any.

    The metadata may also give the evidence's `reason`, `signal`, `tool` and `quotes`.
    """

    def __init__(self, success=SUCCESS, rows=ROWS, distance=1.0, calibrated=True):
        self.success, self.rows, self.distance, self.calibrated = success, rows, distance, calibrated

    def report(self, items, alpha=0.1, is_fitted_on_typical_runs=False, **options):
        results = (item if isinstance(item, Skipped) else self.diagnosis(item) for item in items)
        origin = Origin(
            alpha=alpha,
            held_out_scores=[0.1, 0.4, 0.9, 2.5],
            is_fitted_on_typical_runs=is_fitted_on_typical_runs,
        )
        return report_of(results, origin, **options)

    def diagnosis(self, run, explain=True):
        score, faults = run.metadata["score"], run.metadata["faults"]
        steps = [
            StepDiagnosis(
                index, step.source, step.agent, score - index / 1e3 if index in faults else 0.1, 0, index in faults
            )
            for index, step in enumerate(run.steps)
        ]
        comparison = None
        if explain:
            for index, pattern in (faults or {0: run.metadata.get("hint", "vague")}).items():
                reason = run.metadata.get("reason", f"{pattern} in {run.id}.")
                tool = run.metadata.get("tool", next((call.name for call in run.steps[index].calls), None))
                signal, is_specific = run.metadata.get("signal", "script"), not pattern.startswith("vague")
                quotes = [Quote(*quote) for quote in run.metadata.get("quotes", ())]
                steps[index].evidence = [Evidence(signal, pattern, reason, 1.0, is_specific, tool, quotes)]
                steps[index].precedents = [Precedent(self.success.id, 0, 0.9), Precedent(OTHER.id, 0, 0.8)]
            rows = self.rows(run) if callable(self.rows) else self.rows
            if rows is not None:
                comparison = Comparison(self.success, True, 0.9, rows, statuses(run), statuses(self.success), [OTHER])
        return Diagnosis(
            run=run,
            score=score,
            p_value=0.01 if faults else 0.6,
            flagged=bool(faults),
            calibrated=self.calibrated and "caveat" not in run.metadata,
            caveat=run.metadata.get("caveat"),
            has_precedent=True,
            model="0123456789abcdef",
            distance=self.distance,
            steps=steps,
            comparison=comparison,
        )


def report(runs, **options):
    return Scripted().report(runs, **options)


def beside(success):
    """A scorer that lays runs beside this success with oat's own diff."""

    def side(run):
        batch = Batch([run], {})
        return Side.of(run, summarise(batch, 0), batch.features)

    def stored(call):
        return replace(call, arguments={name: clip(value, 400) for name, value in call.arguments.items()})

    shown = replace(success, steps=[replace(step, calls=list(map(stored, step.calls))) for step in success.steps])
    return Scripted(shown, lambda run: pair_up(side(run), side(success), same_task=True))


def calling(name, *steps, faults=None, **metadata):
    """A run whose steps are each a call, a list of calls or a text."""
    made = [
        Step(source, text=step)
        if isinstance(step, str)
        else Step(source, calls=step if isinstance(step, list) else [step])
        for source, step in enumerate(steps)
    ]
    return Run(id=name, task="Do it.", steps=made, metadata={"score": 5, "faults": faults or {}} | metadata)
