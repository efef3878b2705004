"""Scoring from file to result, beside the peers."""

from __future__ import annotations

from collections.abc import Iterator

from experiments.speed.bench import COMPARISON, SETS, Bench, Table, compared
from experiments.speed.timing import in_new_process

_DETECTORS = "torchcde", "KNN"
_TURNS = 3


def beside_peers(bench: Bench) -> Iterator[tuple[str, Table]]:
    from experiments.speed import peers

    rows = []
    for name in SETS:
        file, steps, turns = bench.file(name), bench.steps(name), []
        for _ in range(bench.sized(_TURNS, 1)):  # The sides take turns, as a shared machine's speed changes.
            of_peers = (in_new_process(peers.file_to_result, kind, bench.successes(name), file) for kind in _DETECTORS)
            turns.append([bench.file_to_result(name, file), *of_peers])
        own, *theirs = map(min, zip(*turns, strict=True))
        others = {f"model2vec and {detector}": spent for detector, spent in zip(_DETECTORS, theirs, strict=True)}
        if name == SETS[0]:
            others["MiniLM's embedding alone"] = peers.minilm_seconds(file, bench.sized(12, 2))
        rows += [
            compared(f"{name}, against {peer}", steps / own, steps / spent, "steps/s") for peer, spent in others.items()
        ]
    yield "scoring", Table(COMPARISON, rows)
