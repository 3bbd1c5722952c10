"""A standardised problem, and the plan for one solve of it."""

from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, routine
from fastmom.kernels.selection import select
from fastmom.solvers.copies import effective_size
from fastmom.solvers.design import Design, rescaled
from fastmom.solvers.mom.game import Blocks, wild_factor
from fastmom.solvers.mom.losses import Loss
from fastmom.solvers.mom.options import MomOptions
from fastmom.solvers.mom.penalty import Penalty, new_penalty
from fastmom.solvers.standardize import Columns, Response
from fastmom.solvers.units import standard_factors, standard_start
from fastmom.solvers.weights import relative_weights


class Problem(NamedTuple):
    design: Design  # with the penalty's stretch in its scales
    y: Array
    sample_weight: Array  # of mean 1; empty for equal weights
    size: int  # the effective number of rows
    row_size: Array  # infinite for a row that the start has barred
    fit_intercept: bool
    penalty: Penalty
    rows: Array  # those to fit; the others only get a residual
    start: Array  # coefficients of the standardised columns


class Plan(NamedTuple):
    """All that the library chose, or the caller gave."""

    blocks: Blocks
    loss: Loss
    solver: int
    rows: Array  # those that are dealt into blocks, ascending
    sparsity: int
    max_iter: int
    tol: float


@routine
def new_problem(columns: Columns, response: Response, options: MomOptions) -> Problem:
    Z, common = columns.design.Z, options.common
    size = effective_size(columns.design, response.values, common.sample_weight)
    penalty = new_penalty(standard_factors(Z, common), options, size)
    inv_scale = np.empty(Z.n_cols)
    for j in range(Z.n_cols):
        inv_scale[j] = Z.inv_scale[j] * penalty.stretch[j]
    return Problem(
        rescaled(columns.design, Z.center, inv_scale),
        response.values,
        relative_weights(common.sample_weight),
        size,
        columns.row_size.copy(),
        common.fit_intercept,
        penalty,
        np.arange(Z.n_rows),
        standard_start(Z, response, common),
    )


@routine
def admitted_rows(problem: Problem, n_blocks: int) -> Array:
    """All rows to fit but those whose x alone is too large for a clean block.

    Such a row is so stiff that a step on it pins the fit, however small its residual.
    """
    n, count = len(problem.rows), 0
    admitted, sizes = np.empty(n, np.int64), np.empty(n)
    for k in range(n):
        sizes[k] = problem.row_size[problem.rows[k]]
    limit = wild_factor(n, n_blocks) * max(select(sizes, n // 2), len(problem.start))
    for i in problem.rows:
        admitted[count] = i
        count += problem.row_size[i] <= limit or n_blocks == 1
    return admitted[:count]
