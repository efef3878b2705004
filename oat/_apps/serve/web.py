"""The HTTP interface."""

from __future__ import annotations

import hmac
import time
from collections.abc import Awaitable, Callable, Mapping
from functools import partial

import msgspec
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from oat._apps.serve import otlp
from oat._apps.serve.bodies import Bodies, Body, RequestError
from oat._apps.serve.gathering import Gatherer
from oat._apps.serve.metrics import Metrics
from oat._apps.serve.scoring import Scoring
from oat._apps.serve.settings import TOKEN_VARIABLE, Settings
from oat._errors import OatError
from oat._io.text import printable

_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "2"}}


class _ScoreQuery(msgspec.Struct, forbid_unknown_fields=True):
    alpha: float
    explain: bool


class Web:
    def __init__(
        self,
        gatherer: Gatherer,
        scoring: Scoring,
        metrics: Metrics,
        settings: Settings,
        health: Callable[[], dict[str, str]],
    ) -> None:
        self._gatherer, self._scoring, self.metrics = gatherer, scoring, metrics
        self._settings, self._health = settings, health
        self.exports, self._posted_runs = Bodies(settings.max_request_bytes), Bodies(settings.max_request_bytes)
        posts: dict[str, Callable[[Request], Awaitable[Response]]] = {
            "/v1/traces": partial(self._export, otlp.TRACES),
            "/v1/logs": partial(self._export, otlp.LOGS),
            "/v1/score": self._score,
        }
        routes = [Route(path, partial(self._post, path, handler), methods=["POST"]) for path, handler in posts.items()]
        routes += [Route("/health", self._get_health), Route("/metrics", self._get_metrics)]
        self.app = Starlette(routes=routes, exception_handlers={RequestError: _refusal})

    def close(self) -> None:
        self.exports.thread.shutdown()
        self._posted_runs.thread.shutdown()

    async def _get_health(self, request: Request) -> Response:
        health = self._health()
        return JSONResponse(health, 200 if health["status"] == "ok" else 503)

    def _get_metrics(self, request: Request) -> Response:
        self.authorise(request.headers)
        return Response(generate_latest(self.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    async def _post(self, path: str, handler: Callable[[Request], Awaitable[Response]], request: Request) -> Response:
        try:
            self.authorise(request.headers)
            response = await handler(request)
        except RequestError as error:
            response = _refusal(request, error)
        self.metrics.requests.labels(path, response.status_code).inc()
        return response

    def authorise(self, headers: Mapping[str, str]) -> None:
        if token := self._settings.token:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not hmac.compare_digest(given.strip().encode("latin-1"), token.encode()):
                raise RequestError(401, "the token is missing or wrong. Send the header `Authorization: Bearer TOKEN`.")
        elif "origin" in headers:  # Any page that is open in a browser can post to loopback.
            raise RequestError(403, f"web pages may post only with a token. Set {TOKEN_VARIABLE} for the server.")

    async def _export(self, signal: otlp.Signal, request: Request) -> Response:
        media_type = _header(request, "content-type")
        if media_type not in (otlp.PROTOBUF, otlp.JSON):
            raise RequestError(415, f"the Content-Type must be {otlp.PROTOBUF} or {otlp.JSON}.")
        return Response(await self.export(signal, _body(request), media_type), media_type=media_type)

    async def export(self, signal: otlp.Signal, body: Body, media_type: str) -> bytes:
        """The answer to an export request, once its spans are on disk."""
        return await self.exports.answer(body, partial(self._keep_spans, signal, media_type))

    def _keep_spans(self, signal: otlp.Signal, media_type: str, body: bytes) -> bytes:
        spans, invalid = otlp.spans_in(body, signal, media_type, self._settings.max_request_bytes)
        try:
            outcomes = self._gatherer.add(spans, time.time())
        except OatError as error:
            raise RequestError(503, str(error)) from error
        outcomes["invalid"] = invalid
        for outcome, count in outcomes.items():
            self.metrics.spans.labels(outcome).inc(count)
        return otlp.export_response(signal, outcomes, media_type)

    async def _score(self, request: Request) -> Response:
        lines = await self._posted_runs.answer(_body(request), partial(self._lines, dict(request.query_params)))
        return Response(lines, media_type="application/x-ndjson")

    def _lines(self, parameters: dict[str, str], body: bytes) -> bytes:
        defaults = {"alpha": self._settings.alpha, "explain": self._settings.explain}
        try:
            query = msgspec.convert(defaults | parameters, _ScoreQuery, strict=False)
            return self._scoring.score_posted(body, query.alpha, query.explain)
        except msgspec.ValidationError as error:
            raise RequestError(400, f"the query takes alpha=X and explain=true or false: {error}.") from error
        except OatError as error:
            raise RequestError(400, str(error)) from error


def _header(request: Request, name: str) -> str:
    return request.headers.get(name, "").partition(";")[0].strip().lower()


def _body(request: Request) -> Body:
    return Body(request.stream(), _header(request, "content-encoding"), int(request.headers.get("content-length", 0)))


def _refusal(request: Request, error: Exception) -> Response:
    assert isinstance(error, RequestError)
    media_type = otlp.PROTOBUF if _header(request, "content-type") == otlp.PROTOBUF else otlp.JSON
    body = otlp.error_response(printable(str(error)), media_type)
    return Response(body, error.status, _HEADERS.get(error.status), media_type)
