"""An input of several shards, and what an undisturbed `oat score` makes of it."""

import json
import subprocess
import sys
import time

import pytest
from typer.testing import CliRunner

from oat._cli import app

BROKEN_LINE = 8


@pytest.fixture(scope="session")
def many(simulated, made_once):
    """Runs of about 9 MB in all, most of it padding, with one broken line."""

    def make(path):
        runs = (simulated.unseen + simulated.failures) * 3
        lines = [json.dumps(run | {"id": f"r{n}", "padding": "." * 24_000}) for n, run in enumerate(runs)]
        lines[BROKEN_LINE - 1] = '{"messages": ['
        path.write_text("\n".join(lines) + "\n")

    return made_once("many.jsonl", make)


@pytest.fixture(scope="session")
def expected(model_path, many, made_once):
    def make(path):
        done = CliRunner().invoke(app, ["score", str(model_path), str(many), "--workers", "1"])
        assert done.exit_code == 3, done.stderr
        path.write_text(done.stdout)

    return made_once("many-scores.jsonl", make).read_bytes()


@pytest.fixture
def start():
    """Start `oat` in a process group of its own, with a pipe for its input."""
    started = []

    def run(*arguments):
        command = [sys.executable, "-c", "from oat._cli import main; main()", *map(str, arguments)]
        started.append(subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True))
        return started[-1]

    yield run
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture
def until():
    def wait(condition):
        deadline = time.monotonic() + 300
        while not (found := condition()):
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.02)
        return found

    return wait
