"""A range of problems from a batch, solved one after another into the batch's arrays."""

from typing import Any, NamedTuple

import numpy as np

from fastmom.jit import Array, frozen, routine
from fastmom.solvers import status
from fastmom.solvers.design import Source, dense_source, raw_design, take_rows
from fastmom.solvers.estimators import prepare, solve
from fastmom.solvers.solution import Solution, failure


class Outputs(NamedTuple):
    """An entry per problem; problem i has `starts[i]:starts[i + 1]` of the two last arrays."""

    coef: Array
    intercept: Array
    sigma: Array
    alpha: Array
    n_iter: Array
    status: Array
    starts: Array
    outliers: Array
    outlier_score: Array


@routine
def store(solution: Solution, i: int, out: Outputs) -> None:
    out.intercept[i], out.sigma[i], out.alpha[i] = (
        solution.intercept,
        solution.sigma,
        solution.alpha,
    )
    out.n_iter[i], out.status[i] = solution.n_iter, solution.status
    for j in range(len(solution.coef)):
        out.coef[i, j] = solution.coef[j]
    for k in range(len(solution.outliers)):
        out.outliers[out.starts[i] + k] = solution.outliers[k]
        out.outlier_score[out.starts[i] + k] = solution.outlier_score[k]


@routine
def prepare_shared(source: Source, stop: Array, options: Any) -> Any:
    return prepare(raw_design(source, None, stop), options, None)


@routine
def solve_shared(prepared: Any, Y: Array, options: Any, first: int, out: Outputs) -> None:
    """Problem `first + k` has the prepared X and the response `Y[k]`."""
    for k in range(len(Y)):
        if not prepared.design.stop[0]:
            store(solve(prepared, Y[k], options), first + k, out)


@routine
def solve_separate(
    source: Source,
    Y: Array,
    rows: Array,
    stop: Array,
    options: Any,
    first: int,
    last: int,
    out: Outputs,
) -> None:
    """Problems with an X each: the i-th of a row-major stack, or else some `rows` of one dense X.

    `source` has the shape of one X. `Y` has a row for each problem, or one for all.
    """
    values, _, _, _, n, d = source
    for i in range(first, last):
        if stop[0]:
            return
        y = Y[i % len(Y)]
        if out.starts[i] == out.starts[i + 1]:
            store(failure(0, d, status.BAD_SHAPE), i, out)
            continue
        if len(rows):
            chosen = rows[out.starts[i] : out.starts[i + 1]]
            own, picked = take_rows(source, chosen), np.empty(len(chosen))
            for k in range(len(chosen)):
                picked[k] = y[chosen[k]]
            y = frozen(picked)
        else:
            own = dense_source(values[i * n * d : (i + 1) * n * d], True, n, d)
        store(solve(prepare_shared(own, stop, options), y, options), i, out)
