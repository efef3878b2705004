"""The values of `auth` that are no secret."""

from __future__ import annotations

import re

_LONGEST = 80
_METHODS = r"""basic | bearer | digest | token | api.?key | cookie | session | jwt | oidc | openid | saml | ldap
    | kerberos | ntlm | gssapi | negotiate | sasl | scram | cram | plain(?:text)? | simple | m?tls | x\.?509
    | cert(?:ificate)? | public.?key | hmac | sha | md | [ehr]s(?=[0-9]{3}) | aws | sigv | iam | azure | google | github
    | custom | default | external | internal | local | public | private | anonymous"""
_STATES = r"(?:en|dis)abled? | fail(?:ed|ure)? | success(?:ful)? | denied | passed | pending | error"
_VARIABLES = r"user | admin | cred(?:ential)?s? | login | config"
_NUMBERS = r"(?: v?[0-9] | 128 | 224 | 256 | 384 | 512 ) (?![0-9])"
_KINDS = (
    # Such as `scram-sha-256` and `ntlmv2`.
    rf"(?: {_METHODS} | {_STATES} | {_VARIABLES} | {_NUMBERS} | [-_.] )++",
    # Such as `oauth2` and `my_auth`.
    r"[\w.-]* auth(?:entication|enticator)? (?:[-_]?v?[0-9](?:\.[0-9])?a?)?",
    r"[\w./-]+ \.(?:py|[jt]sx?|json|ya?ml|go|log)",
    # The version of a package, and the port and path of a host, where those are named `auth`.
    r"[~^<>=v]* [0-9]+ (?:\.[0-9x]+)+ (?:[-.]?[a-z]+[.0-9]*)?",
    r"[0-9]{2,5}/.*",
)
_ABOUT_LOGIN = re.compile("|".join(_KINDS), re.VERBOSE | re.IGNORECASE)


def speaks_of_login(value: str) -> bool:
    """Whether a value names a method, a state, a variable, a file or a version, rather than being the secret."""
    return len(value) <= _LONGEST and _ABOUT_LOGIN.fullmatch(value) is not None
