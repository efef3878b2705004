"""Starting a server's parts, keeping them going, and stopping them in order."""

from __future__ import annotations

import asyncio
import ipaddress
import signal
import socket
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from pathlib import Path

import uvicorn
from anyio.from_thread import start_blocking_portal

from oat._apps.annotate.target import open_target
from oat._apps.serve.forgetting import forget_old
from oat._apps.serve.forwarding import Forwarder
from oat._apps.serve.gathering import Gatherer
from oat._apps.serve.metrics import Metrics
from oat._apps.serve.model import CurrentModel
from oat._apps.serve.output import Output
from oat._apps.serve.scoring import Scoring
from oat._apps.serve.settings import GRPC_PORT, HTTP_PORT, TOKEN_VARIABLE, Settings
from oat._apps.serve.store import open_store
from oat._apps.serve.web import Web
from oat._apps.serve.worker import Worker
from oat._data.readers.limits import MEGABYTE
from oat._errors import OatError
from oat._io.extras import needing_extra
from oat._model.scorer import Scorer

_POLL_SECONDS = 0.1
_REQUEST_GRACE_SECONDS = 5


class Server:
    def __init__(
        self, model: Path | Scorer, settings: Settings, note: Callable[[str], None], warn: Callable[[str], None]
    ) -> None:
        self._source, self._settings, self._note, self._warn = model, settings, note, warn

    def run(self) -> None:
        """Serve until SIGTERM or Ctrl-C. Outside the main thread, which alone gets signals, serve for ever."""
        signals: list[int] = []
        with _noting_signals(signals), self.running():
            while True:
                time.sleep(_POLL_SECONDS)
                if signals and signals.pop() in (signal.SIGTERM, signal.SIGINT):
                    break
        self._note("Stopped.")

    @contextmanager
    def running(self) -> Iterator[str]:
        """Serve in other threads while the block lasts. Gives the server's URL."""
        settings = self._settings
        family, address = _address(settings)
        target = open_target(settings.annotate) if settings.annotate else None
        self._model = CurrentModel(self._source, settings, self._note, self._warn)
        with ExitStack() as stack:
            listener = stack.enter_context(_listening(family, address, "--port"))
            store = stack.enter_context(open_store(settings.store_folder, int(settings.max_store_mb * MEGABYTE)))
            self._store, self._metrics, gatherer = store, Metrics(store), Gatherer(store, settings)
            gatherer.resume(time.time())
            forwarder = Forwarder(store, target, self._metrics, self._warn) if target else None
            scoring = Scoring(
                store=store,
                gatherer=gatherer,
                model=self._model,
                output=Output(store, settings.output),
                forwarder=forwarder,
                metrics=self._metrics,
                settings=settings,
                warn=self._warn,
            )
            web = Web(gatherer, scoring, self._metrics, settings, self._health)
            # A request that waits for its turn may hold spans of a trace that seems to have ended.
            self._scorer = Worker(
                lambda is_stopping: scoring.score_batch(web.exports.earliest_arrival(), is_stopping=is_stopping),
                self._warn,
            )
            # They stop in reverse, so that each can finish what the one before it left.
            stack.enter_context(Worker(self._maintain, self._warn))
            if forwarder:
                stack.enter_context(Worker(lambda _: forwarder.send_batch(time.time()), self._warn))
            stack.enter_context(self._scorer)
            stack.callback(web.close)
            # In the main thread, uvicorn would take the signals, and end the process before the last runs are scored.
            loop = stack.enter_context(start_blocking_portal())
            stack.enter_context(loop.wrap_async_context_manager(_answering(web, listener)))
            host, port = listener.getsockname()[:2]
            host = f"[{host}]" if family == socket.AF_INET6 else host
            url, also = f"http://{host}:{port}", ""
            if (grpc_port := self._grpc_port(family, address[0])) is not None:
                with needing_extra("serve"):
                    from oat._apps.serve import rpc
                receiver = rpc.receiving(web, f"{host}:{grpc_port}", settings.max_request_bytes, _REQUEST_GRACE_SECONDS)
                also = f" and for gRPC on {host}:{stack.enter_context(loop.wrap_async_context_manager(receiver))}"
            self._note(
                f"Listening on {url}{also} with the model {self._model.fingerprint}. "
                f"Results go to {settings.output or 'standard output'}, and spans wait in {settings.store_folder}."
            )
            yield url

    def _grpc_port(self, family: socket.AddressFamily, host: str) -> int | None:
        chosen = self._settings.grpc_port
        if chosen is not None:
            _listening(family, (host, chosen), "--grpc-port").close()
        elif self._settings.port == HTTP_PORT:
            try:
                _listening(family, (host, GRPC_PORT), "--grpc-port").close()
            except OatError:  # A viewer on this machine may well have it.
                self._warn(f"the port {GRPC_PORT} is in use, so gRPC is off. To receive gRPC, give --grpc-port.")
            else:
                return GRPC_PORT
        return chosen

    def _maintain(self, is_stopping: bool) -> bool:
        if not is_stopping:
            self._model.refresh()
            self._metrics.model.info({"fingerprint": self._model.fingerprint})
        return not is_stopping and forget_old(self._store, time.time())

    def _health(self) -> dict[str, str]:
        return {"status": "failing" if self._scorer.is_failing else "ok", "model": self._model.fingerprint}


def _address(settings: Settings) -> tuple[socket.AddressFamily, tuple[str, int]]:
    try:
        found = socket.getaddrinfo(settings.host, settings.port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        raise OatError(f"cannot find the host {settings.host!r}: {error}. Give an address of this machine.") from error
    family, *_, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
    if not (settings.token or ipaddress.ip_address(address[0]).is_loopback):
        raise OatError(
            f"other machines could reach {settings.host}, so it needs a bearer token. "
            f"Set {TOKEN_VARIABLE} to a long random text, or leave out --host."
        )
    return family, (str(address[0]), settings.port)


def _listening(family: socket.AddressFamily, address: tuple[str, int], option: str) -> socket.socket:
    try:
        listener = socket.create_server(address, family=family)
    except OSError as error:
        raise OatError(f"cannot listen: {error.strerror or error}. Choose another --host or {option}.") from error
    # Otherwise the body of an answer waits 40 ms behind its headers. Connections inherit the option.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


@asynccontextmanager
async def _answering(web: Web, listener: socket.socket) -> AsyncIterator[None]:
    config = uvicorn.Config(
        web.app,
        log_config=None,
        access_log=False,
        lifespan="off",
        ws="none",
        timeout_graceful_shutdown=_REQUEST_GRACE_SECONDS,
    )
    server = uvicorn.Server(config)
    serving = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        server.should_exit = True
        await serving


@contextmanager
def _noting_signals(signals: list[int]) -> Iterator[None]:
    """SIGHUP is noted too, so that a service manager's reload does not end the server."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGINT", "SIGHUP") if hasattr(signal, name)]
    with ExitStack() as stack:
        for number in numbers if is_main_thread else ():
            stack.callback(signal.signal, number, signal.signal(number, lambda got, _: signals.append(got)))
        yield
