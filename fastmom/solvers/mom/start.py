"""The robust start of every MOM caller, and what it learns about the rows.

The game is not convex: a tight group of bad rows, once fitted, has central scores and stays
fitted. So it starts from `fit`.
"""

import math

import numpy as np

from fastmom.jit import Array, frozen, linked, routine
from fastmom.jit.records import replaced
from fastmom.kernels.selection import select
from fastmom.kernels.sorting import argsort
from fastmom.solvers.block_verdict import Verdict, balanced_weights, judge_blocks, no_verdict
from fastmom.solvers.design import Design, rescaled
from fastmom.solvers.indices import picked, support_of
from fastmom.solvers.least_squares import leverages, regress, residual_of
from fastmom.solvers.mom.problem import Start, fit_weights
from fastmom.solvers.options import Options
from fastmom.solvers.robust.pipeline import fit_screened
from fastmom.solvers.robust.screen import column_variances, screen_rows
from fastmom.solvers.standardize import Columns, Response
from fastmom.solvers.status import NOT_CONVERGED
from fastmom.solvers.weights import relative_weights

# Noise may have heavy tails, but at most a share TAIL/t⁴ of it lies beyond t times the σ of the
# trusted rows. The least such constant is under 10 for Laplace, t₅ or exponential noise, and about
# 25 if that is uneven too. A tenth of the rows at 5σ gives 62.
TAIL = 50.0
OPPOSED = 1.5  # standard deviations of a sign test; noise passes both once in 200 times
MAJORITY = 0.5  # three votes in four: with many rows, a slight bias of `fit` passes the test too
USUAL_DEVIATIONS = 4.5  # median deviations: three standard deviations of a Gaussian
USUAL_RATIO = 2.0  # a size within this factor of the median is usual even if most are equal


@routine
def _fit(columns: Columns, y: Array, options: Options) -> tuple[Array, Array, Array]:
    """The standardised coefficients of `fit`, its residuals, and flags of the rows it left out."""
    fit = fit_screened(screen_rows(columns, options.fit_intercept), frozen(y), options)
    Z, found = columns.design.Z, fit.solution
    coef, intercept = np.zeros(Z.n_cols), found.intercept
    if found.status > NOT_CONVERGED or columns.design.stop[0]:
        return coef, y, np.zeros(len(y), np.bool_)
    for j in support_of(found.coef):
        coef[j], intercept = found.coef[j] / Z.inv_scale[j], intercept + found.coef[j] * Z.center[j]
    return coef, residual_of(columns.design, y, coef, intercept), ~fit.trusted


@routine
def _flag_unusual(row_size: Array, bad: Array, gross: Array) -> None:
    """A bad row of unusual size is gross at any residual: such rows can pull together."""
    logs, half = np.empty(len(bad)), len(bad) // 2
    center = math.log1p(select(row_size.copy(), half))
    for i in range(len(bad)):
        logs[i] = abs(math.log1p(row_size[i]) - center)
    reach = max(USUAL_DEVIATIONS * select(logs.copy(), half), math.log(USUAL_RATIO))
    for i in range(len(bad)):
        gross[i] |= bad[i] and logs[i] > reach


@routine
def _tail_length(residual: Array, weights: Array, bad: Array, suspects: Array) -> int:
    """How many of the `suspects`, which ascend in size, a law with four moments can explain."""
    squares, total, beyond = 0.0, 0.0, 0.0
    for i in range(len(bad)):
        if not bad[i]:
            squares, total = squares + weights[i] * residual[i] ** 2, total + weights[i]
    for i in suspects:
        beyond += weights[i]
    for k, i in enumerate(suspects):
        if beyond / len(bad) * residual[i] ** 4 > TAIL * (squares / total) ** 2:
            return k
        beyond -= weights[i]
    return len(suspects)


@routine
def _oppose_model(y: Array, residual: Array, tail: Array) -> bool:
    """Whether the rows as far out as `tail` lie below the fit where it is high, above where low.

    Noise does not, however skewed or uneven. Rows whose y has nothing to do with their x do. All
    such rows vote, since `fit` is quicker to distrust those that oppose it.
    """
    least, most = abs(residual[tail[len(tail) // 4]]), abs(residual[tail[-1]])
    fitted, votes, counts = np.empty(len(y)), np.zeros(2), np.zeros(2)
    for i in range(len(y)):
        fitted[i] = y[i] - residual[i]
    center = select(fitted, len(y) // 2)
    for i in range(len(y)):
        if least <= abs(residual[i]) <= most:
            high = int(y[i] - residual[i] > center)
            votes[high] += 1.0 if (residual[i] < 0.0) == high else -1.0
            counts[high] += 1.0
    opposed = True
    for side in range(2):
        opposed &= votes[side] > max(OPPOSED * math.sqrt(counts[side]), MAJORITY * counts[side])
    return opposed


@routine
def gross_rows(y: Array, residual: Array, row_size: Array, weights: Array, bad: Array) -> Array:
    """Those of the `bad` rows that are not just a tail of the noise. `weights` have mean 1.

    `fit` distrusts some of any heavy tail. Setting that aside would bias β and σ for good.
    """
    gross, flagged = np.zeros(len(y), np.bool_), support_of(bad)
    if len(flagged) == 0:
        return gross
    _flag_unusual(row_size, bad, gross)
    sizes, order = np.empty(len(flagged)), np.empty(len(flagged), np.int64)
    for k in range(len(flagged)):
        sizes[k] = abs(residual[flagged[k]])
    argsort(sizes, order)
    suspects = picked(flagged, order)
    n_tail = _tail_length(residual, weights, bad, suspects)
    is_tail = 2 * n_tail > len(suspects) and not _oppose_model(y, residual, suspects[:n_tail])
    for i in suspects[n_tail if is_tail else 0 :]:
        gross[i] = True
    return gross


@routine
def start_from(
    design: Design, y: Array, options: Options, coef: Array, gross: Array, verdict: Verdict
) -> Start:
    """Complete a start. A squared loss feels a column's deviation, not its robust scale."""
    Z, support, centered = design.Z, support_of(coef), options.fit_intercept
    unfit, used = gross.copy(), np.empty(len(y))
    for i in range(len(y)):
        unfit[i] |= len(verdict.bad) > 0 and verdict.bad[options.blocks[i]]
        used[i] = not unfit[i]
    if used.max() == 0.0:  # the blocks' verdict contradicts that on the rows
        unfit[:], used[:] = False, 1.0
    weights = fit_weights(options, unfit).copy()
    leverage = leverages(design, support, used, regress(design, support, y, used, centered))
    inv_scale, scaled = column_variances(design, weights, centered), np.empty(len(coef))
    for j in range(len(coef)):
        deviation = math.sqrt(inv_scale[j])
        scaled[j], inv_scale[j] = coef[j] * deviation, Z.inv_scale[j] / (deviation or math.inf)
    return Start(rescaled(design, Z.center, inv_scale), scaled, unfit, leverage, verdict)


@routine
def blank_start(design: Design, y: Array, options: Options) -> Start:
    """No coefficients, and trust in every row."""
    coef, gross = np.zeros(design.Z.n_cols), np.zeros(len(y), np.bool_)
    return start_from(design, y, options, coef, gross, no_verdict())


@linked
@routine
def find_start(columns: Columns, response: Response, options: Options) -> Start:
    """The start. It depends on no penalty, so a fit that is given its penalty back repeats."""
    design, y = columns.design, response.values
    labels, weights = options.blocks, options.sample_weight
    if len(labels):
        weights = balanced_weights(labels, weights)[0]
    none = weights[:0]
    plain = replaced(replaced(options, "penalty_factor", none), "coef_init", none)
    plain = replaced(replaced(plain, "max_sparsity", 0), "sample_weight", weights)
    coef, residual, bad = _fit(columns, y, plain)
    relative = relative_weights(weights) if len(weights) else np.ones(len(y))
    gross, verdict = gross_rows(y, residual, columns.row_size, relative, bad), no_verdict()
    if len(labels):
        support, centered = support_of(coef), options.fit_intercept
        verdict = judge_blocks(design, y, support, centered, labels, weights, ~gross, np.empty(0))
    return start_from(design, y, options, coef, gross, verdict)
