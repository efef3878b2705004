"""Which names mark a secret, and which values could be one."""

from __future__ import annotations

import re
import string
from collections.abc import Container
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from oat._io.masking.logins import speaks_of_login


class Certainty(IntEnum):
    """How sure a name makes it that its value is a secret."""

    NONE = 0
    POSSIBLE = 1
    """Only a value that looks generated is taken for one, as for `token_eu`."""
    SURE = 2
    METHOD_OR_SECRET = 3
    """The value may as well say how to log in, as for `auth`."""


class Name(NamedTuple):
    start: int
    end: int
    text: str
    certainty: Certainty


NAME_CLUE = (
    rb"(?i:pass(?:w|phrase|code)|pwd|secret|credential|cookie|auth(?:n|entication|orization))|_KEY"
    rb"|(?i:pass|pw|token|auth)(?:[^a-z]|$|prod|dev|test|staging|live)"
    rb"|(?i:(?:api|access|private|signing|encryption|account|auth|master|subscription)[\W_]{0,2}key)"
)

_LONGEST_AFFIX = 40
_NAME_CHARACTERS = (string.ascii_lowercase + string.digits + "_-").encode()
# These read lower-cased text. Each starts with a literal, which `re` finds many times faster than a choice.
_AFTER_STEM = rb"[\w-]{0,%d}+(?:\.[\w-]{1,20}+(?= ?=))?" % _LONGEST_AFFIX
_GOES_ON = {b"pass": rb"(?:w|phrase|code|(?![a-z]))", b"pw": rb"d?(?![a-z])", b"auth": rb"(?!or)"}
STEMS = {
    stem: re.compile(stem + _GOES_ON.get(stem, b"") + _AFTER_STEM)
    for stem in (b"pass", b"pw", b"secret", b"token", b"key", b"credential", b"auth")
}
_ESCAPED_SPACES = rb"\n", rb"\r", rb"\t"
_WORD_BEFORE = re.compile(rb"(?:api|access|secret|private|signing|encryption|subscription) \Z")
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Za-z])(?=[0-9])|[-. ]")
_SECRET_NAME = re.compile(
    r"""(?: pass(?:word|wd|phrase|code) | (?:^|_)pass | pwd | _pw | secret(?:_?key)? | credentials?
          | authorization | cookie
          | (?<!page_)(?<!next_)(?<!continuation_)(?<!max_)(?<!per_)(?<![be]os_)(?<!pad_)(?<!unk_)token
          | (?:api|access|private|signing|encryption|account|auth|master|subscription)_?key )
        (?:(?:_|(?=(?:prod|dev|test|staging|live)$))(?P<suffix>.*))?$""",
    re.VERBOSE,
)
_AUTH_NAME = re.compile(r"(?:(?:^|_)[ox]?|basic|proxy|http)auth(?:n|entication)?(?:_(?P<suffix>.*))?$")
_AUTH_SUFFIXES = "code", "data", "hash", "header", "signature"
_PLURAL = re.compile(r"(?:password|secret|api_?key)s$")
_SERVICE_KEY = re.compile(r"(?!.*(?:CACHE|SORT|PRIMARY|FOREIGN|PARTITION|PUB|GPG|OBJECT|S3|ROUTING))[A-Z0-9_]+_KEY")
# After a secret's name, these words say which copy of it is meant.
_COPIES = re.compile(
    r"""(?: (?: prod(?:uction)? | dev(?:elopment)? | stag(?:e|ing) | test | qa | uat | live | local | sandbox | old
              | new | primary | secondary | backup | admin | root | confirm(?:ation)? | value | string | base | b | v
              | hex | plain(?:text)? | [0-9]+ ) (?:_|$) )+""",
    re.VERBOSE,
)
# And these say that the value is a fact about it.
_FACTS = re.compile(
    r"""(?:^|_) (?: id | name | type | kind | count | len(?:gth)? | size | limit | min | max | usage | used | budget
        | cost | price | index | idx | pos(?:ition)? | offset | url | uri | endpoint | host | port | address | file
        | filename | path | dir | env | var(?:iable)? | header | field | param(?:eter)? | label | prefix | format
        | pattern | regex | re | mode | method | policy | rule | prompt | hint | message | error | status | state
        | version | ttl | timeout | lifetime | expir[a-z]* | at | date | time | age | day | enabled | required | valid
        | algorithm | alg | encoding | arn | ref | scope | provider | class | backend | helper | store | manager
        | symbol | rate | ratio | stdin | authentication | validator | hasher | user(?:name)? | email | list | map
        ) s? (?:_[0-9]+)? $""",
    re.VERBOSE,
)
_NOT_A_VALUE = re.compile(
    r"""\$[{(A-Z_] | [{()*, ] | %[s(] | \[masked | <[\w -]*> | \.\.\. | \[\w-\w
      | (?i: true | false | null | none | undefined | string | required | optional | hidden | redacted | missing
           | invalid | incorrect | expired | varchar | boolean | integer | password | unknown ) (?![\w@#!$%&-])""",
    re.VERBOSE,
)
_SCHEME = re.compile(r"(?:basic|bearer|token|apikey) (?=\S+$)", re.IGNORECASE)
_LOGIN = re.compile(r"[\w.@-]+:[^\s/:]{4,}")
_PATH = re.compile(r"[/~]|\.\.?/|[A-Za-z]:[\\/]|\w+://")
_WORDS = re.compile(r"(?:[A-Z]?[a-z]{2,}+)++|[A-Z]++")
_BASE64 = re.compile(r"[A-Za-z+/]++={0,2}")
_CASE_CHANGE = re.compile(r"[a-z][A-Z]")
_SHORTEST_GENERATED = 6
_SHORTEST_GENERATED_WORD = 20
_LEAST_SECRET_NUMBER = 1000


def secret_names(text: str, lower: bytes, found: Container[bytes]) -> list[Name]:
    """The names in a text that may mark a secret, in order. `found` has those of the `STEMS` that the text holds."""
    names = {}
    for match in (match for stem in STEMS if stem in found for match in STEMS[stem].finditer(lower)):
        stem_start, end = match.span()
        before = lower[max(0, stem_start - _LONGEST_AFFIX) : stem_start]
        start = stem_start - len(before) + len(before.rstrip(_NAME_CHARACTERS))
        if start < stem_start and lower[max(0, start - 1) : start + 1] in _ESCAPED_SPACES:
            start += 1
        if match.re is STEMS[b"key"] and before.endswith(b" ") and (word := _WORD_BEFORE.search(before)):
            start -= len(word[0])
        if certainty := certainty_of(name := text[start:end]):
            names[end] = Name(start, end, name, certainty)
    return sorted(names.values())


@lru_cache(maxsize=4096)
def certainty_of(name: str) -> Certainty:
    words = _WORD_BREAK.sub("_", name[-2 * _LONGEST_AFFIX :]).lower().rstrip("_")
    certainty = (
        Certainty.POSSIBLE
        if _PLURAL.search(words) or _SERVICE_KEY.fullmatch(name[-_LONGEST_AFFIX:])
        else Certainty.NONE
    )
    match = _SECRET_NAME.search(words)
    while match:
        suffix = match["suffix"]
        if not suffix or _COPIES.fullmatch(suffix):
            return Certainty.SURE
        if not _FACTS.search(suffix):
            is_variable = name.isupper() and not match[0].startswith(("token", "_pass", "pass_", "cookie"))
            certainty = max(certainty, Certainty.SURE if is_variable else Certainty.POSSIBLE)
        match = _SECRET_NAME.search(words, match.start("suffix") - 1)
    return certainty or (Certainty.METHOD_OR_SECRET if _is_auth_name(words) else Certainty.NONE)


def _is_auth_name(words: str) -> bool:
    """Code has many names that start with `auth_`, so only a header may go on with any word."""
    if not (match := _AUTH_NAME.search(words)):
        return False
    suffix = match["suffix"]
    if not suffix or suffix in _AUTH_SUFFIXES or _COPIES.fullmatch(suffix):
        return True
    return words.startswith("x_") and not _FACTS.search(suffix)


def holds_secret(name: str, value: object) -> bool:
    """Whether a field with this name and value is a secret. A flag, a small count or an empty field is none."""
    certainty = certainty_of(name)
    if not certainty:
        return False
    if not isinstance(value, str):
        return certainty == Certainty.SURE and type(value) is int and abs(value) >= _LEAST_SECRET_NUMBER
    if certainty == Certainty.POSSIBLE:
        return looks_generated(value)
    if certainty == Certainty.METHOD_OR_SECRET:
        return _is_credential(value, is_http_header(name))
    is_working_directory = name.lower().endswith("pwd") and _PATH.match(value)
    return bool(value) and not is_working_directory


def is_http_header(name: str) -> bool:
    return name.startswith(("X-", "x-"))


def _is_credential(value: str, in_header: bool) -> bool:
    """Whether a value of `auth` is a key, a long number or `user:password`. Only in a header is a word enough."""
    if scheme := _SCHEME.match(value):
        value = value[scheme.end() :]
    if speaks_of_login(value) or is_placeholder(value) or " " in value:
        return False
    if in_header:
        return bool(value)
    if "+" in value or value.endswith("="):
        value = value.lstrip("/")  # It is base64, and no path.
    is_long_enough = len(value) >= _SHORTEST_GENERATED
    is_base64 = _BASE64.fullmatch(value) and not _WORDS.fullmatch(value) and len(_CASE_CHANGE.findall(value)) > 2
    return is_long_enough and bool(looks_generated(value) or value.isdigit() or is_base64 or _LOGIN.fullmatch(value))


def is_placeholder(text: str, start: int = 0) -> bool:
    """Whether the value at `start` is a variable, a type, or a word that stands where a secret would."""
    return _NOT_A_VALUE.match(text, start) is not None


def looks_generated(value: str) -> bool:
    """Whether a value is one word of letters and digits, or of many letters that spell no words, and is no path."""
    if len(value) < _SHORTEST_GENERATED or " " in value or _PATH.match(value):
        return False
    if any(map(str.isdigit, value)):
        return any(map(str.isalpha, value))
    return len(value) >= _SHORTEST_GENERATED_WORD and value.isalpha() and not _WORDS.fullmatch(value)
