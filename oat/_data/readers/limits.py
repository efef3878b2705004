"""How much input oat will hold in memory at once."""

from __future__ import annotations

from dataclasses import dataclass, fields

from oat._errors import OatError

MEGABYTE = 1 << 20
# Deeper values would overflow Python's stack when they are encoded or sent to a worker.
_DEEPEST = 300


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Bounds on input, well above real traces. Input past one is skipped and the rest is read."""

    record_mb: float = 64
    """One line of a JSONL file, or one item of a JSON array."""
    file_mb: float = 256
    """A file that must be read whole, once decompressed. Files with one run a line may be of any size."""
    steps: int = 20_000
    """Steps in one run."""
    depth: int = 100
    """Nesting of a call's arguments, of tool definitions and of metadata."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if not isinstance(value, int | float) or not 0 < value < 1e12:
                raise OatError(f"the limit {field.name} is {value!r}. Give a number above 0 and below 1e12.")
        if self.depth > _DEEPEST:
            raise OatError(f"the limit depth is {self.depth}. Give {_DEEPEST} or less.")

    @property
    def record_bytes(self) -> int:
        return int(self.record_mb * MEGABYTE)

    @property
    def file_bytes(self) -> int:
        return int(self.file_mb * MEGABYTE)

    def exceeded(self, name: str, what: str) -> OatError:
        """The refusal of `what`, with the way to lift the limit called `name`."""
        unit = " MB" if name.endswith("_mb") else ""
        return OatError(
            f"{what} is over the limit of {getattr(self, name):,.12g}{unit}. "
            f"Raise it with --max-{name.replace('_', '-')} or Limits({name}=...)."
        )
