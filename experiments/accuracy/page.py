"""The page that the parts write to, and the settings that they share."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from experiments.accuracy.settings import Setting
from experiments.protocols import PROTOCOLS
from experiments.tables import markdown, write_table


class Page:
    def __init__(self, path: Path | None, data: Path, sets: Collection[str]) -> None:
        """With no path, the tables are only printed."""
        self.path = path
        names = (f"{name}:{protocol}" for protocol, names in PROTOCOLS.items() for name in names if name in sets)
        self._settings = {name: Setting(name, data) for name in names}

    def named(self, *names: str) -> list[Setting]:
        """Those of the settings whose sets were chosen."""
        return [self._settings[name] for name in names if name in self._settings]

    def under(self, protocol: str) -> list[Setting]:
        return [setting for setting in self._settings.values() if setting.protocol == protocol]

    def table(self, name: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        rows = list(rows)
        print(f"\n{name}\n{markdown(header, rows)}", flush=True)
        if self.path:
            write_table(self.path, name, header, rows)
