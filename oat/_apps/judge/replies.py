"""Reading a server's answer: a reply, or a failure of one call or of all. Each server has its own words for them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from oat._data.readers.jsontext import loads
from oat._data.readers.values import Json, mapping, objects, word
from oat._errors import OatError
from oat._io.text import one_line

_ABOUT_KEY = re.compile(
    r"""(?:invalid|incorrect|missing|expired|revoked|wrong|bad|\bno|valid) [\w .-]{0,20}?
            (?:api.?key|(?:access|auth\w*|bearer|security).token|credentials)
      | (?:api.?key|(?:access|auth\w*|bearer|security).token) [\w .:'"*-]{0,40}?
            (?:invalid|not.valid|incorrect|missing|expired|revoked|not.found|required|leaked|disabled)
      | unauthori[sz]ed | unauthenticated | authentication.?(?:error|fail|required) | authorization.header""",
    re.IGNORECASE | re.VERBOSE,
)
_ABOUT_CONTENT = re.compile(r"moderation|flagged|content.?(?:filter|policy|management)|guardrail", re.IGNORECASE)
_ABOUT_SCHEMA = re.compile("response.format|schema|structured|json.mode", re.IGNORECASE)
_ABOUT_SYSTEM = re.compile(
    r"developer instruction|system role|not support\W+system|roles must alternate", re.IGNORECASE
)
_ABOUT_FIELD = re.compile(
    r"unsupported.(?:parameter|value)|unknown.(?:parameter|name)|unrecognized request", re.IGNORECASE
)
_ABOUT_CREDIT = re.compile("insufficient_quota|credit balance is too low")
_RETRY_DELAY = re.compile(r'"retryDelay":\s*"([0-9.]+)s"')
_BAD_GATEWAY = 502
_LONGEST_WAIT = 120


class NoReplyError(Exception):
    """One question got no reply. Others still may."""


class Reply(NamedTuple):
    text: str
    ending: str = ""
    """The server's word for why the reply ended, such as `stop` or `length`."""


@dataclass(frozen=True)
class Failure:
    status: int
    said: str

    def __str__(self) -> str:
        return f"HTTP {self.status} ({one_line(self.said, 300) or 'no text'})"

    def remedy(self, *, has_key: bool = True) -> str | None:
        """What to do, where the failure would hit every call."""
        if self.status == 402 or self._says(_ABOUT_CREDIT):
            return "Check the account's balance."
        if self.status == 429 and '"quotaId"' in self.said and "PerDay" in self.said:
            return "The day's quota is used up: run the command again tomorrow."
        is_about_key = self.status in (400, _BAD_GATEWAY) and self._says(_ABOUT_KEY)
        if self.status == 401 or is_about_key or (self.status == 403 and not self.refuses_content):
            if has_key:
                return "Check the key, and that it may use this model."
            return "No key was sent. Name the variable that holds it, as with `--api-key-env OPENAI_API_KEY`."
        if self.status in (404, 405):
            return "Check --judge-model, and --base-url, which usually ends in /v1."
        return "Redirects are not followed: give the final address." if 300 <= self.status < 400 else None

    @property
    def refuses_schema(self) -> bool:
        return self.status in (400, 422, 500, 501, _BAD_GATEWAY) and self._says(_ABOUT_SCHEMA)

    @property
    def refuses_system_message(self) -> bool:
        return self.status == 400 and self._says(_ABOUT_SYSTEM)

    @property
    def refuses_field(self) -> bool:
        return self.status == 400 and self._says(_ABOUT_FIELD)

    @property
    def refuses_content(self) -> bool:
        return self.status in (400, 403) and self._says(_ABOUT_CONTENT)

    @property
    def is_transient(self) -> bool:
        return (self.status in (408, 409, 429) or self.status >= 500) and not (self.refuses_schema or self.remedy())

    def retry_headers(self, given: Mapping[str, str]) -> dict[str, str]:
        """What OpenAI's client goes by. Gemini gives the time to wait in the body."""
        headers = {}
        if delay := _RETRY_DELAY.search(self.said):
            headers["retry-after"] = str(int(delay[1].partition(".")[0] or 0) + 1)  # It is rounded down.
        headers |= {name: given[name] for name in ("retry-after", "retry-after-ms") if name in given}
        wait = headers.get("retry-after", "")
        is_worth_waiting = not wait.isdecimal() or float(wait) <= _LONGEST_WAIT
        return headers | {"x-should-retry": "true" if self.is_transient and is_worth_waiting else "false"}

    def _says(self, words: re.Pattern[str]) -> bool:
        # Some servers quote the request back, and those words are not theirs.
        return words.search(self.said.partition("<trace-")[0]) is not None


def body_of(text: str) -> Json:
    try:
        decoded = loads(text.encode())
    except OatError:
        return {}
    # Gemini wraps an error in a list.
    return next(iter(objects(decoded)), {}) if isinstance(decoded, list) else mapping(decoded)


def status_of(body: Json) -> int:
    """The true status of a 200. A proxy sends its own before the model behind it has answered."""
    choice = next(iter(objects(body.get("choices"))), {})
    error = body.get("error") or choice.get("error")
    if error or body.get("object") == "error" or choice.get("finish_reason") == "error":
        code = str(mapping(error or body).get("code"))
        return int(code) if re.fullmatch("[45][0-9]{2}", code) else _BAD_GATEWAY
    # Gemini now and then ends with no word and no reason, and answers when asked again.
    text, ending = _reply(choice)
    return _BAD_GATEWAY if "choices" in body and not text.strip() and ending in ("", "stop") else 200


def reply_in(text: str) -> Reply:
    if not (choices := objects(body_of(text).get("choices"))):
        raise NoReplyError(f"the answer is not a chat completion ({one_line(text, 200)})")
    return _reply(choices[0])


def _reply(choice: Json) -> Reply:
    message, ending = mapping(choice.get("message")), word(choice.get("finish_reason"))
    if (text := _answer_text(message.get("content"))).strip():
        return Reply(text, ending)
    if refusal := _text(message.get("refusal")):
        return Reply(refusal, "refusal")
    # Where a schema leaves a model no way to close its reasoning, vLLM takes the whole answer for reasoning.
    reasoning = _text(message.get("reasoning") or message.get("reasoning_content")).strip()
    return Reply(reasoning if ending == "stop" and reasoning.startswith("{") else "", ending)


def _answer_text(content: Any) -> str:
    """The text parts alone. Reasoning may hold drafts of a verdict."""
    if isinstance(content, list):
        return "".join(map(_answer_text, content))
    if not isinstance(content, dict):
        return _text(content)
    is_answer = content.get("type", "text") in ("text", "output_text") and not content.get("thought")
    return _text(content.get("text")) if is_answer else ""


def _text(value: Any) -> str:
    return value if isinstance(value, str) else ""
