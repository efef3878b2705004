"""What a server's answer says: a reply, or a fault and how far that fault reaches."""

from __future__ import annotations

import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

from oat._data.readers.values import Json, mapping, objects, word

_ABOUT_KEY = re.compile(
    r"""(?:invalid|incorrect|missing|expired|revoked|wrong|bad|\bno|valid) [\w .-]{0,20}?
            (?:api.?key|(?:access|auth\w*|bearer|security).token|credentials)
      | (?:api.?key|(?:access|auth\w*|bearer|security).token) [\w .:'"*-]{0,40}?
            (?:invalid|not.valid|incorrect|missing|expired|revoked|not.found|required|leaked|disabled)
      | unauthori[sz]ed | unauthenticated | authentication.?(?:error|fail|required) | authorization.header""",
    re.IGNORECASE | re.VERBOSE,
)
_ABOUT_CONTENT = re.compile(r"moderation|flagged|content.?(?:filter|policy|management)|guardrail", re.IGNORECASE)
_ABOUT_SCHEMA = re.compile("response.format|schema|structured", re.IGNORECASE)


class Reply(NamedTuple):
    text: str
    ending: str = ""
    """The server's word for why the reply ended, such as `stop` or `length`."""


class Fault(NamedTuple):
    """An error from the server, whether its HTTP status says so or only its body does."""

    status: int
    said: str
    headers: Mapping[str, str]
    inner_status: int | None = None
    """The status that an error inside a 200 gives for itself."""

    @property
    def refuses_key(self) -> bool:
        status = self.inner_status or self.status
        # Some servers quote the request back, and what a trace says of keys is no refusal.
        own_words = self.said.partition("<trace-")[0]
        if status == 403:
            return not _ABOUT_CONTENT.search(own_words)
        return status == 401 or (status in (200, 400) and _ABOUT_KEY.search(own_words) is not None)

    @property
    def lacks_credit(self) -> bool:
        return 402 in (self.status, self.inner_status) or "insufficient_quota" in self.said

    @property
    def refuses_schema(self) -> bool:
        return self.status in (200, 400, 422, 500, 501) and _ABOUT_SCHEMA.search(self.said) is not None

    @property
    def may_pass(self) -> bool:
        return self.status in (200, 408, 409, 429) or self.status >= 500


def error_in(body: Json) -> Json | None:
    """The error inside a 200. A proxy sends its status before the model behind it has answered."""
    choice = next(iter(objects(body.get("choices"))), {})
    if error := body.get("error") or choice.get("error"):
        return mapping(error)
    return body if body.get("object") == "error" or choice.get("finish_reason") == "error" else None


def reply_in(choice: Json) -> Reply:
    message, ending = mapping(choice.get("message")), word(choice.get("finish_reason"))
    text = _answer_text(message.get("content"))
    if not text.strip() and (refusal := _text(message.get("refusal"))):
        return Reply(refusal, "refusal")
    return Reply(text, ending)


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


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Seconds to wait, from a number or a date."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        with suppress(ValueError):
            if not math.isnan(number := float(headers.get(name, ""))):
                return max(0.0, number * unit)
    with suppress(ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time())
    return None
