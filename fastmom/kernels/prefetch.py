"""A hint to the processor, for reads whose pattern its own prefetcher does not see."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from fastmom.jit import Array, by_type

_READ, _SECOND_LEVEL, _DATA = 0, 2, 1


def prefetch(x: Array, i: int) -> None:
    """Start loading x[i] into the cache. It reads nothing, so any `i` is safe."""


@intrinsic
def _llvm_prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        address = builder.bitcast(builder.gep(data, [args[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type] + [cgutils.int32_t] * 3)
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(function, [address, *map(cgutils.int32_t, (_READ, _SECOND_LEVEL, _DATA))])
        return context.get_dummy_value()

    return types.void(array, index), generate


@by_type(prefetch)
def _prefetch(x: Any, i: Any) -> Any:
    return lambda x, i: _llvm_prefetch(x, i)
