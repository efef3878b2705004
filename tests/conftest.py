"""Fixtures for the whole suite."""

import fcntl
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

import oat
from oat._demo import simulate

settings.register_profile(
    "oat", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("oat")


@pytest.fixture(scope="session")
def shared():
    """The folder of public data and samples beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the public data sets and samples are not in ../shared")
    return folder


@pytest.fixture(scope="session")
def simulated():
    """Plain-input runs of the demo's agent: `successes` to fit on, `unseen` successes, and `failures`."""
    runs = simulate(successes=180, failures=42, seed=0)
    return SimpleNamespace(successes=runs[:120], unseen=runs[120:180], failures=runs[180:])


@pytest.fixture(scope="session")
def model_path(simulated, tmp_path_factory):
    """A model fitted on `simulated.successes`, once for all workers. Tests must not change the file."""
    folder = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        folder = folder.parent
    path = folder / "simulated.oat"
    with (folder / "simulated.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            oat.fit(simulated.successes).save(path)
    return path


@pytest.fixture(scope="session")
def model(model_path):
    return oat.load(model_path)


@pytest.fixture(scope="session")
def cli():
    """Run the `oat` command in a process of its own. Further keywords go to `subprocess.run`."""

    def run(*arguments, input=None, **options):
        command = [sys.executable, "-c", "from oat._cli import main; main()", *map(str, arguments)]
        options = {"capture_output": True, "text": True, "timeout": 600} | options
        return subprocess.run(command, input=input or "", check=False, **options)

    return run
