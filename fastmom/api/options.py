"""From the keywords of a named estimator to checked `Options`."""

from collections.abc import Callable
from typing import Any

from fastmom.api import validation
from fastmom.jit import Array, frozen
from fastmom.solvers.options import Options


def _non_negative(value: Any, name: str, n_cols: int) -> Array:
    values = validation.vector(value, name, n_cols)
    if values.min() < 0:
        raise ValueError(f"{name} must not be negative, got {values.min()}")
    return frozen(values)


def _sorted_weights(value: Any, name: str, n_cols: int) -> Array:
    weights = _non_negative(value, name, n_cols)
    if (weights[1:] > weights[:-1]).any():
        raise ValueError(f"{name} must be non-increasing")
    return weights


# By field of `Options`: (value, name, columns of X) -> the checked value.
CHECKS: dict[str, Callable[[Any, str, int], Any]] = {
    "alpha": lambda value, name, d: validation.number(value, name),
    "sparsity": lambda value, name, d: validation.integer(value, name, 1, d),
    "max_sparsity": lambda value, name, d: validation.integer(value, name, 1),
    "sigma": lambda value, name, d: validation.number(value, name),
    "penalty_factor": _non_negative,
    "penalty_weights": _sorted_weights,
    "coef_init": lambda value, name, d: frozen(validation.vector(value, name, d)),
    "max_iter": lambda value, name, d: validation.integer(value, name, 1),
    "tol": lambda value, name, d: validation.number(value, name),
}

_COMMON = frozenset({"alpha", "sparsity", "penalty_factor", "coef_init", "max_iter", "tol"})
# What each estimator takes, besides `fit_intercept`, `random_state` and `n_threads`.
KEYWORDS = {
    "lasso": _COMMON | {"max_sparsity", "sigma"},
    "sqrt_lasso": _COMMON | {"max_sparsity"},
    "slope": _COMMON | {"penalty_weights", "sigma"},
    "sqrt_slope": _COMMON | {"penalty_weights"},
    # `mom_options` checks the keywords that only these two have.
    "mom_lasso": _COMMON | {"max_sparsity", "penalty_weights", "sigma"},
    "mom_sqrt_lasso": _COMMON | {"max_sparsity", "penalty_weights"},
}


def check_options(
    estimator: str, n_cols: int, fit_intercept: Any = True, random_state: Any = 0, **keywords: Any
) -> Options:
    """Check the keywords of the estimator with this name. None stands for "not given"."""
    if estimator not in KEYWORDS:
        raise ValueError(f"estimator must be one of {', '.join(KEYWORDS)}, got {estimator!r}")
    given = {}
    for name, value in keywords.items():
        if name not in KEYWORDS[estimator]:
            raise TypeError(f"{estimator} takes no argument {name!r}")
        if value is not None:
            given[name] = CHECKS[name](value, name, n_cols)
    if "alpha" in given and "sparsity" in given:
        raise ValueError("give alpha or sparsity, not both: sparsity sets the penalty")
    if "penalty_weights" in given and "sparsity" in given and not estimator.startswith("mom"):
        raise ValueError("give penalty_weights or sparsity, not both: sparsity sets the weights")
    fit_intercept = validation.flag(fit_intercept, "fit_intercept")
    return Options(fit_intercept, validation.seed(random_state), **given)
