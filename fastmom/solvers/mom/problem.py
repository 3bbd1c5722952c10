"""A standardised problem, and the plan for one solve of it."""

import math
from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, frozen, routine
from fastmom.kernels.matrix import is_sparse
from fastmom.solvers.block_verdict import Verdict
from fastmom.solvers.copies import effective_size
from fastmom.solvers.design import Design, raw_design, rescaled, source_of, take_rows
from fastmom.solvers.indices import count_nonzero, picked, sample_of
from fastmom.solvers.mom.game import Blocks, Rows
from fastmom.solvers.mom.losses import Loss
from fastmom.solvers.mom.penalty import step_penalty
from fastmom.solvers.options import Options
from fastmom.solvers.penalty import Penalty
from fastmom.solvers.standardize import Response
from fastmom.solvers.tuning import complexity
from fastmom.solvers.units import standard_factors, standard_start
from fastmom.solvers.weights import relative_weights

# A penalty is chosen as a multiple of σ/√n, which a sample shows as well as all rows do. It has at
# least so many rows, and so many for each unit of the start's complexity.
PILOT_ROWS, ROWS_PER_COMPLEXITY = 2048, 12


class Start(NamedTuple):
    design: Design  # its columns have standard deviation 1 without the unfit rows
    coef: Array
    unfit: Array  # flags of the gross rows, and of those in the caller's bad blocks
    leverage: Array  # of each row in the start's model; 0 if it is unfit
    verdict: Verdict  # on the caller's blocks, if any


class Problem(NamedTuple):
    design: Design  # with its columns divided by the penalty's factors
    fit_intercept: bool
    penalty: Penalty
    size: int  # the effective number of rows, without the unfit
    start: Array  # coefficients of the standardised columns
    # By row:
    y: Array
    sample_weight: Array  # of mean 1; empty for equal weights
    labels: Array  # the caller's blocks, or empty
    unfit: Array  # see `Start`
    leverage: Array


class Plan(NamedTuple):
    """All that the library chose, or the caller gave."""

    blocks: Blocks
    rows: Rows
    loss: Loss
    solver: int  # see `rules`
    sparsity: int
    max_iter: int
    tol: float


@routine
def fit_weights(options: Options, unfit: Array) -> Array:
    """The rows' weights, at most 1, and 0 for the unfit ones."""
    given, weights = options.sample_weight, np.empty(len(unfit))
    unit = math.ldexp(0.5, math.frexp(given.max())[1]) if len(given) else 1.0  # it rounds nothing
    for i in range(len(unfit)):
        weights[i] = 0.0 if unfit[i] else 0.5 * (given[i] / unit if len(given) else 1.0)
    return frozen(weights)


@routine
def new_problem(start: Start, response: Response, options: Options) -> Problem:
    Z = start.design.Z
    size = effective_size(start.design, response.values, fit_weights(options, start.unfit))
    penalty = step_penalty(standard_factors(Z, options), options, size)
    inv_scale = np.empty(Z.n_cols)
    for p, j in enumerate(penalty.columns):
        inv_scale[j] = Z.inv_scale[j] / penalty.factors[p]
    coef = standard_start(Z, response, options)
    for j in range(0 if len(options.coef_init) else Z.n_cols):
        coef[j] = max(start.coef[j], 0.0) if options.positive else start.coef[j]
    return Problem(
        design=rescaled(start.design, Z.center, inv_scale),
        fit_intercept=options.fit_intercept,
        penalty=penalty,
        size=size,
        start=coef,
        y=response.values,
        sample_weight=frozen(relative_weights(options.sample_weight)),
        labels=options.blocks,
        unfit=start.unfit,
        leverage=start.leverage,
    )


@routine
def pilot_problem(problem: Problem, seed: int) -> Problem:
    """A sample of the rows on which to choose a penalty, if it is at most half of them.

    A sparse X is kept whole: a sample would miss most of its columns.
    """
    Z, n = problem.design.Z, len(problem.y)
    wanted = ROWS_PER_COMPLEXITY * complexity(Z.n_cols, max(count_nonzero(problem.start), 1))
    count = int(max(PILOT_ROWS, wanted) * max(n / problem.size, 1.0))
    if is_sparse(Z) or 2 * count > n:
        return problem
    rows = sample_of(n, count, seed)
    source = take_rows(source_of(Z), rows)
    design = raw_design(source, problem.design.threads, problem.design.stop)
    leverage = np.empty(count)
    for k in range(count):
        leverage[k] = problem.leverage[rows[k]] * n / count
    return Problem(
        design=rescaled(design, Z.center, Z.inv_scale),
        fit_intercept=problem.fit_intercept,
        penalty=problem.penalty,
        size=problem.size * count // n,
        start=problem.start,
        y=picked(problem.y, rows),
        sample_weight=frozen(picked(problem.sample_weight, rows)),
        labels=frozen(picked(problem.labels, rows)),
        unfit=picked(problem.unfit, rows),
        leverage=leverage,
    )
