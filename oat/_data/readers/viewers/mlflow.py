"""MLflow, through its tracing client. A project is an experiment."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from oat._data.readers.formats import mlflow
from oat._data.readers.viewers.viewer import READ_TIMEOUT_SECONDS, RETRIES, Traces, address_of, failure
from oat._errors import OatError

_PAGE = 100


@contextmanager
def settings(address: str, retries: int, timeout: int) -> Iterator[None]:
    """The client takes these from the environment alone. By default it reports its use to its makers."""
    defaults = {
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "MLFLOW_HTTP_REQUEST_MAX_RETRIES": str(retries),
        "MLFLOW_HTTP_REQUEST_TIMEOUT": str(timeout),
    }
    # Spans that are stored as artifacts are fetched from this address, whichever the client was given.
    wanted = {name: os.environ.get(name, value) for name, value in defaults.items()} | {"MLFLOW_TRACKING_URI": address}
    before = {name: os.environ.get(name) for name in wanted}
    os.environ.update(wanted)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def connect(url: str | None) -> Any:
    address = address_of("mlflow", url, "MLFLOW_TRACKING_URI")
    with settings(address, 0, READ_TIMEOUT_SECONDS):
        from mlflow.exceptions import MlflowException
        from mlflow.tracing.client import TracingClient

        try:
            return TracingClient(address)
        except MlflowException as error:
            raise OatError(
                "cannot open that MLflow store. Give the URL of its server, or install all of `mlflow` to open a "
                "database directly."
            ) from error


class Reader:
    outline = staticmethod(mlflow.outline)

    def __init__(self, url: str | None, project: str | None) -> None:
        self._client = connect(url)
        name = project or os.environ.get("MLFLOW_EXPERIMENT_NAME") or os.environ.get("MLFLOW_EXPERIMENT_ID") or "0"
        # The client retries a server that is down as it does a rate limit, so the first request gives up sooner.
        with checked(self._client, retries=2):
            store = self._client.store
            found = store.get_experiment_by_name(name) or (store.get_experiment(name) if name.isdecimal() else None)
        if found is None:
            raise OatError(f"it has no experiment {name!r}. Give --project the name or the id of one.")
        self.project, self._id = f"the experiment {found.name!r}", found.experiment_id

    def traces(self, start: datetime | None) -> Traces:
        return self._traces(f"timestamp_ms >= {int(start.timestamp() * 1000)}" if start else None)

    def earlier_traces(self, sessions: list[str], end: datetime) -> Traces:
        for session in sessions:
            quoted = f'"{session}"' if "'" in session else f"'{session}'"
            earlier = f"timestamp_ms < {int(end.timestamp() * 1000)}"
            yield from self._traces(f"request_metadata.`mlflow.trace.session` = {quoted} AND {earlier}")

    def _traces(self, condition: str | None) -> Traces:
        token = None
        while True:
            with checked(self._client, RETRIES):
                # Pages are offsets, so with the oldest first, a trace that arrives meanwhile moves none.
                page = self._client.search_traces(
                    [self._id], condition, _PAGE, order_by=["timestamp_ms ASC"], page_token=token
                )
            yield from ((trace.info.trace_id, [trace.to_dict()]) for trace in page)
            if not (token := page.token):
                return


@contextmanager
def checked(client: Any, retries: int, timeout: int = READ_TIMEOUT_SECONDS) -> Iterator[None]:
    from mlflow.exceptions import MlflowException

    try:
        with settings(client.tracking_uri, retries, timeout):
            yield
    except MlflowException as error:
        status = error.get_http_status_code()
        # The client also gives 500 for a request that got no answer.
        raise failure(None if status == 500 else status, error.message) from error
