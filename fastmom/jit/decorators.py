"""Every Numba option that the package uses.

| decorator  | may allocate | may reorder sums | use                                      |
|------------|--------------|------------------|------------------------------------------|
| `kernel`   | no           | no               | in-place work on the caller's buffers    |
| `reducer`  | no           | yes              | a kernel whose sums must vectorise       |
| `inlined`  | no           | no               | a hot kernel with large arguments        |
| `routine`  | yes          | no               | solvers, and whatever returns an array   |
| `threaded` | no           | no               | a `prange` loop, serial and parallel     |
"""

import functools
import types
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import overload

from fastmom.jit.internals import CAN_CACHE, CAN_LINK

if CAN_CACHE:
    from fastmom.jit.cache import DiskCache
if CAN_LINK:
    from fastmom.jit.linking import CalleeCompiler, Entry

F = TypeVar("F", bound=Callable[..., Any])
# `prange` counts in unsigned integers, and those turn into floats when mixed with signed ones.
signed: Any = np.int64

# Callees inherit the options that they do not set, so all are set.
_OPTIONS = {
    "nopython": True,
    "nogil": True,
    "error_model": "numpy",
    "fastmath": False,
    "forceinline": False,
    "no_cfunc_wrapper": True,
    "boundscheck": None,  # follows NUMBA_BOUNDSCHECK
    "_nrt": True,
}


def _compile(function: F, **options: Any) -> F:
    if numba.config.DISABLE_JIT:
        return np.errstate(all="ignore")(function)  # compiled code wraps and overflows in silence
    options = _OPTIONS | options
    dispatcher = (
        Entry(function, targetoptions=options) if CAN_LINK else numba.jit(function, **options)
    )
    if CAN_CACHE:
        dispatcher._cache = DiskCache(function)
    return cast(F, dispatcher)


def routine(function: F) -> F:
    """Compile a function that may allocate."""
    return _compile(function)


def kernel(function: F) -> F:
    """Compile without Numba's runtime: no reference counting, and allocation does not compile.

    A kernel must not return an array, nor call a routine.
    """
    return _compile(function, _nrt=False)


def reducer(function: F) -> F:
    """Compile a kernel whose sums may be reordered and fused. NaN and infinity keep their rules."""
    return _compile(function, _nrt=False, fastmath={"reassoc", "contract"})


def inlined(function: F) -> F:
    """Compile a kernel into its callers, where passing large named tuples costs more than it."""
    return _compile(function, _nrt=False, forceinline=True)


def by_type(function: Callable[..., Any], allocates: bool = False) -> Callable[[F], F]:
    """Decorate a chooser that maps argument types to the compiled body of `function`.

    This is how a plug-in is selected: unlike a function argument, it can be cached.
    """
    options: dict[str, Any] = {"_nrt": allocates, "fastmath": False, "error_model": "numpy"}
    if CAN_LINK:
        options["pipeline_class"] = CalleeCompiler
    return overload(function, jit_options=options, strict=False)


def threaded(function: F) -> F:
    """Compile a `prange` loop twice from one source; its first argument, `threads`, picks one.

    None picks the serial version and an integer the parallel one. The choice is made by type, so
    serial callers never load Numba's thread pool. From Python, get `threads` from
    `guards.thread_pool`. Tasks must not depend on `threads`: then neither does the result.
    """
    twin = types.FunctionType(function.__code__, function.__globals__, function.__name__)
    twin.__qualname__ = f"{function.__qualname__}_parallel"
    serial, parallel = kernel(function), _compile(twin, parallel=True)

    @functools.wraps(function)
    def choose(threads: int | None, *args: Any) -> Any:
        return (serial if threads is None else parallel)(threads, *args)

    @by_type(choose)
    def choose_by_type(threads: Any, *args: Any) -> Any:
        chosen = serial if threads == numba.none else parallel
        return lambda threads, *args: chosen(threads, *args)

    del choose.__wrapped__  # Numba would follow it to the wrong signature
    return cast(F, choose)
