"""The command, run inside the test's process, since starting one costs seconds."""

import io
import json
import sys
import warnings
from types import SimpleNamespace

import pytest

from oat._cli import main


@pytest.fixture
def oat_here(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, input=b""):
        monkeypatch.setattr(sys, "argv", ["oat", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(input)))
        with warnings.catch_warnings(), pytest.raises(SystemExit) as ended:
            main()
        out, err = capfd.readouterr()
        return SimpleNamespace(status=ended.value.code, rows=[json.loads(line) for line in out.splitlines()], err=err)

    return run
