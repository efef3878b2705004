"""Measure speed and memory, and rewrite the tables of docs/speed.md."""

from __future__ import annotations

import os

# Every side gets one core, as threads that wait would count as CPU time. This must come before the libraries load.
if __name__ == "__main__":
    os.environ.update(OMP_NUM_THREADS="1", TOKENIZERS_PARALLELISM="false")

import argparse
import platform
import re
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterable
from importlib.metadata import version
from pathlib import Path

from experiments import sets
from experiments.speed import awkward, explaining, growth, release, scoring, serving
from experiments.speed.bench import ROOT, SETS, Bench, Table
from experiments.tables import markdown, write_table
from oat import OatError, OatWarning

PAGE = ROOT / "docs" / "speed.md"
Part = Callable[[Bench], Iterable[tuple[str, Table]]]
_ON_THE_PAGE: dict[str, Part] = {
    "release": release.beside_other,
    "scoring": scoring.beside_peers,
    "many": growth.many_runs,
    "long": growth.long_runs,
}
_ONLY_PRINTED: dict[str, Part] = {
    "awkward": awkward.awkward_input,
    "parallel-calls": explaining.parallel_calls,
    "serve": serving.serving,
}
PARTS = _ON_THE_PAGE | _ONLY_PRINTED
_LIBRARIES = ("numba", "torch", "torchcde", "model2vec", "pyod", "sentence-transformers")


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m experiments.speed", description=__doc__)
    listed = f"by default {', '.join(_ON_THE_PAGE)}; and {', '.join(_ONLY_PRINTED)}, which are only printed"
    parser.add_argument("parts", nargs="*", metavar="PART", help=listed)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public sets")
    parser.add_argument("--quick", action="store_true", help="try it on small samples, and leave the docs alone")
    parser.add_argument("--against", type=Path, metavar="FOLDER", help="another checkout, for the part release")
    arguments = parser.parse_args()
    if unknown := sorted(set(arguments.parts) - PARTS.keys()):
        parser.error(f"there is no part {unknown[0]!r}. Choose from {', '.join(PARTS)}.")
    return arguments


def main() -> None:
    arguments, load = _arguments(), os.getloadavg()[0]
    warnings.simplefilter("ignore", OatWarning)
    for name in SETS:
        sets.require(name, arguments.data)
    parts = arguments.parts or [part for part in _ON_THE_PAGE if part != "release" or arguments.against]
    written = set() if arguments.quick else _ON_THE_PAGE.keys() & parts
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(arguments.data, Path(folder), arguments.quick, arguments.against)
        for part in parts:
            started = _cpu_seconds_so_far()
            for name, table in PARTS[part](bench):
                print(f"\n{name}\n{markdown(*table)}", flush=True)
                if part in written:
                    write_table(PAGE, name, *table)
            print(f"{part}: {_cpu_seconds_so_far() - started:.0f} s of CPU", file=sys.stderr)
    if written:
        header = "Processor", "Cores", "Load at the start", "Software"
        write_table(PAGE, "machine", header, [(_processor(), os.cpu_count(), load, _software())])


def _cpu_seconds_so_far() -> float:
    times = os.times()
    return times.user + times.system + times.children_user + times.children_system


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return named[1] if named else platform.processor()


def _software() -> str:
    return ", ".join([f"Python {platform.python_version()}", *(f"{name} {version(name)}" for name in _LIBRARIES)])


if __name__ == "__main__":
    try:
        main()
    except OatError as error:
        sys.exit(f"error: {error}")
