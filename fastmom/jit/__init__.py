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
from numba.core.registry import CPUDispatcher
from numba.core.types.functions import Dispatcher
from numba.core.types.misc import NoneType, unliteral
from numba.extending import overload
from numpy.typing import NDArray

from fastmom.guards import DiskCache
from fastmom.jit.linking import CalleeCache, CalleeCompiler

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")
Array = NDArray[Any]
# `prange` counts in unsigned integers, and those turn into floats when mixed with signed ones.
signed: Any = np.int64

# Callees inherit the options that they do not set, so all are set.
_OPTIONS = {
    "nopython": True,
    "nogil": True,
    "error_model": "numpy",
    "fastmath": False,
    "no_cfunc_wrapper": True,
    "boundscheck": None,  # follows NUMBA_BOUNDSCHECK
    "_nrt": True,
}


class _Callee(CPUDispatcher):
    """A function as compiled code calls it. One version serves `f(0)`, `f(1)` and `f(k)`."""

    def get_call_template(self, args: Any, kws: Any) -> Any:
        plain = {name: unliteral(kind) for name, kind in kws.items()}
        return super().get_call_template(tuple(map(unliteral, args)), plain)


class _Entry(CPUDispatcher):
    """A function as Python calls it."""

    @functools.cached_property
    def callee(self) -> _Callee:
        options = self.targetoptions | {"no_cpython_wrapper": True}
        callee = _Callee(self.py_func, targetoptions=options, pipeline_class=CalleeCompiler)
        callee._cache = CalleeCache(self.py_func)
        return callee

    @property
    def _numba_type_(self) -> Any:
        # A parallel loop hands the address of its body to the pool, so it needs machine code.
        return Dispatcher(self if self.targetoptions.get("parallel") else self.callee)


def _compile(function: F, **options: Any) -> F:
    if numba.config.DISABLE_JIT:
        return function
    dispatcher = _Entry(function, targetoptions=_OPTIONS | options)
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
        chosen = serial if isinstance(threads, NoneType) else parallel
        return lambda threads, *args: chosen(threads, *args)

    del choose.__wrapped__  # Numba would follow it to the wrong signature
    return cast(F, choose)


def frozen(array: Array) -> Array:
    """A read-only view, so that writable and read-only inputs share one compiled version."""
    view = np.asarray(array).view()
    view.flags.writeable = False
    return view


@numba.extending.intrinsic
def _as_readonly(typing_context: Any, array: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        context.nrt.incref(builder, array, args[0])
        return args[0]

    return array.copy(readonly=True)(array), generate


@by_type(frozen, allocates=True)
def _frozen(array: Any) -> Any:
    return lambda array: _as_readonly(array)


@numba.extending.intrinsic
def _without_owners(typing_context: Any, record: Any) -> Any:
    def disown(context: Any, builder: Any, kind: Any, value: Any) -> Any:
        if isinstance(kind, numba.types.Array):
            array = context.make_array(kind)(context, builder, value)
            array.meminfo, array.parent = array.meminfo.type(None), array.parent.type(None)
            return array._getvalue()
        for k, member in enumerate(kind if isinstance(kind, numba.types.BaseTuple) else ()):
            field = disown(context, builder, member, builder.extract_value(value, k))
            value = builder.insert_value(value, field, k)
        return value

    return record(record), lambda context, builder, _, args: disown(context, builder, record, *args)


def borrowed(record: T) -> T:
    """A tuple of arrays that is no longer reference-counted, which makes it cheap to pass on.

    Use it only on an argument, which the caller keeps alive, and return none of its arrays.
    """
    return record


@by_type(borrowed)
def _borrowed(record: Any) -> Any:
    return lambda record: _without_owners(record)
