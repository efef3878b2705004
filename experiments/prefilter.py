"""What the gate, the packets and the monitor achieve on the public sets. Rewrites docs/prefilter.md's figures.

python -m experiments.prefilter --data FOLDER
"""

from __future__ import annotations

import argparse
import json
import os
import platform
import random
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike, NDArray

import oat
from experiments.protocols import fitted, splits
from experiments.tables import write_table
from oat._apps.prefilter.packet import SUSPECTS, packet_of, text_size
from oat._apps.prefilter.rules import DEFAULT_PACKET_CHARS
from oat._data.diagnosis import Diagnosis
from oat._data.runs import Run, Step

DOC = Path(__file__).resolve().parents[1] / "docs" / "prefilter.md"
PLOT = DOC.parent / "img" / "prefilter-budget.png"
ALPHA, FAILURE_RATE = 0.1, 0.1
BUDGETS = (0.02, 0.05, 0.1, 0.2)
GRADED = ("airline:known", "airline:new", "retail:new", "hotpot:new", "terminal:new")
LABELLED = ("airline:known", "airline:new", "retail:new", "whowhen:foreign")
WATCHED = ("airline:known", "airline:new", "retail:new")
_READS = ("get_", "list_", "search_", "find_", "think", "calculate")
_RESAMPLES = 500

Reals = NDArray[np.float64]
Row = list[object]
RANKINGS: dict[str, Callable[[Diagnosis], float]] = {
    "oat": lambda diagnosis: diagnosis.score,
    "run length": lambda diagnosis: len(diagnosis.steps),
    "random": lambda _: 0.0,
}


@cache
def folds(case: str, data: Path) -> list[tuple[oat.Model, list[Run]]]:
    name, protocol = case.split(":")
    pairs = [(fitted(train), test) for train, test in splits(name, protocol, data)]
    return [(model.adapt(test) if protocol == "foreign" else model, test) for model, test in pairs]


@cache
def scored(case: str, data: Path) -> list[Diagnosis]:
    return [diagnosis for model, test in folds(case, data) for diagnosis in model.score(test, alpha=ALPHA)]


def caught(scores: ArrayLike, failed: ArrayLike, budgets: ArrayLike, confirmed: ArrayLike = 1.0) -> Reals:
    """The share of failures selected and `confirmed` at each budget, were a tenth of runs to fail. Ties are shared."""
    bad = np.asarray(failed, np.bool_)
    level = np.unique(-np.asarray(scores, np.float64), return_inverse=True)[1]
    cost = np.where(bad, FAILURE_RATE / bad.sum(), (1 - FAILURE_RATE) / (~bad).sum())
    spent, found = (
        np.concatenate([[0], np.bincount(level, weights).cumsum()])
        for weights in (cost, bad * np.asarray(confirmed, np.float64) / bad.sum())
    )
    return np.asarray(np.interp(np.asarray(budgets, np.float64), spent, found))


def curve(diagnoses: Sequence[Diagnosis], ranking: str, budgets: ArrayLike, confirmed: ArrayLike = 1.0) -> Reals:
    failed = [not diagnosis.run.success for diagnosis in diagnoses]
    return caught(list(map(RANKINGS[ranking], diagnoses)), failed, budgets, confirmed)


def recorded_verdicts(data: Path) -> dict[str, list[float]]:
    """For each judge, whether it failed each scored run of hotpot. A missing verdict catches nothing."""
    verdicts = {}
    for path in sorted((data / "hotpot" / "judges").glob("*.jsonl")):
        rows = map(json.loads, path.read_bytes().splitlines())
        labels = {"hotpot/{query_index}/{sample_index}".format(**row): row.get("final_label") for row in rows}
        verdicts[path.stem] = [float(labels.get(d.id) == -1) for d in scored("hotpot:new", data)]
    return verdicts


def budget_rows(data: Path) -> Iterator[Row]:
    for case in GRADED:
        diagnoses = scored(case, data)
        tasks: dict[str, list[Diagnosis]] = {}
        for diagnosis in diagnoses:
            tasks.setdefault(diagnosis.run.metadata["task"], []).append(diagnosis)
        rng, groups = random.Random(0), list(tasks.values())
        resamples = [[d for group in rng.choices(groups, k=len(groups)) for d in group] for _ in range(_RESAMPLES)]
        for ranking in ("oat", "run length"):
            low, high = np.percentile([curve(sample, ranking, [0.1]) for sample in resamples], [2.5, 97.5])
            yield [case, ranking, *curve(diagnoses, ranking, BUDGETS).tolist(), f"{low:.2f} to {high:.2f}"]
    yield ["any", "random", *BUDGETS, None]


def judge_rows(data: Path) -> Iterator[Row]:
    diagnoses = scored("hotpot:new", data)
    for judge, verdicts in recorded_verdicts(data).items():
        curves = [curve(diagnoses, ranking, [0.02, 0.1], verdicts) for ranking in RANKINGS]
        cells = [" / ".join(f"{values[place]:.2f}" for values in curves) for place in (0, 1)]
        yield [judge, *cells, float(curve(diagnoses, "random", [1.0], verdicts)[0])]


def plot(data: Path) -> None:
    from matplotlib.figure import Figure

    budgets = np.geomspace(0.02, 1, 200)
    panels: list[tuple[str, str, ArrayLike]] = [(f"{case}, perfect judge", case, 1.0) for case in GRADED]
    judges = list(recorded_verdicts(data).values())
    panels.append((f"hotpot:new, mean of {len(judges)} recorded judges", "hotpot:new", np.mean(judges, axis=0)))
    figure = Figure(figsize=(11, 6), layout="constrained")
    for axes, (title, case, confirmed) in zip(figure.subplots(2, 3, sharey=True).flat, panels, strict=True):
        for ranking, style in zip(RANKINGS, ("C0-", "C1--", "k:"), strict=True):
            axes.plot(budgets, curve(scored(case, data), ranking, budgets, confirmed), style, label=ranking)
        axes.set(title=title, xscale="log", xlim=(0.02, 1), ylim=(0, 1))
        axes.set_xticks([*BUDGETS, 0.5, 1], [f"{budget:.0%}" for budget in (*BUDGETS, 0.5, 1)])
        axes.grid(alpha=0.25)
    figure.axes[-1].legend(loc="upper left")
    figure.supxlabel("Judge calls, as a share of all runs, were 10% of runs to fail")
    figure.supylabel("Share of failures caught")
    PLOT.parent.mkdir(exist_ok=True)
    figure.savefig(PLOT, dpi=90)


def gate_rows(data: Path) -> Iterator[Row]:
    for case in GRADED:
        passed = {pick.id for model, test in folds(case, data) for pick in model.gate(alpha=ALPHA).select(test).picks}
        runs = [run for _, test in folds(case, data) for run in test]
        failures, successes = ([run for run in runs if run.success is outcome] for outcome in (False, True))
        step_limit = _step_limit(successes)
        yield [
            case,
            *(_share([run.id in passed for run in group]) for group in (failures, successes)),
            " / ".join(f"{fmean(len(run.steps) > step_limit for run in group):.2f}" for group in (failures, successes)),
        ]


def packet_rows(data: Path) -> Iterator[Row]:
    rng = random.Random(0)
    for case in LABELLED:
        held: list[list[bool]] = []
        chars = whole = instructions = shown = steps = 0
        for model, test in folds(case, data):
            for pick in model.gate(budget=1).select([run for run in test if run.error_steps and not run.success]).picks:
                assert pick.diagnosis and pick.diagnosis.run.error_steps
                diagnosis, run, root = pick.diagnosis, pick.diagnosis.run, pick.diagnosis.run.error_steps[0]
                suspects = [step.index for step in sorted(diagnosis.steps, key=lambda step: -step.score)[:SUSPECTS]]
                others = [_shown_by(rule, diagnosis) for rule in (float, lambda n: -n, lambda _: rng.random())]
                held.append([root in chosen for chosen in (pick.packet_steps, suspects, *others)])
                chars, whole, instructions = (
                    chars + len(pick.packet),
                    whole + text_size(run),
                    instructions + len(run.context),
                )
                shown, steps = shown + len(pick.packet_steps), steps + len(run.steps)
        in_packet, marked, *baselines = zip(*held, strict=True)
        yield [
            case,
            _share(in_packet),
            fmean(marked),
            " / ".join(f"{fmean(baseline):.2f}" for baseline in baselines),
            shown / steps,
            f"{chars / whole:.2f} ({chars / (whole - instructions):.2f})",
        ]


def _shown_by(rule: Callable[[int], float], diagnosis: Diagnosis) -> list[int]:
    """A packet of the same size whose steps are ranked by a rule. It needs no room for reasons or precedent."""
    steps = [replace(step, score=rule(step.index), evidence=None) for step in diagnosis.steps]
    return packet_of(replace(diagnosis, steps=steps, comparison=None), DEFAULT_PACKET_CHARS).steps


class Alarm(NamedTuple):
    run: Run
    step: int | None
    """None where there was no alarm."""
    before_call: bool = True


def monitor_rows(data: Path, seconds: dict[str, list[float]]) -> Iterator[Row]:
    for case in WATCHED:
        alarms = [_watched(model, run, seconds) for model, test in folds(case, data) for run in test]
        runs = [alarm.run for alarm in alarms]
        step_limit = _step_limit([run for run in runs if run.success])
        yield [case, "oat", *_alarm_cells(alarms)]
        yield [case, "first write", *_alarm_cells([Alarm(run, _first_write(run)) for run in runs])]
        too_long = [Alarm(run, step_limit if len(run.steps) > step_limit else None) for run in runs]
        yield [case, "step limit", *_alarm_cells(too_long)]


def _watched(model: oat.Model, run: Run, seconds: dict[str, list[float]]) -> Alarm:
    monitor = model.monitor(alpha=ALPHA, task_id=run.task_id)
    monitor.add({"role": "system", "content": run.context}, {"role": "user", "content": run.task})
    for step in run.steps:
        turn, *answers = _messages(step)
        start = time.process_time()
        monitor.add(turn)
        middle = time.process_time()
        monitor.add(*answers)
        seconds["The verdict before a step's calls run"].append(middle - start)
        seconds["A whole step: that, and the verdict on its results"].append(time.process_time() - start)
    monitor.finish()
    alarm = monitor.alarm
    return Alarm(run, alarm.index, alarm.stage == "before") if alarm else Alarm(run, None)


def _messages(step: Step) -> list[dict[str, Any]]:
    calls = [{"id": str(n), "name": call.name, "arguments": call.arguments} for n, call in enumerate(step.calls)]
    return [
        {"role": "assistant", "content": step.text, "tool_calls": calls},
        *(
            {"role": "tool", "tool_call_id": str(n), "content": call.result}
            for n, call in enumerate(step.calls)
            if call.result is not None
        ),
        *([{"role": "user", "content": step.reply}] if step.reply else []),
    ]


def _alarm_cells(alarms: list[Alarm]) -> Row:
    failures = [alarm for alarm in alarms if not alarm.run.success]
    labelled = [(alarm, alarm.run.error_steps[0]) for alarm in failures if alarm.run.error_steps]
    saved = [0 if index is None else len(run.steps) - index - 1 for run, index, _ in failures]
    return [
        _share([alarm.step is not None and alarm.step <= root for alarm, root in labelled]),
        fmean(alarm.step is not None and alarm.step - alarm.before_call < root for alarm, root in labelled),
        _share([alarm.step is not None for alarm in alarms if alarm.run.success]),
        f"{fmean(saved):.1f} ({sum(saved) / sum(len(alarm.run.steps) for alarm in failures):.0%})",
    ]


def _first_write(run: Run) -> int | None:
    return next(
        (n for n, step in enumerate(run.steps) for call in step.calls if not call.name.startswith(_READS)), None
    )


def _step_limit(successes: list[Run]) -> int:
    """Set on the scored successes themselves, which favours the baseline."""
    return int(np.quantile([len(run.steps) for run in successes], 1 - ALPHA, method="higher"))


def _share(hits: Sequence[bool]) -> str:
    return f"{fmean(hits):.2f} ({sum(hits)}/{len(hits)})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public sets")
    data = parser.parse_args().data
    warnings.simplefilter("ignore", oat.OatWarning)

    def table(name: str, header: str, rows: Iterator[Row]) -> None:
        write_table(DOC, name, header.split("|"), rows)
        print(f"Wrote the table {name}.", flush=True)

    table("gate", "Set|Failures passed on|Successes passed on|Step limit: failures / successes", gate_rows(data))
    table("budget", f"Set|Ranking|{'|'.join(f'{b:.0%}' for b in BUDGETS)}|95% interval at 10%", budget_rows(data))
    table("judges", "Judge|2%: oat / length / random|10%: oat / length / random|Judging every run", judge_rows(data))
    plot(data)
    table(
        "packets",
        "Set|Root cause shown|Marked suspect|Shown by last / first / random steps|Steps shown|Text (no system prompt)",
        packet_rows(data),
    )
    seconds: dict[str, list[float]] = defaultdict(list)
    table(
        "monitor",
        "Set|Alarm|By the root cause|Before it runs|Successes alarmed|Steps saved a failure",
        monitor_rows(data, seconds),
    )
    machine = f"{os.cpu_count()} {platform.machine()} cores, Python {platform.python_version()}"
    times = ([what, *(1000 * np.percentile(each, [50, 99])).tolist()] for what, each in seconds.items())
    table("time", f"CPU time, embedding included ({machine})|Median, ms|99th percentile, ms", times)


if __name__ == "__main__":
    try:
        main()
    except oat.OatError as error:
        raise SystemExit(f"error: {error}") from None
