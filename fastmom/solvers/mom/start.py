"""A robust start.

The game is not convex: a tight group of bad rows, once fitted, has central scores and stays
fitted. So short games are played on parts of the data, chosen by x alone, which biases no
regression. The best gives the start, from which the bad rows are wild.
"""

import math

import numpy as np

from fastmom.jit import Array, kernel, routine
from fastmom.kernels.linalg import copy
from fastmom.kernels.norms import SORTED_L1
from fastmom.kernels.selection import select
from fastmom.solvers.crowds import MIN_SHARE, without_crowds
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
FAR_DEVIATIONS = 6.0  # four standard deviations
RESPONSE_CAP = 2.5  # in scales of y
POWER_STEPS, POWER_COLUMNS = 5, 32
SIDE_SHARE = 0.7  # the rows that a one-sided game keeps
TIE = 1e-9  # equal rows stay together, whatever the rounding
# A one-sided game must cut σ to this share, which chance alone does not do from 100 rows on.
CLEAR_WIN = 0.8
# Ten clean rows have twice the usual median residual once in fifty times. A group much larger than
# the default share of outliers may be a part of the design that the start could not see.
MIN_DISSENTERS, DISSENT_RATIO, MAX_DISSENT = 10, 2.0, 0.15
# A crowd may be a level of a factor, which only its own rows can fit. Such a one moves the other
# rows' residuals by less than this share of their median.
HARMLESS = 0.4
BLOCK_SIZE = 2
TOL, MAX_ITER = 2.0, 32  # a start need only be near enough for the bad rows to stand out


@routine
def _lowest(rows: Array, values: Array, limit: float) -> Array:
    """Those of `rows` whose values are at most `limit`."""
    kept, count = np.empty(len(rows), np.int64), 0
    for i in rows:
        kept[count] = i
        count += values[i] <= limit
    return kept[:count]


@routine
def _quantile(rows: Array, values: Array, share: float) -> float:
    scratch = np.empty(len(rows))
    for k in range(len(rows)):
        scratch[k] = values[rows[k]]
    return select(scratch, int(share * len(rows)))


@routine
def _near_median(rows: Array, values: Array, deviations: float, least_reach: float) -> Array:
    """Those of `rows` whose values are within so many median deviations, or `least_reach`."""
    center, distance = _quantile(rows, values, 0.5), np.empty(len(values))
    for i in rows:
        distance[i] = abs(values[i] - center)
    return _lowest(rows, distance, max(deviations * _quantile(rows, distance, 0.5), least_reach))


@routine
def _usual_rows(problem: Problem) -> Array:
    """The rows whose size is neither unusually large nor unusually small."""
    rows, logs = admitted_rows(problem, len(problem.rows)), np.empty(len(problem.y))
    for i in rows:
        logs[i] = math.log(1.0 + problem.row_size[i])
    return _near_median(rows, logs, USUAL_DEVIATIONS, math.log(USUAL_RATIO))


@routine
def _normalized(v: Array, rows: Array) -> Array:
    """`v` with mean 0 and length at most 1 on `rows`, and zero elsewhere."""
    out, mean, squares = np.zeros(len(v)), 0.0, 0.0
    for i in rows:
        mean += v[i] / len(rows)
    for i in rows:
        squares += (v[i] - mean) ** 2
    for i in rows:
        out[i] = (v[i] - mean) / max(math.sqrt(squares), 1.0)
    return out


@routine
def _leading_position(problem: Problem, rows: Array) -> Array:
    """Where each row lies along a sparse leading direction of X, found by power steps from y."""
    stretch, position = problem.penalty.stretch, np.empty(len(problem.y))
    claim = np.empty(len(stretch))
    for i in rows:
        position[i] = min(max(problem.y[i], -RESPONSE_CAP), RESPONSE_CAP)
    for _ in range(POWER_STEPS):
        pull = correlate(problem.design, _normalized(position, rows), False)
        for j in range(len(claim)):
            claim[j] = abs(pull[j]) / stretch[j]
        columns = strongest(claim, POWER_COLUMNS)
        for k in range(len(columns)):
            pull[k] = pull[columns[k]] / stretch[columns[k]] ** 2
        combine(problem.design, columns, pull[: len(columns)], False, position)
    return position


@kernel
def _start_penalty(problem: Problem) -> float:
    """The theory's at a middling sparsity, whatever the caller's: a weak one would overfit."""
    n, d, norm = problem.size, len(problem.start), problem.penalty.norm
    sparsity, total = math.ceil(math.sqrt(min(n, d))), 0.0
    weights = norm.weights[: 2 * sparsity if norm.kind == SORTED_L1 else d]
    for weight in weights:
        total += weight
    return theory_penalty(n, d, sparsity) * len(weights) / total if total > 0.0 else 0.0


@routine
def _bar_dissenters(problem: Problem, usual: Array, misfit: Array) -> None:
    """Keep the unusual rows out for good, if they are few and as a group contradict the start.

    Under heavy noise none of them is wild by itself, and yet together they pull hard.
    """
    is_usual = np.zeros(len(misfit))
    for i in usual:
        is_usual[i] = 1.0
    others = _lowest(problem.rows, is_usual, 0.0)
    if not MIN_DISSENTERS <= len(others) <= MAX_DISSENT * len(problem.rows):
        return
    if _quantile(others, misfit, 0.5) > DISSENT_RATIO * _quantile(usual, misfit, 0.5):
        for i in others:
            problem.row_size[i] = math.inf


@routine
def _outside_crowds(problem: Problem, rows: Array, position: Array) -> Array:
    """Those of `rows` that are not in a group of near-copies, nor in one far out in `position`."""
    stretch, listed = problem.penalty.stretch, np.zeros(len(problem.y), np.bool_)
    precision, crowded = np.empty(len(stretch)), np.empty(len(listed))
    for j in range(len(stretch)):
        precision[j] = 1.0 / stretch[j] ** 2
    inner = _near_median(rows, position, FAR_DEVIATIONS, TIE)
    inner = inner if len(rows) - len(inner) >= MIN_SHARE * len(rows) else rows
    for i in inner:
        listed[i] = True
    rest = without_crowds(problem.design, precision, listed)
    for i in rows:
        crowded[i] = not rest[i]
    return _lowest(rows, crowded, 0.0)


@routine
def _short_game(problem: Problem, rows: Array, seed: int) -> tuple[Array, Array]:
    """The coefficients from a short game on `rows`, and every row's absolute residual."""
    blocks = Blocks(max(len(rows) // BLOCK_SIZE, 1), 0, True, True, seed)
    loss = Loss(True, _start_penalty(problem), math.inf)
    fit = solve(problem, Plan(blocks, loss, CD, rows, 0, MAX_ITER, TOL))
    for i in problem.rows:
        fit.residual[i] = abs(fit.residual[i])
    return fit.coef, fit.residual


@routine
def _best_side(problem: Problem, rows: Array, position: Array, seed: int) -> tuple[Array, Array]:
    """Of the games on all `rows` and on each side of them, that with the least median residual."""
    side, best, bar = np.empty(len(problem.y)), (problem.start, problem.y), math.inf
    for sign in (0.0, 1.0, -1.0):
        for i in rows:
            side[i] = sign * position[i]
        cutoff = _quantile(rows, side, SIDE_SHARE)
        coef, misfit = _short_game(problem, _lowest(rows, side, cutoff + TIE * abs(cutoff)), seed)
        spread = _quantile(rows, misfit, 0.5)
        if spread < bar:
            best, bar = (coef, misfit), CLEAR_WIN * spread
    return best


@routine
def find_start(problem: Problem, seed: int) -> None:
    """Set `problem.start`, from the usual rows outside crowds, or with them if they do no harm."""
    usual = _usual_rows(problem)
    position = _leading_position(problem, usual)
    trusted = _outside_crowds(problem, usual, position)
    coef, misfit = _best_side(problem, trusted, position, seed)
    if len(trusted) < len(usual):
        full_coef, full_misfit = _short_game(problem, usual, seed)
        change = np.empty(len(misfit))
        for i in trusted:
            change[i] = abs(full_misfit[i] - misfit[i])
        if _quantile(trusted, change, 0.5) <= HARMLESS * _quantile(trusted, misfit, 0.5):
            coef, misfit, trusted = full_coef, full_misfit, usual
    copy(coef, problem.start)
    _bar_dissenters(problem, trusted, misfit)
