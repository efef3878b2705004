"""Where the judge is, and which key it may be sent."""

from __future__ import annotations

import os
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlsplit

from oat._errors import OatError


@dataclass(frozen=True)
class Connection:
    base_url: str
    key_variable: str | None = None
    timeout: float = 120.0
    retries: int = 3
    max_calls: int | None = None

    def __post_init__(self) -> None:
        try:
            parts = urlsplit(self.base_url)
            is_url = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_url = False
        if not is_url or not self.base_url.isprintable():
            raise OatError("--base-url is not an http or https address. Give one such as http://localhost:8000/v1.")
        if parts.username or parts.password or self.query.keys() - {"api-version"}:
            raise OatError("--base-url holds a password or a query. Name the key's variable with --api-key-env.")
        if not 0 < self.timeout <= 86_400:
            raise OatError(f"--timeout is {self.timeout}. Give a number of seconds above 0, and at most a day.")

    @property
    def root(self) -> str:
        """Without the query and the last part of the path, which Azure's portal shows as part of the address."""
        return self.base_url.partition("?")[0].rstrip("/").removesuffix("/chat/completions")

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(urlsplit(self.base_url).query, keep_blank_values=True))

    @property
    def is_openai(self) -> bool:
        parts = urlsplit(self.base_url)
        return parts.scheme == "https" and f".{parts.hostname}".endswith(".api.openai.com")

    def key(self) -> str:
        """Empty where none is to be sent."""
        variable = self.key_variable or ("OPENAI_API_KEY" if self.is_openai else None)
        key = os.environ.get(variable, "").strip() if variable else ""
        # Neither message repeats the variable's name, in case the key itself was given for it.
        if self.key_variable and not key:
            raise OatError("the variable that --api-key-env names is not set. Give its name, and not the key.")
        if not (key.isascii() and key.isprintable()):
            raise OatError("the key in the environment holds characters that cannot be sent. Set it again.")
        return key
