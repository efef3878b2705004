"""Measure speed and memory, and write the tables of docs/scale.md."""

from __future__ import annotations

import argparse
import os
import platform
import re
import sys
import tempfile
import time
import warnings
from importlib.metadata import version
from pathlib import Path

from experiments.tables import write_table
from oat._apps.bulk.workers import cores
from oat._errors import OatError, OatWarning

_PAGE = Path(__file__).resolve().parents[2] / "docs" / "scale.md"
_QUIET = 0.7


def main() -> None:
    load = os.getloadavg()[0]
    # Not at the top, since each fresh process imports this file and must not load torch.
    from experiments.speed import against_stock, growth
    from experiments.speed.bench import Bench

    parts = {
        "scoring": against_stock.scoring,
        "kernel": against_stock.kernel,
        "start": against_stock.start,
        "fitting": against_stock.fitting,
        "many": growth.many_runs,
        "long": growth.long_runs,
        "corpus": growth.many_successes,
    }
    parser = argparse.ArgumentParser("python -m experiments.speed", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts)}; by default, all")
    parser.add_argument("--data", type=Path, required=True, help="the folder of public sets")
    parser.add_argument("--quick", action="store_true", help="try it on small samples, and leave the docs alone")
    arguments = parser.parse_args()
    if unknown := sorted(set(arguments.parts) - parts.keys()):
        parser.error(f"there is no part {unknown[0]!r}. Choose from {', '.join(parts)}.")
    if load > _QUIET:
        print(f"warning: the load is {load:.1f}. Other work slows torch most, which flatters oat.", file=sys.stderr)
    warnings.simplefilter("ignore", OatWarning)
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(arguments.data, Path(folder), arguments.quick)
        bench.runs("airline")  # Says how to get the data, if it is missing.
        for part in arguments.parts or parts:
            start = time.perf_counter()
            for name, table in parts[part](bench):
                for row in (table.header, *table.rows):
                    print(*(cell or "-" for cell in row), sep=" | ", flush=True)
                if not arguments.quick:
                    write_table(_PAGE, name, *table)
            print(f"({part} took {time.perf_counter() - start:.0f} s)\n", flush=True)
    if not arguments.quick:
        header = "Processor", "Cores", "Load at the start", "Software"
        write_table(_PAGE, "machine", header, [(_processor(), cores(), load, _software())])


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return named[1] if named else platform.processor()


def _software() -> str:
    libraries = (f"{name} {version(name)}" for name in ("numba", "torch", "sentence-transformers"))
    return ", ".join([f"Python {platform.python_version()}", *libraries])


if __name__ == "__main__":
    try:
        main()
    except OatError as error:
        sys.exit(f"error: {error}")
