"""A real Ray, on this machine."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from oat import OatError
from oat._apps.bulk.cluster import connected, import_ray
from oat._apps.bulk.layouts import arrow_batch
from oat._cli.score import ScoreCommand

pytestmark = pytest.mark.slow


@pytest.fixture(scope="session")
def folder(model_path, many, made_once):
    def make(folder):
        folder.mkdir()
        command = sys.executable, Path(__file__).with_name("on_ray.py"), model_path, many, folder
        done = subprocess.run(command, capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, done.stderr

    return made_once("on-ray", make)


@pytest.fixture(scope="session")
def found(folder):
    return json.loads((folder / "found.json").read_text())


def by_id(rows):
    """Ray may put the keys of the metadata in another order."""
    return {row["id"]: row | {"metadata": json.loads(row["metadata"] or "{}")} for row in rows if row["error"] is None}


def test_a_data_set_of_lines_scores_as_a_file_does_though_an_actor_is_killed(folder, found, expected):
    assert (folder / "lines.killed").exists()
    local = arrow_batch([json.loads(line) for line in expected.splitlines()]).to_pylist()
    assert len(found["lines"]) == len(local)
    assert by_id(found["lines"]) == by_id(local)


def test_a_data_set_of_rows_scores_as_the_library_does(found, model, many):
    runs = [json.loads(line) for line in many.read_text().splitlines()[60:90]]
    local = by_id(arrow_batch([result.to_dict() for result in model.score(runs, alpha=0.2, explain=True)]).to_pylist())
    rows = by_id(found["rows"])
    (named_by_content,) = rows.keys() - local.keys()
    rows["r60"] = rows.pop(named_by_content) | {"id": "r60"}
    assert rows == local


def test_shards_come_back_in_order_though_a_worker_is_killed(folder, found, expected):
    assert (folder / "shards.killed").exists()
    assert found["shards"] == expected.decode()


def test_an_actors_refusal_reaches_the_user_in_its_own_words(found):
    assert found["refusal"].startswith("the encoder gave an array of shape (1, 1)")


def test_a_local_ray_keeps_to_loopback_and_has_no_dashboard(found):
    assert found["listening"]
    assert set(found["listening"]) <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert any("raylet" in command for command in found["commands"])
    assert not any("dashboard.py" in command for command in found["commands"])


def test_the_command_gives_the_same_bytes(cli, model_path, many, expected):
    done = cli("score", "--ray", model_path, many)
    assert (done.returncode, done.stdout) == (3, expected.decode()), done.stderr


def test_an_option_that_matches_no_run_leaves_the_output_alone(cli, model_path, files, expected, tmp_path):
    (output := tmp_path / "scores.jsonl").write_bytes(expected)
    done = cli("score", "--ray", model_path, files.failures, "--task-id", "tciket", "-o", output)
    assert (done.returncode, "--task-id names 'tciket'" in done.stderr) == (1, True)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [expected]


@pytest.mark.parametrize(
    ("arguments", "parsed"),
    [
        ("a --ray", "local"),
        ("--ray a", "local"),
        ("a --ray auto", "auto"),
        ("--ray head:6379 a", "head:6379"),
        ("a", None),
    ],
)
def test_the_address_is_optional(arguments, parsed):
    app = typer.Typer()

    @app.command(cls=ScoreCommand)
    def echo(path: str, ray: str | None = None):
        print(path, ray)

    assert CliRunner().invoke(app, arguments).stdout == f"a {parsed}\n"


def test_a_missing_extra_and_a_client_address_name_their_remedies(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(OatError, match=r"pip install '\.\[ray\]'"):
        import_ray()
    with pytest.raises(OatError, match="--ray auto"), connected("ray://head"):
        pytest.fail("it connected")
