"""The value that follows a secret's name: in settings, code, Markdown, XML, a row of a table, or a sentence."""

from __future__ import annotations

import re
from collections.abc import Iterator

from oat._io.masking.logins import speaks_of_login
from oat._io.masking.names import Certainty, Name, holds_secret, is_http_header, is_placeholder, looks_generated
from oat._io.masking.spans import Span

# The patterns read lower-cased text from the end of a name, and allow for text that was escaped as JSON.
_SPACE = rb"(?:\s|\\+[nrt]){0,80}+"
_QUOTE = rb"""(?:\\{0,4}["'])"""
_COLOUR = rb"(?:(?:\x1b|\\u001b)\[[0-9;]{0,12}m)"
_EMPHASIS = rb"(?:[*`]{1,3}|__?(?=\s)|</(?:b|i|em|strong|code|span|label)>|%b)" % _COLOUR
_ANNOTATION = rb"(?::[ ](?:str|string|optional\[str\]|str[ ]\|[ ]none)(?=[ ]=))"
_AFTER_NAME = rb"(?:[ ]\([\w -]{1,30}\)|\[\w{1,20}\]|%b)?+ %b?+ \]?+ %b{0,2}+" % (_ANNOTATION, _QUOTE, _EMPHASIS)
_BARE = rb"""(?:(?<==)&(?![\w.-]{1,40}=))? [^\s"'\\,;&<>`\0=|] (?: [^\s"'\\,;&<>`\0]++
    | (?: &(?!&?\s|amp;|[\w.\[\]-]{1,40}=) | ;(?![a-z]++(?:[ _]?[a-z]++){0,3}=) | ,(?![\w.-]{1,40}[=:])
        | <(?!/|(?:br|p|li|td|div|span)[ />]) | > | \\(?![nrtux]) ) (?=[^\s"'\\`\0])
    | (?<=\w)["'](?=\w) )*+"""
_QUOTED = rb"""\\*"(?P<double>(?:[^"\\\n\0]|\\++(?!")|(?<=[^\\])\\"(?=\w))++) | \\*'(?P<single>[^'\n\0]++)"""
_VALUE = rb"""(?: (?:\*{1,3}|<(?:b|i|em|strong|code)>)?+
    (?: %b | `{1,3}(?:[a-z]*+\n)?(?P<code>[^`\n\0]++) | \{(?P<braced>[^{}\n\0"]++)(?=\};) | (?P<bare>%b) ) )""" % (
    _QUOTED,
    _BARE,
)
_CONTENT = rb"%b (?:<!\[cdata\[ (?P<data>[^\n\0]+?)(?=\]\]>) | (?P<element>[^<\n\0]+?)(?=%b<\\?/))" % (_SPACE, _SPACE)


def _form(pattern: bytes) -> re.Pattern[bytes]:
    return re.compile(pattern, re.VERBOSE)


# `password = x`, `"password": "x"` and `**Password:** x`.
_SETTING = _form(
    rb"%b (?P<link>[ \t]{0,40}+(?:=>|:=|[:=]) (?:%b{1,2}(?=\s))?+ [ \t]{0,40}+) %b" % (_AFTER_NAME, _EMPHASIS, _VALUE)
)
# `--password x`, also over a continued line or in a list of arguments.
_OPTION = _form(rb"""(?:%b,[ ]?(?=\\*["']) | [ \t]++(?:\\++r?n?%b)?+) (?!-) %b""" % (_QUOTE, _SPACE, _VALUE))
# `<password>x</password>` and `<entry name="password">x</entry>`.
_ELEMENT = _form(rb"%b?+ (?:[ ][^<>\0]{0,200}+)?+ (?<!/)> %b" % (_QUOTE, _CONTENT))
# `name="password" value="x"`, as XML, JSON or YAML, and `<name>password</name><value>x</value>`.
_PAIR = _form(
    rb"""%b?+ ,? %b %b?+ value %b?+ [ ]?[:=][ ]? %b
       | </(?:name|key)> %b <(?:value|string)> %b"""
    % (_QUOTE, _SPACE, _QUOTE, _QUOTE, _VALUE, _SPACE, _CONTENT)
)
# `| Password | x |` and `<td>Password</td><td>x</td>`.
_CELL = _form(
    rb"%b :?%b?+ (?:[ ]*+[|\t][ ]*+ | </(?:td|th|dt)>%b<(?:td|dd)[^<>\0]{0,200}+>%b) %b (?=`?[ ]*+(?:[|<\t\n\0\\]|\Z))"
    % (_AFTER_NAME, _EMPHASIS, _SPACE, _SPACE, _VALUE)
)
# `the password is x`, `the API key for staging: x`, and a value on the line after its name.
_SENTENCE = _form(
    rb"""%b (?: (?:[ ](?:for|of)(?:[ ][\w@.-]++){1,3}?)??
               (?:[ ](?:is|was):?[ ] | :(?:[ ][|>]-?)?+%b?+%b)
           | [ ][-?][ ] | (?P<gap>[ ]) )
         %b"""
    % (_AFTER_NAME, _EMPHASIS, _SPACE, _VALUE)
)

_CODE = re.compile(
    r"""[A-Za-z_][\w.]*[(\[] | (?:self|os|args|config|settings|process)\.
      | (?:[A-Za-z_]++\.)++ (?i:[a-z_]*(?:token|password|secret|key)) \W*$""",
    re.VERBOSE,
)
_PASSWORD_LIKE = re.compile(r"[A-Za-z][A-Za-z_!@#$%^&*+=-]*+")
_WORD_FOLLOWS = re.compile(rb" [a-z]++(?![:/])")
_LINE_END = re.compile(rb"[ ]*+(?:[\r\n\0|]|\\n|</t|\Z)")
_TAG_START = re.compile(rb"""(?:</?|<[\w.:-]{1,40}[.:]|=\\*["'][\w.:-]{0,40})\Z""")
_HEADER_ROW = re.compile(rb"[^\n\0]*+\n[ |+:]*+-{3}")
_REST_OF_WORD = re.compile(rb"""(?:&[^\s"'\\`\0;&]++)*+""")
_REST_OF_FIELD = re.compile(rb"""(?:[ ][^\s;="'\0]{1,40}+){1,5}+(?=;)""")
# A first look goes no further than this, so that a long text which is full of names is not read once for each.
_WINDOW = 400
_SHORTEST_VALUE, _SHORTEST_IN_SENTENCE, _SHORTEST_UNLIKELY_WORD = 4, 6, 20


def assigned_secrets(text: str, lower: bytes, names: list[Name]) -> Iterator[Span]:
    done = 0
    for name in names:
        if name.end <= done or (name.text.lower().strip("_") == "pass" and not name.text.islower()):
            continue  # `PASS` is a test's result.
        for form in (_SETTING, _OPTION, _ELEMENT, _PAIR, _CELL, _SENTENCE):
            match = form.match(lower, name.end, name.end + _WINDOW)
            if match and _gives_secret(text, name, match):
                start, done = _value_span(text, name, form.match(lower, name.end) or match)
                yield start, done
                break


def _value_span(text: str, name: Name, match: re.Match[bytes]) -> Span:
    start, end = match.span(match.lastgroup or 0)
    if match.lastgroup == "bare":
        is_connection_string = text[name.start - 1 : name.start] == ";"
        if is_connection_string and (rest := _REST_OF_FIELD.match(match.string, end)):
            return start, rest.end()
        if text[start - 1] == "*":
            return start, start + len(text[start:end].rstrip(".,").rstrip("*"))
        is_variable = name.text.isupper() and text[name.start - 1 : name.start] not in ("?", "&")
        if is_variable and (rest := _REST_OF_WORD.match(match.string, end)):
            return start, rest.end()  # Outside an address, `&a=b` is more of the value.
    return start, end


def _gives_secret(text: str, name: Name, match: re.Match[bytes]) -> bool:
    """Whether the match sets a secret, rather than being prose or code that speaks of one."""
    start, end = match.span(match.lastgroup or 0)
    value, word, is_bare = text[start:end], name.text.lower().strip("_"), match.lastgroup == "bare"
    if len(value) < _SHORTEST_VALUE or is_placeholder(value):
        return False
    if match.re is _SENTENCE and not _is_stated(word, value, has_link=not match["gap"]):
        return False
    if name.certainty == Certainty.METHOD_OR_SECRET:
        if _is_part_of_a_label(text, name, match):
            return False
        if _is_set_to_a_word(value, match):
            return not speaks_of_login(value)
    if not holds_secret(name.text, value):
        return False
    if word == "pass" and not (match.re is _ELEMENT or looks_generated(value)):
        return False  # A test's result, or a ticket.
    if value.endswith("()") or text.startswith("::", name.end):
        return False  # A call, or a path of Rust or C++.
    if is_bare and _CODE.match(value) and not (name.text.isupper() and looks_generated(value.partition("(")[2])):
        return False
    if match.re is _OPTION:
        is_argument = text[max(0, name.start - 2) : name.start] in ("('", '("')  # As in `define("PASSWORD", "x")`.
        return word.startswith("--") or (is_argument and not is_bare and looks_generated(value))
    if match.re is _ELEMENT:
        is_tag = _TAG_START.search(match.string, max(0, name.start - 50), name.start)
        return is_tag is not None and is_tag[0] != b"</" and (word != "token" or looks_generated(value))
    if match.re is _SENTENCE:
        return True
    if match.re is _CELL:
        is_title = value.islower() or not looks_generated(value)
        is_header = is_title and _HEADER_ROW.match(match.string, end, end + _WINDOW)
        return not is_header and " " not in value and (looks_generated(value) or _is_lone_password(word, match))
    if match.re is _SETTING and is_bare and is_http_header(name.text):
        # A plain word that another follows starts a sentence, as in `X-Auth: header missing`.
        return not (value.isalpha() and _WORD_FOLLOWS.match(match.string, end))
    if match.re is _PAIR or not is_bare or name.certainty != Certainty.SURE:
        return True
    if match["link"] == b"=":
        return value.partition(")")[0].lower() != word
    is_word = value.strip("().:_*!?").replace("_", "").replace("'", "").isalpha()
    return not is_word or len(value) >= _SHORTEST_UNLIKELY_WORD or _is_lone_password(word, match)


def _is_part_of_a_label(text: str, name: Name, match: re.Match[bytes]) -> bool:
    """As in `urn:ietf:params:oauth:grant-type`, or the pair `("auth", "0001_initial")`."""
    if match.re is _OPTION:
        return not name.text.startswith("--")
    return text[name.start - 1 : name.start] == ":" == text[name.end : name.end + 1]


def _is_set_to_a_word(value: str, match: re.Match[bytes]) -> bool:
    """As in `auth=word`, and unlike an argument in code."""
    is_word = len(value) >= _SHORTEST_IN_SENTENCE and _PASSWORD_LIKE.fullmatch(value) is not None
    is_argument = match.string.startswith((b",", b")"), match.end())
    return match.re is _SETTING and match["link"] == b"=" and is_word and not is_argument


def _is_stated(word: str, value: str, has_link: bool) -> bool:
    """Whether a sentence gives a secret. `has_link` is for more than a space after the name, such as `is`."""
    if not has_link and not word.endswith(("token", "key", "password")):
        return False
    is_password = "pass" in word
    if len(value) < _SHORTEST_IN_SENTENCE + (0 if is_password else 2):
        return False
    if is_password and has_link and value.rstrip(".").isdigit():
        return True
    # `2-factor`, `2>/dev/null` and `line_12:` may well follow a secret's name in a sentence.
    return looks_generated(value) and not re.fullmatch(r"\d+-[a-z]+\W*|\d>.*|.*:", value)


def _is_lone_password(word: str, match: re.Match[bytes]) -> bool:
    """A plain word counts only as a password, and only where nothing follows it on its line or in its cell."""
    value = match[match.lastgroup or 0]
    is_one_word = len(value) >= _SHORTEST_IN_SENTENCE and value.isalnum() and b"pass" not in value
    is_type = value.endswith((b"str", b"field", b"type"))
    return "passw" in word and is_one_word and not is_type and _LINE_END.match(match.string, match.end()) is not None
