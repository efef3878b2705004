"""The page that the parts write to, and the settings that they share."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from experiments.accuracy.settings import ALL, Setting
from experiments.tables import write_table
from oat._io.files import replacing


class Page:
    def __init__(self, path: Path, data: Path) -> None:
        self._path = path
        self.settings = {name: Setting(name, data) for name in ALL}

    def table(self, name: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        write_table(self._path, name, header, rows)

    @contextmanager
    def plot(self, name: str, panels: int, height: float, sharey: bool = False) -> Iterator[Any]:
        """Gives the axes, side by side."""
        from matplotlib.figure import Figure

        figure = Figure(figsize=(4.2 * panels, height), layout="constrained")
        axes = figure.subplots(1, panels, sharey=sharey)
        for panel in axes:
            panel.spines[["top", "right"]].set_visible(False)
        yield axes
        (self._path.parent / "img").mkdir(exist_ok=True)
        with replacing(self._path.parent / "img" / f"accuracy-{name}.png") as stream:
            figure.savefig(stream, format="png", dpi=100, metadata={"Software": None})
