"""A checkout of oat, run with the libraries of this environment."""

from __future__ import annotations

import shlex
import sys
import tempfile
from pathlib import Path

from experiments.speed.timing import output_of
from oat import OatError


class Checkout:
    def __init__(self, root: Path, scratch: Path) -> None:
        if not (root / "oat" / "__init__.py").is_file():
            raise OatError(f"{root} is not a checkout of oat. Make one with `git worktree add {root} COMMIT`.")
        self.folder = Path(tempfile.mkdtemp(dir=scratch))
        """For its models and its outputs."""
        path = ":".join(str(root.resolve() / part) for part in ("", "kernels", "embed"))
        self._python = "env", f"PYTHONPATH={path}", sys.executable, "-P"
        script = self.folder / "oat"
        start = shlex.join([*self._python, "-c", "from oat._cli import main; main()"])
        script.write_text(f'#!/bin/sh\nexec {start} "$@"\n')
        script.chmod(0o700)
        self.command = str(script)

    def model(self, name: str) -> Path:
        return self.folder / f"{name}.oat"

    def seconds(self, measure: str, model: Path, warm_up: Path, file: Path) -> float:
        """Gives the CPU time of a function of `fresh`."""
        return float(output_of(*self._python, Path(__file__).with_name("fresh.py"), measure, model, warm_up, file))
