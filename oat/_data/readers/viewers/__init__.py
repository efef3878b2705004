"""Reading runs from a trace viewer, given as `phoenix=URL`, `langfuse=URL` or `mlflow=URL`.

Each viewer's module fetches traces as the records of its export, which the readers of files then decode.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

from oat._data.readers.viewers.since import Since
from oat._errors import OatError

__all__ = ["Since", "check_choice", "is_address", "name_of"]


def is_address(text: str) -> bool:
    return text.startswith(("phoenix=", "langfuse=", "mlflow="))


def check_choice(paths: Iterable[object], project: str | None, since: Since | None) -> None:
    if (project or since) and not any(is_address(str(path)) for path in paths):
        raise OatError(
            "--project and --since choose among a viewer's traces, and files are read whole. Leave them out."
        )


def name_of(address: str) -> str:
    """The address without a user and password."""
    return re.sub(r"//[^/]*@", "//", address)
