"""Cross-validation that a few wild validation rows cannot sway."""

import dataclasses
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastmom.api import validation
from fastmom.api.block_means import block_median, mean_squares
from fastmom.api.data import Data, check_data, run
from fastmom.api.estimators import estimator_name
from fastmom.api.mom import fit_mom
from fastmom.api.mom_options import mom_options_for, standardize
from fastmom.api.result import Fit
from fastmom.api.row_weights import restore_rows
from fastmom.jit import Array
from fastmom.solvers.mom.options import MomOptions
from fastmom.solvers.mom.planning import block_count, choose_plan
from fastmom.solvers.mom.problem import Problem
from fastmom.solvers.mom.rounds import solve
from fastmom.solvers.standardize import Response

OUTLIER_FRACTIONS = (0.03, 0.1, 0.2)  # the default block counts are made for these
# The default penalties halve every two steps, from twice the theory's for one effect. They go
# further down where there are more rows than columns, and no risk of an exact fit.
TOP, WIDE_STEPS, TALL_STEPS = 2.0, 7, 15
FOLD_ITERATIONS = 200  # only a penalty weak enough to overfit needs more
PARTITIONS = 8  # a score is a mean over this many draws of its blocks


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CrossValidatedFit(Fit):
    """The fit on all rows at the best `alpha` and `n_blocks`, with the table that chose them."""

    alphas: Array  # descending
    block_counts: Array
    scores: Array  # by block count and penalty: the root MOM of the held-out squared errors


def _block_counts(value: Any, data: Data) -> list[int]:
    if value is None:
        return sorted({block_count(data.n, data.d, 1, share) for share in OUTLIER_FRACTIONS})
    counts = [value] if np.ndim(value) == 0 else list(value)
    if not counts:
        raise ValueError("n_blocks is empty")
    return sorted({validation.integer(count, "n_blocks", 1, data.n) for count in counts})


def _default_alphas(
    estimator: str, data: Data, options: MomOptions, n_threads: int
) -> tuple[Array, dict[str, Any]]:
    """A grid around the theory's penalty, and the keywords that make it follow column scales."""
    common = options.common._replace(sparsity=0 if options.ranked else 1)
    pilot = fit_mom(estimator, data, options._replace(common=common), n_threads, warn=False)
    steps = np.arange(TALL_STEPS if data.n > 2 * data.d else WIDE_STEPS)
    scales = {"penalty_factor": pilot.penalty_factor, "penalty_weights": pilot.penalty_weights}
    return TOP * pilot.alpha * 2.0 ** (-steps / 2), scales


def _score(residual: Array, weights: Array, orders: list[Array], n_blocks: int) -> float:
    medians = [block_median(*mean_squares(residual, weights, order, n_blocks)) for order in orders]
    return math.sqrt(np.mean(medians))


def _path(
    problem: Problem, response: Response, options: MomOptions, alphas: Array
) -> Iterator[Array]:
    """The residual of every row at each penalty, each fit starting from the one before."""
    plan = choose_plan(problem, response, options)
    plan = plan._replace(max_iter=options.common.max_iter or FOLD_ITERATIONS)
    for alpha in alphas:
        loss = plan.loss._replace(alpha=float(alpha if options.root else alpha / response.scale))
        outcome = solve(problem, plan._replace(loss=loss))
        problem.start[:] = outcome.coef
        yield outcome.residual


def _scores(
    source: Any,
    y: Array,
    threads: int | None,
    stop: Array,
    options: MomOptions,
    alphas: Array,
    counts: list[int],
    n_folds: int,
    score_blocks: int,
) -> Array:
    """The table of scores. Folds are lists of rows, so X is not copied."""
    _, response, problem = standardize(source, y, threads, stop, options)
    rng = np.random.default_rng(options.common.seed)
    fold = rng.permutation(len(y)) % n_folds
    orders = [rng.permutation(len(y)) for _ in range(PARTITIONS)]
    table, residuals = np.empty((len(counts), len(alphas))), np.empty((len(alphas), len(y)))
    for row, count in zip(table, counts):
        for k in range(n_folds):
            rows, start = np.flatnonzero(fold != k), problem.start.copy()
            part = problem._replace(rows=rows, start=start, row_size=problem.row_size.copy())
            share = math.ceil(count * len(part.rows) / len(y))  # keeps the blocks' size
            path = _path(part, response, options._replace(n_blocks=share), alphas)
            for residual, fitted in zip(residuals, path):
                residual[fold == k] = fitted[fold == k]
            if stop[0]:
                return table
        row[:] = [
            _score(residual, problem.sample_weight, orders, score_blocks) for residual in residuals
        ]
    return table * response.scale


def cross_validate(
    X: Any,
    y: Any,
    alphas: Any = None,
    n_blocks: Any = None,
    *,
    estimator: Any = "mom_sqrt_lasso",
    n_folds: int = 5,
    max_outlier_fraction: float | None = None,
    n_threads: int = 1,
    sample_weight: Any = None,
    **keywords: Any,
) -> CrossValidatedFit:
    """Choose a MOM `estimator`'s penalty and block count by held-out error, and fit it.

    `alphas` are in the caller's units; by default they follow robust column scales. `n_blocks` is
    a count or several. A candidate's score is a median of block means of its squared held-out
    errors, which withstands a share `max_outlier_fraction` (0.1) of wild rows. The other keywords
    are the estimator's.
    """
    data, estimator = check_data(X, y, sample_weight), estimator_name(estimator)
    for name in ("alpha", "sparsity"):
        if name in keywords:
            raise TypeError(f"cross_validate takes no argument {name!r}: it chooses from `alphas`")
    if data.n < 2:
        raise ValueError("X needs at least 2 rows for cross-validation")
    n_folds = min(validation.integer(n_folds, "n_folds", 2), data.n)
    counts = _block_counts(n_blocks, data)
    options = mom_options_for(
        estimator, data, max_outlier_fraction=max_outlier_fraction, **keywords
    )
    score_blocks = block_count(data.n, 1, 1, options.max_outlier_fraction)
    if alphas is None:
        alphas, scales = _default_alphas(estimator, data, options, n_threads)
        keywords.update(scales)
    alphas = np.atleast_1d(validation.real_array(alphas, "alphas"))
    alphas = np.sort(validation.vector(alphas, "alphas"))[::-1].copy()
    if alphas[-1] < 0:
        raise ValueError(f"alphas must not be negative, got {alphas[-1]}")

    def chosen(alpha: float, count: int) -> MomOptions:
        return mom_options_for(estimator, data, alpha=alpha, n_blocks=count, **keywords)

    arguments = chosen(alphas[0], counts[0]), alphas, counts, n_folds, score_blocks
    scores = run(_scores, data, n_threads, *arguments, long=True)
    row, column = np.unravel_index(scores.argmin(), scores.shape)
    fit = fit_mom(estimator, data, chosen(alphas[column], counts[row]), n_threads, warn=True)
    return CrossValidatedFit(
        **vars(restore_rows(fit, data)), alphas=alphas, block_counts=np.array(counts), scores=scores
    )
