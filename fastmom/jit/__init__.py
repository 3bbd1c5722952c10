"""The one place that knows Numba's options and internals."""

from fastmom.jit.arrays import Array, frozen, holds, raw_bytes, require_floats
from fastmom.jit.decorators import by_type, inlined, kernel, linked, reducer, routine
from fastmom.jit.pointers import SERIAL, Readers, pool_of, threaded

__all__ = [
    "SERIAL",
    "Array",
    "Readers",
    "by_type",
    "frozen",
    "holds",
    "inlined",
    "kernel",
    "linked",
    "pool_of",
    "raw_bytes",
    "reducer",
    "require_floats",
    "routine",
    "threaded",
]
