"""Input of an awkward shape, beside the same at a tenth of the size: a very long word, and many parallel calls.

In linear time each ratio is 10 or less. None should pass 15.
"""

from __future__ import annotations

import json
import time
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import oat
from experiments.speed.bench import Bench, Table, figure
from oat._apps.demo import simulate
from oat._apps.monitor.watching import Watcher
from oat._data.masking import Masker
from oat._data.readers import ReadOptions
from oat._data.runs import Run
from oat._model.fitting import fit_scorer
from oat._model.scorer import Scorer

Json = dict[str, Any]

_EMAIL = r"[\w.]+@\w+\.\w+"
_GROWTH = 10
_TASK = "wide"
_ALPHA = 0.99
"""So high that the step raises the alarm, and its reasons are worked out too."""
_REQUEST = {"role": "user", "content": "Please cancel all of my orders."}


def awkward_input(bench: Bench) -> Iterator[tuple[str, Table]]:
    letters, calls = bench.sized(50_000, 5_000), bench.sized(100, 20)
    masker = Masker([_EMAIL])
    rows = []
    for alphabet, letter in (("ASCII", "a"), ("other", "é")):
        runs = (Run(id="long", task=f"{letter * size} me@example.com") for size in (letters, letters * _GROWTH))
        rows.append(
            _row(
                f"`--mask '{_EMAIL}'` on a word of {letters:,} {alphabet} letters",
                *(partial(masker.run, run) for run in runs),
            )
        )
    successes = simulate(successes=bench.sized(120, 30), failures=0, seed=0)
    sizes = calls, calls * _GROWTH
    # The model holds a success that is as wide, with other values in every call.
    scorers = [fit_scorer(oat.read([*successes, _whole_run(_messages(size, size))])) for size in sizes]
    layouts: dict[str, Callable[[int], list[Json]]] = {
        "as a whole run": lambda size: [_whole_run(_messages(size))],
        "a line for each result": _messages,
        "a line for each call and each result": _items,
    }
    for name, records in layouts.items():
        work = (partial(_watch, scorer, records(size)) for scorer, size in zip(scorers, sizes, strict=True))
        rows.append(_row(f"`oat watch` on a step of {calls:,} parallel calls, {name}", *work))
    yield "awkward", Table(("Input", "CPU time", f"At {_GROWTH} times the size", "Ratio"), rows)


def _row(name: str, *work: Callable[[], object]) -> tuple[str, ...]:
    """Start-up is left out, as it would flatter the ratio."""
    small, large = (min(timeit.repeat(side, timer=time.process_time, repeat=5, number=1)) for side in work)
    return name, f"{figure(small * 1e3)} ms", f"{figure(large * 1e3)} ms", f"{figure(large / small)}x"


def _watch(scorer: Scorer, records: list[Json]) -> None:
    watcher = Watcher(scorer, _ALPHA, "wide", _TASK, ReadOptions(), Masker())
    verdicts = [verdict for record in records for verdict in watcher.take(record)]
    if not any(verdict.reasons for _, verdict in (*verdicts, *watcher.flush(ended=True))):
        raise oat.OatError("the wide step raised no alarm, so the time of its reasons was not measured.")


def _items(size: int, first: int = 0) -> list[Json]:
    """As the Responses API writes them."""
    ids = [f"W{number:06}" for number in range(first, first + size)]
    calls = [
        {"type": "function_call", "call_id": key, "name": "cancel_order", "arguments": json.dumps({"order_id": key})}
        for key in ids
    ]
    return [_REQUEST, *calls, *({"type": "function_call_output", "call_id": key, "output": "done"} for key in ids)]


def _messages(size: int, first: int = 0) -> list[Json]:
    """As Chat Completions writes them."""
    items = _items(size, first)[1 : size + 1]
    calls = [{"id": item["call_id"], "function": {key: item[key] for key in ("name", "arguments")}} for item in items]
    results = [{"role": "tool", "tool_call_id": call["id"], "content": "done"} for call in calls]
    return [_REQUEST, {"role": "assistant", "tool_calls": calls}, *results]


def _whole_run(messages: list[Json]) -> Json:
    return {"id": "wide", "task_id": _TASK, "success": True, "messages": messages}
