"""An OpenAI-compatible server, shared by several threads. OpenAI's client makes the retries."""

from __future__ import annotations

import threading
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import closing
from typing import Any

import openai

from oat._apps.judge.connection import Connection
from oat._apps.judge.prompt import RESPONSE_FORMAT, as_one_message
from oat._apps.judge.replies import Failure, NoReplyError, Reply, body_of, reply_in, status_of
from oat._data.readers.values import dig
from oat._errors import OatError
from oat._io.text import one_line


class _NotSentError(NoReplyError, openai.OpenAIError):
    """The client does not retry its own kind of error."""


class _Tries(openai.DefaultHttpxClient):
    """Sees each try that the client makes: counts it, bounds its time, and tells the client whether to make another."""

    def __init__(self, connection: Connection, key: str) -> None:
        # Traces go to the address that the user named, and to no other.
        super().__init__(follow_redirects=False, timeout=connection.timeout)
        self._connection, self._key = connection, key
        self._lock = threading.Lock()
        self.calls = 0
        self.tokens: Counter[str] = Counter()
        self.is_stopped = self.has_answered = False

    def check_allowed(self) -> None:
        if self.is_stopped:
            raise _NotSentError("not judged: the command was stopped")
        if self.calls == self._connection.max_calls:
            raise _NotSentError(f"not judged: --max-calls {self.calls} was reached")

    def send(self, request: Any, **_: Any) -> Any:
        with self._lock:
            self.check_allowed()
            self.calls += 1
        sent = self.build_request("POST", request.url, content=request.read(), headers=self._headers_for(request))
        deadline, content = time.monotonic() + self._connection.timeout, bytearray()
        with closing(super().send(sent, stream=True)) as response:
            self.has_answered = True
            # The client's time-out is for each read, and some servers send spaces for as long as they are busy.
            for chunk in response.iter_bytes():
                content += chunk
                if time.monotonic() > deadline:
                    return type(response)(408, text=_time_out(self._connection), request=request)
        text = content.decode(errors="replace")
        # Servers repeat the key in their errors. A short one is a placeholder, and may be part of any word.
        text = text.replace(self._key, "[key]") if len(self._key) >= 8 else text
        body = body_of(text)
        with self._lock:
            for name in ("prompt_tokens", "completion_tokens"):
                if isinstance(used := dig(body, "usage", name), int):
                    self.tokens[name] += used
        status = status_of(body) if response.status_code == 200 else response.status_code
        headers = {} if status == 200 else Failure(status, text).retry_headers(response.headers)
        return type(response)(status, headers=headers, text=text, request=request)

    def _headers_for(self, request: Any) -> Any:
        if self._connection.is_openai:
            return request.headers
        # The client's headers hold what it found in OPENAI_ORG_ID, OPENAI_CUSTOM_HEADERS and the like.
        headers = {"Content-Type": "application/json", "Accept": "application/json"}
        if self._key:
            headers["Authorization"] = f"Bearer {self._key}"
            if self._connection.query:  # Azure's dated API.
                headers["api-key"] = self._key
        return headers


class Endpoint:
    def __init__(self, connection: Connection) -> None:
        self._connection, self._key = connection, connection.key()
        self.tries = _Tries(connection, self._key)
        self._client = openai.OpenAI(
            base_url=connection.root,
            default_query=connection.query,
            api_key=self._key or "none",  # The client insists on one.
            max_retries=connection.retries,
            http_client=self.tries,
        )
        self._takes_schema = self._takes_system_message = True

    def ask(self, request: Mapping[str, Any]) -> Reply:
        """OatError means that no other question will get through either."""
        with_schema = self._takes_schema and "response_format" not in request
        with_system_message = self._takes_system_message
        body = {"response_format": RESPONSE_FORMAT, **request} if with_schema else dict(request)
        if not with_system_message:
            body["messages"] = as_one_message(request["messages"])
        self.tries.check_allowed()
        try:
            # As text, since the client's own parser trusts a server to follow the schema.
            return reply_in(self._client.post("/chat/completions", body=body, cast_to=str))
        except openai.APITimeoutError:
            raise NoReplyError(f"no reply from the judge: {_time_out(self._connection)}") from None
        except openai.APIConnectionError as error:
            self.tries.check_allowed()
            problem = f"no connection ({one_line(str(error.__cause__ or error), 200)})"
            if not self.tries.has_answered:
                raise self._fatal(problem, "Check --base-url, and that the server is running.") from None
            raise NoReplyError(f"no reply from the judge: {problem}") from None
        except openai.APIStatusError as error:
            failure = Failure(error.status_code, error.response.text)
            tries_left = self._connection.retries - int(error.request.headers.get("x-stainless-retry-count", 0))
            if remedy := failure.remedy(has_key=bool(self._key)):
                raise self._fatal(failure, remedy) from None
            if failure.is_transient and tries_left and (wait := error.response.headers.get("retry-after")):
                raise self._fatal(failure, f"Run the command again later (Retry-After: {wait}).") from None
        if with_schema and failure.refuses_schema:
            self._takes_schema = False
        elif with_system_message and failure.refuses_system_message:
            self._takes_system_message = False
        elif failure.refuses_content:
            return Reply(failure.said, "content_filter")
        elif failure.refuses_field:
            raise self._fatal(failure, "Correct --extra.")
        else:
            what = "no reply from the judge" if failure.is_transient else "the judge refused it"
            raise NoReplyError(f"{what}: {failure}")
        return self.ask(request)

    def stop(self) -> None:
        """Let the calls in flight end, and make no more."""
        self.tries.is_stopped = True

    def close(self) -> None:
        self._client.close()

    def _fatal(self, problem: object, remedy: str) -> OatError:
        return OatError(f"{self._connection.base_url} gave {problem}. {remedy}")


def _time_out(connection: Connection) -> str:
    return f"a time-out after {connection.timeout:g} s"
