"""Measure accuracy on the public sets, and rewrite the tables of docs/accuracy.md and the README.

Fits and scores are kept in `experiments` under oat's cache folder, and are reused until their code or data change.
"""

from __future__ import annotations

import os

# The arrays are too small to share out. This has to be set before numpy is imported.
if __name__ == "__main__":
    os.environ.setdefault("OMP_NUM_THREADS", "1")

import argparse
import multiprocessing
import sys
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from experiments import sets
from experiments.accuracy import ablation, comparison, gate, methods, peers, policy, prefilter
from experiments.accuracy.page import Page
from experiments.cache import ROOT
from experiments.tune.fitting import SETTINGS
from experiments.tune.terms import collect
from oat import OatError, OatWarning

PARTS: dict[str, Callable[[Page], None]] = {
    "runs": comparison.write_runs,
    "steps": comparison.write_steps,
    "readme": comparison.write_readme,
    "budget": prefilter.write_budget,
    "ablation": ablation.write,
    "situations": comparison.write_situations,
    "rollouts": comparison.write_rollouts,
    "excerpts": prefilter.write_excerpts,
    "monitor": prefilter.write_monitor,
    "gate": gate.write,
    "rules": policy.write,
    "peers": peers.write,
}

# The smallest fits warn that they are small.
warnings.simplefilter("ignore", OatWarning)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m experiments.accuracy", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; by default, all")
    parser.add_argument("--data", type=Path, required=True, help="the folder of public sets")
    parser.add_argument(
        "--sets", nargs="+", choices=sets.NAMES, help="use only these, with the shipped weights, and only print"
    )
    parser.add_argument("--processes", type=int, default=1, metavar="N", help="how many settings to fit at once")
    arguments = parser.parse_args()
    if unknown := [part for part in arguments.parts if part not in PARTS]:
        parser.error(f"there is no part {unknown[0]!r}. Choose from {', '.join(PARTS)}.")
    parts, chosen_sets = arguments.parts or list(PARTS), arguments.sets or sets.NAMES
    for name in chosen_sets:
        sets.require(name, arguments.data)
    page = Page(None if arguments.sets else ROOT, arguments.data, chosen_sets)
    if arguments.processes > 1 and page.root:
        _fill_cache(page, parts, arguments.processes)
    for part in parts:
        PARTS[part](page)


def _fill_cache(page: Page, parts: list[str], processes: int) -> None:
    jobs: list[Callable[[], object]] = [partial(collect, *setting, page.data) for setting in SETTINGS]
    if "situations" in parts:
        protocols = "taught", "ungraded", "few", "known-no-ids"
        jobs += [partial(methods.shipped, setting) for protocol in protocols for setting in page.under(protocol)]
    if "peers" in parts:
        jobs += [partial(methods.paper, setting) for setting in page.named(*peers.SETTINGS)]
    quiet = partial(warnings.simplefilter, "ignore", OatWarning)
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), quiet) as pool:
        for job in list(map(pool.submit, jobs)):
            job.result()


if __name__ == "__main__":
    try:
        main()
    except OatError as error:
        sys.exit(f"error: {error}")
