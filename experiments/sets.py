"""The public sets, from their files to graded runs with step labels.

A run's id is `SET/...` and its task id `SET/TASK`. Tool definitions are dropped, as only one set has them.

`download.py` has the commits of the first five. The others were converted to plain runs, from WorkBench at 42f1b6d,
bfcl-vllm-results up to f98223a, intercode at c3e46d8, mini-swe-agent at d12a71a, car-bench at c702669,
mcpmark-community-experiments at 92db83e, and several result files of tau2-bench. Each is read from `SET/runs.jsonl.xz`.
terminal has 369 of its 445 trials, and swe 492 of its 500. In tau2-telecom, two set-ups share task ids. workbench's
outcomes are by rule (no error, and writes equal to the answer key's), which is stricter than its own grading.
"""

from __future__ import annotations

import json
import lzma
from bisect import bisect_right
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from oat import Call, OatError, Run, read

CONVERTED = ("workbench", "bfcl", "sql", "swe", "tau2-airline", "tau2-telecom", "car", "mcpmark", "capy")
"""These are read as plain runs, and not in their publishers' layouts."""
_AIRLINE_WRITES = ("book_", "cancel_", "send_", "update_")
_DERIVED_FROM_FLIGHT = {"origin", "destination", "price"}


def load(name: str, folder: Path) -> list[Run]:
    """The runs are shared between calls, so copy one before changing it."""
    require(name, folder)
    return list(_load(name, Path(folder).resolve()))


def require(name: str, folder: Path) -> None:
    if name not in _LOADERS:
        raise OatError(f"there is no set {name!r}. Choose one of {', '.join(NAMES)}.")
    if not Path(folder, name).is_dir():
        remedy = "See docs/accuracy.md" if name in CONVERTED else f"Run `python -m experiments.download {folder}`"
        raise OatError(f"{Path(folder, name)} is missing. {remedy} to get it.")


@cache
def _load(name: str, folder: Path) -> list[Run]:
    return [
        replace(run, id=f"{name}/{run.id}", task_id=f"{name}/{run.task_id}", tools=[], metadata={})
        for run in _LOADERS[name](folder / name)
    ]


def _retail(folder: Path) -> list[Run]:
    successes = [run for run in read(folder / "tau_dataset_full.json") if run.success]
    truth = folder / "tau_ground_truth.json"
    failures = {run.task_id: run for run in read(folder / "tau_dataset_failed.json", labels=truth)}
    labelled = [failures[str(entry["trajectory_id"])] for entry in json.loads(truth.read_bytes())]
    return [replace(run, id=f"{run.task_id}/{run.success}") for run in successes + labelled]


def _airline(folder: Path) -> list[Run]:
    """The set has no step labels, so an accepted write that the task's answer key lacks counts as an error."""
    records = json.loads((folder / "gpt-4o-airline.json").read_bytes())
    runs = []
    for record, run in zip(records, read(records), strict=True):
        wrong = []
        if not run.success and "task" in record["info"]:
            key = [(action["name"], essence(action["kwargs"])) for action in record["info"]["task"]["actions"]]
            for index, step in enumerate(run.steps):
                if any(
                    _is_accepted_write(call) and (call.name, essence(call.arguments)) not in key for call in step.calls
                ):
                    wrong.append(index)
        name = f"{run.task_id}/{record['trial']}"
        runs.append(replace(run, id=name, success=bool(run.success), error_steps=wrong or None))
    return runs


def _is_accepted_write(call: Call) -> bool:
    return call.name.startswith(_AIRLINE_WRITES) and call.result is not None and not call.result.startswith("Error")


def essence(value: Any) -> Any:
    """Arguments less what does not change the database: the order of lists, and what a flight's number implies."""
    if isinstance(value, list):
        return sorted((essence(item) for item in value), key=repr)
    if isinstance(value, dict):
        kept = value.keys() - (_DERIVED_FROM_FLIGHT if "flight_number" in value else set())
        return {key: essence(value[key]) for key in sorted(kept)}
    return value


def _hotpot(folder: Path) -> list[Run]:
    return [
        replace(run, id="{query_index}/{sample_index}".format(**run.metadata), task_id=str(run.metadata["query_index"]))
        for run in read(folder / "hotpotqa.jsonl")
    ]


def _whowhen(folder: Path) -> list[Run]:
    runs = []
    for path in sorted(folder.glob("*/*.json")):
        name = f"{path.parent.name}/{path.stem}"
        runs.append(replace(read(path)[0], id=name, task_id=f"whowhen/{name}"))
    return runs


def _terminal(folder: Path) -> list[Run]:
    return read(folder / "runs.jsonl.gz")


def _converted(folder: Path) -> list[Run]:
    """Plain runs, in which `wrong_messages` lists the labelled messages by index."""
    with lzma.open(folder / "runs.jsonl.xz") as lines:
        records = list(map(json.loads, lines))
    runs = []
    for record, run in zip(records, read(records), strict=True):
        starts = [step.source for step in run.steps]
        wrong = sorted({max(0, bisect_right(starts, message) - 1) for message in record["wrong_messages"]})
        runs.append(replace(run, id=run.id.removeprefix(f"{folder.name}/"), error_steps=wrong or None))
    return runs


_LOADERS: dict[str, Callable[[Path], list[Run]]] = {
    "retail": _retail,
    "airline": _airline,
    "hotpot": _hotpot,
    "whowhen": _whowhen,
    "terminal": _terminal,
    **dict.fromkeys(CONVERTED, _converted),
}
NAMES = tuple(_LOADERS)
