"""OTLP over gRPC. A request takes the path of one over HTTP, so it has the same token, limits and durability."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

import grpc  # type: ignore[import-untyped, unused-ignore]

from oat._apps.serve import otlp
from oat._apps.serve.bodies import Body, RequestError
from oat._apps.serve.web import Web
from oat._io.text import printable

_SERVICES = {
    "opentelemetry.proto.collector.trace.v1.TraceService": otlp.TRACES,
    "opentelemetry.proto.collector.logs.v1.LogsService": otlp.LOGS,
}
# By the OTLP specification, exporters retry after UNAVAILABLE, and not after the others.
_CODES = {
    400: grpc.StatusCode.INVALID_ARGUMENT,
    401: grpc.StatusCode.UNAUTHENTICATED,
    403: grpc.StatusCode.PERMISSION_DENIED,
    413: grpc.StatusCode.RESOURCE_EXHAUSTED,
    429: grpc.StatusCode.UNAVAILABLE,
    503: grpc.StatusCode.UNAVAILABLE,
}
# gRPC hands over a message only when it is whole, so its size is not counted until then.
_MESSAGES_READ_AT_ONCE = 2
_LONGEST_MESSAGE = 2**31 - 1


@asynccontextmanager
async def receiving(web: Web, address: str, limit: int, grace: float) -> AsyncIterator[int]:
    """Receive gRPC while the block lasts, and yield the port."""
    options = {"grpc.so_reuseport": 0, "grpc.max_receive_message_length": min(limit, _LONGEST_MESSAGE)}
    server, readers = grpc.aio.server(options=list(options.items())), asyncio.Semaphore(_MESSAGES_READ_AT_ONCE)

    async def read(context: Any) -> AsyncIterator[bytes]:
        async with readers:
            message = await context.read()
        if message is grpc.aio.EOF:
            raise RequestError(400, "the request holds no message within --max-request-mb.")
        yield message

    async def export(service: str, _: object, context: Any) -> bytes:
        status = 200
        try:
            web.authorise(dict(context.invocation_metadata()))
            return await web.export(_SERVICES[service], Body(read(context)), otlp.PROTOBUF)
        except RequestError as error:
            status = error.status
            await context.abort(_CODES[status], printable(str(error)))
            raise
        finally:
            web.metrics.requests.labels(f"/{service}/Export", status).inc()

    for service in _SERVICES:
        # As a stream, which is the same on the wire, a message is not read until its sender has shown the token.
        handler = grpc.stream_unary_rpc_method_handler(partial(export, service))
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service, {"Export": handler})])
    port = server.add_insecure_port(address)
    await server.start()
    try:
        yield port
    finally:
        await server.stop(grace)
