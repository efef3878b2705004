"""This checkout beside another, such as the last release. Each fits its own models."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator

from experiments.speed.bench import SETS, Bench, Table, figure
from experiments.speed.checkout import Checkout
from experiments.speed.serving import spans_per_second
from experiments.speed.spans import CONVENTIONS
from experiments.speed.timing import usage
from oat import OatError

Row = tuple[object, ...]
_LIVE_STEPS = 3_000


def beside_other(bench: Bench) -> Iterator[tuple[str, Table]]:
    if bench.other is None:
        raise OatError("the part release compares two checkouts. Give the other's folder with --against.")
    sides = _Sides(bench, bench.other)
    sides.best(1, lambda side: usage(side.command, "diagnose", bench.warm_up).cpu_seconds)  # This fills the caches.
    rows = [row for name in SETS for row in _of_set(bench, sides, name)]
    starts = sides.best(5, lambda side: bench.start_up(side.command, side.model(SETS[0])))
    rows.append(_row("`oat score` on one short run", starts, "s", is_speed_up=False))
    rows.append(_row("`oat demo` with empty caches", sides.best(1, _first_demo), "s", is_speed_up=False))
    yield "release", Table(("Measure", "Now", "Before", "Change"), rows)


class _Sides:
    def __init__(self, bench: Bench, other: Checkout) -> None:
        self._bench, self.both = bench, (bench.own, other)

    def best(self, turns: int, seconds: Callable[[Checkout], float]) -> list[float]:
        """The two take turns, so that a change in the machine's load falls on both."""
        times = [list(map(seconds, self.both)) for _ in range(self._bench.sized(turns, 1))]
        return list(map(min, zip(*times, strict=True)))


def _of_set(bench: Bench, sides: _Sides, name: str) -> Iterator[Row]:
    def command_seconds(*arguments: object, output: str) -> list[float]:
        return sides.best(2, lambda side: usage(side.command, *arguments, "-o", side.folder / output).cpu_seconds)

    def microseconds_a_step(measure: str, every: int = 1) -> list[float]:
        file, steps = bench.file(name, every), bench.steps(name, every)
        times = sides.best(3, lambda side: side.seconds(measure, side.model(name), bench.warm_up, file))
        return [1e6 * seconds / steps for seconds in times]

    fitting = command_seconds("fit", bench.successes(name), output=f"{name}.oat")
    bulk, read = microseconds_a_step("file_to_result"), microseconds_a_step("already_read")
    live = microseconds_a_step("live", every=max(1, bench.steps(name) // _LIVE_STEPS))
    yield _row(f"{name}: a step in bulk, from file to result", bulk, "µs")
    yield _row(f"{name}: a live step, with both its verdicts", live, "µs")
    ratios = (f"{own / whole:.1f} ({own / part:.1f})" for own, whole, part in zip(live, bulk, read, strict=True))
    yield f"{name}: a live step, in bulk steps (in those of runs already read)", *ratios, None
    for convention in CONVENTIONS:
        now, before = (spans_per_second(bench, side.command, side.model(name), name, convention) for side in sides.both)
        rates = (f"{figure(rate)} spans/s" for rate in (now, before))
        yield f"{name}: `oat serve`, {convention}", *rates, f"{now / before:.1f} times as fast"
    yield _row(f"{name}: `oat fit`", fitting, "s")
    yield _row(f"{name}: `oat diagnose`", command_seconds("diagnose", bench.file(name), output=f"{name}.html"), "s")


def _first_demo(side: Checkout) -> float:
    """The kernels are compiled and the encoder is made again. What was downloaded is kept."""
    empty = tempfile.mkdtemp(dir=side.folder)
    caches = f"NUMBA_CACHE_DIR={empty}/numba", f"OAT_CACHE={empty}/oat"
    return usage("env", *caches, side.command, "demo", "-o", f"{empty}/demo").cpu_seconds


def _row(measure: str, times: list[float], unit: str, *, is_speed_up: bool = True) -> Row:
    now, before = times
    change = f"{before / now:.1f} times as fast" if is_speed_up else f"{now / before:.2f} of the time"
    return measure, f"{figure(now)} {unit}", f"{figure(before)} {unit}", change
