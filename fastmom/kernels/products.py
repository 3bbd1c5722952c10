"""Products of a matrix and a vector, eight lines of the matrix at a time.

Short lines taken one by one spend most of their time starting and ending loops. Line k of a matrix
starts at `x[k * stride]`. These are internal: callers pass matching lengths and one dtype.
"""

from collections.abc import Callable

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types

from fastmom.jit import Array, kernel
from fastmom.kernels.emitter import INT32, INT64, Buffer, Emitter, Value, lowers
from fastmom.kernels.lanes import LANES


@kernel
def dot_lines(x: Array, stride: int, v: Array, out: Array) -> None:
    """out[k] = line k · v, over the length of `v`."""
    # Going backwards leaves the first lines in the cache for `add_lines`.
    for k in range((len(out) - 1) & -LANES, -1, -LANES):
        _dot_tile(x, stride, k, min(LANES, len(out) - k), v, out)


@kernel
def add_lines(x: Array, stride: int, factors: Array, out: Array) -> None:
    """out += Σ factors[k]·line k, over the length of `out`."""
    for k in range(0, len(factors) if len(out) else 0, LANES):
        _add_tile(x, stride, k, min(LANES, len(factors) - k), factors, out)


def _tile(x: Array, stride: int, first: int, count: int, length: int) -> Array:
    return np.array([x[k * stride :][:length] for k in range(first, first + count)])


def _line_starts(e: Emitter, stride: Value, first: Value, count: Value) -> list[Value]:
    """A short tile repeats its first line, rather than take a second path."""
    b, lanes = e.builder, map(INT64, range(LANES))
    lines = [b.select(b.icmp_signed("<", lane, count), lane, INT64(0)) for lane in lanes]
    return [b.mul(b.add(first, line), stride) for line in lines]


def _for_vectors(e: Emitter, length: Value, body: Callable[[Value, Value], None]) -> None:
    """`body(offset, None)` for each whole vector, and `body(offset, count)` for what is left."""
    b = e.builder
    whole = b.and_(length, INT64(-LANES))
    with cgutils.for_range_slice(b, INT64(0), whole, INT64(LANES)) as (offset, _):
        body(offset, None)
    with b.if_then(b.icmp_signed("<", whole, length)):
        body(whole, b.sub(length, whole))


def _multiply_add(e: Emitter, p: Value, q: Value, total: Value) -> Value:
    return e.builder.fadd(total, e.builder.fmul(p, q, flags=["contract"]), flags=["contract"])


def _dot_tile(x: Array, stride: int, first: int, count: int, v: Array, out: Array) -> None:
    out[first : first + count] = _tile(x, stride, first, count, len(v)) @ v


@lowers(_dot_tile, types.none, writes=5)
def _emit_dot_tile(
    e: Emitter, x: Buffer, stride: Value, first: Value, count: Value, v: Buffer, out: Buffer
) -> None:
    b, starts = e.builder, _line_starts(e, stride, first, count)
    zeros = ir.VectorType(e.context.get_data_type(out.kind.dtype), LANES)(None)
    sums = [cgutils.alloca_once_value(b, zeros) for _ in starts]

    def accumulate(offset: Value, left: Value) -> None:
        part = e.load(v, offset, LANES, left)
        for start, slot in zip(starts, sums):
            line = e.load(x, b.add(start, offset), LANES, left)
            b.store(_multiply_add(e, line, part, b.load(slot)), slot)

    _for_vectors(e, v.fields.nitems, accumulate)
    e.store(out, first, e.totals([b.load(slot) for slot in sums]), count)


def _add_tile(x: Array, stride: int, first: int, count: int, factors: Array, out: Array) -> None:
    out += factors[first : first + count] @ _tile(x, stride, first, count, len(out))


@lowers(_add_tile, types.none, writes=5)
def _emit_add_tile(
    e: Emitter, x: Buffer, stride: Value, first: Value, count: Value, factors: Buffer, out: Buffer
) -> None:
    b, starts = e.builder, _line_starts(e, stride, first, count)
    own = e.load(factors, first, LANES, count)
    spread = [e.splat(b.extract_element(own, INT32(lane)), LANES) for lane in range(LANES)]

    def accumulate(offset: Value, left: Value) -> None:
        total = e.load(out, offset, LANES, left)
        for start, factor in zip(starts, spread):
            total = _multiply_add(e, e.load(x, b.add(start, offset), LANES, left), factor, total)
        e.store(out, offset, total, left)

    _for_vectors(e, out.fields.nitems, accumulate)
