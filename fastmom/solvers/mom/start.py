"""A robust start.

The game is not convex: a tight group of bad rows, once fitted, has central scores and stays
fitted. So three short games are played on parts of the data, chosen by x alone, which biases no
regression. The best gives the start, from which the bad rows are wild.
"""

import math

import numpy as np

from fastmom.jit import Array, kernel, routine
from fastmom.kernels.linalg import copy, dot
from fastmom.kernels.norms import SORTED_L1
from fastmom.kernels.selection import select
from fastmom.solvers.design import combine, correlate
from fastmom.solvers.mom.game import Blocks
from fastmom.solvers.mom.losses import Loss
from fastmom.solvers.mom.problem import Plan, Problem, admitted_rows
from fastmom.solvers.mom.rounds import solve
from fastmom.solvers.mom.rules import CD
from fastmom.solvers.mom.working_set import strongest
from fastmom.solvers.tuning import theory_penalty

USUAL_DEVIATIONS = 4.5  # median deviations: three standard deviations of a Gaussian
USUAL_RATIO = 2.0  # a size within this factor of the median is usual even if most are equal
RESPONSE_CAP = 2.5  # in scales of y
POWER_STEPS, POWER_COLUMNS = 5, 32
SIDE_SHARE = 0.7  # the rows that a one-sided game keeps
# A one-sided game must cut σ to this share, which chance alone does not do from 100 rows on.
CLEAR_WIN = 0.8
TOL, MAX_ITER = 2.0, 32


@routine
def _usual_rows(problem: Problem) -> Array:
    """Flags for the rows whose size is neither unusually large nor unusually small."""
    n = len(problem.y)
    usual, logs, scratch = admitted_rows(problem, n), np.empty(n), np.empty(n)
    for i in range(n):
        logs[i] = scratch[i] = math.log(1.0 + problem.row_size[i])
    center = select(scratch, n // 2)
    for i in range(n):
        logs[i] = scratch[i] = abs(logs[i] - center)
    reach = max(USUAL_DEVIATIONS * select(scratch, n // 2), math.log(USUAL_RATIO))
    for i in range(n):
        usual[i] &= logs[i] <= reach
    return usual


@kernel
def _normalize(v: Array, rows: Array) -> None:
    """Give `v` mean 0 and length at most 1 on the flagged `rows`, and zero it elsewhere."""
    total, count = 0.0, 0
    for i in range(len(v)):
        total, count = total + v[i] * rows[i], count + rows[i]
    for i in range(len(v)):
        v[i] = v[i] - total / count if rows[i] else 0.0
    unit = 1.0 / max(math.sqrt(dot(v, v)), 1.0)
    for i in range(len(v)):
        v[i] *= unit


@routine
def _leading_position(problem: Problem, rows: Array) -> Array:
    """Where each row lies along a sparse leading direction of X, found by power steps from y."""
    stretch, position = problem.penalty.stretch, np.empty(len(rows))
    claim = np.empty(len(stretch))
    for i in range(len(rows)):
        position[i] = min(max(problem.y[i], -RESPONSE_CAP), RESPONSE_CAP)
    for _ in range(POWER_STEPS):
        _normalize(position, rows)
        pull = correlate(problem.design, position, False)
        for j in range(len(claim)):
            claim[j] = abs(pull[j]) / stretch[j]
        columns = strongest(claim, POWER_COLUMNS)
        for k in range(len(columns)):
            pull[k] = pull[columns[k]] / stretch[columns[k]] ** 2
        combine(problem.design, columns, pull[: len(columns)], False, position)
    return position


@routine
def _one_side(position: Array, sign: float, rows: Array) -> Array:
    """The flagged `rows` without those that lie furthest towards `sign`."""
    scratch, part = np.empty(len(rows)), np.empty(len(rows), np.bool_)
    for i in range(len(rows)):
        scratch[i] = sign * position[i]
    cutoff = select(scratch, int(SIDE_SHARE * len(rows)))
    for i in range(len(rows)):
        part[i] = rows[i] and sign * position[i] <= cutoff + 1e-9 * abs(cutoff)  # ties stay together
    return part


@kernel
def _start_penalty(problem: Problem) -> float:
    """The theory's at a middling sparsity, whatever the caller's: a weak one would overfit."""
    n, d, norm = len(problem.y), len(problem.start), problem.penalty.norm
    sparsity, total = math.ceil(math.sqrt(min(n, d))), 0.0
    weights = norm.weights[: 2 * sparsity if norm.kind == SORTED_L1 else d]
    for weight in weights:
        total += weight
    return theory_penalty(n, d, sparsity) * len(weights) / total if total > 0.0 else 0.0


@routine
def find_start(problem: Problem) -> None:
    """Set `problem.start`. Each row is its own block here, which withstands the most bad rows."""
    usual, blocks = _usual_rows(problem), Blocks(len(problem.rows), 0, False, True, 0)
    position, loss = _leading_position(problem, usual), Loss(True, _start_penalty(problem), math.inf)
    best, bar = problem.start, math.inf
    for sign in (0.0, 1.0, -1.0):
        rows = _one_side(position, sign, usual)
        fit = solve(problem, Plan(blocks, loss, CD, rows, 0, MAX_ITER, TOL))
        if fit.noise < bar:
            best, bar = fit.coef, CLEAR_WIN * fit.noise
    copy(best, problem.start)
