"""A standardised problem, and the plan for one solve of it."""

from typing import NamedTuple

import numpy as np

from fastmom.jit import Array, routine
from fastmom.solvers.design import Design, rescaled
from fastmom.solvers.mom.game import Blocks
from fastmom.solvers.mom.losses import Loss
from fastmom.solvers.mom.options import MomOptions
from fastmom.solvers.mom.penalty import Penalty, new_penalty
from fastmom.solvers.standardize import Columns, Response
from fastmom.solvers.units import standard_factors, standard_start


class Problem(NamedTuple):
    design: Design  # with the penalty's stretch in its scales
    y: Array
    row_size: Array
    fit_intercept: bool
    penalty: Penalty
    solver: int
    rows: Array  # those to fit; the others only get a residual
    start: Array  # coefficients of the standardised columns


class Plan(NamedTuple):
    """All that the library chose, or the caller gave."""

    blocks: Blocks
    loss: Loss
    sparsity: int
    max_iter: int
    tol: float


@routine
def new_problem(columns: Columns, response: Response, options: MomOptions) -> Problem:
    Z, common = columns.design.Z, options.common
    penalty = new_penalty(standard_factors(Z, common), options, Z.n_rows)
    inv_scale = np.empty(Z.n_cols)
    for j in range(Z.n_cols):
        inv_scale[j] = Z.inv_scale[j] * penalty.stretch[j]
    return Problem(
        rescaled(columns.design, Z.center, inv_scale),
        response.values,
        columns.row_size,
        common.fit_intercept,
        penalty,
        options.solver,
        np.arange(Z.n_rows),
        standard_start(Z, response, common),
    )
