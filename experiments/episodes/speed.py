"""Scoring a CSV file, beside pyarrow's reading of it plus the nearest-row detector, and as episodes grow."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow.csv

import oat
from experiments.episodes.nearest_row import NearestRow
from experiments.speed.timing import cpu_seconds
from oat._io.jsonout import json_line
from oat._model.episodes.scorer import series_of

HEADER = ("Episodes", "Rows each", "oat, µs a row", "pyarrow and nearest row, µs a row", "Ratio")
_ROWS = 16_000
_LENGTHS = (64, 1_000, 16_000)
_REPEATS = 3
_ROWS_AT_ONCE = 256
"""The detector is given a long episode in pieces, so that its matrix of distances stays small."""


def timings(
    model: oat.Model, fitted: Sequence[oat.Run], scored: Sequence[oat.Run], folder: Path
) -> Iterator[list[str]]:
    """The same rows are cut into episodes of each length. oat also writes its line of JSON for each."""
    channels = series_of(scored[0]).channels
    values = np.resize(np.vstack([series_of(run).values for run in scored]), (_ROWS, len(channels)))
    detector, path, gap = NearestRow([series_of(run).values for run in fitted]), folder / "episodes.csv", 0.02
    for length in _LENGTHS:
        episodes, positions = np.divmod(np.arange(_ROWS), length)
        columns = {"episode": episodes, "time": gap * positions, **dict(zip(channels, values.T, strict=True))}
        pyarrow.csv.write_csv(pyarrow.table(columns), path)
        ours = cpu_seconds(lambda: [json_line(found.to_dict()) for found in model.score(path)], _REPEATS)
        theirs = cpu_seconds(partial(_simply, path, channels, detector), _REPEATS)
        each = (f"{seconds / _ROWS * 1e6:.0f}" for seconds in (ours, theirs))
        yield [f"{_ROWS // length:,}", f"{length:,}", *each, f"{ours / theirs:.2f}"]


def _simply(path: Path, channels: list[str], detector: NearestRow) -> None:
    table = pyarrow.csv.read_csv(path, pyarrow.csv.ReadOptions(use_threads=False))
    values = np.column_stack([table[name].to_numpy() for name in channels])
    for episode in np.split(values, np.flatnonzero(np.diff(table["episode"].to_numpy())) + 1):
        for start in range(0, len(episode), _ROWS_AT_ONCE):
            detector.distances(episode[start : start + _ROWS_AT_ONCE])
