"""The docs' examples run, in a folder that holds the demo's files.

A `python` block is run, and a `py` block is not. In a shell block, a command is run if it names a file of the demo
or one that an earlier command wrote. The flags of the others must at least exist.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from oat._cli import app

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```(\w+)\n(.*?)^```", re.M | re.S)
COMMAND = re.compile(r"^(?:\$ )?(?:\.venv/bin/)?(oat .*)", re.M)


def blocks(page, *languages):
    return [text for language, text in EXAMPLE.findall(page.read_text()) if language in languages]


def commands(page):
    return COMMAND.findall("".join(blocks(page, "sh", "bash", "shell", "console")).replace("\\\n", " "))


def runnable(page):
    chosen, written = [], set()
    for command in commands(page):
        words = shlex.split(command, comments=True)
        inputs = [word for before, word in pairwise(words) if before != "-o"]
        files = [word for word in inputs if re.search(r"/|\.\w+$|^[A-Z_.]{4,}$", word) and not word[0].isdigit()]
        waits_or_calls_out = words[1] in ("watch", "judge", "serve", "annotate") or "--ray" in words
        if files and not waits_or_calls_out and all(file.startswith("oat-demo/") or file in written for file in files):
            chosen.append(command)
            written |= set(words) - set(inputs)
    return chosen


def each_page(wanted=lambda page: True):
    return pytest.mark.parametrize("page", list(filter(wanted, PAGES)), ids=lambda page: page.name)


@pytest.fixture
def run(demo_folder, offline, tmp_path):
    shutil.copytree(demo_folder / "oat-demo", tmp_path / "oat-demo")
    environment = offline | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

    def check(*command):
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, input="", capture_output=True, text=True, timeout=600
        )
        assert done.returncode == 0, f"{command[-1]}\n{done.stderr}"

    return check


@each_page(lambda page: runnable(page) or blocks(page, "python"))
def test_the_examples_run(page, run, tmp_path):
    """The commands come first, so that Python may open what they wrote."""
    for command in runnable(page):
        run("bash", "-c", command)
    (tmp_path / "example.py").write_text("\n".join(blocks(page, "python")))
    run(sys.executable, "example.py")


def test_the_readme_has_examples_that_are_run():
    assert runnable(PAGES[0])
    assert blocks(PAGES[0], "python")


@each_page(commands)
def test_commands_and_flags_exist(page):
    root = typer.main.get_command(app)
    for command in commands(page):
        _, name, *words = shlex.split(command.split(" | ")[0], comments=True)
        parameters = root.params if name.startswith("-") else root.commands[name].params
        known = {"--help", *(flag for parameter in parameters for flag in parameter.opts + parameter.secondary_opts)}
        assert {word.split("=")[0] for word in (name, *words) if re.match("--?[a-z]", word)} <= known, command


def test_the_list_of_commands_cuts_no_summary_short():
    listed = CliRunner().invoke(app, ["--help"], terminal_width=78).output.partition("Commands:")[2]
    assert "diagnose" in listed
    assert "..." not in listed


def anchors(page):
    headings = re.findall(r"^#+ (.*)", EXAMPLE.sub("", page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page()
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", EXAMPLE.sub("", page.read_text())):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"
