"""The four convex estimators and their paths, from a design and `Options` to the caller's units.

They share one compiled body: the options pick the loss and the norm.
"""

import math

import numpy as np

from fastmom.jit import Array, kernel, linked, routine
from fastmom.kernels.linalg import dot
from fastmom.kernels.matrix import is_sparse
from fastmom.solvers import status
from fastmom.solvers.convex.problem import new_problem, update_residual
from fastmom.solvers.convex.rounds import solve_path
from fastmom.solvers.convex.scaling import (
    deviation_columns,
    plain_columns,
    plain_response,
    sampled_design,
)
from fastmom.solvers.copies import effective_size
from fastmom.solvers.design import Design, Source, raw_design
from fastmom.solvers.indices import picked
from fastmom.solvers.options import Options, penalty_given
from fastmom.solvers.solution import Solution, failure
from fastmom.solvers.standardize import Columns
from fastmom.solvers.tuning import lepski_choice, sparsity_grid, theory_penalty
from fastmom.solvers.units import (
    Estimate,
    standard_alpha,
    standard_start,
    to_solution,
)

TOL = 1e-6  # the relative duality gap
MAX_ROUNDS = 100  # the working set can double in each


@routine
def convex_columns(design: Design, options: Options) -> Columns:
    """Standardise a raw design. Under the caller's own penalty, rough scales will do."""
    if penalty_given(options) and len(options.sample_weight) == 0:
        return plain_columns(design, options.fit_intercept)
    return deviation_columns(design, options.fit_intercept, options.sample_weight)


@routine
def unchecked_columns(design: Design, y: Array, options: Options) -> tuple[Columns, bool]:
    """`convex_columns` without a pass over X, and whether they can be used.

    The solver's own first pass then finds any entry that is out of range, provided that it reads
    every row. It skips those whose residual is 0. The pass saved is a third of an easy Lasso's
    time: see the benchmark `Convex.time_lasso`.
    """
    centered, weights = options.fit_intercept, options.sample_weight
    usable = penalty_given(options) and not is_sparse(design.Z)
    usable &= len(options.coef_init) == 0 and len(weights) == 0
    if usable:
        design, usable = sampled_design(design, centered, np.arange(min(len(y), 3)))
        for value in plain_response(y, centered, weights).values:
            usable &= value != 0.0
    return Columns(design, np.empty(0), status.OK), usable


@routine
def penalty_size(design: Design, y: Array, options: Options) -> int:
    """The n of the theory's penalty, which is worked out only if some of that is needed."""
    given = len(options.penalty_weights) > 0 if options.ranked else penalty_given(options)
    return len(y) if given else effective_size(design, y, options.sample_weight)


@kernel
def stopping_rule(options: Options) -> tuple[float, int]:
    """The relative duality gap to reach, and the most rounds to take."""
    return TOL if math.isnan(options.tol) else options.tol, options.max_iter or MAX_ROUNDS


@linked
@routine
def solve_convex(columns: Columns, y: Array, options: Options) -> Solution:
    """Fit on `convex_columns`, choosing whatever `options` leaves open.

    A squared loss with no penalty and no σ given takes σ from its square-root twin. At that
    penalty the two have the same solution, so only the twin is solved.
    """
    Z, root, ranked = columns.design.Z, options.root, options.ranked
    n, d = Z.n_rows, Z.n_cols
    response = plain_response(y, options.fit_intercept, options.sample_weight)
    code = columns.status or response.status
    if code or len(y) != n:
        return failure(n, d, code or status.BAD_SHAPE)
    given, noise = penalty_given(options), options.sigma / response.scale
    scaled = root or (not given and math.isnan(noise))
    size = penalty_size(columns.design, y, options)
    grid = sparsity_grid(size, d, 1 if given or ranked else options.sparsity, options.max_sparsity)
    alphas = np.empty(len(grid))
    for k in range(len(grid)):
        rate = 1.0 if ranked else theory_penalty(size, d, grid[k])
        alphas[k] = rate if scaled else rate * noise
    if given:
        alphas[0] = standard_alpha(response, options, root)
    problem = new_problem(columns.design, response, options, size)
    tol, max_iter = stopping_rule(options)
    start = standard_start(Z, response, options)
    path = solve_path(problem, alphas, scaled, start, tol, max_iter)
    if math.isnan(path.rss[-1]):
        return failure(n, d, status.X_NOT_FINITE)

    sigmas, n_iter, converged = np.empty(len(grid)), 0, True
    for k in range(len(grid)):
        sigmas[k], n_iter = math.sqrt(path.rss[k] / n), n_iter + path.n_iter[k]
        converged &= path.converged[k]
    best = lepski_choice(grid, path.coefs, sigmas, size)
    coef, sigma = path.coefs[best], sigmas[best]
    if best != len(grid) - 1 or not path.has_residual:
        by_position = picked(coef, problem.terms.penalty.columns)
        sigma = math.sqrt(update_residual(problem, by_position) / n)
    alpha = alphas[best] * (sigma if scaled and not root else 1.0)
    estimate = Estimate(
        coef=coef,
        intercept=-dot(coef, problem.means),
        residual=problem.rows.residual,
        sigma=sigma,
        score_scale=max(sigma, tol * problem.terms.y_length / math.sqrt(n)) if scaled else sigma,
        alpha=1.0 if ranked else alpha,
        n_blocks=1,
        sparsity=options.sparsity if given or ranked else grid[best],
        n_iter=n_iter,
        converged=converged,
    )
    solution = to_solution(Z, response, options, root or ranked, estimate)
    if ranked and not (root or given):  # SLOPE's weights are the theory's, and σ joins the factors
        for j in range(d):
            solution.penalty_factor[j] *= alpha * response.scale
    return solution


@routine
def run_convex(source: Source, y: Array, threads: int, stop: Array, options: Options) -> Solution:
    """`solve_convex` on `convex_columns`, but first with the pass that checks X left out."""
    design = raw_design(source, threads, stop)
    columns, usable = unchecked_columns(design, y, options)
    if usable:
        solution = solve_convex(columns, y, options)
        if solution.status != status.X_NOT_FINITE:
            return solution
    return solve_convex(convex_columns(design, options), y, options)
