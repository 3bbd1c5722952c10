"""Lepski's rule around any estimator that takes a sparsity."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastmom.api import validation
from fastmom.api.data import check_data, run
from fastmom.api.estimators import estimator_name, named_estimator
from fastmom.api.options import options_for
from fastmom.api.result import check_status
from fastmom.jit import Array
from fastmom.solvers.convex.estimators import convex_columns
from fastmom.solvers.convex.scaling import plain_response
from fastmom.solvers.design import Source, raw_design
from fastmom.solvers.options import CONVEX, ESTIMATORS, MOM, Options
from fastmom.solvers.standardize import standardize_columns
from fastmom.solvers.tuning import lepski_choice, sparsity_grid


def lepski(
    estimator: str | Callable[..., Any],
    X: Any,
    y: Any,
    max_sparsity: int | None = None,
    *,
    sample_weight: Any = None,
    **keywords: Any,
) -> Any:
    """Call `estimator(X, y, sparsity=s, **keywords)` for s = 1, 2, 4, … and return one result.

    It is the first from which on each agrees with the one before within the minimax rate: section
    4.2 of Finocchio, Derumigny and Proksch. A result is anything with `coef` and `sigma`, or the
    pair of them. Coefficients are compared on the columns' scales. `sample_weight` is passed on.
    """
    if not callable(estimator):
        estimator = named_estimator(estimator_name(estimator, (CONVEX, MOM)))
    data = check_data(X, y, sample_weight)
    if sample_weight is not None:
        keywords["sample_weight"] = sample_weight
    # The caller's own estimator gets the robust scales of `fit`.
    name = next((name for name in ESTIMATORS if estimator is named_estimator(name)), "fit")
    shared = {key: keywords[key] for key in ("fit_intercept", "random_state") if key in keywords}
    options = options_for(name, data, max_sparsity=max_sparsity, **shared)
    column_scales, y_scale = run(_scales, data, 1, options)
    size = data.effective_size()
    grid = sparsity_grid(size, data.d, 0, options.max_sparsity)
    results = [estimator(X, y, sparsity=int(sparsity), **keywords) for sparsity in grid]
    coefs, sigmas = map(np.array, zip(*(_coef_and_sigma(result, data.d) for result in results)))
    unit = sigmas.max() or y_scale  # the rule has no units, and this keeps its squares in range
    return results[lepski_choice(grid, coefs / unit * column_scales, sigmas / unit, size)]


def _scales(
    source: Source, y: Array, threads: int, stop: Array, options: Options
) -> tuple[Array, float]:
    design = raw_design(source, threads, stop)
    if options.family == CONVEX:
        columns = convex_columns(design, options)
    else:
        columns = standardize_columns(design, options.fit_intercept, options.seed)
    response = plain_response(y, options.fit_intercept, options.sample_weight)
    check_status(columns.status or response.status)
    inverse = columns.design.Z.inv_scale
    return np.divide(1.0, inverse, out=np.zeros_like(inverse), where=inverse > 0), response.scale


def _coef_and_sigma(result: Any, n_cols: int) -> tuple[Array, float]:
    if hasattr(result, "coef") and hasattr(result, "sigma"):
        result = result.coef, result.sigma
    if not isinstance(result, tuple) or len(result) != 2:
        raise TypeError("estimator must return (coef, sigma), or an object with those attributes")
    coef = validation.vector(result[0], "the estimator's coef", n_cols)
    return coef, validation.number(result[1], "the estimator's sigma")
