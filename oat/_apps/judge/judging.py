"""From the gate's picks to verdicts, asking about each run once at most."""

from __future__ import annotations

import hashlib
from collections import deque
from collections.abc import Generator, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from oat._apps.judge.journal import Journal
from oat._apps.judge.prompt import Verdict, messages_for, verdict_in
from oat._apps.judge.replies import NoReplyError, Reply
from oat._apps.judge.results import Pick
from oat._data.masking import Masker
from oat._errors import OatError

if TYPE_CHECKING:
    from oat._apps.judge.endpoint import Endpoint

# Excerpts made ready for each thread, so that one slow reply leaves no other thread idle.
_AHEAD = 16
_CUT_OFF = (
    "the judge's reply was cut off at its limit on length. Raise that with --extra: "
    "max_completion_tokens for OpenAI and Azure, and max_tokens elsewhere"
)
_FILTERED = "the judge's reply was filtered by the server's content filter. Try another judge"
_EARLY_ENDINGS = {
    **dict.fromkeys(("length", "max_tokens", "model_length"), _CUT_OFF),
    **dict.fromkeys(("content_filter", "content_filtered", "safety", "prohibited_content"), _FILTERED),
    **dict.fromkeys(("recitation", "blocklist", "spii"), _FILTERED),
    "refusal": "the judge refused to answer. Try another judge",
}


class Question(NamedTuple):
    request: dict[str, Any]
    key: str
    """The same for the same request to the same server."""
    reply: Reply | None
    """From the journal."""


class Judged(NamedTuple):
    pick: Pick
    verdict: Verdict | None = None
    error: str | None = None
    reply: str | None = None
    reused: bool = False


@dataclass(frozen=True)
class Judge:
    base_url: str
    model: str
    journal: Journal
    masker: Masker
    packet_chars: int
    criteria: str = ""
    extra: Mapping[str, Any] = field(default_factory=dict)
    """More fields of the request, such as temperature."""
    retry_errors: bool = False
    """Whether to pay again where the reply in the journal is no verdict."""

    def question(self, pick: Pick) -> Question:
        request = {**self.extra, "model": self.model, "messages": messages_for(pick.packet, self.criteria)}
        key = self._key(request)
        saved = list(filter(None, map(self.journal.get, (key, self._key_of_run(pick)))))
        usable = [reply for reply in saved if _read(pick, reply).verdict]
        return Question(request, key, next(iter(usable if self.retry_errors else usable + saved), None))

    def remember(self, pick: Pick, verdict: Verdict) -> None:
        """Keep a verdict under its run too, since another model or release makes another excerpt of the same run."""
        if self.journal.get(key := self._key_of_run(pick)) is None:
            self.journal.record(key, Reply(msgspec.json.encode(verdict).decode()))

    def _key_of_run(self, pick: Pick) -> str:
        assert pick.diagnosis
        run = self.masker.run(pick.diagnosis.run)
        asked = self.model, self.extra, self.criteria, self.packet_chars
        return self._key([*asked, run.context, run.task, run.steps, run.series])

    def _key(self, asked: object) -> str:
        return hashlib.sha256(msgspec.json.encode([self.base_url.rstrip("/"), asked], order="sorted")).hexdigest()

    def verdicts(self, picks: Iterable[Pick], endpoint: Endpoint, concurrency: int) -> Generator[Judged]:
        """In the order of the picks. However this ends, the calls in flight reach the journal first."""
        asked: dict[str, Future[Reply]] = {}
        waiting: deque[tuple[Pick, Future[Reply] | Reply | None, bool]] = deque()
        fatal: list[OatError] = []

        def ask(question: Question) -> Reply:
            try:
                reply = endpoint.ask(question.request)
                self.journal.record(question.key, reply)
            except OatError as error:
                fatal.append(error)
                endpoint.stop()
                raise
            return reply

        def oldest() -> Judged:
            judged = _awaited(*waiting.popleft())
            if fatal:
                raise fatal[0]
            if judged.verdict:
                self.remember(judged.pick, judged.verdict)
            return judged

        with ThreadPoolExecutor(concurrency) as threads:
            try:
                for pick in picks:
                    if pick.diagnosis is None:
                        waiting.append((pick, None, False))
                    elif (question := self.question(pick)).reply is not None:
                        waiting.append((pick, question.reply, True))
                    elif question.key in asked:
                        waiting.append((pick, asked[question.key], True))
                    else:
                        asked[question.key] = threads.submit(ask, question)
                        waiting.append((pick, asked[question.key], False))
                    if len(waiting) > _AHEAD * concurrency:
                        yield oldest()
                while waiting:
                    yield oldest()
            finally:
                endpoint.stop()


def _awaited(pick: Pick, reply: Future[Reply] | Reply | None, reused: bool) -> Judged:
    if reply is None:
        return Judged(pick, error=pick.error)
    try:
        return _read(pick, reply if isinstance(reply, Reply) else reply.result())._replace(reused=reused)
    except NoReplyError as error:
        return Judged(pick, error=str(error))


def _read(pick: Pick, reply: Reply) -> Judged:
    try:
        return Judged(pick, verdict_in(reply.text, len(pick.diagnosis.steps) if pick.diagnosis else 0))
    except OatError as error:
        return Judged(
            pick, error=_EARLY_ENDINGS.get(reply.ending.lower().partition(":")[0], str(error)), reply=reply.text
        )
