"""A range of problems from a batch, solved one after another into the batch's arrays."""

from typing import Any, NamedTuple

from fastmom.jit import SERIAL, Array, routine
from fastmom.jit.records import replaced
from fastmom.solvers import status
from fastmom.solvers.design import Source, raw_design
from fastmom.solvers.estimators import prepare, solve, solve_sample
from fastmom.solvers.solution import Solution, failure
from fastmom.solvers.weights import Sample, subsample


class ByRow(NamedTuple):
    """Values for the rows of X. Each array has a line for every problem, or one for all."""

    Y: Array
    sample_weight: Array  # with no columns if it was not given
    blocks: Array  # likewise


class Outputs(NamedTuple):
    """An entry per problem; problem i has `starts[i]:starts[i + 1]` of the rows' arrays."""

    coef: Array
    intercept: Array
    sigma: Array
    alpha: Array
    n_iter: Array
    status: Array
    starts: Array
    outliers: Array
    outlier_score: Array
    score_scale: Array


@routine
def store(solution: Solution, i: int, out: Outputs) -> None:
    out.intercept[i], out.alpha[i] = solution.intercept, solution.alpha
    out.sigma[i], out.score_scale[i] = solution.sigma, solution.score_scale
    out.n_iter[i], out.status[i] = solution.n_iter, solution.status
    for j in range(len(solution.coef)):
        out.coef[i, j] = solution.coef[j]
    for k in range(len(solution.outliers)):
        out.outliers[out.starts[i] + k] = solution.outliers[k]
        out.outlier_score[out.starts[i] + k] = solution.outlier_score[k]


@routine
def prepare_shared(source: Source, stop: Array, options: Any) -> Any:
    return prepare(raw_design(source, SERIAL, stop), options, None)


@routine
def solve_shared(prepared: Any, Y: Array, options: Any, first: int, out: Outputs) -> None:
    """Problem `first + k` has the prepared X and the response `Y[k]`."""
    for k in range(len(Y)):
        if not prepared.design.stop[0]:
            store(solve(prepared, Y[k], options), first + k, out)


@routine
def solve_separate(
    source: Source,
    by_row: ByRow,
    rows: Array,
    stop: Array,
    options: Any,
    first: int,
    last: int,
    out: Outputs,
) -> None:
    """Problems that share no work on X. With `rows`, each has its stretch of them, of a dense X.

    `source` is one X, or a row-major stack with the shape of one.
    """
    values, size, d = source.values, source.n_rows * source.n_cols, source.n_cols
    for i in range(first, last):
        if stop[0]:
            return
        if out.starts[i] == out.starts[i + 1]:
            store(failure(0, d, status.BAD_SHAPE), i, out)
            continue
        own = source
        if len(values) > size:
            own = replaced(source, "values", values[i * size : (i + 1) * size])
        Y, weights, blocks = by_row
        sample = Sample(own, Y[i % len(Y)], weights[i % len(weights)], blocks[i % len(blocks)])
        if len(rows):
            sample = subsample(sample, rows[out.starts[i] : out.starts[i + 1]])
        store(solve_sample(sample, options, stop, None), i, out)
