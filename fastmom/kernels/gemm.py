"""Products of two matrices, in tiles whose sums stay in the sixteen registers of AVX2.

Written out rather than taken from BLAS, whose threads would change the bits of a result and
oversubscribe a caller's `prange`. These are internal: callers pass matching shapes of float64.
"""

from llvmlite import ir
from numba.core import cgutils, types

from fastmom.jit import Array, kernel, linked, reducer
from fastmom.kernels.emitter import INT64, Buffer, Emitter, Value, lowers

TILE_ROWS, TILE_WIDTH = 6, 8
CACHED_LINES = 64  # of a few hundred entries each, which stay in the second-level cache


@linked
@reducer
def add_products(left: Array, right: Array, length: int, skew: int, out: Array) -> None:
    """out[a, b] += left[a, :length]·right[b, :length], at least wherever b ≤ a + skew.

    Edge tiles repeat a row rather than take a second path.
    """
    last_a, last_b = len(left) - 1, len(right) - 1
    for first in range(0, last_b + 1, CACHED_LINES):
        for a in range(max(first - skew, 0) // 3 * 3, last_a + 1, 3):
            l0, l1, l2 = left[a], left[min(a + 1, last_a)], left[min(a + 2, last_a)]
            for b in range(first, min(min(last_b + 1, a + skew + 3), first + CACHED_LINES), 4):
                r0, r1 = right[b], right[min(b + 1, last_b)]
                r2, r3 = right[min(b + 2, last_b)], right[min(b + 3, last_b)]
                s0 = s1 = s2 = s3 = t0 = t1 = t2 = t3 = u0 = u1 = u2 = u3 = 0.0
                for i in range(length):
                    x, y, z = l0[i], l1[i], l2[i]
                    s0, t0, u0 = s0 + x * r0[i], t0 + y * r0[i], u0 + z * r0[i]
                    s1, t1, u1 = s1 + x * r1[i], t1 + y * r1[i], u1 + z * r1[i]
                    s2, t2, u2 = s2 + x * r2[i], t2 + y * r2[i], u2 + z * r2[i]
                    s3, t3, u3 = s3 + x * r3[i], t3 + y * r3[i], u3 + z * r3[i]
                tile = (s0, s1, s2, s3, t0, t1, t2, t3, u0, u1, u2, u3)
                for p in range(min(3, last_a + 1 - a)):
                    for q in range(min(4, last_b + 1 - b)):
                        out[a + p, b + q] += tile[4 * p + q]


@kernel
def padded(length: int) -> int:
    """The next whole number of tile widths."""
    return -(-length // TILE_WIDTH) * TILE_WIDTH


@linked
@kernel
def add_combinations(factors: Array, first: int, lines: Array, width: int, out: Array) -> None:
    """out[a, :width] += Σₖ factors[k, first + a]·lines[k, :width], for up to TILE_ROWS rows a.

    `lines` must be readable up to `padded(width)`.
    """
    for at in range(0, width, TILE_WIDTH):
        _add_tile(factors, first, lines, at, min(TILE_WIDTH, width - at), out)


def _add_tile(factors: Array, first: int, lines: Array, at: int, count: int, out: Array) -> None:
    part = factors[:, first : first + len(out)]
    out[:, at : at + count] += part.T @ lines[: len(part), at : at + count]


@lowers(_add_tile, types.none, writes=5)
def _emit_tile(
    e: Emitter, factors: Buffer, first: Value, lines: Buffer, at: Value, count: Value, out: Buffer
) -> None:
    b, zeros = e.builder, ir.VectorType(ir.DoubleType(), TILE_WIDTH)(None)
    (depth, factor_step), (_, line_step), (n_rows, out_step) = (
        cgutils.unpack_tuple(b, matrix.fields.shape) for matrix in (factors, lines, out)
    )
    present = [b.icmp_signed("<", INT64(a), n_rows) for a in range(TILE_ROWS)]
    places = [b.add(first, b.select(flag, INT64(a), INT64(0))) for a, flag in enumerate(present)]
    sums = [cgutils.alloca_once_value(b, zeros) for _ in places]
    with cgutils.for_range(b, depth) as loop:
        line = e.load(lines, b.add(b.mul(loop.index, line_step), at), TILE_WIDTH)
        for place, slot in zip(places, sums):
            factor = e.item(factors, b.add(b.mul(loop.index, factor_step), place))
            product = b.fmul(e.splat(factor, TILE_WIDTH), line, flags=["contract"])
            b.store(b.fadd(b.load(slot), product, flags=["contract"]), slot)
    with b.if_else(b.icmp_signed("==", count, INT64(TILE_WIDTH))) as branches:
        for branch, lanes in zip(branches, (None, count)):
            with branch:
                for a, slot in enumerate(sums):
                    with b.if_then(present[a]):
                        place = b.add(b.mul(INT64(a), out_step), at)
                        total = b.fadd(e.load(out, place, TILE_WIDTH, lanes), b.load(slot))
                        e.store(out, place, total, lanes)
