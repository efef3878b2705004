"""The words and phrases that oat looks for in a trace. They are data, and a user may add to them."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property
from importlib.resources import files

import msgspec

from oat._features.phrases import Phrases, any_of, quick_test

_LISTS_OF_WORDS = 5
_OPENING, _OPENING_LENGTH = r"""[\s<\[{"'*]*{}""", 120
_HEAD_LENGTH = 300
_LONGEST_NOTICE = 240
"""A longer result is taken for content, which may speak of errors without being one."""
_REDIRECTION = re.compile(r">(?<=[^0-9&=>-]>)>? ?(?!/dev/|&)[\w/.~$\"']")
_ENVELOPE = re.compile(r'\s*[\[{][^\\]{0,60}?"type": ?"text", ?"text": ?(?=")')
_LENIENT_JSON = json.JSONDecoder(strict=False)
_RETIRED = "setback_hints"
"""A stored recipe may have this list."""


def _phrases(name: str) -> cached_property[Phrases]:
    return cached_property(lambda cues: Phrases(getattr(cues, name)))


def _pattern(name: str, frame: str = "{}", flags: int = re.IGNORECASE) -> cached_property[re.Pattern[str]]:
    """Any cue of the list `name`, within `frame`."""
    return cached_property(lambda cues: re.compile(frame.replace("{}", any_of(getattr(cues, name))), flags))


class Cues(msgspec.Struct, frozen=True, eq=False, dict=True):
    """The first five lists hold single words, and the others hold regular expressions."""

    read_verbs: tuple[str, ...] = ()
    """In a tool's name, these say that it only reads."""
    write_verbs: tuple[str, ...] = ()
    shell_tools: tuple[str, ...] = ()
    """In a tool's name, these say that its input is a command line."""
    command_arguments: tuple[str, ...] = ()
    """The arguments that choose what a general tool does."""
    reading_programs: tuple[str, ...] = ()
    writing_programs: tuple[str, ...] = ()
    error_openings: tuple[str, ...] = ()
    """A result that starts with one of these is a failure."""
    crashes: tuple[str, ...] = ()
    """A program's failure, in words that no person would use in a reply. Case counts."""
    setbacks: tuple[str, ...] = ()
    """The agent admits that it cannot go on, erred or is guessing."""
    objections: tuple[str, ...] = ()
    proposals: tuple[str, ...] = ()
    """The agent asks for leave to go ahead."""
    assents: tuple[str, ...] = ()
    refusals: tuple[str, ...] = ()
    redirections: tuple[str, ...] = ()
    """With one of these, a refusal asks for something else."""
    claims: tuple[str, ...] = ()
    """The agent says that something has been done."""
    hedges: tuple[str, ...] = ()
    """With one of these, a sentence claims nothing."""
    bad_news: tuple[str, ...] = ()
    """A message with one of these may be telling of a failure."""
    error_phrases: tuple[str, ...] = ()
    """A short result in prose that has one of these anywhere is a failure."""
    error_fields: tuple[str, ...] = ()
    """So is a short result in JSON or XML that has one of these."""
    unknown_outcomes: tuple[str, ...] = ()
    """A failure with one of these may have had its effect all the same."""
    common_words: tuple[str, ...] = ()
    """A message with none of these is in another language, so its lack of bad news says nothing."""
    path_arguments: tuple[str, ...] = ()
    """The names of arguments that hold the path of a file."""

    setback = _phrases("setbacks")
    objection = _phrases("objections")
    proposal = _phrases("proposals")
    assent = _phrases("assents")
    refusal = _phrases("refusals")
    redirection = _phrases("redirections")
    claim = _phrases("claims")
    hedge = _phrases("hedges")
    any_bad_news = _pattern("bad_news")
    unknown_outcome = _pattern("unknown_outcomes")
    common_word = _pattern("common_words", r"(?<![\w-]){}(?![\w-])")
    path_argument = _pattern("path_arguments")
    _writing_program = _pattern("writing_programs", r"\b{}\b", re.NOFLAG)
    _crash = _pattern("crashes", flags=re.NOFLAG)
    _error_phrase = _phrases("error_phrases")
    _error_field = _pattern("error_fields")
    _error_opening = _pattern("error_openings", _OPENING)

    def __post_init__(self) -> None:
        """A user's cues are checked now. To compile the shipped ones as well would slow every start."""
        for name in self.__struct_fields__[_LISTS_OF_WORDS:]:
            if not set(cues := getattr(self, name)).issubset(_shipped()[name]):
                try:
                    re.compile(any_of(cues))
                except (re.error, OverflowError) as error:
                    raise ValueError(f"a cue is not a regular expression: {error}") from error

    @cached_property
    def _may_crash(self) -> Callable[[str], bool]:
        return quick_test(self.crashes)

    @cached_property
    def _may_fail(self) -> Callable[[str], bool]:
        opening = _OPENING.replace("{}", any_of(self.error_openings))
        return quick_test([rf"\A(?i:{opening})", rf"\A{_ENVELOPE.pattern}", *self.crashes])

    @cached_property
    def _may_have_error_field(self) -> Callable[[str], bool]:
        return quick_test([f"(?i:{any_of(self.error_fields)})"])

    @cached_property
    def _may_write(self) -> Callable[[str], bool]:
        return quick_test([rf"\b{any_of(self.writing_programs)}\b"])

    def reports_crash(self, text: str) -> bool:
        return self._may_crash(head := text[:_HEAD_LENGTH]) and self._crash.search(head) is not None

    def writes_in_shell(self, line: str) -> bool:
        return bool(_REDIRECTION.search(line) or (self._may_write(line) and self._writing_program.search(line)))

    def reports_failure(self, result: str) -> bool:
        """Most traces have no error flag, so a failure is told from the result's text."""
        if self._may_fail(result[:_HEAD_LENGTH]):
            result = _unwrapped(result)
            if self._error_opening.match(result, 0, _OPENING_LENGTH) or self.reports_crash(result):
                return True
        if len(result) > _LONGEST_NOTICE:
            return False
        if result.lstrip().startswith(("{", "[", "<")) or result.count("\n") > 1:
            return self._may_have_error_field(result) and self._error_field.search(result) is not None
        return self._error_phrase.search(result) is not None

    def with_more(self, more: Mapping[str, Sequence[str]]) -> Cues:
        lists = msgspec.structs.asdict(self)
        return Cues(**lists | {name: (*lists.get(name, ()), *more[name]) for name in more if name != _RETIRED})


def _unwrapped(result: str) -> str:
    """The text within MCP's envelopes."""
    while envelope := _ENVELOPE.match(result):
        try:
            result = _LENIENT_JSON.raw_decode(result, envelope.end())[0]
        except ValueError:
            break
    return result


@cache
def _shipped() -> dict[str, list[str]]:
    return msgspec.json.decode((files("oat._features") / "cues.json").read_bytes(), type=dict[str, list[str]])


@cache
def shipped_cues() -> Cues:
    return msgspec.convert(_shipped(), Cues)
