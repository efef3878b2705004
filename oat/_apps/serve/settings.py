"""What a server can be told, with the defaults."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass, field
from pathlib import Path

from oat._data.masking import Masker
from oat._data.readers.limits import MEGABYTE
from oat._errors import OatError
from oat._model.scorer import DEFAULT_ALPHA, check_alpha

TOKEN_VARIABLE = "OAT_SERVE_TOKEN"
_HIGHEST_PORT = 65535


@dataclass(frozen=True, kw_only=True)
class Settings:
    host: str = "127.0.0.1"
    port: int = 4318
    token: str = field(default_factory=lambda: os.environ.get(TOKEN_VARIABLE, "").strip(), repr=False)
    output: Path | None = None
    """None is standard output."""
    store: Path | None = None
    annotate: str | None = None
    alpha: float = DEFAULT_ALPHA
    explain: bool = False
    task_id: str | None = None
    masker: Masker = field(default_factory=Masker)
    settle: float = 3.0
    """Seconds without a new span, after a trace's root, before it is scored."""
    conversation_wait: float = 0.0
    """Seconds to wait for the next trace of a conversation."""
    unfinished_after: float = 600.0
    max_request_mb: float = 64.0
    max_store_mb: float = 1024.0

    def __post_init__(self) -> None:
        check_alpha(self.alpha)
        if not 0 <= self.port <= _HIGHEST_PORT:
            raise OatError(f"the port is {self.port}. Give a number from 0 to {_HIGHEST_PORT}.")
        for name in ("settle", "conversation_wait"):
            if not 0 <= getattr(self, name) < math.inf:
                raise OatError(f"{name} is {getattr(self, name)}. Give 0 seconds or more.")
        for name in ("unfinished_after", "max_request_mb", "max_store_mb"):
            if not 0 < getattr(self, name) < math.inf:
                raise OatError(f"{name} is {getattr(self, name)}. Give a number above 0.")
        if self.output and self.output.suffix.lower() in (".csv", ".parquet", ".gz", ".zst"):
            raise OatError(f"cannot write {self.output}: a server appends plain JSONL. Give a name ending in .jsonl.")

    @property
    def store_folder(self) -> Path:
        if self.store:
            return self.store
        if self.output and (self.output.is_file() or not self.output.exists()):
            return self.output.with_name(f"{self.output.name}.store")
        return Path(f"oat-serve-{self.port}.store")

    @property
    def max_request_bytes(self) -> int:
        return int(self.max_request_mb * MEGABYTE)
