"""The standardised problem that the search works on, and a linear model of it."""

import math
from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, kernel, linked, routine
from fastmom.kernels.linalg import total_of
from fastmom.kernels.random import random_below
from fastmom.kernels.sorting import sort
from fastmom.solvers.design import Design, raw_design, rescaled, source_of, take_rows
from fastmom.solvers.indices import picked, sample_of, support_of
from fastmom.solvers.least_squares import leverages, regress
from fastmom.solvers.options import Options
from fastmom.solvers.robust.screen import SAMPLE, Screen, median_size
from fastmom.solvers.standardize import GAUSSIAN_MAD, MIN_VALUES, Response

_EPSILON = float(np.finfo(np.float64).eps)
BULK_REACH = 7.0  # in standard deviations of the bulk of y: a gap this wide ends the bulk
# Where that deviation is over USUAL_TAIL times what the median deviation suggests, y has a long
# tail of its own. The evidence against the rows in it falls with this power of the excess.
USUAL_TAIL, TAIL_POWER = 1.3, 3
# Two groups of responses lie apart if their means differ by so many standard deviations. Cutting
# one Gaussian in two gives 2.6, and a uniform law 3.5.
SEPARATION = 3.8
# The marginal law sets the cut-off for rival rows, so its error must fall as the estimate's does.
# It is taken from one row in so many: at least SAMPLE, and at most MAX_DRAWS.
DRAW_STRIDE, MAX_DRAWS = 8, 16 * SAMPLE


class Mode(NamedTuple):
    """A smaller group of responses that lies apart from the rest. Its share is 0 if none does."""

    center: float
    scale: float
    share: float


class Marginal(NamedTuple):
    """The response, seen without X."""

    center: float
    scale: float  # from the median deviation
    bulk: float  # how far from the centre the values reach without a gap
    tail_discount: float  # on the densities of bad rows within the bulk
    second: Mode
    tie_width: float  # under a noise level this wide, fitting the commonest value gains nothing
    step: float  # the least gap between two tied values; 0 if there are no two
    off_mode: Array  # a sample of the rows that do not have the commonest value


class Problem(NamedTuple):
    design: Design
    y: Array
    weights: Array  # in observations; discounted in crowds
    kind: Array  # see `Screen`
    near: Array  # see `Screen`
    draws: Array  # rows drawn in proportion to `weights`, over which medians are taken
    marginal: Marginal
    precision: Array  # see `Screen`
    keep: Array  # columns that are always in the model, ascending
    singled_out: Array  # rows that alone determine a kept column, so no other row can check them
    centered: bool  # whether there is an intercept
    max_size: int  # the most columns in a model
    y_rounding: float
    seed: int


class Model(NamedTuple):
    columns: Array  # ascending
    coef: Array
    intercept: float
    residual: Array
    held_out: Array  # each row's residual under the fit to the other rows
    variance: Array  # of the prediction in `held_out`
    length: float  # the nats that it takes to state the columns and their coefficients
    rounding: float  # the least noise level that means anything


@routine
def _draws(weights: Array, count: int, seed: int) -> Array:
    """One row from each of `count` equal stretches of the total weight; or all, if they are few."""
    rows, state = np.empty(min(len(weights), count), np.int64), np.full(1, seed, np.uint64)
    stretch, i, passed = total_of(weights) / len(rows), 0, weights[0]
    for a in range(len(rows)):
        offset = random_below(state, SAMPLE) / SAMPLE if len(rows) < len(weights) else 0.5
        while passed <= (a + offset) * stretch and i + 1 < len(weights):
            i, passed = i + 1, passed + weights[i + 1]
        rows[a] = i
    return rows


@kernel
def _ties(values: Array) -> tuple[float, int, float]:
    """Of sorted values: the commonest, its count, and the least gap between two tied ones."""
    mode, longest, start, step, last_tie = values[0], 1, 0, math.inf, -math.inf
    for a in range(1, len(values)):
        start = start if values[a] == values[start] else a
        if a - start == 1:
            step, last_tie = min(step, values[a] - last_tie), values[a]
        if a - start >= longest:
            mode, longest = values[a], a - start + 1
    return mode, longest, step if step < math.inf else 0.0


@kernel
def _bulk_deviation(values: Array, center: float, scale: float) -> float:
    """The root mean square within BULK_REACH times itself, found by widening from `scale`."""
    previous = 0.0
    while scale > previous:
        inside, squares = 0, 0.0
        for value in values:
            if abs(value - center) <= BULK_REACH * scale:
                inside, squares = inside + 1, squares + (value - center) ** 2
        previous, scale = scale, max(scale, math.sqrt(squares / inside))
    return scale


@kernel
def _second_mode(values: Array, center: float, reach: float) -> Mode:
    """By the cut of the sorted `values` within `reach` that leaves the least variance."""
    first, n, total, squares = 0, 0, 0.0, 0.0
    for value in values:
        first += value < center - reach
        if abs(value - center) <= reach:
            n, total, squares = n + 1, total + (value - center), squares + (value - center) ** 2
    mode, least, low, low_squares = Mode(center, 1.0, 0.0), math.inf, 0.0, 0.0
    for k in range(1, n):
        deviation = values[first + k - 1] - center
        low, low_squares = low + deviation, low_squares + deviation**2
        below, above = low / k, (total - low) / (n - k)
        under, over = low_squares / k - below**2, (squares - low_squares) / (n - k) - above**2
        if k * under + (n - k) * over < least:
            least, scale = k * under + (n - k) * over, math.sqrt(max(under + over, 0.0) / 2)
            apart = above - below > SEPARATION * scale > 0.0 and min(k, n - k) >= MIN_VALUES
            share = min(k, n - k) / len(values) * apart
            mode = Mode(center + (below if 2 * k < n else above), scale or 1.0, share)
    return mode


@linked
@routine
def marginal_of(y: Array, weights: Array, n_draws: int, wide: bool, seed: int) -> Marginal:
    """Only a `wide` X needs a second mode: naming its columns can cost all that the rows gain.

    A discrete response has none, since it has gaps everywhere.
    """
    draws = _draws(weights, min(max(n_draws, SAMPLE), MAX_DRAWS), seed)
    values = picked(y, draws)
    sort(values)
    center, (mode, n_tied, step) = values[len(values) // 2], _ties(values)
    deviation, others, count = np.empty(len(y)), np.empty(len(y), np.int64), 0
    for i in range(len(y)):
        deviation[i], others[count] = abs(y[i] - center), i
        count += y[i] != mode
    off_mode = picked(others, sample_of(count if n_tied > 1 else 0, SAMPLE, seed))
    tied = n_tied**2 > len(values)  # enough to pull the median deviation towards themselves
    usual = median_size(deviation, off_mode if tied else draws, deviation)
    scale, share = usual / GAUSSIAN_MAD or 1.0, (n_tied - 1) / len(values)
    # A share p fitted to within w gains p·log(scale/w) nats a row, and costs the entropy of p.
    # One odd value among equal ones is no second value of the response, but an outlier.
    width = scale * share * (1.0 - share) ** (1.0 / share - 1.0) if share and count > 1 else 0.0
    spread = _bulk_deviation(values, center, scale)
    discount = min(1.0, USUAL_TAIL * scale / spread) ** TAIL_POWER
    second = _second_mode(values, center, BULK_REACH * spread if wide and not tied else 0.0)
    return Marginal(center, scale, BULK_REACH * spread, discount, second, width, step, off_mode)


@routine
def _singled_out(screen: Screen, y: Array, keep: Array, centered: bool) -> Array:
    if len(keep) == 0:
        return keep
    near = screen.near.astype(np.float64)
    leverage = leverages(screen.design, keep, near, regress(screen.design, keep, y, near, centered))
    for i in range(len(y)):
        leverage[i] = leverage[i] > 1.0 - 1e-6
    return support_of(leverage)


@routine
def new_problem(screen: Screen, response: Response, weights: Array, options: Options) -> Problem:
    """`weights` are in observations. A `penalty_factor` of 0 marks a column to keep."""
    keep, count = np.empty(len(options.penalty_factor), np.int64), 0
    for j in range(len(keep)):
        keep[count] = j
        count += options.penalty_factor[j] == 0.0
    discounted = np.empty(len(weights))
    for i in range(len(weights)):
        discounted[i] = weights[i] * screen.discount[i]
    n, d = len(weights), len(screen.precision)
    return Problem(
        design=screen.design,
        y=response.values,
        weights=discounted,
        kind=screen.kind,
        near=screen.near,
        draws=_draws(discounted, SAMPLE, options.seed),
        marginal=marginal_of(
            response.values, discounted, n // DRAW_STRIDE, 2 * d > n, options.seed
        ),
        precision=screen.precision,
        keep=keep[:count],
        singled_out=_singled_out(screen, response.values, keep[:count], options.fit_intercept),
        centered=options.fit_intercept,
        max_size=options.max_sparsity or len(screen.precision),
        y_rounding=min(_EPSILON * abs(response.center / response.scale), 1.0),
        seed=options.seed,
    )


@routine
def sampled(problem: Problem, size: int) -> Problem:
    """The problem on a copy of `size` random rows."""
    Z, seed = problem.design.Z, problem.seed
    rows = sample_of(Z.n_rows, size, seed)
    y, weights = picked(problem.y, rows), picked(problem.weights, rows)
    design = raw_design(take_rows(source_of(Z), rows), problem.design.threads, problem.design.stop)
    return Problem(
        design=rescaled(design, Z.center, Z.inv_scale),
        y=y,
        weights=weights,
        kind=picked(problem.kind, rows),
        near=picked(problem.near, rows),
        draws=_draws(weights, SAMPLE, seed),
        marginal=marginal_of(y, weights, size // DRAW_STRIDE, False, seed),
        precision=problem.precision,
        keep=problem.keep,
        singled_out=rows[:0],
        centered=problem.centered,
        max_size=problem.max_size,
        y_rounding=problem.y_rounding,
        seed=seed,
    )


@routine
def dense_coef(model: Model, n_cols: int) -> Array:
    """The coefficient of every column."""
    coef = np.zeros(n_cols)
    for k, j in enumerate(model.columns):
        coef[j] = model.coef[k]
    return coef


@routine
def noise_floor(problem: Problem, model: Model) -> float:
    """The least noise level to judge rows by.

    A model that predicts a tied value fits its rows exactly, which says nothing about the noise.
    So the level stays at that of the other rows, or at half a step of a discrete response.
    """
    marginal = problem.marginal
    if marginal.tie_width == 0.0:
        return model.rounding
    others = median_size(model.residual, marginal.off_mode, problem.weights)
    return max(min(marginal.tie_width, max(marginal.step / 2, others)), model.rounding)
