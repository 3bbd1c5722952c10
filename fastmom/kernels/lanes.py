"""Vector operations that LLVM does not find by itself.

Each is stated in NumPy, which is what runs when the JIT is off, and followed by the vector code
that replaces it when compiled. They check no bounds.

Comparisons are made on keys: signed integers as wide as the values and in the same order, with
every NaN above infinity. So there is one total order, and each value has a next one.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.np.arrayobj import populate_array

from fastmom.jit import Array
from fastmom.kernels.emitter import INT32, INT64, Buffer, Emitter, Value, lowers

LANES = 8  # one byte of comparison results, which indexes `_splits`
STACK_LENGTH = 256 + LANES  # about 2 kB
_AHEAD = 512  # elements: 4 kB is what memory delivers in the time of one miss
_SHIFTS = 3 * np.arange(LANES)


def _key_recipe(dtype: Any) -> tuple[int, int]:
    """(flip, offset): the key of a bit pattern is (bits ^ flip if negative else bits) − offset.

    For floats the offset wraps the NaNs that have their sign bit set around to the top.
    """
    dtype = np.dtype(str(dtype))
    top = 2 ** (8 * dtype.itemsize - 1) - 1
    if dtype.kind == "f":
        return top, 2 ** np.finfo(dtype).nmant - 1
    return 0, ~top if dtype.kind == "u" else 0


def _keys(x: Array) -> Array:
    flip, offset = _key_recipe(x.dtype)
    bits = x.view(f"i{x.itemsize}")
    return np.where(bits < 0, bits ^ flip, bits) - offset


def _like(model: Value, element: Any) -> Any:
    """The type `element`, or a vector of it if `model` is a vector."""
    is_vector = isinstance(model.type, ir.VectorType)
    return ir.VectorType(element, model.type.count) if is_vector else element


def _flip_negative(e: Emitter, bits: Value, flip: int) -> Value:
    negative = e.builder.icmp_signed("<", bits, bits.type(0))
    return e.builder.select(negative, e.builder.xor(bits, bits.type(flip)), bits)


def _emit_keys(e: Emitter, x: Buffer, values: Value) -> Value:
    flip, offset = _key_recipe(x.kind.dtype)
    bits = e.builder.bitcast(values, _like(values, ir.IntType(x.kind.dtype.bitwidth)))
    return e.builder.sub(_flip_negative(e, bits, flip), bits.type(offset))


def _emit_values(e: Emitter, x: Buffer, keys: Value) -> Value:
    flip, offset = _key_recipe(x.kind.dtype)
    bits = _flip_negative(e, e.builder.add(keys, keys.type(offset)), flip)
    return e.builder.bitcast(bits, _like(keys, e.context.get_data_type(x.kind.dtype)))


def key_at(x: Array, at: int) -> int:
    """The key of x[at]."""
    return int(_keys(x[at : at + 1])[0])


@lowers(key_at, types.int64)
def _key_at(e: Emitter, x: Buffer, at: Value) -> Value:
    return e.builder.sext(_emit_keys(e, x, e.item(x, at)), INT64)


def value_of(like: Array, key: int) -> float:
    """The value, of the type of `like`, that has this key."""
    flip, offset = _key_recipe(like.dtype)
    bits = np.array([key], f"i{like.itemsize}") + offset
    return np.where(bits < 0, bits ^ flip, bits).view(like.dtype)[0]


@lowers(value_of, lambda like, key: like.dtype)
def _value_of(e: Emitter, like: Buffer, key: Value) -> Value:
    return _emit_values(e, like, e.builder.trunc(key, ir.IntType(like.kind.dtype.bitwidth)))


def highest_key(x: Array) -> int:
    """The highest key that the type of `x` has. The lowest is its complement."""
    return 2 ** (8 * x.itemsize - 1) - 1


@lowers(highest_key, types.int64)
def _highest_key(e: Emitter, x: Buffer) -> Value:
    return INT64(2 ** (x.kind.dtype.bitwidth - 1) - 1)


def stack_buffer(like: Array) -> Array:
    """`STACK_LENGTH` elements of the type of `like`, which last until the caller returns."""
    return np.empty(STACK_LENGTH, like.dtype)


@lowers(stack_buffer, lambda like: like.dtype[::1])
def _stack_buffer(e: Emitter, like: Buffer) -> Value:
    dtype, size = like.kind.dtype, like.kind.dtype.bitwidth // 8
    data = cgutils.alloca_once(e.builder, e.context.get_data_type(dtype), STACK_LENGTH)
    data.align = LANES * size
    array = e.context.make_array(dtype[::1])(e.context, e.builder)
    populate_array(array, data, [INT64(STACK_LENGTH)], [INT64(size)], size, meminfo=None)
    return array._getvalue()


def copy_lanes(source: Array, at: int, out: Array, to: int) -> None:
    """Copy one vector."""
    out[to : to + LANES] = source[at : at + LANES]


@lowers(copy_lanes, types.none, writes=2)
def _copy_lanes(e: Emitter, source: Buffer, at: Value, out: Buffer, to: Value) -> None:
    e.store(out, to, e.load(source, at, LANES))


def split_lanes(
    source: Array, at: int, skip: int, bound: int, out: Array, left: int, right: int
) -> int:
    """Put the vector's keys up to `bound` after `left`, the others before `right`; count the first.

    The first `skip` lanes go to neither side. Up to a vector is overwritten on both sides.
    """
    values = source[at : at + LANES]
    low = (_keys(values) <= bound) & (np.arange(LANES) >= skip)
    out[left : left + LANES] = out[right - LANES : right] = np.append(values[low], values[~low])
    return int(low.sum())


def _splits(width: int) -> Array:
    """Entry m lists the lanes whose bit is set in m, then the rest: `LANES` words of 3 bits."""
    lanes = np.argsort(~np.arange(2**width)[:, None] >> np.arange(width) & 1, kind="stable")
    size = LANES // width
    words = size * lanes.repeat(size, axis=1) + np.arange(LANES) % size
    return (words << _SHIFTS).sum(axis=1, dtype=np.int32)


@lowers(split_lanes, types.int64, writes=4)
def _split_lanes(
    e: Emitter, source: Buffer, at: Value, skip: Value, bound: Value, out: Buffer, *ends: Value
) -> Value:
    b, (left, right), bits = e.builder, ends, source.kind.dtype.bitwidth
    # AVX2 permutes only words of 32 bits, and only eight of them.
    halves = bits == 64 and e.permutes_only_words()
    width, word = (LANES // 2, INT32) if halves else (LANES, ir.IntType(bits))
    starts = range(LANES - width, -1, -width)  # the skipped lanes must come last
    for start, values in [(k, e.load(source, b.add(at, INT64(k)), width)) for k in starts]:
        keys = _emit_keys(e, source, values)
        low = b.icmp_signed("<=", keys, e.splat(b.trunc(bound, keys.type.element), width))
        low = b.and_(low, b.not_(e.lanes_below(b.sub(skip, INT64(start)), width)))
        mask = b.zext(b.bitcast(low, ir.IntType(width)), INT64)
        order = b.zext(e.look_up(_splits(width), mask), ir.IntType(max(word.width, 32)))
        lanes = b.lshr(e.splat(order, LANES), e.constant(order.type, _SHIFTS))
        words = b.bitcast(values, ir.VectorType(word, LANES))
        moved = b.bitcast(e.permute(words, b.and_(lanes, lanes.type(LANES - 1))), values.type)
        right = b.sub(right, INT64(width))
        e.store(out, left, moved)
        e.store(out, right, moved)
        left, right = b.add(left, b.ctpop(mask)), b.add(right, b.ctpop(mask))
    return b.sub(left, ends[0])


def _sorting_network(name: str, width: int) -> Any:
    """Make `name(x, at, count)`, which sorts 1 to `width` elements without a branch."""

    def sort_lanes(x: Array, at: int, count: int) -> None:
        x[at : at + count] = x[at + np.argsort(_keys(x[at : at + count]))]

    @lowers(sort_lanes, types.none, writes=0)
    def _sort_lanes(e: Emitter, x: Buffer, at: Value, count: Value) -> None:
        b, values, lanes = e.builder, e.load(x, at, width, count), np.arange(width)
        keys = _emit_keys(e, x, values)
        padding = keys.type(2 ** (x.kind.dtype.bitwidth - 1) - 1)
        keys = b.select(e.lanes_below(count, width), keys, padding)
        # Neighbouring ranks, which meet most often, sit in different vectors and need no shuffle.
        lane_of = lanes.reshape(-1, LANES).T.ravel()
        ranks = np.argsort(lane_of)
        for level in range(1, width.bit_length()):  # Batcher's bitonic merges
            for distance in [2**level - 1, *(2**k for k in range(level - 2, -1, -1))]:
                other = e.shuffle(keys, keys, lane_of[ranks ^ distance])
                less = b.icmp_signed("<", keys, other)
                low, high = b.select(less, keys, other), b.select(less, other, keys)
                keys = e.shuffle(low, high, lanes + width * (ranks > ranks ^ distance))
        e.store(x, at, _emit_values(e, x, e.shuffle(keys, keys, lane_of)), count)

    sort_lanes.__qualname__ = name  # a pickled caller finds it again, with its vector code
    return sort_lanes


# Two and eight registers of AVX-512; there, either network costs about one round of partitioning.
SAMPLE, SHORT = 2 * LANES, 8 * LANES
sort_sample = _sorting_network("sort_sample", SAMPLE)
sort_short = _sorting_network("sort_short", SHORT)


def average_lanes(x: Array, at: int, size: int, out: Array, to: int) -> None:
    """out[to : to + LANES] = the means of consecutive blocks of `size` ≥ 1 from x[at], in float64.

    Reads up to `LANES - 1` elements past the last block.
    """
    out[to : to + LANES] = x[at : at + LANES * size].reshape(LANES, size).mean(1, dtype=float)


@lowers(average_lanes, types.none, writes=3)
def _average_lanes(e: Emitter, x: Buffer, at: Value, size: Value, out: Buffer, to: Value) -> None:
    b, doubles = e.builder, ir.VectorType(ir.DoubleType(), LANES)
    starts = [b.add(at, b.mul(size, INT64(block))) for block in range(LANES)]

    def read(start: Value, offset: Value) -> Value:
        return e.convert(e.load(x, b.add(start, offset), LANES), x.kind.dtype, types.float64)

    for start in starts:  # processors do not foresee these overlapping loads
        e.prefetch(x, b.add(start, INT64(_AHEAD)))
    whole = b.and_(b.sub(size, INT64(1)), INT64(-LANES))
    inside = e.lanes_below(b.sub(size, whole), LANES)
    tails = [b.select(inside, read(start, whole), doubles(None)) for start in starts]
    slots = [cgutils.alloca_once_value(b, tail) for tail in tails]
    with cgutils.for_range_slice(b, INT64(0), whole, INT64(LANES)) as (offset, _):
        for start, slot in zip(starts, slots):
            b.store(b.fadd(b.load(slot), read(start, offset)), slot)
    sums = e.totals([b.load(slot) for slot in slots])
    means = b.fdiv(sums, e.splat(b.sitofp(size, doubles.element), LANES))
    e.store(out, to, e.convert(means, types.float64, out.kind.dtype))
