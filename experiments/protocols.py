"""What is fitted on and what is scored, in each of a user's situations, and fits that are made only once."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

import oat
from experiments import sets
from experiments.cache import ENGINE, TRAINING, cached_file
from oat._data.runs import Run
from oat._dynamics.ensemble import Ensemble
from oat._errors import OatError
from oat._model import storage
from oat._model.fitting import FitOptions, fit_scorer
from oat._model.parts import DefaultMethod

PROTOCOLS = ("new", "known", "known-no-ids", "foreign")
_FOLDS = 5
_OTHER_AGENTS = ("retail", "airline", "hotpot")

Split = tuple[list[Run], list[Run]]


def splits(name: str, protocol: str, folder: Path) -> list[Split]:
    """Pairs of successes to fit on and runs to score.

    Task ids are made opaque, and `known-no-ids` drops them. `metadata["task"]` always names the task.
    """
    runs = sorted(sets.load(name, folder), key=lambda run: _digest(run.id))
    if protocol == "new":
        pairs = [_leaving_out(fold, runs) for fold in range(_FOLDS)]
    elif protocol in ("known", "known-no-ids"):
        pairs = [_half_of_each_task(runs)]
    elif protocol == "foreign":
        pairs = [([run for other in _OTHER_AGENTS for run in sets.load(other, folder) if run.success], runs)]
    else:
        raise OatError(f"there is no protocol {protocol!r}. Choose one of {', '.join(PROTOCOLS)}.")

    def disguised(run: Run) -> Run:
        opaque = None if protocol == "known-no-ids" else _digest(str(run.task_id).replace("/", "", 1))
        return replace(run, task_id=opaque, metadata={"task": run.task_id})

    return [([disguised(run) for run in train], [disguised(run) for run in test]) for train, test in pairs]


def fitted(train: Sequence[Run], **options: Any) -> oat.Model:
    """`oat.fit(train, **options)`, kept on disk until the runs, the options or the engine's source change."""

    def write(path: Path) -> None:
        if options:
            oat.fit(list(train), **options).save(path)
        else:
            storage.save(fit_scorer(train, FitOptions(ensemble=trained(train))), path)

    sources = (*ENGINE, "oat/_model/paper") if options.get("method") == "paper" else ENGINE
    return oat.load(cached_file("model.oat", [train, repr(sorted(options.items()))], sources, write))


def trained(train: Sequence[Run], encoder: str | None = None) -> Ensemble:
    """The default method's CDEs, which outlast a change to the signals."""

    def write(path: Path) -> None:
        storage.save(fit_scorer(train, FitOptions(encoder=encoder)), path)

    method = storage.load(cached_file("trained.oat", [train, repr(encoder)], TRAINING, write)).parts.method
    assert isinstance(method, DefaultMethod)
    return method.ensemble


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _leaving_out(fold: int, runs: list[Run]) -> Split:
    def is_left_out(run: Run) -> bool:
        return int(_digest(str(run.task_id).partition("/")[2]), 16) % _FOLDS == fold

    return [run for run in runs if run.success and not is_left_out(run)], list(filter(is_left_out, runs))


def _half_of_each_task(runs: list[Run]) -> Split:
    """Tasks that never succeed are left out."""
    successes = defaultdict(list)
    for run in runs:
        if run.success:
            successes[run.task_id].append(run.id)
    chosen = {name for names in successes.values() for name in names[: len(names) // 2 or 1]}
    others = [run for run in runs if run.task_id in successes and run.id not in chosen]
    return [run for run in runs if run.id in chosen], others
