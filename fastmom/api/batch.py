"""`fit_many`: thousands of problems in one call, with threads over the problems."""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np

from fastmom import guards
from fastmom.api import validation
from fastmom.api.alignment import check_aligned
from fastmom.api.batch_inputs import Batch, check_batch, check_batch_options
from fastmom.api.data import canonical_columns, thread_count, to_source
from fastmom.api.estimators import estimator_name
from fastmom.api.fits import ARRAYS, BY_ROW, Fits
from fastmom.api.frames import column_names
from fastmom.api.lazy import map_problems
from fastmom.api.options import Shape
from fastmom.api.result import check_converged, check_status
from fastmom.jit import Array, frozen
from fastmom.solvers import status
from fastmom.solvers.batch import (
    ByRow,
    Outputs,
    prepare_shared,
    solve_separate,
    solve_shared,
    store,
)
from fastmom.solvers.indices import picked
from fastmom.solvers.solution import failure

# Each thread gets about this many jobs, so that they end together. The longest job makes its
# hand-over negligible, while the progress bar still moves.
JOBS_PER_THREAD, MAX_JOB = 16, 128


def fit_many(
    X: Any,
    Y: Any,
    *,
    rows: Any = None,
    estimator: str | Callable[..., Any] = "fit",
    n_threads: int = 1,
    progress: bool = False,
    sample_weight: Any = None,
    blocks: Any = None,
    **keywords: Any,
) -> Fits:
    """Solve m problems. Each gets the result of `estimator` on it alone, at any thread count.

    Parameters
    ----------
    X, Y : an (n, d) X for all, dense or sparse, or an (m, n, d) stack; with an (m, n) Y.
        Dask arrays, chunked over the problems, give a lazy result: call its `compute()`.
    rows : with one X, each problem's row indices or mask, of any lengths. Y may then be one y.
    estimator : "fit" or a named estimator, which receives the other keywords
    n_threads : threads over the problems, or -1 for every core
    progress : whether to show a bar; needs tqdm
    sample_weight : weights for the rows of X: (n,) for all problems, or (m, n)
    blocks : labels for the rows, in the same shapes; for "fit" and the MOM estimators

    A problem with NaN or infinity, or with no rows of positive weight, gets a status and NaN, and
    spoils no other.
    """
    count, progress = thread_count(n_threads), validation.flag(progress, "progress")
    keywords["random_state"] = validation.seed(keywords.get("random_state", 0))
    lists = rows if isinstance(rows, list | tuple) else ()
    masks = [one for one in lists if str(getattr(one, "dtype", "")).startswith("bool")]
    check_aligned(X, Y=Y, sample_weight=sample_weight, blocks=blocks, rows=masks)
    names, estimator = column_names(X), estimator_name(estimator)
    if any(map(validation.is_lazy, (X, Y, rows, sample_weight, blocks))):
        if progress:
            raise ValueError("progress is for local batches: with Dask, use Dask's own bar")

        def options(n: int, d: int) -> Any:  # lazy blocks are counted as each problem is solved
            shape = Shape(n, d, 0 if blocks is None else n, names)
            return check_batch_options(estimator, shape, keywords)

        arrays = map_problems(_solve_chunk, X, Y, rows, sample_weight, blocks, options, n_threads)
        return Fits(**arrays, feature_names=names, estimator=estimator)
    batch = check_batch(X, Y, rows, sample_weight, blocks)
    checked = check_batch_options(estimator, batch.shape, keywords)
    fits = Fits(**_solve(batch, checked, count, progress), feature_names=names, estimator=estimator)
    n_slow = int(np.count_nonzero(fits.status == status.NOT_CONVERGED))
    check_converged(n_slow == 0, f"fit_many, in {n_slow} of {len(fits.status)} problems")
    return fits


def _solve_chunk(
    X: Any, Y: Any, rows: Any, sample_weight: Any, blocks: Any, options: Any, n_threads: int
) -> dict[str, Any]:
    """A task of Dask's. Here -1 threads stands for the worker's cores."""
    return _solve(
        check_batch(X, Y, rows, sample_weight, blocks), options, thread_count(n_threads), False
    )


def _solve(batch: Batch, options: Any, n_threads: int, progress: bool) -> dict[str, Any]:
    """The arrays of `Fits`."""
    m, d, total = len(batch.starts) - 1, batch.X.shape[-1], batch.starts[-1]
    shapes = {"coef": (m, d)} | dict.fromkeys(BY_ROW, (total,))
    arrays: dict[str, Any] = {name: np.empty(shapes.get(name, m), ARRAYS[name]) for name in ARRAYS}
    out = Outputs(starts=batch.starts, **arrays)
    stop, size = np.zeros(1, np.bool_), min(MAX_JOB, -(-m // (JOBS_PER_THREAD * n_threads)))
    solve_range = _range_solver(batch, options, stop, out)
    with contextlib.ExitStack() as stack:
        if progress:
            from tqdm.auto import tqdm

            bar = stack.enter_context(tqdm(total=m, unit="fit"))

        def job(first: int) -> int:
            solve_range(first, last := min(first + size, m))
            return last - first

        for count in guards.interruptible_map(job, range(0, m, size), stop, n_threads):
            if progress:
                bar.update(count)
    return arrays | {name: _by_problem(arrays[name], batch.starts) for name in BY_ROW}


def _range_solver(
    batch: Batch, options: Any, stop: Array, out: Outputs
) -> Callable[[int, int], None]:
    """A function that solves the problems from `first` up to `last`."""
    X, by_row, rows, starts, names = batch
    Y, weights, blocks = by_row
    if X.ndim == 2 and rows is None and weights.size == blocks.size == 0:
        prepared = guards.interruptible(lambda: prepare_shared(to_source(X), stop, options), stop)
        if prepared.status == status.X_NOT_FINITE:
            validation.check_finite(X if isinstance(X, np.ndarray) else X.tocoo(), "X", names)
        check_status(prepared.status)
        return lambda first, last: solve_shared(prepared, Y[first:last], options, first, out)
    rows = frozen(np.empty(0, np.int64)) if rows is None else rows
    if isinstance(X, np.ndarray) or batch.rows is None:
        flat = X if X.ndim == 2 else np.ascontiguousarray(X).reshape(-1, X.shape[-1])
        source = to_source(flat)._replace(n_rows=int(X.shape[-2]))
        return lambda first, last: solve_separate(
            source, by_row, rows, stop, options, first, last, out
        )
    compressed = canonical_columns(X).tocsr()

    def solve_sparse(first: int, last: int) -> None:
        for i in range(first, last):
            chosen = rows[starts[i] : starts[i + 1]]
            if len(chosen) == 0:
                store(failure(0, X.shape[1], status.BAD_SHAPE), i, out)
            elif not stop[0]:
                own = ByRow._make(
                    frozen(picked(lines[i % len(lines)], chosen))[None] for lines in by_row
                )
                source = to_source(compressed[chosen])
                solve_separate(source, own, rows[:0], stop, options, i, i + 1, out)

    return solve_sparse


def _by_problem(values: Array, starts: Array) -> Any:
    if np.ptp(np.diff(starts)):
        return np.split(values, starts[1:-1])
    return values.reshape(len(starts) - 1, starts[1])
