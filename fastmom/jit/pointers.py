"""Calls through an address, which let one compiled solver serve any element type and threads."""

import functools
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from fastmom.jit.decorators import by_type, forwarding, kernel, linked, parallel

P = ParamSpec("P")
SERIAL = 0  # in place of the address of a thread pool
_WORD = ir.IntType(64)
_TASK = ir.FunctionType(ir.VoidType(), [_WORD, _WORD])  # (task, address of the arguments)


def _declare(context: Any, builder: Any, function: Any, kinds: tuple[Any, ...]) -> Any:
    """`function`, compiled for these types, in the module that is being built."""
    dispatcher = numba.typeof(function).dispatcher
    dispatcher.compile(kinds)
    context.add_linking_libs([dispatcher.overloads[kinds].library])
    return context.declare_function(builder.module, dispatcher.overloads[kinds].fndesc)


def _call(context: Any, builder: Any, address: Any, result: Any, kinds: Any, args: Any) -> Any:
    convention = context.call_conv
    function = builder.inttoptr(address, convention.get_function_type(result, kinds).as_pointer())
    status, value = convention.call_function(builder, function, result, kinds, args)
    with cgutils.if_unlikely(builder, status.is_error):
        convention.return_status_propagate(builder, status)
    return value


@intrinsic
def _run_task(typing_context: Any, address: Any, task: Any, arguments: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.call(builder.inttoptr(args[0], _TASK.as_pointer()), args[1:])
        return context.get_dummy_value()

    return types.none(types.int64, types.int64, types.int64), generate


@parallel
def _run_tasks(address: int, count: int, arguments: int) -> None:
    for task in numba.prange(count):
        _run_task(address, np.int64(task), arguments)  # type: ignore[arg-type]


@intrinsic
def _pool_address(typing_context: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ptrtoint(_declare(context, builder, _run_tasks, (types.int64,) * 3), _WORD)

    return types.int64(), generate


def _pool(threads: int | None) -> int:
    return SERIAL


@by_type(_pool)
def _pool_by_type(threads: Any) -> Any:
    return (lambda threads: SERIAL) if threads == types.none else (lambda threads: _pool_address())


@kernel
def pool_of(threads: int | None) -> int:
    """The `pool` of a `threaded` function: SERIAL for None, and Numba's threads for an integer.

    The choice is made by type, so serial callers never start the threads. From Python, get
    `threads` from `guards.thread_pool`.
    """
    return _pool(threads)


def threaded(function: Callable[Concatenate[int, P], None]) -> Callable[..., None]:
    """From `function(task, *args)`, a kernel `(pool, count, *args)` that runs `count` tasks.

    Tasks must not depend on the pool: then neither does the result.
    """
    body = kernel(function)

    @intrinsic
    def share(typing_context: Any, pool: Any, count: Any, arguments: Any) -> Any:
        kinds = (types.int64, *arguments)

        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            packed, module = cgutils.alloca_once_value(builder, args[2]), builder.module
            task = ir.Function(module, _TASK, module.get_unique_name("task"))
            task.linkage, inner = "internal", ir.IRBuilder(task.append_basic_block())
            values = inner.load(inner.inttoptr(task.args[1], packed.type))
            values = [task.args[0], *cgutils.unpack_tuple(inner, values)]
            callee = _declare(context, builder, body, kinds)
            context.call_conv.call_function(inner, callee, types.none, kinds, values)
            inner.ret_void()
            words = [builder.ptrtoint(task, _WORD), args[1], builder.ptrtoint(packed, _WORD)]
            return _call(context, builder, args[0], types.none, (types.int64,) * 3, words)

        return types.none(types.int64, types.int64, arguments), generate

    def run(pool: int, count: int, *args: Any) -> None:
        if pool == SERIAL or count < 2:
            for task in range(count):
                body(task, *args)  # type: ignore[call-arg]
        else:
            share(pool, count, args)

    return forwarding(run, function)


class Readers:
    """Kernels that are compiled for each element type, and called on raw bytes.

    Raw bytes are an (entries, item size) array of uint8. The owner of some, `record`, keeps them
    in `values`, and the `table` of their type in `readers`.
    """

    def __init__(self, record: Any) -> None:
        self._record = numba.typeof(record)
        self._kernels: list[tuple[Any, tuple[Any, ...]]] = []

        @intrinsic
        def address(typing_context: Any, values: Any) -> Any:
            def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
                functions = [
                    _declare(context, builder, function, _as_vectors(kinds, values.dtype))
                    for function, kinds in self._kernels
                ]
                table = ir.Constant.literal_array([f.bitcast(cgutils.voidptr_t) for f in functions])
                return builder.ptrtoint(cgutils.global_constant(builder, "readers", table), _WORD)

            return types.int64(values), generate

        def table(values: Any) -> int:
            return address(values)

        table.__module__ = type(record).__module__  # whose changes must compile it again
        table.__qualname__ = "readers_of"  # which names its files
        interpreted = numba.config.DISABLE_JIT
        self.table = (
            (lambda values: ord(values.dtype.char)) if interpreted else linked(kernel(table))
        )

    def add(
        self, *examples: Any
    ) -> Callable[[Callable[Concatenate[Any, P], None]], Callable[P, None]]:
        """Turn `function(values, record, *args)` into `(record, *args)`, for args like `examples`.

        `values`, and any other raw bytes, arrive as a vector of the element type.
        """
        kinds = (self._record[0], self._record, *map(numba.typeof, examples))
        return functools.partial(self._add, kinds)

    def _add(self, kinds: tuple[Any, ...], function: Any) -> Any:
        index, flat = len(self._kernels), _as_vectors(kinds, types.uint8)
        self._kernels.append((function, kinds))

        @intrinsic
        def call(typing_context: Any, table: Any, given: Any) -> Any:
            def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
                values = []
                for value, *forms in zip(
                    cgutils.unpack_tuple(builder, args[1]), given, kinds, flat
                ):
                    values.append(_converted(context, builder, value, *forms))
                entry = builder.gep(builder.inttoptr(args[0], _WORD.as_pointer()), [_WORD(index)])
                return _call(context, builder, builder.load(entry), types.none, flat, values)

            fits = len(given) == len(kinds) and all(map(typing_context.can_convert, given, kinds))
            return (types.none(types.int64, given), generate) if fits else None

        def read(record: Any, *args: Any) -> None:
            call(record.readers, (record.values, record) + args)  # noqa: RUF005

        def interpret(record: Any, *args: Any) -> None:
            values = zip((record.values, record, *args), kinds)
            function(*(v.view(chr(record.readers))[:, 0] if _is_raw(k) else v for v, k in values))

        return interpret if numba.config.DISABLE_JIT else forwarding(read, function.py_func)


def _is_raw(kind: Any) -> bool:
    return isinstance(kind, types.Array) and kind.ndim == 2 and kind.dtype == types.uint8


def _as_vectors(kinds: tuple[Any, ...], dtype: Any) -> tuple[Any, ...]:
    return tuple(kind.copy(dtype=dtype, ndim=1) if _is_raw(kind) else kind for kind in kinds)


def _converted(context: Any, builder: Any, value: Any, given: Any, kind: Any, flat: Any) -> Any:
    value = context.cast(builder, value, given, kind)
    if not _is_raw(kind):
        return value
    raw = context.make_array(kind)(context, builder, value)
    count, size = cgutils.unpack_tuple(builder, raw.shape)
    vector = context.make_array(flat)(context, builder)
    populate_array(vector, raw.data, [count], [size], size, None)
    return vector._getvalue()
