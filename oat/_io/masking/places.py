"""Secrets that are known by their place: in a header, an address, or an option of a well-known command."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator

from oat._io.masking.names import is_placeholder
from oat._io.masking.spans import Span

PLACE_CLUE = (
    rb"(?i)bearer|auth(?:\W|entication|orization)|cookie|://[^ /:@]*:[^ ]*@|hooks\.slack|sig(?:nature)?\W|jdbc:"
    rb"|identified|mysql|sshpass|redis-cli|(?:docker|az)\W+login|mongo|sqlcmd|@tcp|@unix|curl"
)

# These read lower-cased text. Each starts with a literal, which `re` finds many times faster than a choice.
_SAME_COMMAND = rb"(?:[^\n\0|;&]|(?<=\\)\n){0,200}?"
_ARGUMENT = rb"""(?:\\*"([^"\\\n\0]{4,}+)|'([^'\n\0]{4,}+)|([^\s"'\\\0-][^\s"'\\\0]{3,}+))"""
_PLACES = [
    (re.split(rb"[^a-z:/]", pattern)[0], re.compile(pattern))
    for pattern in (
        rb"bearer[ \t=]{1,8}((?=[\w.~+/-]{0,15}[0-9])[\w.~+/=-]{8,}+|[\w.~+/=-]{16,}+)",
        rb"""authorization\\*["'`*]{0,2}[:=]\*{0,2} ?\\*["'`]?(?:(?:basic|bearer|token|bot|apikey) )?+"""
        rb"([\w.~+/=:-]{8,}+)",
        rb"""auth(?:entication)?\\*["'`*]{0,2}:\*{0,2} ?\\*["'`]?(?:basic|bearer|token|apikey) """
        rb"(?![a-z]++[ .,]|auth)([\w.~+/=:-]{8,}+)",
        # A user and a password, as Python's HTTP clients take them.
        rb"""auth(?: ?= ?)?\(\\*["'][^"'\n\0]{0,200}+["'], ?\\*["']([^"'\\\n\0]{4,}+)""",
        rb"""cookie\\*["'`*]{0,2}:\*{0,2} ?\\*["'`]?([\w.-]{1,80}+=[^\n"'`\\\0]{8,}+)""",
        rb"://(?:[^\s/:@\0]{0,200}+:([^\s/\"'\0]{1,200})@|hooks\.slack\.com/services/([\w/]{20,}+))",
        # A password with a slash in it, unlike a port and a path.
        rb"://[\w.-]{1,80}+:(?![0-9]*+[/?#])([^\s@\"'\0]{4,200}+)@",
        rb"sig(?<=[?&;]sig)=([\w%+/=-]{16,}+)",
        rb"signature(?<=[?&-]signature)=([\w%+/=-]{16,}+)",
        rb"jdbc:oracle:\w{1,8}:\w{1,80}/([^\s@\0]{1,200}+)@",
        rb"identified (?:with \w{1,40} )?by " + rb"""\\*["']([^"'\\\n\0]{4,}+)""",
        rb"mysql\w{0,8} " + _SAME_COMMAND + rb"(?<=\s)-p(?![0-9]{4,5}\b)" + _ARGUMENT,
        rb"sshpass -p ?" + _ARGUMENT,
        rb"redis-cli " + _SAME_COMMAND + rb"(?<=\s)-a " + _ARGUMENT,
        *(
            command + _SAME_COMMAND + rb"(?<=\s)-p " + _ARGUMENT
            for command in (rb"docker login ", rb"az login ", rb"mongo\w{0,8} (?<![/:]mongo )", rb"sqlcmd ")
        ),
    )
]
PLACE_OPENINGS = [b"curl", *(opening for opening, _ in _PLACES)]
# Go's drivers write `user:password@tcp(host)`. It is found from its end, and read backwards.
_DRIVER_HOST = re.compile(rb"@(?:tcp|unix)\(")
_DRIVER_LOGIN_REVERSED = re.compile(rb"""([^\s"'\0]{1,200}):\w""")

# A command goes on over quoted and continued lines, as a POSIX shell, cmd and PowerShell write them.
_CURL = re.compile(rb"""curl\b(?:[^\\^`'"\n\0]++|[\\^`][ \r]*+\n|'[^'\0]{0,4000}+'|"[^"\0]{0,4000}+"|[^\n\0])*+""")
_GAP = rb"""(?:=|\\*["'],[ ]?|(?:\s|[\\^`]++[rn]?(?=[\s\\])){0,80}+)"""
_CURL_OPTION = re.compile(
    rb"""-(?<![^\s"']-) (?:
          (?:-(?:proxy-)?user|-cert|[a-z]{0,6}?u|e(?=\s++\S{1,200}?\.(?:pem|p12|pfx|crt):)) %b
          (?: \\*"[^\n\0:"]{0,200}+:([^"\\\n\0]{4,}+) | '[^\n\0:']{0,200}+:([^'\n\0]{4,}+)
            | [^\s:"']{0,200}+:(?!//|[0-9]{1,5}\s) \\*["']?([^\s"'\\\0]{4,}+)
            | \\*["']?([\w-]{16,200}+):(?![^\s"'\\\0]) )  # A key that is given as the user, with no password.
        | (?:-cookie|b) %b (?: \\*["']([\w.-]{1,80}+=[^\n"'\\\0]{4,}+) | ([\w.-]{1,80}+=[^\s"'\\\0]{4,}+) )
        | (?:-oauth2-bearer|-(?:proxy-)?pass(?!\w)) %b %b )"""
    % (_GAP, _GAP, _GAP, _ARGUMENT),
    re.VERBOSE,
)


def placed_secrets(text: str, lower: bytes, found: Container[bytes]) -> Iterator[Span]:
    """`found` has those of the `PLACE_OPENINGS` that the text holds."""
    matches = [match for opening, pattern in _PLACES if opening in found for match in pattern.finditer(lower)]
    for command in _CURL.finditer(lower) if b"curl" in found else ():
        matches += _CURL_OPTION.finditer(lower, *command.span())
    for match in matches:
        start, end = match.span(match.lastindex or 0)
        if not is_placeholder(text, start):
            yield start, end
    for host in _DRIVER_HOST.finditer(lower):
        end = host.start()
        login = _DRIVER_LOGIN_REVERSED.match(lower[max(0, end - 210) : end][::-1])
        if login and not is_placeholder(text, end - len(login[1])):
            yield end - len(login[1]), end
