"""Inputs larger than the public sets, cut from their runs. They are for timing, and say nothing of accuracy."""

from __future__ import annotations

import random
import re
from collections.abc import Iterable, Iterator
from itertools import cycle, islice
from pathlib import Path

import msgspec
from msgspec.structs import replace

from oat import Run, Step
from oat._io.text import clip

SHORT_STEPS = 3
_LONGEST_TEXT = 300


def write(path: Path, runs: Iterable[object]) -> Path:
    with path.open("wb") as stream:
        stream.writelines(msgspec.json.encode(run) + b"\n" for run in runs)
    return path


def short_runs(real: list[Run], count: int) -> Iterator[Run]:
    """A real task and a few of its steps, cut short. Random words make every task, action and observation distinct."""
    rng = random.Random(0)
    words = sorted({word for run in real for word in re.findall(r"[a-z]{4,12}", run.task)})

    def varied(text: str) -> str:
        return f"{clip(text, _LONGEST_TEXT)} {' '.join(rng.choices(words, k=3))}"

    def shortened(step: Step) -> Step:
        calls = [
            replace(call, arguments=_clipped(call.arguments), result=varied(call.result or ""))
            for call in step.calls[:1]
        ]
        return Step(step.source, step.agent, varied(step.text), "", calls, "" if calls else varied(step.reply))

    for number in range(count):
        run = rng.choice(real)
        start = rng.randrange(len(run.steps))
        steps = [shortened(run.steps[(start + n) % len(run.steps)]) for n in range(SHORT_STEPS)]
        yield Run(id=str(number), task=varied(run.task), success=True, steps=steps)


def _clipped(arguments: dict[str, object] | str) -> dict[str, object] | str:
    if isinstance(arguments, str):
        return clip(arguments, _LONGEST_TEXT)
    return {name: clip(value, _LONGEST_TEXT) if isinstance(value, str) else value for name, value in arguments.items()}


def long_runs(real: list[Run], length: int, total: int) -> Iterator[Run]:
    """The first `total` real steps, end to end, as runs of `length` steps."""
    steps = cycle(step for run in real for step in run.steps)
    for number in range(total // length):
        own = [replace(step, source=source) for source, step in enumerate(islice(steps, length))]
        yield replace(real[0], id=f"long-{number}", steps=own)
