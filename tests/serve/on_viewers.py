"""Annotations read back from a real Phoenix and a real MLflow. `make test-viewers` installs those and runs this."""

import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest

import oat
from tests.release.conftest import offline  # noqa: F401
from tests.serve.traffic import EXAMPLES, PROTOBUF, as_protobuf, eventually, expected_annotations, write_lines

NO_TELEMETRY_OR_DOWNLOADS = {
    "DO_NOT_TRACK": "true",
    "PHOENIX_TELEMETRY_ENABLED": "false",
    "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
    "PHOENIX_DISABLE_AGENT_ASSISTANT": "true",
    "PHOENIX_ALLOWED_SANDBOX_PROVIDERS": "NONE",
    "PHOENIX_ENABLE_MCP_SERVER": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
}
# Phoenix's gRPC receiver listens on every interface, whatever the host, and has no switch.
PHOENIX_WITHOUT_GRPC = """
from unittest.mock import AsyncMock
from phoenix.server.grpc_server import GrpcServer
GrpcServer.__aenter__, GrpcServer.__aexit__ = AsyncMock(), AsyncMock(return_value=False)
from phoenix.server.main import main
main()
"""


@contextmanager
def viewer(arguments, folder, environment):
    """Run a server of the viewers' environment on loopback, and give a client of it."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    python = Path(os.environ["OAT_VIEWERS"], "bin", "python").absolute()
    command = [python, *arguments, "--host", "127.0.0.1", "--port", str(port)]
    own = {"PYTHONPATH": environment["PYTHONPATH"], "PATH": os.defpath, "HOME": str(folder)}
    with (
        subprocess.Popen(command, cwd=folder, env=own | NO_TELEMETRY_OR_DOWNLOADS, start_new_session=True) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False) as client,
    ):

        def is_up():
            assert process.poll() is None
            with suppress(httpx.TransportError):
                return client.get("/")

        try:
            eventually(is_up, seconds=600)
            yield client
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture(scope="module")
def phoenix(offline, tmp_path_factory):  # noqa: F811
    with viewer(["-c", PHOENIX_WITHOUT_GRPC, "serve"], tmp_path_factory.mktemp("phoenix"), offline) as client:
        yield client


def in_phoenix(phoenix, lines):
    """The name, place, score and explanation of each annotation on these runs."""
    ids = {
        "trace": [line["trace_id"] for line in lines],
        "span": [step["span_id"] for line in lines for step in line["steps"]],
    }
    return sorted(
        (one["name"], one[f"{kind}_id"], one["result"]["score"], one["result"]["explanation"])
        for kind, wanted in ids.items()
        for one in phoenix.get(
            f"/v1/projects/default/{kind}_annotations", params={f"{kind}_ids": wanted, "limit": 1000}
        ).json()["data"]
    )


def assert_annotated(held, lines):
    assert [annotation[:3] for annotation in held] == expected_annotations(lines)
    explanations = {place: text for _, place, _, text in held}
    for line in (line for line in lines if line["flagged"]):
        reasons = line["steps"][line["suspect"]["index"]]["reasons"]
        assert explanations[line["suspect"]["span_id"]] == " ".join(reasons)


def test_phoenix_has_each_annotation_once(phoenix, traces, lines, tmp_path):
    scores, target = write_lines(tmp_path / "scores.jsonl", lines), f"phoenix={phoenix.base_url}"
    with pytest.raises(oat.OatError, match="Check that it has these traces"):
        oat.annotate(scores, target, wait=0)
    for spans in traces:
        phoenix.post("/v1/traces", content=as_protobuf(spans), headers=PROTOBUF).raise_for_status()
    eventually(
        lambda: (
            len(phoenix.get("/v1/projects/default/spans?limit=1000").json().get("data", ())) >= sum(map(len, traces))
        )
    )
    for _ in range(2):
        assert oat.annotate(scores, target) == len(lines)
    assert_annotated(in_phoenix(phoenix, lines), lines)


def test_the_example_is_flagged_in_phoenix(phoenix, serving, files, tmp_path):
    runs = tmp_path / "runs.jsonl"
    runs.write_bytes(files.unseen.read_bytes() + files.failures.read_bytes())
    with serving(alpha=0.05, annotate=f"phoenix={phoenix.base_url}") as client:
        urls = [str(server.base_url).rstrip("/") for server in (client, phoenix)]
        printed = subprocess.check_output([sys.executable, EXAMPLES / "traced_agent.py", runs, *urls], text=True)
        lines = client.results(2)
        eventually(lambda: client.metric("oat_waiting_annotations") == 0)
    assert [line["id"] for line in lines if line["flagged"]] == re.findall(r"faulty run is the trace (\w+)", printed)
    assert_annotated(in_phoenix(phoenix, lines), lines)


def test_mlflow_has_each_annotation_once(offline, traces, lines, tmp_path):  # noqa: F811
    scores = write_lines(tmp_path / "scores.jsonl", lines)
    arguments = ["-m", "mlflow", "server", "--backend-store-uri", "sqlite:///mlflow.db", "--workers", "1"]
    with viewer(arguments, tmp_path, offline) as mlflow:
        target = f"mlflow={mlflow.base_url}"
        with pytest.raises(oat.OatError, match="Check that it has these traces"):
            oat.annotate(scores, target, wait=0)
        for spans in traces:
            headers = PROTOBUF | {"x-mlflow-experiment-id": "0"}
            mlflow.post("/v1/traces", content=as_protobuf(spans), headers=headers).raise_for_status()
        for _ in range(2):
            assert oat.annotate(scores, target) == len(lines)
        held = [
            (
                one["assessment_name"],
                one.get("span_id") or line["trace_id"],
                one["feedback"]["value"],
                re.sub(r"\\(.)", r"\1", one["rationale"]),
            )
            for line in lines
            for one in mlflow.get(f"/api/3.0/mlflow/traces/tr-{line['trace_id']}").json()["trace"]["trace_info"][
                "assessments"
            ]
        ]
    assert_annotated(sorted(held), lines)
    with pytest.raises(oat.OatError, match="Check its address"):
        oat.annotate(scores, target, wait=0)
