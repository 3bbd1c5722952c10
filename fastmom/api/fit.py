"""`fit`: the one call with nothing to tune."""

import functools
from collections.abc import Set
from typing import Any

import numpy as np

from fastmom.api import validation
from fastmom.api.data import Data, check_data, run
from fastmom.api.fit_blocks import fit_by_blocks
from fastmom.api.options import CHECKS
from fastmom.api.result import Fit, check_status, to_fit
from fastmom.api.row_weights import restore_rows
from fastmom.jit import Array, frozen
from fastmom.solvers.options import Options
from fastmom.solvers.robust.pipeline import fit_source
from fastmom.solvers.status import NOT_CONVERGED, OK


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
    X : (n, d) array, frame or SciPy sparse matrix
    y : (n,) array
    fit_intercept : whether to fit an unpenalised intercept
    random_state : a seed; the same data and seed give the same bits
    n_threads : threads for a large problem, or -1 for every core
    keep : columns that are always in the model, unpenalised: indices, a mask or a frame's names
    max_sparsity : the most non-zero coefficients, `keep` included
    coef_init : coefficients to start from, beside the library's own starts
    sample_weight : (n,) non-negative weights; only their ratios matter, and 0 removes a row
    blocks : (n,) labels of batches, such as sites; any that contradict the rest are dropped

    Returns
    -------
    Fit, whose `mom` is the raw MOM estimate and whose `trusted` flags the rows of the refit.
    """
    data = check_data(X, y, sample_weight, blocks)
    options = fit_options(
        data.d, fit_intercept, random_state, keep, max_sparsity, coef_init, data.names
    )
    by_row = functools.partial(_fit_rows, options=options, n_threads=n_threads)
    result = restore_rows(fit_by_blocks(by_row, data, options, n_threads), data)
    check_status(OK if result.converged else NOT_CONVERGED, "fit")
    return result


def _fit_rows(data: Data, options: Options, n_threads: int) -> Fit:
    (solution, trusted, _, _), mom = run(fit_source, data, n_threads, data.attach(options))
    if solution.status != NOT_CONVERGED:
        check_status(solution.status, "fit", data=data)
    raw = to_fit("mom_sqrt_lasso", mom, data.names)
    return to_fit("fit", solution, data.names, mom=raw, trusted=trusted)


def fit_options(
    n_cols: int,
    fit_intercept: Any = True,
    random_state: Any = 0,
    keep: Any = None,
    max_sparsity: Any = None,
    coef_init: Any = None,
    names: tuple[str, ...] | None = None,
) -> Options:
    """Check the keywords of `fit`. The columns to keep get a `penalty_factor` of 0."""
    given = {}
    if max_sparsity is not None:
        given["max_sparsity"] = CHECKS["max_sparsity"](max_sparsity, "max_sparsity", n_cols)
    if coef_init is not None:
        given["coef_init"] = CHECKS["coef_init"](coef_init, "coef_init", n_cols)
    if keep is not None:
        kept = _kept_columns(keep, n_cols, names)
        if kept.sum() > given.get("max_sparsity", n_cols):
            raise ValueError(f"keep has {kept.sum()} columns but max_sparsity is {max_sparsity}")
        given["penalty_factor"] = frozen(1.0 - kept)
    return Options(
        validation.flag(fit_intercept, "fit_intercept"), validation.seed(random_state), **given
    )


def _kept_columns(keep: Any, n_cols: int, names: tuple[str, ...] | None) -> Array:
    """A mask, from a mask, indices or names."""
    keep = list(keep) if isinstance(keep, Set) else validation.unmasked(keep, "keep")
    items = np.atleast_1d(np.array(keep, object))
    if items.ndim != 1:
        raise ValueError(f"keep must be one-dimensional, got shape {items.shape}")
    if len(items) and all(isinstance(item, bool | np.bool_) for item in items):
        return validation.vector(items, "keep", n_cols) != 0
    mask = np.zeros(n_cols, np.bool_)
    for item in items.tolist():
        if not isinstance(item, str):
            mask[validation.integer(item, "each index in keep", -n_cols, n_cols - 1)] = True
        elif item in (names or ()):
            mask |= np.array(names) == item
        else:
            raise ValueError(f"keep names the column {item!r}, which X does not have")
    return mask
