"""`oat demo`."""

from __future__ import annotations

import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from oat._api import fit
from oat._apps.demo import FAULTS, simulate
from oat._apps.report import build_report
from oat._cli.console import note, output
from oat._cli.rendering import CAUTION, show
from oat._data.diagnosis import Diagnosis
from oat._data.masking import Masker
from oat._errors import OatError
from oat._io.files import replacing
from oat._io.text import printable

_FILES = ("successes.jsonl", "runs.jsonl", "model.oat", "scores.jsonl", "report.html")
_MARKER = ".oat-demo"
_TRAINING, _GOOD, _EACH_FAULT = 150, 60, 5
_SHOWN = ("wrong_argument", "skipped_write", "invented_id")


def demo(
    folder: Annotated[
        Path, typer.Option("--output", "-o", metavar="FOLDER", help="Where to leave the demo's files.")
    ] = Path("oat-demo"),
) -> None:
    """Fit, score and explain on a simulated shop agent. Needs no data."""
    _claim(folder)
    successes, runs, model_path, scores, report = (folder / name for name in _FILES)
    simulated = simulate(_TRAINING + _GOOD, _EACH_FAULT * len(FAULTS))
    _write_lines(successes, simulated[:_TRAINING])
    _write_lines(runs, simulated[_TRAINING:])
    note(f"Fitting on {_TRAINING} successful runs of a simulated shop agent. The first time takes a minute or two.")
    model = fit(successes)
    model.save(model_path)
    diagnoses = model.score(runs, explain=True)
    _write_lines(scores, (diagnosis.to_dict() for diagnosis in diagnoses))

    by_fault = {fault: [d for d in diagnoses if d.run.metadata.get("fault") == fault] for fault in (*FAULTS, None)}
    for fault in _SHOWN:
        output.print(f"The first run with the simulated fault {fault}:", style="italic")
        show(by_fault[fault][0], Masker())
    _say(CAUTION, "", *_summary(by_fault), "")
    build_report(model._scorer, [diagnosis.run for diagnosis in diagnoses]).save(report)
    pair = shlex.join([str(model_path), str(runs)])
    _say(
        f"Open {report} in a browser. Then try:",
        f"  oat explain {pair} --top 3",
        f"  oat evaluate {pair}",
        "  oat fit YOUR_RUNS -o agent.oat",
    )


def _claim(folder: Path) -> None:
    """The demo replaces its own files, which the marker vouches for, and nobody else's."""
    if folder.exists() and not folder.is_dir():
        raise OatError(f"{folder} is not a folder. Choose another place with -o FOLDER.")
    if not (folder / _MARKER).exists():
        for name in _FILES:
            if (folder / name).exists():
                raise OatError(f"{folder / name} was not written by the demo. Choose another place with -o FOLDER.")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _MARKER).write_text(f"`oat demo` replaces these files: {', '.join(_FILES)}\n")


def _write_lines(path: Path, rows: Iterable[object]) -> None:
    with replacing(path) as stream:
        stream.writelines(msgspec.json.encode(row) + b"\n" for row in rows)


def _summary(by_fault: dict[str | None, list[Diagnosis]]) -> list[str]:
    lines = [f"{'Simulated fault':<18}{'runs':>6}{'flagged':>9}{'highest step is a faulty one':>30}"]
    for fault, group in by_fault.items():
        flagged = sum(diagnosis.flagged for diagnosis in group)
        located = sum(diagnosis.suspect.index in (diagnosis.run.error_steps or ()) for diagnosis in group)
        lines.append(f"{fault or 'none':<18}{len(group):>6}{flagged:>9}{located if fault else '-':>30}")
    return [*lines, "Up to about a tenth of good runs are flagged by design. Real faults are harder than these."]


def _say(*lines: str) -> None:
    for line in lines:
        output.print(printable(line), soft_wrap=True)
