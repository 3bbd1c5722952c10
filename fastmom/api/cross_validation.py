"""Cross-validation that a few wild validation rows cannot sway."""

import dataclasses
import math
from typing import Any, NamedTuple

import numpy as np

from fastmom.api import validation
from fastmom.api.block_means import block_median, mean_squares
from fastmom.api.data import Data, check_data
from fastmom.api.estimators import estimator_name, passed_options
from fastmom.api.mom_driver import Setting, drive, fit_setting, warm_path
from fastmom.api.result import Fit, check_converged
from fastmom.api.row_weights import restore_rows
from fastmom.jit import Array
from fastmom.solvers.mom.blocking import chosen_count, thinned_count
from fastmom.solvers.mom.planning import ROUGH_TOL, choose_plan, plan_for
from fastmom.solvers.mom.problem import Problem, pilot_problem
from fastmom.solvers.options import MOM, Options
from fastmom.solvers.standardize import Response
from fastmom.solvers.tuning import MIN_BLOCKS, block_count

# The default penalties halve every two steps, from twice the theory's for one effect. They go
# further down where there are more rows than columns, and no risk of an exact fit.
TOP, WIDE_STEPS, TALL_STEPS = 2.0, 7, 15
PATIENCE = 2  # they end after so many that do not improve on the best
FOLD_ITERATIONS = 200  # only a penalty weak enough to overfit needs more
PARTITIONS = 4  # a score is a mean over this many draws of its blocks


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CrossValidatedFit(Fit):
    """The fit on all rows at the best `alpha` and `n_blocks`, with the table that chose them."""

    alphas: Array  # descending
    block_counts: Array
    scores: Array  # by block count and penalty: the root MOM of the held-out squared errors


class _Folds(NamedTuple):
    """Folds are lists of rows, so X is not copied."""

    problem: Problem
    response: Response
    options: Options
    fold: Array  # of each row
    orders: list[Array]  # of the rows that are scored
    score_blocks: int

    def score(self, residual: Array) -> float:
        weights, count = self.problem.sample_weight, self.score_blocks
        medians = [
            block_median(*mean_squares(residual, weights, order, count)) for order in self.orders
        ]
        return math.sqrt(np.mean(medians)) * self.response.scale

    def scores(self, alphas: Array, count: int, patience: float) -> list[float]:
        """The score at each penalty, until `patience` of them in a row are not the best."""
        problem, response, options, folds = self.problem, self.response, self.options, self.fold
        paths, n = {}, len(folds)
        for k in np.unique(folds):
            rows = np.flatnonzero(folds != k)
            share = thinned_count(count, len(rows), n, MIN_BLOCKS)
            plan = plan_for(problem, response, options, rows, share, 1, math.nan)
            tol = max(plan.tol, ROUGH_TOL * (share > 1))
            plan = plan._replace(tol=tol, max_iter=options.max_iter or FOLD_ITERATIONS)
            paths[k] = warm_path(problem, plan, alphas, response)
        scores, residual = [], np.empty(n)
        for step, outcomes in enumerate(zip(*paths.values())):
            for k, outcome in zip(paths, outcomes):
                np.copyto(residual, outcome.residual, where=folds == k)
            scores.append(self.score(residual))
            if step - np.argmin(scores) >= patience and min(scores) < scores[0]:
                break
        return scores


def _split(
    problem: Problem, response: Response, options: Options, n_folds: int, fraction: float
) -> _Folds:
    """The caller's blocks go into folds whole. Gross rows and bad blocks are not scored."""
    rng, n, labels = np.random.default_rng(options.seed), len(problem.y), problem.labels
    units = np.unique(labels, return_inverse=True)[1] if len(labels) else np.arange(n)
    folds = (rng.permutation(units.max() + 1) % n_folds)[units]
    scored = np.flatnonzero(~problem.unfit)
    orders = [rng.permutation(scored) for _ in range(PARTITIONS)]
    return _Folds(
        problem, response, options, folds, orders, block_count(len(scored), 1, 1, fraction)
    )


def _default_alphas(setting: Setting, options: Options) -> Array:
    """A grid around the theory's penalty, for the factors of `Setting.in_callers_units`."""
    options = options._replace(sparsity=0 if options.ranked else 1)
    problem = setting.problem(options)
    loss = choose_plan(problem, setting.response, options).loss
    steps = np.arange(TALL_STEPS if problem.size > 2 * len(problem.start) else WIDE_STEPS)
    return TOP * loss.alpha * (1.0 if loss.root else setting.response.scale) * 2.0 ** (-steps / 2)


def _table(
    setting: Setting, options: Options, alphas: Array, counts: list[int], own: bool, n_folds: int
) -> tuple[list[int], Array]:
    """The block counts and the scores. Unless the grid is the caller's `own`, it may end early.

    With nothing of the caller's to compare, many rows are first thinned to a sample.
    """
    whole, fraction = setting.problem(options), np.nan_to_num(options.max_outlier_fraction)
    problem = whole if own or counts else pilot_problem(whole, options.seed)
    n, m, d = len(whole.y), len(problem.y), len(whole.start)
    sparsity = int(np.count_nonzero(setting.start.coef)) or 1
    counts = counts or [
        chosen_count(whole, options._replace(max_outlier_fraction=math.nan), sparsity)
    ]
    folds = _split(problem, setting.response, options, n_folds, fraction)
    patience, rows = math.inf if own or len(counts) > 1 else PATIENCE, []
    for count in counts:
        share = thinned_count(count, m, n, block_count(m, d, sparsity, 0.0))
        rows.append(folds.scores(alphas * math.sqrt(n / m), share, patience))
    return counts, np.array(rows)


def _block_counts(value: Any, data: Data) -> list[int]:
    if value is None:
        return []
    if len(data.blocks):
        raise ValueError("give blocks or n_blocks, not both: each sets the number of blocks")
    counts = [value] if np.ndim(value) == 0 else list(value)
    if not counts:
        raise ValueError("n_blocks is empty")
    return sorted({validation.integer(count, "n_blocks", 1, data.n) for count in counts})


def _own_alphas(alphas: Any) -> Array:
    alphas = np.atleast_1d(validation.real_array(alphas, "alphas"))
    alphas = np.sort(validation.vector(alphas, "alphas"))[::-1].copy()
    if alphas[-1] < 0:
        raise ValueError(f"alphas must not be negative, got {alphas[-1]}")
    return alphas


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
    blocks: Any = None,
    **keywords: Any,
) -> CrossValidatedFit:
    """Choose a MOM `estimator`'s penalty and block count by held-out error, and fit it.

    `alphas` are in the caller's units; by default they follow the columns' scales. `n_blocks` is
    a count or several; by default as few as the gross rows allow. A candidate's score is a median
    of block means of its squared held-out errors. It leaves out the gross rows, and withstands a
    further share `max_outlier_fraction`. The caller's `blocks` are held out whole. The other
    keywords are the estimator's.
    """
    data, estimator = check_data(X, y, sample_weight, blocks), estimator_name(estimator, [MOM])
    for name in ("alpha", "sparsity"):
        if name in keywords:
            raise TypeError(f"cross_validate takes no argument {name!r}: it chooses from `alphas`")
    if data.n < 2:
        raise ValueError("X needs at least 2 rows for cross-validation")
    n_folds, counts = validation.integer(n_folds, "n_folds", 2), _block_counts(n_blocks, data)
    own = None if alphas is None else _own_alphas(alphas)
    keywords.update(max_outlier_fraction=max_outlier_fraction, alpha=None if own is None else 1.0)
    options = passed_options(estimator, data, **keywords)

    def job(setting: Setting) -> CrossValidatedFit:
        grid = _default_alphas(setting, options) if own is None else own
        given = setting.in_callers_units(options)
        tried, scores = _table(setting, given, grid, counts, own is not None, n_folds)
        row, column = np.unravel_index(scores.argmin(), scores.shape)
        best = given._replace(
            alpha=float(grid[column]),
            n_blocks=0 if len(data.blocks) else tried[row],
            max_outlier_fraction=math.nan,
        )
        fit = restore_rows(fit_setting(estimator, data, setting, best), data)
        grid = grid[: scores.shape[1]]
        return CrossValidatedFit(
            **vars(fit), alphas=grid, block_counts=np.array(tried), scores=scores
        )

    fit = drive(job, data, n_threads, options)
    check_converged(fit.converged, estimator)
    return fit
