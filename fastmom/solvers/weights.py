"""Row weights. A row of weight 0 is removed before a solver runs, and scored afterwards."""

import math
from typing import NamedTuple

import numpy as np

from fastmom.jit import SERIAL, Array, frozen, kernel, routine
from fastmom.jit.records import replaced
from fastmom.solvers import status
from fastmom.solvers.design import Source, raw_design, take_rows
from fastmom.solvers.indices import picked
from fastmom.solvers.least_squares import residual_of
from fastmom.solvers.solution import LARGEST_SCORE, OUTLIER_CUTOFF, Solution, failure

# A weight this far below the largest counts as 0, so that no ratio of weights overflows.
NEGLIGIBLE = 1e-200


class Sample(NamedTuple):
    """Rows of a problem. The arrays are read-only."""

    source: Source
    y: Array
    sample_weight: Array  # empty for equal weights
    blocks: Array  # a label for each row, or empty


@kernel
def weights_status(weights: Array, n_rows: int) -> int:
    """OK if there are none, or one for each row: finite, non-negative and not all 0."""
    valid, largest = True, 0.0
    for weight in weights:
        valid, largest = valid and 0.0 <= weight < math.inf, max(largest, weight)
    if not valid:
        return status.BAD_PARAMETER
    return (
        status.OK if len(weights) == 0 or (len(weights) == n_rows and largest) else status.BAD_SHAPE
    )


@routine
def subsample(sample: Sample, rows: Array) -> Sample:
    """A copy of some rows; see `take_rows`."""
    return Sample(
        take_rows(sample.source, rows),
        frozen(picked(sample.y, rows)),
        frozen(picked(sample.sample_weight, rows)),
        frozen(picked(sample.blocks, rows)),
    )


@routine
def positive_part(sample: Sample) -> tuple[Sample, Array]:
    """The rows of positive weight, and their indices; no indices if that is all of them."""
    weights, rows, count = sample.sample_weight, np.empty(len(sample.sample_weight), np.int64), 0
    largest, equal = weights.max() if len(weights) else 1.0, True
    for i in range(len(weights)):
        if weights[i] / largest > NEGLIGIBLE:
            rows[count], count, equal = i, count + 1, equal and weights[i] == largest
    kept = frozen(rows[: count if count < len(weights) else 0])
    part = subsample(sample, kept) if len(kept) else sample
    return replaced(part, "sample_weight", weights[:0]) if equal else part, kept


@routine
def with_all_rows(solution: Solution, sample: Sample, rows: Array) -> Solution:
    """A solution on some `rows` of `sample`, with the others scored as new rows are."""
    n, coef = len(sample.y), solution.coef
    if len(rows) == 0:
        return solution
    if solution.status > status.NOT_CONVERGED:
        return failure(n, len(coef), solution.status)
    design = raw_design(sample.source, SERIAL, np.zeros(1, np.bool_))
    score, outliers = residual_of(design, sample.y, coef, solution.intercept), np.empty(n, np.bool_)
    for i in range(n):
        size = abs(score[i]) / solution.score_scale
        score[i] = size if size < LARGEST_SCORE else LARGEST_SCORE  # NaN too
        outliers[i] = score[i] > OUTLIER_CUTOFF
    for k in range(len(rows)):
        score[rows[k]], outliers[rows[k]] = solution.outlier_score[k], solution.outliers[k]
    return replaced(replaced(solution, "outlier_score", score), "outliers", outliers)


@routine
def relative_weights(weights: Array) -> Array:
    """Positive weights, scaled to a mean of 1. An empty array stays empty."""
    out, largest, total = np.empty(len(weights)), weights.max() if len(weights) else 1.0, 0.0
    for weight in weights:
        total += weight / largest
    for i in range(len(weights)):
        out[i] = weights[i] / largest * (len(weights) / total)
    return out
