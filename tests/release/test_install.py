"""oat in other environments: a wheel and a git URL, which borrow this one's libraries, and each extra alone."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import sysconfig
import tomllib
import venv
from contextlib import contextmanager
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import grpc
import pytest

from tests.serve import stand_ins
from tests.serve.traffic import as_json, as_protobuf, as_records, eventually, expected_annotations, lines_in, traced

ROOT = Path(__file__).parents[2]
PACKAGES = {"oat": "oat", "oat_embed": "embed/oat_embed", "oat_kernels": "kernels/oat_kernels"}


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def files_in(folder):
    return {
        path.relative_to(folder) for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts
    }


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree, committed afresh."""
    folder = tmp_path_factory.mktemp("repository")
    for name in PACKAGES.values():
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    identity = "-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"
    for command in (["init"], ["add", "."], [*identity, "commit", "-m", "Test"]):
        run("git", *command, cwd=folder)
    return folder


def install(requirement, folder):
    """Gives the command and the new site-packages."""
    venv.create(folder, symlinks=True)
    (site,) = folder.glob("lib/python*/site-packages")
    # A folder named in a .pth file has its own .pth files ignored, so the editable install stays out of sight.
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    flags = "--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed", "--no-compile"
    run(folder / "bin/python", "-m", "pip", "install", *flags, requirement, cwd=folder)
    for package, source in PACKAGES.items():
        assert files_in(site / package) == files_in(ROOT / source)
        assert run(folder / "bin/python", "-c", f"import {package}; print({package}.__file__)", cwd=folder).startswith(
            str(site)
        )
    return folder / "bin/oat", site


def use(command, files, folder, **options):
    """Fit, score, explain, report, diagnose and serve."""
    run(command, "fit", files.few_successes, "-o", "model.oat", cwd=folder, **options)
    rows = run(command, "score", "model.oat", files.failures, cwd=folder, **options).splitlines()
    assert len(rows) == len(files.failures.read_text().splitlines())
    assert any(json.loads(row)["flagged"] for row in rows)
    assert " why " in run(command, "explain", "model.oat", files.failures, cwd=folder, **options)
    run(command, "report", "model.oat", files.failures, "-o", "report.html", cwd=folder, **options)
    assert json.loads(rows[0])["id"] in (folder / "report.html").read_text()
    assert len(run(command, "diagnose", files.failures, "-o", "-", cwd=folder, **options).splitlines()) == len(rows)
    with serving(command, "model.oat", folder, **options):
        return rows


@contextmanager
def serving(command, model, folder, **options):
    """A healthy server that writes to served.jsonl. Gives its address for gRPC."""
    words = [command, "serve", model, "--port", "0", "--grpc-port", "0", "--settle", "0", "-o", "served.jsonl"]
    with subprocess.Popen(words, cwd=folder, stderr=subprocess.PIPE, text=True, **options) as server:
        try:
            said = ""
            while not (found := re.search(r"(http://127\.0\.0\.1:\d+).*gRPC on ([\d.]+:\d+)", said, re.DOTALL)):
                line = server.stderr.readline()
                assert line, said
                said += line
            with build_opener(ProxyHandler({})).open(f"{found[1]}/health") as answer:
                assert answer.status == 200
            yield found[2]
        finally:
            server.terminate()


@pytest.mark.slow
def test_a_wheel_works_and_scores_offline_with_nowhere_to_write(repository, files, offline, tmp_path):
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=repository)
    command, site = install(next(tmp_path.glob("*.whl")), tmp_path / "venv")
    rows = use(command, files, tmp_path)

    # Permissions do not stop root, but nobody can write below a plain file.
    for cache in site.rglob("__pycache__"):
        shutil.rmtree(cache)
    for package in list(site.rglob("__init__.py")):
        package.with_name("__pycache__").touch()
    before = set(tmp_path.rglob("*"))
    bare = {"PYTHONPATH": offline["PYTHONPATH"], "HOME": os.devnull}
    assert run(command, "score", "model.oat", files.failures, cwd=tmp_path, env=bare).splitlines() == rows
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.slow
def test_a_git_url_works(repository, files, tmp_path):
    command, site = install(f"git+{repository.as_uri()}", tmp_path / "venv")
    # The wheel's test compiles the kernels afresh. Here the checkout's are reused, with the dates that they go by.
    shutil.copytree(ROOT / PACKAGES["oat_kernels"], site / "oat_kernels", dirs_exist_ok=True)
    use(command, files, tmp_path)
    assert run(command, "--version").startswith("oat 0.")


@pytest.mark.slow
def test_a_fit_that_cannot_reach_the_hub_names_the_way_round(cli, files, offline, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        bare = {
            "PYTHONPATH": offline["PYTHONPATH"],
            "HOME": str(tmp_path),
            "HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}",
        }
        done = cli("fit", files.few_successes, "-o", tmp_path / "model.oat", env=bare)
    assert done.returncode == 1
    assert all(words in done.stderr for words in ("cannot be reached", "local folder", "OAT_TEACHER"))
    assert not any(word in done.stderr for word in ("Traceback", "Retrying"))
    assert not (tmp_path / "model.oat").exists()


@pytest.mark.slow
def test_an_encoder_that_is_downloaded_loads_without_calling_out(offline):
    script = "import oat_embed as e; print(e.ContextualEncoder(e.DEFAULT_TEACHER).encode(['a']).shape)"
    uncached = {"OAT_VECTOR_CACHE_MB": "0"}
    for environment in os.environ, offline:
        assert run(sys.executable, "-c", script, env={**environment, **uncached}) == "(1, 384)\n"


class Alone:
    """A fresh environment with one extra, or none, and what each is for. Its programs can reach this machine only."""

    def __init__(self, extra, folder, offline, model, files, simulated):
        self.folder, self.model, self.files, self.bin = folder, model, files, folder / "venv/bin"
        keys = {"LANGFUSE_PUBLIC_KEY": "public", "LANGFUSE_SECRET_KEY": "secret"}
        self.environment = offline | keys | {"XDG_STATE_HOME": str(folder)}
        self.spans = [span for one in simulated.unseen[:3] + simulated.failures[:5] for span in traced(one)]
        venv.create(folder / "venv", symlinks=True)
        # uv links files from its cache, so this takes seconds. Being editable, it has the checkout's compiled kernels.
        links = [f"--find-links={place}" for place in os.environ.get("PIP_FIND_LINKS", "").split()]
        uv = sys.executable, "-m", "uv", "pip", "install", "--python", self.bin / "python", *links
        run(*uv, "--constraint", "constraints.txt", "--editable", f".[{extra}]" if extra else ".", cwd=ROOT)

    def oat(self, *arguments):
        return run(self.bin / "oat", *arguments, cwd=self.folder, env=self.environment)

    def none(self):
        self.oat("fit", self.files.few_successes, "-o", "model.oat")
        self.oat("report", "model.oat", self.files.failures, "-o", "report.html")
        assert lines_in(self.files.failures)[0]["id"] in (self.folder / "report.html").read_text()

    def ray(self):
        scoring = "score", self.model, self.files.failures
        assert self.oat(*scoring, "--ray", "local") == self.oat(*scoring) != ""

    def serve(self):
        with (
            serving(self.bin / "oat", self.model, self.folder, env=self.environment) as address,
            grpc.insecure_channel(address, options=[("grpc.enable_http_proxy", 0)]) as channel,
        ):
            channel.unary_unary("/opentelemetry.proto.collector.trace.v1.TraceService/Export")(as_protobuf(self.spans))
            eventually(lambda: len(lines_in(self.folder / "served.jsonl")) == 8)

    def phoenix(self):
        self._annotate("phoenix", stand_ins.Phoenix(), by_address=True)

    def langfuse(self):
        self._annotate("langfuse", stand_ins.Langfuse(), by_address=True)

    def mlflow(self):
        self._annotate("mlflow", Mlflow())

    def otlp(self):
        self._annotate("otlp", stand_ins.Receiver())

    def experiments(self):
        programs = ["download", "accuracy", "episodes", "speed"]
        for program in programs:
            run(self.bin / "python", "-m", f"experiments.{program}", "--help", cwd=ROOT, env=self.environment)
        # The programs import these only once they have their data.
        later = "import experiments.speed.peers, pyod.models.ecod, sklearn.decomposition"
        run(self.bin / "python", "-c", later, cwd=ROOT, env=self.environment)

    def _annotate(self, name, stand_in, by_address=False):
        records = as_records(self.spans)
        (self.folder / "spans.json").write_bytes(as_json(records))
        stand_in.receive(records)
        with stand_ins.listening(stand_in):
            address = f"{name}={stand_in.url}"
            source = [address, "--project", "shop"] if by_address else ["spans.json"]
            self.oat("score", self.model, *source, "--explain", "-o", "scores.jsonl")
            self.oat("annotate", "scores.jsonl", "--to", address)
        assert sorted(one[:3] for one in stand_in.held()) == expected_annotations(
            lines_in(self.folder / "scores.jsonl")
        )


class Mlflow:
    """As much of a server as it takes to leave feedback. `make test-viewers` has the real one."""

    def __init__(self):
        self.assessments = []

    def receive(self, records):
        pass

    def answer(self, request, path, query, body):
        if request.command == "POST":
            self.assessments.append(json.loads(body)["assessment"])
            return 200, json.loads(body)
        place = {"type": "MLFLOW_EXPERIMENT", "mlflow_experiment": {"experiment_id": "0"}}
        return 200, {"trace": {"trace_info": {"trace_id": Path(path).name, "trace_location": place, "state": "OK"}}}

    def held(self):
        return [
            (one["assessment_name"], one.get("span_id") or one["trace_id"][3:], one["feedback"]["value"])
            for one in self.assessments
        ]


EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]


@pytest.mark.slow
@pytest.mark.parametrize("extra", [None, *sorted(EXTRAS.keys() - {"dev", "slow-tests"})])
def test_an_extra_alone_runs_its_feature(extra, tmp_path, offline, model_path, files, simulated):
    pytest.importorskip("uv", reason="`make test-slow` installs it")
    getattr(Alone(extra, tmp_path, offline, model_path, files, simulated), extra or "none")()
