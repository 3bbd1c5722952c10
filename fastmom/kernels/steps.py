"""First-order steps on ½·Σ weightsᵢ·residualᵢ² + level·norm(coef), for one block of rows.

A step updates `coef` and the block's residual together. It returns False, having changed
nothing, if the lengths of its arguments do not match or the norm does not fit (see `norm_prox`).
`kernels.admm` has the ADMM step.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fastmom.jit import Array, inlined, kernel, reducer, require_floats, routine
from fastmom.kernels.linalg import axpy, copy, dot
from fastmom.kernels.norms import L1, Norm, penalty_fits, prox
from fastmom.kernels.panel import add_column, column_moments, combine_columns, dot_columns
from fastmom.kernels.prox import shrink

# Each step tries a slightly larger size than the last, so that one stiff block is forgotten.
STEP_GROWTH = 1.05
MAX_BACKTRACKS = 64  # each at least halves the step size
# Momentum from other blocks can diverge. It is dropped if it raises the loss by this factor.
MOMENTUM_SLACK = 1.01
# A prox this much shorter than the step reads off the subgradient of least norm.
PROBE = 2.0**-7
STEADY_STEPS = 50  # the subgradient's step size falls as 1/√(1 + steps/STEADY_STEPS)

CACHE_LINE = 64  # bytes

# The rows of `Memory.by_column` and `Memory.by_row`, and the entries of `Memory.state`.
GRADIENT, POINT, CARRIED, SPARE, SCRATCH = range(5)
WEIGHTED, CHANGE, CARRIED_BY_ROW = range(3)
STEP_SIZE, COUNT, SYSTEM_SIZE = range(3)


class Block(NamedTuple):
    """The rows that a step works on. A row with weight 0 is outside the block."""

    columns: Any  # the transposed design: columns[j, i] is column j at row i; or a `Panel`
    weights: Array
    residual: Array  # y − coef @ columns, kept up to date for all rows


class Memory(NamedTuple):
    """Scratch, and what a step rule carries from one step to the next. See `step_memory`."""

    accelerated: bool  # FISTA's momentum
    by_column: Array
    by_row: Array
    state: Array
    system: Array  # ADMM only


@routine
def aligned(buffer: Array) -> Array:
    """The part of `buffer` from its first whole cache line on, for whole-line loads."""
    return buffer[(-np.int64(buffer.ctypes.data) % CACHE_LINE) // buffer.itemsize :]


@routine
def aligned_zeros(n_lines: int, length: int, like: Array) -> Array:
    """Zeros of the type of `like`."""
    zeros = aligned(np.zeros(n_lines * length + CACHE_LINE, like.dtype))
    return zeros[: n_lines * length].reshape(n_lines, length)


@routine
def new_memory(shape: tuple[int, int], like: Array, accelerated: bool, admm: bool) -> Memory:
    m, n = shape
    side = min(m, n) if admm else 0
    by_column, system = np.zeros((5, m), like.dtype), np.empty(side * (side + m), like.dtype)
    return Memory(accelerated, by_column, aligned_zeros(3, n, like), np.zeros(3), system)


@routine
def step_memory(columns: Array, accelerated: bool, admm: bool) -> Memory:
    """Allocate the memory for a run of steps on blocks with the shape and type of `columns`."""
    return new_memory(columns.shape, columns, accelerated, admm)


@inlined
def _block_fits(block: Block, coef: Array) -> bool:
    require_floats(coef)
    require_floats(block.residual)
    m, n = block.columns.shape
    return len(coef) == m and len(block.weights) == len(block.residual) == n


@inlined
def lengths_match(block: Block, coef: Array, memory: Memory) -> bool:
    require_floats(memory.by_column)
    m, n = block.columns.shape
    return (
        _block_fits(block, coef)
        and memory.by_column.shape == (5, m)
        and memory.by_row.shape == (3, n)
        and len(memory.state) == 3
    )


@reducer
def weighted_squares(weights: Array, x: Array) -> float:
    total = 0.0
    for i in range(len(x)):
        total += weights[i] * x[i] * x[i]
    return total


@inlined
def descent_direction(block: Block, memory: Memory) -> None:
    """GRADIENT ← minus the gradient of the block's loss."""
    weighted, gradient = memory.by_row[WEIGHTED], memory.by_column[GRADIENT]
    for i in range(len(weighted)):
        weighted[i] = block.weights[i] * block.residual[i]
    dot_columns(block.columns, weighted, gradient)


@inlined
def predict_move(block: Block, coef: Array, memory: Memory) -> float:
    """CHANGE ← what a move from `coef` to POINT adds to the fit. Returns its squared length."""
    point, move, change = memory.by_column[POINT], memory.by_column[SPARE], memory.by_row[CHANGE]
    for j in range(len(coef)):
        move[j] = point[j] - coef[j]
    combine_columns(block.columns, move, change)
    return dot(move, move)


@inlined
def make_move(block: Block, coef: Array, memory: Memory) -> None:
    """Make the move that `predict_move` measured."""
    copy(memory.by_column[POINT], coef)
    axpy(-1.0, memory.by_row[CHANGE], block.residual)


@inlined
def _step_is_short(block: Block, coef: Array, memory: Memory) -> bool:
    """Whether the loss is flat enough on the way to POINT for STEP_SIZE, which is cut if not."""
    squares = predict_move(block, coef, memory)
    curvature = weighted_squares(block.weights, memory.by_row[CHANGE])
    if not memory.state[STEP_SIZE] * curvature > squares:
        return True
    memory.state[STEP_SIZE] = min(0.5 * memory.state[STEP_SIZE], squares / curvature)
    return False


@kernel
def _lengthen_step(memory: Memory) -> None:
    """Up to 1, the inverse curvature of a standardised column under weights that sum to 1."""
    step_size = STEP_GROWTH * memory.state[STEP_SIZE]
    memory.state[STEP_SIZE] = step_size if 0.0 < step_size < 1.0 else 1.0


@reducer
def _extrapolate(block: Block, coef: Array, memory: Memory) -> None:
    """Nesterov's extrapolation: repeat a share of the last step, unless this block rejects it."""
    share = memory.state[COUNT] / (memory.state[COUNT] + 3.0)
    velocity, fit_velocity = memory.by_column[CARRIED], memory.by_row[CARRIED_BY_ROW]
    weights, residual, now, after = block.weights, block.residual, 0.0, 0.0
    for i in range(len(weights)):
        now += weights[i] * residual[i] ** 2
        after += weights[i] * (residual[i] - share * fit_velocity[i]) ** 2
    if after > MOMENTUM_SLACK * now:
        share = memory.state[COUNT] = 0.0
    for j in range(len(coef)):
        velocity[j] *= share
        coef[j] += velocity[j]
    for i in range(len(fit_velocity)):
        fit_velocity[i] *= share
        residual[i] -= fit_velocity[i]


@reducer
def _gain_momentum(coef: Array, memory: Memory) -> None:
    """Add the coming move to the velocity, and restart if it turns back (O'Donoghue and Candès)."""
    point, velocity, agreement = memory.by_column[POINT], memory.by_column[CARRIED], 0.0
    for j in range(len(coef)):
        velocity[j] += point[j] - coef[j]
        agreement += velocity[j] * (point[j] - coef[j])
    axpy(1.0, memory.by_row[CHANGE], memory.by_row[CARRIED_BY_ROW])
    memory.state[COUNT] = memory.state[COUNT] + 1.0 if agreement > 0.0 else 0.0


@inlined
def proximal_gradient_step(
    block: Block, norm: Norm, level: float, coef: Array, memory: Memory
) -> bool:
    """coef ← prox(coef − step·gradient), with backtracking: ISTA, or FISTA if `accelerated`."""
    if not (lengths_match(block, coef, memory) and penalty_fits(norm, len(coef))):
        return False
    if memory.accelerated:
        _extrapolate(block, coef, memory)
    descent_direction(block, memory)
    _lengthen_step(memory)
    point = memory.by_column[POINT]
    for _ in range(MAX_BACKTRACKS):
        copy(coef, point)
        axpy(memory.state[STEP_SIZE], memory.by_column[GRADIENT], point)
        prox(norm, point, memory.state[STEP_SIZE] * level)
        if _step_is_short(block, coef, memory):
            break
    if memory.accelerated:
        _gain_momentum(coef, memory)
    make_move(block, coef, memory)
    return True


@kernel
def _extend_probe(coef: Array, point: Array) -> None:
    """Stretch the move from `coef` to `point` by 1/PROBE, stopping each entry at zero."""
    for j in range(len(coef)):
        value = coef[j] + (point[j] - coef[j]) / PROBE
        point[j] = 0.0 if value * coef[j] < 0.0 else value


@inlined
def subgradient_step(block: Block, norm: Norm, level: float, coef: Array, memory: Memory) -> bool:
    """A shrinking step size against the subgradient of least norm. Entries stop at exactly zero."""
    if not (lengths_match(block, coef, memory) and penalty_fits(norm, len(coef))):
        return False
    descent_direction(block, memory)
    _lengthen_step(memory)
    point, decay = memory.by_column[POINT], math.sqrt(1.0 + abs(memory.state[COUNT]) / STEADY_STEPS)
    for _ in range(MAX_BACKTRACKS):
        probe = PROBE * memory.state[STEP_SIZE] / decay
        copy(coef, point)
        axpy(probe, memory.by_column[GRADIENT], point)
        prox(norm, point, probe * level)
        _extend_probe(coef, point)
        if _step_is_short(block, coef, memory):
            break
    memory.state[COUNT] += 1.0
    make_move(block, coef, memory)
    return True


@kernel
def descend_coordinates(
    block: Block, norm: Norm, level: float, coef: Array, means: Array, support_only: bool
) -> None:
    """A sweep of coordinate descent on an `L1` norm.

    Given the columns' `means`, under weights of mean 1, it centres them and they stay sparse.
    """
    n, offset = len(block.residual), 0.0
    for j in range(len(coef)):
        if support_only and coef[j] == 0.0:
            continue
        slope, curvature = column_moments(block.columns, j, block.weights, block.residual)
        mean = means[j] if len(means) else 0.0
        slope, curvature = slope + n * mean * offset, curvature - n * mean * mean
        threshold = level * norm.weights[j] if j < len(norm.weights) else 0.0
        target = shrink(coef[j] * curvature + slope, threshold)
        value = target / curvature if target != 0.0 and curvature > 0.0 else 0.0
        value = max(value, 0.0) if j < norm.n_positive else value
        if value != coef[j]:
            add_column(block.columns, j, coef[j] - value, block.residual)
            offset, coef[j] = offset + (value - coef[j]) * mean, value
    for i in range(n if len(means) else 0):
        block.residual[i] += offset


@kernel
def coordinate_step(block: Block, norm: Norm, level: float, coef: Array) -> bool:
    """Minimise over each coefficient in turn. Only an `L1` norm fits: no other is separable."""
    if norm.kind != L1 or not _block_fits(block, coef):
        return False
    descend_coordinates(block, norm, level, coef, coef[:0], False)
    return True
