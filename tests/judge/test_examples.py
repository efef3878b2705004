"""The examples, run as their docstrings say, on the simulated agent."""

import re
import runpy
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


@pytest.fixture
def example(model_path, files, tmp_path, monkeypatch, capsys):
    def run(name):
        runs = tmp_path / "runs.jsonl"
        runs.write_bytes(files.unseen.read_bytes() + files.failures.read_bytes())
        monkeypatch.syspath_prepend(EXAMPLES)
        monkeypatch.setattr(sys, "argv", [name, str(model_path), str(runs)])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_the_tool_loop_pauses_only_before_the_wrong_write(example):
    printed = example("tool_loop.py")
    assert "The good run finished" in printed
    assert re.search(r"The faulty run paused before (cancel|change|exchange|return)_", printed)


def test_the_graph_interrupts_itself_and_resumes(example):
    pytest.importorskip("langgraph")
    printed = example("langgraph_agent.py")
    assert "The good run finished" in printed
    assert printed.index("The faulty run paused") < printed.index("The faulty run finished")


def test_the_gated_judge_finds_most_failures_with_fewer_calls(example):
    calls, runs, found, failures = map(int, re.findall(r"\d+", example("gated_judge.py")))
    assert failures / 2 < found <= calls < runs * 0.7
