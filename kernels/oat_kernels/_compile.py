"""How kernels are compiled, and the array types they take."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Flags = NDArray[np.bool_]
Floats = NDArray[np.float32]
Ints = NDArray[np.int64]

unsigned = np.uint64
"""For an index in a hot loop: numba tests a signed one for being negative at every use."""

Function = TypeVar("Function", bound=Callable[..., Any])

# Fused multiply-add is the only liberty taken: sums keep their order, and NaN and infinity behave.
_OPTIONS = {"nogil": True, "fastmath": {"contract"}, "error_model": "numpy"}


def kernel(function: Function) -> Function:
    try:
        compiled = numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # No folder is writable, so each process compiles for itself.
        return cast(Function, numba.njit(**_OPTIONS)(function))
    if hasattr(compiled, "_cache"):  # numba lets a full disk fail the call that compiled the kernel.
        compiled._cache.save_overload = partial(_if_possible, compiled._cache.save_overload)
    return cast(Function, compiled)


def _if_possible(save: Callable[..., None], *arguments: object) -> None:
    with suppress(OSError):
        save(*arguments)


def inlined(function: Function) -> Function:
    """A helper that is compiled into the kernels that call it."""
    return cast(Function, numba.njit(inline="always", **_OPTIONS)(function))
