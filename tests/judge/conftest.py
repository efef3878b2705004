"""The command, run inside the test's process, since starting one costs seconds."""

import io
import json
import sys
import warnings
from types import SimpleNamespace

import pytest

from oat._cli import main
from oat._model.scorer import Scorer


@pytest.fixture
def oat_here(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))

    def run(*arguments, input=b""):
        monkeypatch.setattr(sys, "argv", ["oat", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(input)))
        with warnings.catch_warnings(), pytest.raises(SystemExit) as ended:
            main()
        out, err = capfd.readouterr()
        return SimpleNamespace(status=ended.value.code, rows=[json.loads(line) for line in out.splitlines()], err=err)

    return run


@pytest.fixture
def fitted_with_a_mask(monkeypatch):
    """Every model says that it was fitted with a mask for order numbers."""
    monkeypatch.setattr(Scorer, "masks", property(lambda _: [r"W\d+"], lambda *_: None))
