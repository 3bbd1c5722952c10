"""The ADMM step, on a linear system with the block's rows or its columns, whichever are fewer.

With z the sparse iterate, u the dual variable and H the Hessian of the block's loss:

    t = z + (H + ρI)⁻¹(−gradient(z) − u);    z = prox(t + u/ρ);    u += ρ(t − z)

Only the speed depends on H, not the fixed point. So its factor is kept for as long as the rows in
it outweigh the block's: that is proximal ADMM, which converges too.

The factor is the inverse of Cholesky's, so that a solve is two products and no chain of divisions.
`Memory.system` holds its lines, min(m, n) apart, and after them the block's rows if they are used.
"""

import math

from fastmom.jit import Array, inlined, kernel, reducer
from fastmom.kernels.linalg import DEPENDENT, axpy, copy, dot
from fastmom.kernels.norms import Norm, penalty_fits, prox
from fastmom.kernels.panel import copy_row, gram_line
from fastmom.kernels.products import add_lines, dot_lines
from fastmom.kernels.steps import (
    CARRIED,
    CARRIED_BY_ROW,
    COUNT,
    GRADIENT,
    POINT,
    SCRATCH,
    SPARE,
    STEP_SIZE,
    SYSTEM_SIZE,
    WEIGHTED,
    Block,
    Memory,
    descent_direction,
    lengths_match,
    make_move,
    predict_move,
)

# The first ρ, over the mean diagonal of H. The best is the geometric mean of H's extreme
# eigenvalues, so ρ then moves to balance the residuals, within a range that keeps H + ρI sound.
# On changing blocks ρ stays put, and half this share leaves wide problems swinging for good.
RHO_SHARE, BALANCE_EVERY, BALANCE_FACTOR, RHO_RANGE = 1.0, 32, 4.0, 1e8
# The factor is rebuilt once this share of the block's weight is missing from it.
STALE_SHARE = 0.1


@reducer
def _is_stale(weights: Array, held: Array) -> bool:
    missing, total = 0.0, 0.0
    for i in range(len(weights)):
        missing += weights[i] - held[i] if weights[i] > held[i] else 0.0
        total += weights[i]
    return missing > STALE_SHARE * total


@kernel
def _gram_of_columns(block: Block, memory: Memory) -> None:
    """XᵀWX, with the largest weight that each row has had, so that it soon covers every block."""
    held, zeros = memory.by_row[CARRIED_BY_ROW], memory.by_row[WEIGHTED]
    m = block.columns.shape[0]
    for i in range(len(held)):
        held[i], zeros[i] = max(held[i], block.weights[i]), 0.0
    for a in range(m):
        gram_line(block.columns, a, held, zeros, memory.system[a * m : a * m + a + 1])


@kernel
def _gram_of_rows(block: Block, memory: Memory) -> None:
    """AAᵀ, for A = √W·X on the block's rows."""
    m, n = block.columns.shape
    side, size = min(m, n), 0
    rows = memory.system[side * side :]
    copy(block.weights, memory.by_row[CARRIED_BY_ROW])
    for i in range(n):
        if block.weights[i] > 0.0 and size < side:
            copy_row(block.columns, i, math.sqrt(block.weights[i]), rows[size * m : (size + 1) * m])
            size += 1
    for a in range(size):  # a loop of its own, which need not wait for those stores
        dot_lines(rows, m, rows[a * m : (a + 1) * m], memory.system[a * side : a * side + a + 1])


@kernel
def _invert_line(factor: Array, side: int, a: int, rho: float, scratch: Array) -> None:
    """Turn line a of the Gram matrix, with ρ added, into that of the inverse Cholesky factor."""
    line, lower = factor[a * side : (a + 1) * side], scratch[:a]
    dot_lines(factor, side, line[:a], lower)
    diagonal = line[a] + rho
    for b in range(side):
        line[b] = 0.0
    add_lines(factor, side, lower, line[:a])
    pivot = diagonal - dot(lower, lower)
    if not pivot > DEPENDENT * diagonal:  # ρ was lost to rounding beside a huge column
        pivot = diagonal
    line[a] = inverse = 1.0 / math.sqrt(pivot)
    for b in range(a):
        line[b] *= -inverse


@kernel
def _factorize(block: Block, memory: Memory) -> None:
    m, n = block.columns.shape
    side, rows, trace = min(m, n), 0, 0.0
    for i in range(n):
        rows += block.weights[i] > 0.0
    size = min(rows, m)
    if size < m:
        _gram_of_rows(block, memory)
    else:
        _gram_of_columns(block, memory)
    for a in range(size):
        trace += memory.system[a * side + a]
    usual = RHO_SHARE * trace / m if trace > 0.0 else 1.0
    rho = 1.0 / memory.state[STEP_SIZE] if memory.state[STEP_SIZE] > 0.0 else usual
    rho = min(max(rho, usual / RHO_RANGE), usual * RHO_RANGE)
    for a in range(size):
        _invert_line(memory.system, side, a, rho, memory.by_column[SCRATCH])
    memory.state[STEP_SIZE], memory.state[SYSTEM_SIZE] = 1.0 / rho, size


@inlined
def _solve(memory: Memory, x: Array) -> None:
    """x ← (H + ρI)⁻¹x; from the rows, by Woodbury's identity."""
    m, side = len(x), min(len(x), memory.by_row.shape[1])
    size = int(memory.state[SYSTEM_SIZE]) if 0 <= memory.state[SYSTEM_SIZE] <= side else 0
    factor, rows, half = memory.system, memory.system[side * side :], memory.by_column[SCRATCH]
    unknown = memory.by_column[SPARE, :size] if size < m else x
    if size < m:
        dot_lines(rows, m, x, unknown)
    dot_lines(factor, side, unknown, half[:size])
    for a in range(size):
        unknown[a] = 0.0
    add_lines(factor, side, half[:size], unknown)
    if size < m:
        for a in range(size):
            unknown[a] = -unknown[a]
        add_lines(rows, m, unknown, x)
        for j in range(m):
            x[j] *= memory.state[STEP_SIZE]


@inlined
def _prepare(block: Block, coef: Array, memory: Memory) -> None:
    """POINT ← t + u/ρ. With no u yet, t = z and u = −gradient, as they are at the optimum."""
    first = memory.state[COUNT] == 0.0
    if first or _is_stale(block.weights, memory.by_row[CARRIED_BY_ROW]):
        _factorize(block, memory)
    descent_direction(block, memory)
    point, dual = memory.by_column[POINT], memory.by_column[CARRIED]
    copy(memory.by_column[GRADIENT], point)
    if first:
        copy(point, dual)
    axpy(-1.0, dual, point)
    _solve(memory, point)
    for j in range(len(coef)):
        point[j] += coef[j] + memory.state[STEP_SIZE] * dual[j]


@kernel
def _rho_factor(coef: Array, point: Array, dual: Array, old_dual: Array, rho: float) -> float:
    """The factor for ρ that brings the relative primal and dual residuals closer together."""
    primal, change = 0.0, 0.0
    for j in range(len(coef)):
        primal += ((dual[j] - old_dual[j]) / rho) ** 2
        change += (rho * (point[j] - coef[j])) ** 2
    primal, change = primal * dot(dual, dual), change * dot(point, point)
    if max(primal, change) <= BALANCE_FACTOR**4 * min(primal, change):
        return 1.0
    return BALANCE_FACTOR if primal > change else 1.0 / BALANCE_FACTOR


@kernel
def _balance(block: Block, coef: Array, memory: Memory) -> None:
    """Adjust ρ, unless the block changes from step to step: the residuals are noise then."""
    if _is_stale(memory.by_row[CARRIED_BY_ROW], block.weights):
        return
    vectors, rho = memory.by_column, 1.0 / memory.state[STEP_SIZE]
    factor = _rho_factor(coef, vectors[POINT], vectors[CARRIED], vectors[SPARE], rho)
    if factor != 1.0:
        memory.state[STEP_SIZE] /= factor
        _factorize(block, memory)


@inlined
def admm_step(block: Block, norm: Norm, level: float, coef: Array, memory: Memory) -> bool:
    """One ADMM step; `coef` is the sparse iterate z. On a new memory, a dry run first sets u."""
    m, n = block.columns.shape
    fits = lengths_match(block, coef, memory) and penalty_fits(norm, m)
    if not fits or len(memory.system) != min(m, n) * (min(m, n) + m):
        return False
    point, dual = memory.by_column[POINT], memory.by_column[CARRIED]
    for _ in range(2 if memory.state[COUNT] == 0.0 else 1):
        _prepare(block, coef, memory)
        step_size = memory.state[STEP_SIZE]
        copy(dual, memory.by_column[SPARE])
        copy(point, dual)
        prox(norm, point, step_size * level)
        for j in range(m):
            dual[j] = (dual[j] - point[j]) / step_size
        memory.state[COUNT] += 1.0
    if memory.state[COUNT] % BALANCE_EVERY == 0.0:
        _balance(block, coef, memory)
    predict_move(block, coef, memory)
    make_move(block, coef, memory)
    return True
