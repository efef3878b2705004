"""What every target does, and how one is chosen by name."""

from __future__ import annotations

import importlib
from collections.abc import Sequence
from typing import Protocol

from oat._apps.annotate.annotation import Annotation, ScoreLine
from oat._data.readers.viewers.viewer import RefusedError, check_url
from oat._errors import OatError
from oat._io.extras import needing_extra

NAMES = ("phoenix", "mlflow", "langfuse", "otlp")
BATCH_SIZE = 100
TIMEOUT_SECONDS = 10


class Target(Protocol):
    def send(self, annotations: Sequence[Annotation]) -> None:
        """Sending an annotation again makes no second one. Raises ViewerError, or RefusedError if any was refused."""

    def suspects(self, lines: Sequence[ScoreLine]) -> set[str]:
        """Find the spans of these runs that are marked as suspects. It raises the same errors as `send`."""


def open_target(choice: str) -> Target:
    """Make the client for NAME or NAME=URL. Nothing is sent yet."""
    name, _, url = choice.partition("=")
    if name not in NAMES:
        raise OatError(f"there is no target {name!r}. Choose one of {', '.join(NAMES)}, alone or as NAME=URL.")
    check_url(name, url)
    with needing_extra(name):
        target: Target = importlib.import_module(f"oat._apps.annotate.{name}").Client(url or None)
    return target


def deliver(target: Target, annotations: Sequence[Annotation]) -> dict[str, str]:
    """Send a batch, and give the id of each annotation that was refused, with the reason."""
    try:
        target.send(annotations)
    except RefusedError as error:
        if len(annotations) == 1:
            return {annotations[0].id: str(error)}
        half = len(annotations) // 2
        return deliver(target, annotations[:half]) | deliver(target, annotations[half:])
    return {}
