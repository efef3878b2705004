"""Every example in the manual runs, and prints about what its page shows.

`OAT_REFRESH_DOCS=1 pytest tests/release/test_docs.py -m "not slow"` writes what they print into the pages.
"""

import io
import json
import math
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import venv
import warnings
from contextlib import ExitStack, chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import patch

import pytest
import typer
from typer.testing import CliRunner

import oat
from oat._apps.demo import simulate
from oat._cli import app, main
from oat._ranking.calibration import SURE
from oat._ranking.weights import WEIGHTS
from tests.release.manual import BLOCK, PAGES, ROOT, WIDTH, examples, refreshed, similarity
from tests.serve import stand_ins
from tests.serve.traffic import as_records, eventually, lines_in, traced, write_lines

JUDGE, PHOENIX, SERVER = "http://localhost:8000", "http://127.0.0.1:6006", "http://127.0.0.1:4318"


class Judge:
    """It fails the runs in which a tool returned an error."""

    def answer(self, request, path, query, body):
        verdict = {
            "failed": "Error" in json.loads(body)["messages"][-1]["content"],
            "step": None,
            "reason": "An error.",
        }
        return 200, {"choices": [{"message": {"content": json.dumps(verdict)}}]}


class Newcomer:
    """Follows a page in the current folder. Each address in the page is swapped for that of a server of this test."""

    def __init__(self, stack, environment):
        self.stack, self.environment, self.addresses = stack, environment, {}

    def follow(self, page, needs):
        text, outputs = page.read_text(), []
        for example in examples(page):
            if example.language == "file":
                Path(example.name).write_text(example.text)
            elif example.needs == needs:
                printed = self._run(example)
                for documented, real in self.addresses.items():
                    printed = printed.replace(real, documented)
                if example.shown:
                    outputs.append((example.shown, refreshed(text[example.shown], printed)))
        for place, output in reversed(outputs):
            if os.environ.get("OAT_REFRESH_DOCS"):
                page.write_text(text := text[: place.start] + output + text[place.stop :])
            else:
                assert similarity(text[place], output) > 0.6, f"{page.name} is out of date. It prints:\n{output}"

    def _run(self, example):
        text = self._with_servers(example.text)
        if example.needs == "ray" and example.language == "python":  # This keeps Ray to the loopback address.
            start = "from oat._apps.bulk.cluster import connected\nwith connected('local', 2):"
            return self._spawn([sys.executable, "-c", f"{start} exec({text!r})"])
        if "register_reader" in text:  # The reader would stay registered for other tests.
            return self._spawn([sys.executable, "-c", text])
        if example.language == "python":
            return _printed_by(lambda: exec(text, {}))
        source, _, command = text.replace("\\\n", " ").rpartition(" | ")
        words = shlex.split(command, comments=True)
        if words[:2] == ["oat", "serve"]:
            return self._serve(words)
        if words[0] != "oat" or example.needs == "ray":
            return self._spawn(["bash", "-c", text])
        given = self._spawn(["bash", "-c", source]) if source else ""
        with patch("sys.argv", words), patch("sys.stdin", io.TextIOWrapper(io.BytesIO(given.encode()))):
            return _printed_by(main, example.status)

    def _with_servers(self, text):
        for address, stand_in in (JUDGE, Judge), (PHOENIX, _phoenix):
            if address in text and address not in self.addresses:
                self.addresses[address] = self.stack.enter_context(stand_ins.listening(stand_in())).url
        for documented, real in self.addresses.items():
            text = text.replace(documented, real)
        return text

    def _spawn(self, command):
        done = subprocess.run(command, env=self.environment, input="", capture_output=True, text=True, timeout=900)
        assert done.returncode == 0, f"{command[-1]}\n{done.stderr}"
        return done.stdout

    def _serve(self, words):
        """It serves until the page ends, by when the page's agent must have had its two runs scored."""
        command = [*words, "--port", "0", "--grpc-port", "0", "--settle", "0.5"]
        server = self.stack.enter_context(
            subprocess.Popen(command, env=self.environment, stderr=subprocess.PIPE, text=True)
        )
        self.stack.callback(server.terminate)
        printed = server.stderr.readline()
        found = re.search(r"(http://\S+) .*gRPC on (\S+)", printed)
        assert found, printed
        self.addresses |= {SERVER: found[1], "127.0.0.1:4317": found[2]}
        return printed


def _phoenix():
    viewer = stand_ins.Phoenix()
    for run in simulate(2, 2):
        viewer.receive(as_records(traced(run)))
    return viewer


def _printed_by(function, status=0):
    """Standard output and standard error together, as a terminal shows them."""
    screen, ended = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), 0
    with redirect_stdout(screen), redirect_stderr(screen), warnings.catch_warnings():
        try:
            function()
        except SystemExit as exit:
            ended = exit.code or 0
    printed = screen.buffer.getvalue().decode()
    assert ended == status, printed
    return printed


@pytest.fixture
def newcomer(demo_folder, offline, tmp_path, monkeypatch):
    """In a folder with the demo's files, and with those that the pages take the reader to have."""
    shutil.copytree(demo_folder / "oat-demo", tmp_path / "oat-demo")
    for name in "docs", "examples":
        (tmp_path / name).symlink_to(ROOT / name)
    write_lines(tmp_path / "main.jsonl", simulate(180, 14, seed=1))
    write_lines(tmp_path / "branch.jsonl", simulate(140, 56, seed=2))
    ungraded = [run | {"success": None, "error_steps": None} for run in simulate(70, 28, seed=3)]
    write_lines(tmp_path / "tuesday.jsonl", ungraded)
    (tmp_path / "oat-marks.csv").write_text(f"id,outcome\n{ungraded[0]['id']},pass\n{ungraded[-1]['id']},fail\n")
    monkeypatch.setenv("COLUMNS", str(WIDTH))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    paths = {
        "PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]]),
        "PYTHONPATH": os.pathsep.join(
            [offline["PYTHONPATH"], *(str(ROOT / name) for name in (".", "embed", "kernels"))]
        ),
    }
    with chdir(tmp_path), ExitStack() as stack:
        yield Newcomer(stack, offline | paths)


def pages_that_need(need):
    pages = [page for page in PAGES if any(own.needs == need and own.language != "file" for own in examples(page))]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pages_that_need(None)
def test_the_examples_run(page, newcomer, tmp_path):
    newcomer.follow(page, None)
    if SERVER in newcomer.addresses:
        eventually(lambda: [line["flagged"] for line in lines_in(tmp_path / "results.jsonl")].count(True) == 1)


@pages_that_need("public data")
def test_the_examples_on_public_data_run(page, shared, newcomer):
    shutil.copy(shared / "data" / "airline" / "gpt-4o-airline.json", ".")
    shutil.copy(shared / "data" / "ur3" / "original.csv", "ur3.csv")
    newcomer.follow(page, "public data")


@pytest.mark.slow
@pages_that_need("experiments")
def test_the_experiments_run(page, shared, newcomer, tmp_path):
    (tmp_path / "data").symlink_to(shared / "data")
    newcomer.follow(page, "experiments")


@pytest.mark.slow
@pages_that_need("ray")
def test_the_examples_on_ray_run(page, newcomer):
    newcomer.follow(page, "ray")


@pytest.mark.slow
@pages_that_need("install")
def test_the_installs_run(page, newcomer, tmp_path):
    """The dependencies are borrowed from this environment. `make` only plans, or it would run this test again."""
    for name in "oat", "embed", "kernels":
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in "pyproject.toml", "constraints.txt", "Makefile", "README.md", "LICENSE":
        shutil.copy(ROOT / name, tmp_path)
    venv.create(fresh := tmp_path / "fresh", symlinks=True)
    (site,) = fresh.glob("lib/python*/site-packages")
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    flags = "--no-index --no-deps --no-build-isolation --ignore-installed --no-compile"
    (fresh / "bin" / "pip").write_text(f'#!/bin/sh\nexec {fresh}/bin/python -m pip "$@" {flags}\n')
    (fresh / "bin" / "pip").chmod(0o755)
    newcomer.environment |= {"MAKEFLAGS": "n", "PATH": f"{fresh / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    newcomer.follow(page, "install")
    assert (fresh / "bin" / "oat").exists()


def test_a_block_that_nothing_would_run_is_refused(tmp_path):
    (page := tmp_path / "page.md").write_text("```bash\noat demo\n```\n")
    with pytest.raises(AssertionError, match="nothing runs"):
        list(examples(page))


def test_refreshing_an_output_keeps_its_gaps():
    printed = "Read 9 runs.\nFirst, 2 loops\nThen, 5 errors\nWrote a file.\n"
    assert refreshed("...\nThen, 4 errors\n...\n", printed) == "...\nThen, 5 errors\n...\n"
    assert refreshed("Read 8 runs.\n...\nWrote one file.\n", printed) == "Read 9 runs.\n...\nWrote a file.\n"
    assert refreshed("Stale.\n", printed) == printed


def test_the_worked_example_and_its_picture_are_true(demo_folder):
    model = oat.load(demo_folder / "oat-demo" / "model.oat")
    [run] = model.score(ROOT / "docs" / "refused.json", explain=True)
    cause = run.suspect.evidence[0]
    assert (len(run.steps), run.suspect.index, cause.signal) == (5, 3, "refusal")
    assert run.p_value == pytest.approx(1 / 151)
    strength = cause.weight / WEIGHTS["refusal"].step
    assert strength > SURE
    assert 0.25 / math.exp(strength) < 0.01
    drawn = " ".join(re.sub("<.*?>", "", (ROOT / "docs" / "img" / "method.svg").read_text()).split())
    assert cause.reason.replace("`", "") in drawn
    messages = json.loads((ROOT / "docs" / "refused.json").read_text())["messages"]
    agreed = [
        own | {"content": "Yes, please."} if own.get("content", "").startswith("No,") else own for own in messages
    ]
    assert not model.score(agreed)[0].flagged


def test_the_reference_names_the_whole_public_surface():
    manual, library = "".join(page.read_text() for page in PAGES), (ROOT / "docs" / "library.md").read_text()
    root = typer.main.get_command(app)
    commands = root.list_commands(typer.Context(root))
    assert "diagnose" in commands
    methods = [name for name in vars(oat.Model) if not name.startswith("_")]
    assert [name for name in (*oat.__all__, *methods) if not re.search(rf"[`.]{name}\b", library)] == []
    assert [name for name in commands if f"oat {name}" not in manual] == []


def test_the_list_of_commands_cuts_no_summary_short():
    listed = CliRunner().invoke(app, ["--help"], terminal_width=78).output.partition("Commands:")[2]
    assert "diagnose" in listed
    assert "..." not in listed


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere_and_no_table_is_empty(page):
    for name, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", BLOCK.sub("", page.read_text())):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"
    assert not re.search(r"<!-- table: \S+ -->\s*<!-- /table -->", page.read_text())


def test_the_code_names_only_pages_that_exist():
    sources = [path for folder in ("oat", "examples", "experiments") for path in (ROOT / folder).rglob("*.py")]
    named = {name for path in sources for name in re.findall(r"docs/\w+\.md", path.read_text())}
    assert [name for name in named if not (ROOT / name).exists()] == []
