"""Every Numba option that the package uses.

| decorator  | may allocate | may reorder sums | use                                      |
|------------|--------------|------------------|------------------------------------------|
| `kernel`   | no           | no               | in-place work on the caller's buffers    |
| `reducer`  | no           | yes              | a kernel whose sums must vectorise       |
| `inlined`  | no           | no               | a hot kernel with large arguments        |
| `routine`  | yes          | no               | solvers, and whatever returns an array   |
| `parallel` | yes          | no               | the `prange` loop behind `threaded`      |
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import overload

from fastmom.jit import records  # noqa: F401 (registers how our tuples are passed)
from fastmom.jit.internals import CAN_CACHE, CAN_LINK

if CAN_CACHE:
    from fastmom.jit.cache import DiskCache
if CAN_LINK:
    from fastmom.jit.linking import Entry, Linked
    from fastmom.jit.optimizing import CalleeCompiler

F = TypeVar("F", bound=Callable[..., Any])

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
    dispatcher = Entry.of(function, options) if CAN_LINK else numba.jit(function, **options)
    if CAN_CACHE and not CAN_LINK:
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


def linked(function: F) -> F:
    """Give a large `routine` or `kernel` machine code of its own, which all its callers share."""
    if numba.config.DISABLE_JIT or not CAN_LINK:
        return function
    return cast(F, Linked.around(function))


def parallel(function: F) -> F:
    """Compile a `prange` loop."""
    return linked(_compile(function, parallel=True))


def forwarding(wrapper: Callable[..., Any], function: Callable[..., Any]) -> Any:
    """A closure as a kernel that stands for `function`, under whose name it is cached."""
    for name in ("__module__", "__name__", "__qualname__", "__doc__"):
        setattr(wrapper, name, getattr(function, name))
    return inlined(wrapper)
