"""Measure accuracy on the public sets, and rewrite the tables and plots of docs/benchmarks.md."""

from __future__ import annotations

import argparse
import importlib
import os
import sys
import time
import warnings
from pathlib import Path

PARTS = ("comparison", "ablation", "dynamics", "encoders", "curve")
_ROOT = Path(__file__).resolve().parents[2]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m experiments.accuracy", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; by default all")
    parser.add_argument("--data", type=Path, help="the folder of the sets; by default they are downloaded to data/")
    parser.add_argument("--page", type=Path, default=_ROOT / "docs" / "benchmarks.md", help="the page to rewrite")
    arguments = parser.parse_args()
    if unknown := [part for part in arguments.parts if part not in PARTS]:
        parser.error(f"there is no part {unknown[0]!r}. Choose from {', '.join(PARTS)}.")
    if not arguments.page.is_file():
        parser.error(f"{arguments.page} is missing. Copy docs/benchmarks.md there.")
    # The arrays are too small to share out. This has to be set before numpy is imported.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    from experiments.accuracy.page import Page
    from experiments.download import download
    from oat._errors import OatError, OatWarning

    # The smallest fits warn that they are small.
    warnings.simplefilter("ignore", OatWarning)
    try:
        if arguments.data is None:
            download(_ROOT / "data")
        page = Page(arguments.page, arguments.data or _ROOT / "data")
        for part in arguments.parts or PARTS:
            started = time.monotonic()
            importlib.import_module(f"experiments.accuracy.{part}").write(page)
            print(f"{part}: {time.monotonic() - started:.0f} s", file=sys.stderr)
    except OatError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
