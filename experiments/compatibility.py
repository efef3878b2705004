"""Check that models fitted by an earlier release give that release's scores on the airline and terminal sets."""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np

import oat

_FILES = {"airline": "airline/gpt-4o-airline.json", "terminal": "terminal/runs.jsonl.gz"}
_TOLERANCE = 1e-6


def record(released_oat: str, source: Path, folder: Path) -> None:
    """The earlier release fits on every other run, so that some tasks have precedent, and scores all the runs."""
    folder.mkdir(parents=True, exist_ok=True)
    runs, half, model = folder / "runs.jsonl", folder / "half.jsonl", folder / "model.oat"
    subprocess.run([released_oat, "convert", source, "-o", runs], check=True)
    half.write_bytes(b"\n".join(runs.read_bytes().splitlines()[::2]))
    subprocess.run([released_oat, "fit", half, "-o", model], check=True)
    subprocess.run([released_oat, "score", model, runs, "-o", folder / "scores.jsonl"], check=True)


def differences(folder: Path, source: Path) -> list[float]:
    """For each run, the largest change of any of its scores or flags."""
    recorded = map(json.loads, (folder / "scores.jsonl").read_bytes().splitlines())
    diagnoses = oat.load(folder / "model.oat").score(source)
    pairs = ((_numbers(row), _numbers(diagnosis.to_dict())) for row, diagnosis in zip(recorded, diagnoses, strict=True))
    return [float(np.abs(np.subtract(old, new)).max()) if len(old) == len(new) else np.inf for old, new in pairs]


def _numbers(row: dict[str, Any]) -> list[float]:
    of_steps = [step[field] for step in row["steps"] for field in ("score", "live_score", "flagged")]
    return [row["score"], row["p_value"], row["flagged"], row["has_precedent"], *of_steps]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m experiments.compatibility", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public sets")
    parser.add_argument("--released", required=True, metavar="COMMAND", help="the earlier release's `oat`")
    parser.add_argument("--keep", type=Path, required=True, metavar="FOLDER", help="for its models and scores")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", oat.OatWarning)
    changed = 0
    for name, file in _FILES.items():
        folder, original = arguments.keep / name, arguments.data / file
        if not (folder / "scores.jsonl").exists():
            record(arguments.released, original, folder)
        for what, source in {"as converted then": folder / "runs.jsonl", "from the original file": original}.items():
            gaps = np.array(differences(folder, source))
            changed += (count := int((gaps > _TOLERANCE).sum()))
            print(f"{name}, {what}: {count} of {len(gaps)} runs differ; the largest change is {gaps.max():.2g}")
    sys.exit(bool(changed))


if __name__ == "__main__":
    main()
