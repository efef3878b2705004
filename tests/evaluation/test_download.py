"""Downloading the public sets, from a local server that answers as GitHub's archives do."""

import functools
import gzip
import http.server
import io
import json
import tarfile
import threading

import pytest

from experiments import download
from oat import OatError

TRIALS = "data/terminal_bench_2.1_trajs/agent/task/task__{}_trajectory.json"
RESULTS = "eval/results/{}/hotpotqa__blind_model.jsonl"
JUDGES = ["DeepSeek-V3.2", "GPT-5.2", "GPT-5.2-Thinking (medium) ", "Gemini-3-Flash-Preview-Thinking", "Qwen3-8B"]
HOTPOT = ["data/AgentProcessBench/hotpotqa.jsonl", *map(RESULTS.format, JUDGES)]


@pytest.fixture
def server(tmp_path):
    (tmp_path / "served").mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as running:
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}"
        running.shutdown()


def publish(tmp_path, name, paths):
    """Each file holds its own path."""
    source = download.SOURCES[name]
    target = tmp_path / "served" / source.repository / "tar.gz" / source.commit
    target.parent.mkdir(parents=True)
    with tarfile.open(target, "w:gz") as archive:
        for path in paths:
            member, content = (
                tarfile.TarInfo(f"repository-commit/{path}"),
                json.dumps({"path": path}, indent=1).encode(),
            )
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return target


def test_only_the_wanted_files_are_kept_and_only_once(server, tmp_path):
    others = [RESULTS.format("Qwen3-8B-Thinking"), "../hotpotqa.jsonl", "README.md"]
    archive, data = publish(tmp_path, "hotpot", HOTPOT + others), tmp_path / "data"
    download.download(data, ["hotpot"], server)
    kept = {str(path.relative_to(data)): json.loads(path.read_text())["path"] for path in data.rglob("*.json*")}
    assert sorted(kept.values()) == sorted(HOTPOT)
    assert kept["hotpot/judges/GPT-5.2-Thinking.jsonl"] == RESULTS.format(JUDGES[2])
    archive.unlink()
    download.download(data, ["hotpot"], server)


def test_the_chosen_trials_become_one_file(server, tmp_path):
    chosen = [TRIALS.format(trial) for trial in download._trials()]
    publish(tmp_path, "terminal", [*reversed(chosen), TRIALS.format("leftout")])
    download.download(tmp_path / "data", ["terminal"], server)
    (path,) = (tmp_path / "data" / "terminal").iterdir()
    assert [json.loads(line)["path"] for line in gzip.decompress(path.read_bytes()).splitlines()] == sorted(chosen)


@pytest.mark.parametrize("fault", ["absent", "cut short", "not an archive", "lacks a file"])
def test_a_failed_download_leaves_nothing(server, tmp_path, fault):
    archive = publish(tmp_path, "hotpot", HOTPOT[fault == "lacks a file" :])
    if fault == "absent":
        archive.unlink()
    elif fault != "lacks a file":
        archive.write_bytes(archive.read_bytes()[:200] if fault == "cut short" else b"<html>")
    with pytest.raises(OatError, match="hotpot"):
        download.download(tmp_path / "data", ["hotpot"], server)
    assert not list((tmp_path / "data").iterdir())
