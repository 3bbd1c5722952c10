"""`fit`: the one call with nothing to tune."""

import functools
from typing import Any

import numpy as np

from fastmom.api.chunked.chunks import Chunks
from fastmom.api.chunked.pipeline import fit_chunks
from fastmom.api.data import Data, check_data, run, thread_count
from fastmom.api.fit_blocks import fit_by_blocks
from fastmom.api.options import Shape, check_options, options_for
from fastmom.api.prediction_errors import PLAUSIBLE_SCORE, quantile_table
from fastmom.api.result import Fit, check_converged, check_status, to_fit
from fastmom.api.row_weights import restore_rows
from fastmom.api.validation import is_lazy
from fastmom.solvers.options import Options
from fastmom.solvers.robust.pipeline import RobustFit, fit_source


def fit(
    X: Any,
    y: Any,
    fit_intercept: bool = True,
    random_state: Any = 0,
    n_threads: int = 1,
    *,
    keep: Any = None,
    max_sparsity: int | None = None,
    coef_init: Any = None,
    sample_weight: Any = None,
    blocks: Any = None,
) -> Fit:
    """Sparse linear regression that withstands bad rows and heavy tails, with nothing to tune.

    A search for the shortest description of y decides which rows are bad. The coefficients are
    least squares on the others, with weak effects shrunk by how doubtful they are.

    Parameters
    ----------
    X : (n, d) array, frame or SciPy sparse matrix; or a Dask array or frame, chunked by rows
    y : (n,) array
    fit_intercept : whether to fit an unpenalised intercept
    random_state : a seed; the same data and seed give the same bits
    n_threads : threads for a large problem, or -1 for every core
    keep : columns that are always in the model, unpenalised: indices, a mask or a frame's names
    max_sparsity : the most non-zero coefficients, `keep` included
    coef_init : coefficients to start from, beside the library's own starts
    sample_weight : (n,) non-negative weights; only their ratios matter, and 0 removes a row
    blocks : (n,) labels of batches, such as sites; any that contradict the rest are dropped.
        With Dask, "chunks" makes each chunk a batch.

    Returns
    -------
    Fit, whose `mom` is the raw MOM estimate and whose `trusted` flags the rows of the refit.
    With Dask its entries by row are lazy.
    """
    keywords = {
        "fit_intercept": fit_intercept,
        "random_state": random_state,
        "keep": keep,
        "max_sparsity": max_sparsity,
        "coef_init": coef_init,
    }
    if is_lazy(X):
        chunks = Chunks(X, y=y, sample_weight=sample_weight, blocks=blocks)
        options = check_options("fit", Shape(1, chunks.d, 0, chunks.names), **keywords)
        in_memory = functools.partial(_fit_data, keywords, thread_count(n_threads))
        result = fit_chunks(chunks, options, in_memory)
    else:
        result = _fit_data(keywords, n_threads, check_data(X, y, sample_weight, blocks))
    check_converged(result.converged, "fit")
    return result


def _fit_data(keywords: dict[str, Any], n_threads: int, data: Data) -> Fit:
    options = options_for("fit", data, **keywords)
    by_row = functools.partial(_fit_rows, options=options, n_threads=n_threads)
    return restore_rows(fit_by_blocks(by_row, data, options, n_threads), data)


def _fit_rows(data: Data, options: Options, n_threads: int) -> Fit:
    found, mom = run(fit_source, data, n_threads, data.attach(options))
    check_status(found.solution.status, data)
    raw = to_fit("mom_sqrt_lasso", mom, data.names)
    more = _statistics(found, data, options.fit_intercept)
    return to_fit("fit", found.solution, data.names, mom=raw, **more)


def _statistics(found: RobustFit, data: Data, centered: bool) -> dict[str, Any]:
    """The fields that only `fit` has."""
    solution, rows = found.solution, found.trusted
    plausible = rows | (solution.outlier_score <= PLAUSIBLE_SCORE)
    y, score, weights = data.y[rows], solution.outlier_score[rows], None
    y = (y - centered * y[0]) / solution.score_scale  # a huge mean would leave its rounding
    if len(data.sample_weight):
        shares = data.sample_weight[rows] / data.sample_weight[rows].max()
        root, weights = np.sqrt(shares), data.sample_weight[plausible]
        y, score = root * (y - centered * np.average(y, weights=shares)), root * score
    elif centered:
        y -= y.sum() / len(y)
    total = float(y.dot(y))  # under one score only if y is constant up to rounding
    return {
        "trusted": rows,
        "column_scale": found.column_scale,
        "r_squared": 1.0 - float(score.dot(score)) / total if total > 1.0 else None,
        "error_quantiles": quantile_table(found.held_out[plausible], weights),
    }
