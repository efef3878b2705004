"""The pages that the parts write to, and the settings that they share."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from experiments.accuracy import methods
from experiments.accuracy.settings import Setting
from experiments.protocols import PROTOCOLS
from experiments.tables import markdown, write_table


class Page:
    def __init__(self, root: Path | None, data: Path, sets: Collection[str]) -> None:
        """With no root, the tables are only printed, and the weights are the shipped ones: tuning needs every set."""
        self.root, self.data = root, data
        self.method: methods.Method = methods.left_out if root else methods.shipped
        names = (f"{name}:{protocol}" for protocol, names in PROTOCOLS.items() for name in names if name in sets)
        self._settings = {name: Setting(name, data) for name in names}

    def named(self, *names: str) -> list[Setting]:
        """Those of the settings whose sets were chosen."""
        return [self._settings[name] for name in names if name in self._settings]

    def under(self, protocol: str) -> list[Setting]:
        return [setting for setting in self._settings.values() if setting.protocol == protocol]

    def table(
        self, name: str, header: Sequence[str], rows: Iterable[Sequence[object]], file: str = "docs/accuracy.md"
    ) -> None:
        rows = list(rows)
        print(f"\n{name}\n{markdown(header, rows)}", flush=True)
        if self.root:
            write_table(self.root / file, name, header, rows)
