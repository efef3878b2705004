"""The server's settings and their defaults."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from oat._checks.rules.reading import RuleFile
from oat._data.readers.limits import MEGABYTE
from oat._errors import OatError
from oat._model.scorer import DEFAULT_ALPHA, check_alpha

TOKEN_VARIABLE = "OAT_SERVE_TOKEN"
HTTP_PORT, GRPC_PORT = 4318, 4317
_HIGHEST_PORT = 65535


@dataclass(frozen=True, kw_only=True)
class Settings:
    host: str = "127.0.0.1"
    port: int = HTTP_PORT
    grpc_port: int | None = None
    """None is gRPC's usual port, if it is free and `port` is HTTP's."""
    token: str = field(default_factory=lambda: os.environ.get(TOKEN_VARIABLE, "").strip(), repr=False)
    output: Path | None = None
    """None is standard output."""
    store: Path | None = None
    annotate: str | None = None
    alpha: float = DEFAULT_ALPHA
    explain: bool = False
    task_id: str | None = None
    rules: RuleFile = field(default_factory=RuleFile)
    """These rules are added to those of each model that is loaded."""
    masks: Sequence[str] = ()
    mask_secrets: bool = True
    settle: float = 8.0
    """Seconds without a new span, after a root, before a run is scored. Each service's SDK exports every 5 s."""
    conversation_wait: float = 0.0
    """If above 0, a conversation gets no line until it has been silent for this many seconds."""
    unfinished_after: float = 600.0
    """Seconds of silence after which a conversation, or a trace with no root, is no longer waited for."""
    max_request_mb: float = 64.0
    max_store_mb: float = 1024.0

    def __post_init__(self) -> None:
        check_alpha(self.alpha)
        for port in (self.port, self.grpc_port or 0):
            if not 0 <= port <= _HIGHEST_PORT:
                raise OatError(f"the port is {port}. Give a number from 0 to {_HIGHEST_PORT}.")
        for name in ("settle", "conversation_wait"):
            if not 0 <= getattr(self, name) < math.inf:
                raise OatError(f"{name} is {getattr(self, name)}. Give 0 seconds or more.")
        for name in ("unfinished_after", "max_request_mb", "max_store_mb"):
            if not 0 < getattr(self, name) < math.inf:
                raise OatError(f"{name} is {getattr(self, name)}. Give a number above 0.")
        if self.output and self.output.suffix.lower() in (".csv", ".parquet", ".gz", ".zst"):
            raise OatError(f"cannot write {self.output}: a server appends plain JSONL. Give a name ending in .jsonl.")

    @property
    def settle_if_incomplete(self) -> float:
        """The wait for a trace in which a parent is missing. More spans are likely to be on their way."""
        return 2 * self.settle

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
