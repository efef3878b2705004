"""Times oat's library in a new process, where no cache has seen the input: `fresh.py MEASURE MODEL WARM_UP FILE`.

It uses only public names and imports nothing from `experiments`, so it can time any checkout. It prints CPU seconds.
"""

from __future__ import annotations

import gc
import json
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

import oat


def file_to_result(model: oat.Model, file: Path) -> Callable[[], object]:
    def score() -> None:
        rows = [result.to_dict() for result in model.stream(file) if isinstance(result, oat.Diagnosis)]
        with tempfile.TemporaryFile() as output:
            output.write(msgspec.json.Encoder().encode_lines(rows))

    return score


def already_read(model: oat.Model, file: Path) -> Callable[[], object]:
    runs = oat.read(file)
    return lambda: model.score(runs)


def live(model: oat.Model, file: Path) -> Callable[[], object]:
    """Each step gets two verdicts: one before its calls run, and one on their results."""
    runs = [(run["task_id"], _batches(run["messages"])) for run in map(json.loads, file.read_bytes().splitlines())]

    def follow() -> None:
        for task_id, batches in runs:
            monitor = model.monitor(task_id=task_id)
            for messages in batches:
                monitor.add(*messages)

    return follow


def _batches(messages: list[dict[str, Any]]) -> list[list[dict[str, Any]]]:
    """Gives the opening messages, and then each turn of the agent and all that came back to it, by turns."""
    batches: list[list[dict[str, Any]]] = [[]]
    for message in messages:
        if message["role"] == "assistant":
            batches += [[message], []]
        else:
            batches[-1].append(message)
    return batches


def main(measure: str, model_path: str, warm_up: str, file: str) -> None:
    warnings.simplefilter("ignore", oat.OatWarning)
    model, prepare = oat.load(model_path), globals()[measure]
    prepare(model, Path(warm_up))()  # This loads the kernels.
    work = prepare(model, Path(file))
    gc.collect()  # Otherwise the work may pay for going through all that the imports made.
    start = time.process_time()
    work()
    print(time.process_time() - start)


if __name__ == "__main__":
    main(*sys.argv[1:])
