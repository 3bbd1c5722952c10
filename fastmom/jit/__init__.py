"""The one place that knows Numba's options and internals."""

from fastmom.jit.arrays import Array, borrowed, frozen, holds, require_floats
from fastmom.jit.decorators import by_type, inlined, kernel, reducer, routine, signed, threaded

__all__ = [
    "Array",
    "borrowed",
    "by_type",
    "frozen",
    "holds",
    "inlined",
    "kernel",
    "reducer",
    "require_floats",
    "routine",
    "signed",
    "threaded",
]
