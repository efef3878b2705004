"""Hiding likely secrets in text that is shown or stored. Scores are never computed from masked text.

A secret is known by its shape or by the name it is given. One with neither, such as a bare password, is not found.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any

from msgspec.structs import replace

from oat._data.diagnosis import Diagnosis, Difference, Evidence, StepDiagnosis
from oat._data.runs import Call, Run, Step
from oat._errors import OatError

MASK = "[masked]"
Span = tuple[int, int]
Change = Callable[[str], str]

# Every repeat below is bounded or possessive, and an unbounded one is never retried, so the time is linear.
_SHORTEST_KEY = 19
_KEY_CHARACTERS = bytes(ord("x" if re.match(rb"[\w.-]", bytes([byte])) else " ") for byte in range(256))
_KEY = re.compile(
    rb"""(?: (?<![A-Za-z0-9]) | (?<=\\[nrt]) | (?<=%[0-9A-F]{2}) | (?<=[0-9]m) )  # After an escape or a colour, too.
    (?: (?:sk|xai|pplx|tvly|glpat|nvapi|xapp|xox[a-z]|GOCSPX)-[\w-]{16,}+
      | (?:[sr]k_(?:live|test)|github_pat|lsv2_[a-z]{2}|do[por]_v1|whsec)_\w{16,}+
      | (?:gh[pousr]|hf|npm|gsk|r8|shp[a-z]{2}|ntn|lin_api)_[A-Za-z0-9]{20,}+
      | (?:AKIA|ASIA)[A-Z0-9]{16}\b | AIza[\w-]{30,}+ | pypi-Ag[\w-]{30,}+ | dapi[0-9a-f]{32}
      | (?:ya29|SG|hvs)\.[\w-]{20,}+(?:\.[\w-]++)*+
      | eyJ[\w-]{8,1000}+\.[\w-]{8,}+(?:\.[\w-]++)*+ )""",
    re.VERBOSE,
)
_KEY_BEGINS = re.compile(rb"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----")
_KEY_ENDS = re.compile(rb"-----END [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----")
_KEY_LINES = re.compile(rb"(?:(?:\s|\\+[nr])*+(?:(?:Proc-Type|DEK-Info): [\w,-]++|[A-Za-z0-9+/=]{16,}+))*+")
_KEY_LINES_REVERSED = re.compile(rb"(?:\s|[nr]\\+)*+[A-Za-z0-9+/=]*+(?:(?:\s|\\)++[A-Za-z0-9+/=]{40,}+)*+")

# These read lower-cased text. Each starts with a literal, which `re` finds many times faster than a choice.
_VALUE = rb"""(?: \\*"((?:[^"\\\n\0]|\\+(?![\\"])|(?<=[^\\])\\"(?=\w)){4,500}+) | \\*'([^'\n\0]{4,500}+)
              | ([^\s"'\\,;&<>`\0=][^\s"'\\,;&<>`\0]{3,}+) )"""
_GIVEN = rb"""(?: \\{0,4}["']?\]?[ \t]{0,8}(?:=>|:=|[:=])[ \t]{0,8} | [ ]is:?[ ] | [ ] )""" + _VALUE
_NAMED = [
    re.compile(name + _GIVEN, re.VERBOSE)
    for name in (rb"pass(?:word|wd|phrase)?", rb"secret", rb"token", rb"key(?:_base)?", rb"credentials?")
]
_PLACED = [
    re.compile(pattern)
    for pattern in (
        rb"bearer[ \t]{1,8}((?=[\w.~+/-]{0,15}[0-9])[\w.~+/=-]{8,}+|[\w.~+/=-]{16,}+)",
        rb"""authorization\\*["']?[:=] ?\\*["']?(?:(?:basic|bearer|token|bot|apikey) )?+([\w.~+/=:-]{8,}+)""",
        rb"""cookie\\*["']?: ?\\*["']?([\w.-]{1,80}+=[^\n"'\\\0]{8,}+)""",
        rb"://(?:[^\s/:@\0]{0,200}+:([^\s/\"'\0]{1,200})@|hooks\.slack\.com/services/([\w/]{20,}+))",
        rb"""curl [^\n\0]{0,200}?(?<= )(?:-u|--user) ["']?[^\s:]{1,80}+:([^\s"'\\\0]{4,}+)""",
    )
]
_SECRET_NAME = re.compile(
    r"""(?: pass(?:word|wd|phrase) | (?:^|_)pass | secret | credentials? | authorization | cookie
          | (?<!page_)(?<!next_)(?<!continuation_)(?<!max_)(?<![be]os_)(?<!pad_)token
          | (?:api|access|secret|private|signing|encryption|account|auth|master|subscription)_?key(?:_base)? )$""",
    re.VERBOSE,
)
_NAME_BEFORE = re.compile(rb"[\w-]*\Z")
_NOT_A_VALUE = re.compile(r"\$[{(A-Z_]|[{()*, ]|%[s(]|\[masked|(?i:true|false|null|none|undefined|string)\b")
_CODE = re.compile(r"[A-Za-z_][\w.]*[(\[]|(?:self|os|args|config|settings|process)\.")

_SHORTEST_FRAGMENT = 6
_MOST_ECHOES = 100


class Masker:
    """Replaces likely secrets, and whatever the regular expressions in `patterns` match, with `[masked]`."""

    def __init__(self, patterns: Iterable[str] = (), *, defaults: bool = True) -> None:
        self._defaults = defaults
        self._patterns = [_compiled(pattern) for pattern in ([patterns] if isinstance(patterns, str) else patterns)]

    def text(self, text: str) -> str:
        return _covered(text, self._spans(text))

    def run(self, run: Run) -> Run:
        """A secret found in one place is also masked wherever else the run repeats it."""
        return self._without(run, self._secrets(run))

    def diagnosis(self, diagnosis: Diagnosis) -> Diagnosis:
        """Mask the run, its comparison, and the reasons and differences that quote them.

        A quotation may be cut, or parted from the name that marked it, so any piece of a secret counts.
        """
        comparison = diagnosis.comparison
        ours = self._secrets(diagnosis.run)
        theirs = self._secrets(comparison.success) if comparison else set()
        pieces = _Pieces(ours | theirs)

        def quoted(text: str) -> str:
            return _covered(text, [*self._spans(text), *pieces.within(text)])

        def difference(found: Difference) -> Difference:
            is_secret = self._defaults and _is_secret_name(found.argument)
            value, expected = (side and (MASK if is_secret else quoted(side)) for side in (found.value, found.expected))
            return Difference(self.text(found.argument), value, expected)

        def step(found: StepDiagnosis) -> StepDiagnosis:
            return replace(
                found,
                agent=found.agent and self.text(found.agent),
                evidence=found.evidence
                and [Evidence(e.signal, quoted(e.pattern), quoted(e.reason), e.weight) for e in found.evidence],
                precedents=found.precedents and [replace(p, run=self.text(p.run)) for p in found.precedents],
            )

        if comparison:
            rows = [replace(row, differences=list(map(difference, row.differences))) for row in comparison.rows]
            comparison = replace(comparison, success=self._without(comparison.success, ours | theirs), rows=rows)
        steps = list(map(step, diagnosis.steps))
        return replace(diagnosis, run=self._without(diagnosis.run, ours), steps=steps, comparison=comparison)

    def _spans(self, text: str) -> list[Span]:
        return [*(_likely_secrets(text) if self._defaults else ()), *self._asked_for(text)]

    def _asked_for(self, text: str) -> Iterator[Span]:
        for pattern in self._patterns:
            yield from (match.span() for match in pattern.finditer(text) if match.group())

    def _secrets(self, run: Run) -> set[str]:
        texts = [run.id, run.task_id or "", run.task, run.context]
        named: list[str] = []
        _gather([run.tools, run.metadata], texts, named)
        for step in run.steps:
            texts += (step.agent or "", step.text, step.reasoning, step.reply)
            for call in step.calls:
                texts += (call.name, call.result or "")
                _gather(call.arguments, texts, named)
        found = {text[start:end] for text in texts for start, end in self._asked_for(text)} if self._patterns else set()
        if self._defaults:
            # One pass over the whole run: most runs hold no secret, and most of their texts are short.
            whole = "\0".join(texts)
            found.update(named, (whole[start:end] for start, end in _likely_secrets(whole)))
        return found

    def _without(self, run: Run, secrets: set[str]) -> Run:
        if not secrets:
            return run
        # A short or plain word is masked only where it is named, or `password=admin` would blank every `admin`.
        distinct = [secret for secret in secrets if len(secret) >= (12 if secret.isalpha() else _SHORTEST_FRAGMENT)]
        echoes = sorted(distinct, key=lambda secret: (len(secret), secret))[:_MOST_ECHOES]

        def change(text: str) -> str:
            return _covered(text, [*self._spans(text), *(span for echo in echoes for span in _places(echo, text))])

        def value(item: Any) -> Any:
            return _changed(item, change, self._defaults)

        steps = [
            Step(
                step.source,
                value(step.agent),
                change(step.text),
                change(step.reasoning),
                [Call(change(call.name), value(call.arguments), value(call.result), call.error) for call in step.calls],
                change(step.reply),
            )
            for step in run.steps
        ]
        fields = ("id", "task_id", "task", "context", "tools", "metadata")
        return replace(run, steps=steps, **{field: value(getattr(run, field)) for field in fields})


class _Pieces:
    """Finds parts of known secrets, whatever their case."""

    def __init__(self, secrets: set[str]) -> None:
        folded = [_folded(secret) for secret in secrets]
        self._pieces = {
            secret[start : start + _SHORTEST_FRAGMENT]
            for secret in folded
            for start in range(max(1, len(secret) - _SHORTEST_FRAGMENT + 1))
        }
        self._sizes = {len(piece) for piece in self._pieces if len(piece) >= 4}

    def within(self, text: str) -> Iterator[Span]:
        for size in self._sizes:
            folded = _folded(text)
            starts = range(len(text) - size + 1)
            yield from ((start, start + size) for start in starts if folded[start : start + size] in self._pieces)


def _compiled(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise OatError(
            f"the mask {pattern!r} is not a regular expression: {error}. Put a backslash before a literal bracket."
        ) from error


def _folded(text: str) -> str:
    """In lower case and of the same length: this is the one letter that would become two."""
    return text.replace("\u0130", "I").lower()


def _likely_secrets(text: str) -> Iterator[Span]:
    if len(text) < 8:
        return
    data = text.encode("ascii", "replace")  # One byte for each character, so places carry over.
    yield from _issued_keys(data)
    if b"PRIVATE KEY" in data:
        yield from _private_keys(data)
    lower = data.lower()
    for pattern in _PLACED:
        for match in pattern.finditer(lower):
            start, end = match.span(match.lastindex or 0)
            if not _NOT_A_VALUE.match(text, start):
                yield start, end
    for pattern in _NAMED:
        place = 0
        while given := pattern.search(lower, place):
            if _gives_secret(given, text):
                yield given.span(given.lastindex or 0)
                place = given.end()
            else:
                # What was taken for a value may hold the next name. Only a very long one is passed over.
                place = max(given.start() + 1, given.end() - 200)


def _issued_keys(data: bytes) -> Iterator[Span]:
    """Keys are long words, and long words are rare, so only those are looked into."""
    shapes, end = data.translate(_KEY_CHARACTERS) + b" ", 0
    while (start := shapes.find(b"x" * _SHORTEST_KEY, end)) >= 0:
        end = shapes.index(b" ", start)
        yield from (match.span() for match in _KEY.finditer(data, start, end))


def _private_keys(data: bytes) -> Iterator[Span]:
    """Whole keys, and the head or tail that is left of one in cut output."""
    marks = sorted([*_KEY_BEGINS.finditer(data), *_KEY_ENDS.finditer(data)], key=re.Match.start)
    for before, mark, after in zip([None, *marks], marks, [*marks[1:], None], strict=False):
        if mark.re is _KEY_ENDS:
            tail = _KEY_LINES_REVERSED.match(data[before.end() if before else 0 : mark.start()][::-1])
            yield mark.start() - (tail.end() if tail else 0), mark.end()
        elif after and after.re is _KEY_ENDS and data.find(b"\0", mark.end(), after.start()) < 0:
            yield mark.start(), after.end()
        elif head := _KEY_LINES.match(data, mark.end()):
            yield mark.start(), head.end()


def _gives_secret(match: re.Match[bytes], text: str) -> bool:
    """Whether `name = value` sets a secret, rather than being prose or code that speaks of one."""
    start, end = match.span(match.lastindex or 0)
    lead = text[match.start() : start]
    word = lead[: len(lead) - len(lead.lstrip("_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"))]
    link, value = lead[len(word) :], text[start:end]
    before = _NAME_BEFORE.search(match.string, max(0, match.start() - 24), match.start())
    name = text[before.start() if before else match.start() : match.start()] + word
    if link.rstrip("\\\"'") == " " and not name.startswith("--"):
        name = name if name.lower() in ("key", "token") else ""
        link = " is "
    if name.lower() == "key" and text[max(0, match.start() - 4) : match.start()].lower() == "api ":
        name = "api_key"
    if not _is_secret_name(name) or name.lower() == "pass" or _NOT_A_VALUE.match(value):
        return False
    has_digit = any(map(str.isdigit, value))
    if link.startswith(" is"):
        return has_digit and len(value) >= 8 - 2 * word.lower().startswith("pass")
    if link.endswith(("'", '"')):
        return True
    if _CODE.match(value):
        return False
    is_setting = link in ("=", " ") and value.rstrip(")").lower() != name.lower()
    return is_setting or has_digit or len(value) >= 20 or not value.strip("().:_").replace("_", "").isalpha()


@lru_cache(maxsize=4096)
def _is_secret_name(name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[-. ]", "_", name[-80:]).lower()
    return _SECRET_NAME.search(words) is not None


def _is_set(value: Any) -> bool:
    """A flag, a small count or an empty field hides nothing."""
    return value != "" if isinstance(value, str) else type(value) is int and abs(value) >= 1000


def _gather(value: Any, texts: list[str], named: list[str], is_secret: bool = False) -> None:
    if is_secret and _is_set(value):
        named.append(str(value))
    elif isinstance(value, str):
        texts.append(value)
    elif isinstance(value, dict):
        for key, item in value.items():
            texts.append(name := str(key))
            _gather(item, texts, named, _is_secret_name(name))
    elif isinstance(value, list | tuple):
        for item in value:
            _gather(item, texts, named, is_secret)


def _changed(value: Any, change: Change, by_name: bool, is_secret: bool = False) -> Any:
    if is_secret and _is_set(value):
        return MASK
    if isinstance(value, dict):
        changed: dict[Any, Any] = {}
        for key, item in value.items():
            name = change(key) if isinstance(key, str) else key
            name = f"{name} {len(changed)}" if name in changed else name
            changed[name] = _changed(item, change, by_name, by_name and _is_secret_name(str(key)))
        return changed
    if isinstance(value, list | tuple):
        return [_changed(item, change, by_name, is_secret) for item in value]
    return change(value) if isinstance(value, str) else value


def _places(part: str, text: str) -> Iterator[Span]:
    end = 0
    while (start := text.find(part, end)) >= 0:
        yield start, (end := start + len(part))


def _covered(text: str, spans: list[Span]) -> str:
    """Spans are found in the untouched text and merged, so one rule cannot hide a secret from another."""
    if not spans:
        return text
    parts, done = [], -1
    for start, end in sorted(spans):
        if start > done:
            parts += [text[max(done, 0) : start], MASK]
        done = max(done, end)
    return "".join(parts) + text[done:]
