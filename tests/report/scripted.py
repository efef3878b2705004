"""A scorer whose verdicts a test dictates, so that tests of the report do not move when the method is tuned."""

from oat._data.diagnosis import Comparison, Diagnosis, Difference, Evidence, Pairing, Precedent, StepDiagnosis
from oat._data.runs import Call, Run, Skipped, Step

SUCCESS = Run(
    id="good",
    task="Refund my order.",
    steps=[
        Step(1, calls=[Call("find_order", {"order": "A1"}, "found")]),
        Step(3, calls=[Call("check_policy", {}, "allowed")]),
        Step(5, calls=[Call("refund", {"order": "A1", "items": ["pen", "ink"]}, "done")]),
    ],
)
ROWS = [
    Pairing("same", 0, 0),
    Pairing("missing", None, 1),
    Pairing("changed", 1, 2, [Difference("items", "ink, cup", "pen, ink")]),
    Pairing("extra", 2, None),
    Pairing("extra", 3, None),
]


def run(name, score=0.5, faults=None, *, task="Refund my order.", output="found", success=None):
    """`faults` gives each step to flag its pattern."""
    steps = [
        Step(1, "clerk", calls=[Call("find_order", {"order": "A1"}, output)]),
        Step(3, "clerk", calls=[Call("refund", {"order": "A1", "items": ["ink", "cup"]}, "done")]),
        Step(5, "manager", calls=[Call("cancel_order", {"order": "A1"}, "Error: too late")]),
        Step(7, "manager", text="All done.", reply="Thanks."),
    ]
    return Run(id=name, task=task, success=success, steps=steps, metadata={"score": score, "faults": faults or {}})


def batch(**counts):
    """So many flagged runs for each pattern, and `clean` ones."""
    return [
        run(f"{name}-{number}", *(() if name == "clean" else (3 + number / 100, {1: name})))
        for name, count in counts.items()
        for number in range(count)
    ]


class Scripted:
    fingerprint = "0123456789abcdef"

    def __init__(self, success=SUCCESS, rows=ROWS, distance=1.0):
        self.comparison, self.distance = Comparison(success, True, 0.9, rows), distance

    def caveats(self, alpha):
        return []

    def held_out_scores(self):
        return [0.1, 0.4, 0.9, 2.5]

    def stream(self, items, alpha=0.1, explain=False):
        return (item if isinstance(item, Skipped) else self._diagnosis(item, explain) for item in items)

    def diagnose(self, runs, alpha=0.1, explain=False):
        return list(self.stream(runs, alpha, explain))

    def _diagnosis(self, run, explain):
        score, faults = run.metadata["score"], run.metadata["faults"]
        steps = [
            StepDiagnosis(index, step.source, step.agent, score - index / 10 if index in faults else 0.1, 0, False)
            for index, step in enumerate(run.steps)
        ]
        for index, pattern in faults.items():
            steps[index].flagged = True
            if explain:
                steps[index].evidence = [Evidence("script", pattern, f"{pattern} in {run.id}.", 1.0)]
                steps[index].precedents = [Precedent(self.comparison.success.id, 0, 0.9)]
        return Diagnosis(
            run=run,
            score=score,
            p_value=0.01 if faults else 0.6,
            flagged=bool(faults),
            calibrated=True,
            has_precedent=True,
            model=self.fingerprint,
            distance=self.distance,
            steps=steps,
            comparison=self.comparison if explain else None,
        )
