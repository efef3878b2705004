"""An OpenAI-compatible server, shared by several threads.

Retries are made here and not by the client, so that each counts against the cap on calls, and so that a
Retry-After holds back every thread. The calls run on one event loop, since only there can a call be ended while the
server is still trickling bytes.
"""

from __future__ import annotations

import os
import random
import re
import threading
import time
from collections import Counter
from collections.abc import Awaitable, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from oat._apps.prefilter.prompt import RESPONSE_FORMAT
from oat._apps.prefilter.replies import Fault, Reply, error_in, reply_in, retry_after
from oat._data.readers.jsontext import loads
from oat._data.readers.values import dig, mapping, objects
from oat._errors import OatError
from oat._io.text import one_line

DEFAULT_KEY_VARIABLE = "OPENAI_API_KEY"
_LONGEST_WAIT = 600.0
_FIRST_BACKOFF, _LONGEST_BACKOFF = 0.5, 30.0
_REMEDIES = {
    404: "Check --judge-model, and --base-url, which usually ends in /v1.",
    405: "Check --base-url, which usually ends in /v1.",
}


class NoReplyError(Exception):
    """One question got no reply. Others still may."""


@dataclass(frozen=True)
class Connection:
    base_url: str
    key_variable: str = DEFAULT_KEY_VARIABLE
    timeout: float = 120.0
    retries: int = 3
    max_calls: int | None = None

    def __post_init__(self) -> None:
        try:
            parts = urlsplit(self.base_url)
            is_url = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_url = False
        if not is_url or not self.base_url.isprintable():
            raise OatError("--base-url is not an http or https address. Give one such as http://localhost:8000/v1.")
        if parts.username or parts.password or parts.query:
            raise OatError("--base-url holds a password or a query. Put the key in the environment instead.")
        if not 0 < self.timeout <= 86_400:
            raise OatError(f"--timeout is {self.timeout}. Give a number of seconds above 0, and at most a day.")

    def key(self) -> str:
        key = os.environ.get(self.key_variable, "").strip()
        # Neither message repeats the variable's name, in case the key itself was given for it.
        if not key and self.key_variable != DEFAULT_KEY_VARIABLE:
            raise OatError("the variable that --api-key-env names is not set. Give its name, and not the key.")
        if not (key.isascii() and key.isprintable()):
            raise OatError("the key in the environment holds characters that cannot be sent. Set it again.")
        return key


class Endpoint:
    def __init__(self, connection: Connection) -> None:
        import asyncio

        import openai

        self._connection, self._key = connection, connection.key()
        self._client = openai.AsyncOpenAI(
            base_url=connection.base_url,
            # The client insists on a key, though local servers need none.
            api_key=self._key or "none",
            timeout=connection.timeout,
            max_retries=0,
            # Traces go to the address that the user named, and to no other.
            http_client=openai.DefaultAsyncHttpxClient(follow_redirects=False),
        )
        # Made here, as the client imports much on first use, which must not count against the first call's time.
        self._completions = self._client.chat.completions.with_raw_response
        self._loop = asyncio.new_event_loop()
        self._loop_thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._loop_thread.start()
        self.calls = 0
        self.tokens: Counter[str] = Counter()
        self._lock = threading.Lock()
        self._stopped = threading.Event()
        self._not_before = 0.0
        self._takes_schema = True
        self._has_answered = False

    def ask(self, request: Mapping[str, Any]) -> Reply:
        """OatError means that no other question will get through either."""
        import openai

        failures, own_wait = 0, 0.0
        while True:
            self._await_turn(own_wait)
            with_schema = self._takes_schema and "response_format" not in request
            try:
                answer = self._send({"response_format": RESPONSE_FORMAT, **request} if with_schema else request)
                if isinstance(answer, Reply):
                    return answer
                status = "an error inside HTTP 200" if answer.status == 200 else f"HTTP {answer.status}"
                problem = f"{status} ({one_line(answer.said, 300) or 'no text'})"
                self._stop_if_hopeless(answer, problem)
                if with_schema and answer.refuses_schema:
                    self._takes_schema = False
                    continue
                if not answer.may_pass:
                    raise NoReplyError(f"the judge refused this packet with {problem}")
                own_wait = 0.0 if self._hold_back(answer.headers) else _backoff(failures)
            except (openai.APITimeoutError, TimeoutError):
                problem, own_wait = f"a time-out after {self._connection.timeout:g} s", _backoff(failures)
            except openai.APIConnectionError as error:
                problem = f"no connection ({one_line(self._scrubbed(str(error.__cause__ or error)), 200)})"
                own_wait = _backoff(failures)
                if failures == self._connection.retries and not self._has_answered:
                    raise self._fatal(problem, "Check --base-url, and that the server is running.") from None
            failures += 1
            if failures > self._connection.retries:
                raise NoReplyError(f"no reply from the judge: try {failures}, the last, ended in {problem}")

    def stop(self) -> None:
        """Let the calls in flight end, and make no more."""
        self._stopped.set()

    def close(self) -> None:
        self._finish(self._client.close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._loop_thread.join()
        self._loop.close()

    def _finish(self, call: Awaitable[Any]) -> Any:
        """Run a call on the loop and wait for it. TimeoutError where the whole of it takes longer than allowed."""
        import asyncio

        return asyncio.run_coroutine_threadsafe(asyncio.wait_for(call, self._connection.timeout), self._loop).result()

    def _send(self, request: Mapping[str, Any]) -> Reply | Fault:
        import openai

        try:
            # The raw body, since the client's own parser trusts a server to follow the schema.
            call = self._completions.create(model=request["model"], messages=request["messages"], extra_body=request)
            response = self._finish(call)
        except openai.APIStatusError as error:
            self._has_answered = True
            return Fault(error.status_code, self._scrubbed(error.response.text), error.response.headers)
        self._has_answered = True
        try:
            decoded = loads(response.content)
        except OatError:
            decoded = None
        # Some servers wrap an error in a list.
        body = next(iter(objects(decoded)), {}) if isinstance(decoded, list) else mapping(decoded)
        with self._lock:
            for name in ("prompt_tokens", "completion_tokens"):
                if isinstance(used := dig(body, "usage", name), int):
                    self.tokens[name] += used
        said = self._scrubbed(response.text)
        if (inner := error_in(body)) is not None:
            code = str(inner.get("code"))
            return Fault(200, said, response.headers, int(code) if re.fullmatch("[45][0-9]{2}", code) else None)
        if not (choices := objects(body.get("choices"))):
            raise NoReplyError(f"the answer is not a chat completion ({one_line(said, 200)})")
        reply = reply_in(choices[0])
        return reply._replace(text=self._scrubbed(reply.text))

    def _await_turn(self, own_wait: float) -> None:
        earliest, cap = time.monotonic() + own_wait, self._connection.max_calls
        while not self._stopped.is_set():
            with self._lock:
                if cap is not None and self.calls >= cap:
                    raise NoReplyError(f"not judged: --max-calls {cap} was reached")
                wait = max(earliest, self._not_before) - time.monotonic()
                if wait <= 0:
                    self.calls += 1
                    return
            self._stopped.wait(wait)
        raise NoReplyError("not judged: the command was stopped")

    def _stop_if_hopeless(self, fault: Fault, problem: str) -> None:
        if fault.lacks_credit:
            raise self._fatal(problem, "Check the account's balance.")
        if fault.refuses_key:
            raise self._fatal(problem, "Check the key, that it may use this model, and that --api-key-env names it.")
        if fault.status in _REMEDIES:
            raise self._fatal(problem, _REMEDIES[fault.status])
        if 300 <= fault.status < 400:
            raise self._fatal(problem, "Redirects are not followed: give the final address.")

    def _hold_back(self, headers: Mapping[str, str]) -> bool:
        """Keep all threads waiting for as long as the server asks. False where it does not say."""
        wait = retry_after(headers)
        if wait is None:
            return False
        if wait > _LONGEST_WAIT:
            raise self._fatal(f"a request to wait {wait:,.0f} s", "Run the command again after that.")
        with self._lock:
            self._not_before = max(self._not_before, time.monotonic() + wait)
        return True

    def _fatal(self, problem: str, remedy: str) -> OatError:
        return OatError(f"{self._connection.base_url} gave {problem}. {remedy}")

    def _scrubbed(self, text: str) -> str:
        # Servers repeat the key in their errors. A short one is a placeholder, and may be part of any word.
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text


def _backoff(failures: int) -> float:
    return min(_FIRST_BACKOFF * 2.0 ** min(failures, 10), _LONGEST_BACKOFF) * random.uniform(0.75, 1)
