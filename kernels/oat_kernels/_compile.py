"""How kernels are compiled, and the array types they take."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.runtime import rtsys
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Doubles = NDArray[np.float64]
Flags = NDArray[np.bool_]
Floats = NDArray[np.float32]
Ints = NDArray[np.int64]

unsigned = np.uint64
"""For an index in a hot loop: numba tests a signed one for being negative at every use."""

Function = TypeVar("Function", bound=Callable[..., Any])

# Fused multiply-add is the only liberty taken: sums keep their order, and NaN and infinity behave.
_OPTIONS = {"nogil": True, "fastmath": {"contract"}, "error_model": "numpy", "no_cfunc_wrapper": True}
_SOURCES = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))).digest()


def kernel(function: Function) -> Function:
    """Compiles a function that Python calls, and keeps the machine code on disk."""
    return cast(Function, _cached(numba.njit(**_OPTIONS)(function)))


def in_place(function: Function) -> Function:
    """Compiles a kernel that allocates nothing and returns no array, so that it need not count references to arrays."""
    return cast(Function, _cached(numba.njit(_nrt=False, **_OPTIONS)(function)))


def helper(function: Function) -> Function:
    """Compiles a function that allocates nothing and that only kernels call. Python must call it `in_python`."""
    compiled = numba.njit(_nrt=False, no_cpython_wrapper=True, pipeline_class=_HelperCompiler, **_OPTIONS)(function)
    if typed := getattr(compiled, "get_call_template", None):  # Absent under NUMBA_DISABLE_JIT.
        # numba would compile it again for each constant that it is passed.
        compiled.get_call_template = lambda given, named: typed(tuple(map(numba.types.unliteral, given)), named)
    return cast(Function, compiled)


class Pinned:
    """A kernel for a caller that always passes the types of its first call.

    numba looks at the type of every array in every call, which takes longer than a live step's own work.
    """

    def __init__(self, compiled: Any) -> None:
        self._kernel, self._entry = compiled, None if hasattr(compiled, "compile") else compiled

    def __call__(self, *arguments: object) -> Any:
        if self._entry is None:
            self._entry = self._kernel.compile(tuple(map(numba.typeof, arguments)))
        return self._entry(*arguments)


def in_python(compiled: Any) -> Callable[..., Any]:
    """Gives a helper as Python runs it, on numbers or on whole arrays."""
    function: Callable[..., Any] = getattr(compiled, "py_func", compiled)  # Absent under NUMBA_DISABLE_JIT.
    return function


def inlined(function: Function) -> Function:
    """Marks a function to be compiled anew into each place that calls it."""
    return cast(Function, numba.njit(inline="always", **_OPTIONS)(function))


class _LinkedOnly(JITCodeLibrary):  # type: ignore[misc]
    """A helper's code, which is optimised and made machine code only as part of each kernel that calls it.

    numba would also do both for the helper alone, which nothing calls, and compiling would take half as long again.
    """

    codegen = SimpleNamespace(set_env=lambda *_: None)  # There is no machine code to tell of its Python module.

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _HelperCompiler(Compiler):  # type: ignore[misc]
    def __init__(self, typing: Any, target: Any, _: None, *more: Any) -> None:
        super().__init__(typing, target, _LinkedOnly(target.codegen(), "helper"), *more)


class _Cache(FunctionCache):  # type: ignore[misc]
    """numba's disk cache, stamped with every file of this folder: a kernel's code includes that of its helpers."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = _SOURCES

    def load_overload(self, signature: object, context: Any) -> Any:
        # numba would first import all that it needs to compile, scipy.linalg included. Loading needs only its runtime.
        rtsys.initialize(context)
        with suppress(OSError):
            return self._load_overload(signature, context)

    def save_overload(self, signature: object, compiled: object) -> None:
        with suppress(OSError):  # A full disk must not fail the call that compiled the kernel.
            super().save_overload(signature, compiled)


def _cached(dispatcher: Any) -> Any:
    with suppress(RuntimeError):  # No folder is writable, so each process compiles for itself.
        dispatcher._cache = _Cache(getattr(dispatcher, "py_func", dispatcher))
    return dispatcher
