"""From the keywords of a MOM estimator to checked `MomOptions`."""

import math
from typing import Any

import numpy as np

from fastmom.api import validation
from fastmom.api.data import Data
from fastmom.api.labels import encode
from fastmom.api.options import check_options
from fastmom.jit import Array
from fastmom.solvers.batches import count_blocks
from fastmom.solvers.mom.options import MomOptions
from fastmom.solvers.mom.rules import SOLVERS

# By estimator: whether it has the square-root loss.
MOM_ESTIMATORS = {"mom_lasso": False, "mom_sqrt_lasso": True}


def _solver(value: Any) -> int:
    if not isinstance(value, str) or value not in SOLVERS:
        raise ValueError(f"solver must be one of {', '.join(SOLVERS)}, got {value!r}")
    return SOLVERS.index(value)


def _labels(value: Any, n_cols: int) -> Array:
    """Labels in [0, d), from a label for each column or from lists of column indices."""
    if isinstance(value, list | tuple) and len(value) and all(np.ndim(v) == 1 for v in value):
        columns = validation.vector(np.concatenate(value), "groups")
        if not np.array_equal(np.sort(columns), np.arange(n_cols)):
            raise ValueError(f"groups must list each of the {n_cols} columns exactly once")
        value = np.repeat(np.arange(len(value)), [len(v) for v in value])[np.argsort(columns)]
    labels = encode(value, "groups")[1]
    if labels.shape != (n_cols,):
        raise ValueError(
            f"groups must have a label for each of {n_cols} columns, got {value!r:.60}"
        )
    return labels


# By field of `MomOptions`: (value, name, rows of X, columns of X) -> the checked value.
_CHECKS: dict[str, Any] = {
    "n_blocks": lambda value, name, n, d: validation.integer(value, name, 1, n),
    "max_outlier_fraction": lambda value, name, n, d: validation.number(value, name, 0.0, 0.5),
    "sigma_max": lambda value, name, n, d: validation.number(value, name),
    "solver": lambda value, name, n, d: _solver(value),
    "window": lambda value, name, n, d: validation.integer(value, name, 1, n),
    "shuffle": lambda value, name, n, d: validation.flag(value, name),
    "average": lambda value, name, n, d: validation.flag(value, name),
    "positive": lambda value, name, n, d: validation.flag(value, name),
    "groups": lambda value, name, n, d: _labels(validation.unmasked(value, name), d),
}


def check_mom_options(estimator: str, n_rows: int, n_cols: int, **keywords: Any) -> MomOptions:
    """Check the keywords of the MOM estimator with this name. None stands for "not given"."""
    if not isinstance(estimator, str) or estimator not in MOM_ESTIMATORS:
        raise ValueError(f"estimator must be one of {', '.join(MOM_ESTIMATORS)}, got {estimator!r}")
    root, given = MOM_ESTIMATORS[estimator], {}
    for name, check in _CHECKS.items():
        if (value := keywords.pop(name, None)) is not None:
            given[name] = check(value, name, n_rows, n_cols)
    weights = keywords.get("penalty_weights")
    if isinstance(weights, str) and weights == "auto":
        del keywords["penalty_weights"]
    if "sigma_max" in given and not root:
        raise TypeError(f"{estimator} takes no argument 'sigma_max'")
    if "n_blocks" in given and "max_outlier_fraction" in given:
        raise ValueError(
            "give n_blocks or max_outlier_fraction, not both: the second sets the first"
        )
    if "groups" in given and weights is not None:
        raise ValueError("give groups or penalty_weights, not both: each picks a norm")
    if given.get("window", 0) > given.get("n_blocks", n_rows):
        raise ValueError(f"window must be at most n_blocks, got {given['window']}")
    common = check_options(estimator, n_cols, **keywords)
    return MomOptions(common, root, ranked=weights is not None, **given)


def mom_options_for(estimator: str, data: Data, **keywords: Any) -> MomOptions:
    """`check_mom_options`, with the weights and the blocks of `data`."""
    options = check_mom_options(estimator, data.n, data.d, **keywords)
    if len(data.blocks):
        check_with_blocks(options, count_blocks(data.blocks))
    return options._replace(common=data.attach(options.common))


def check_with_blocks(options: MomOptions, count: int) -> None:
    """Refuse what contradicts `count` blocks of the caller's own."""
    if options.n_blocks or not math.isnan(options.max_outlier_fraction):
        name = "n_blocks" if options.n_blocks else "max_outlier_fraction"
        raise ValueError(f"give blocks or {name}, not both: each sets the number of blocks")
    if options.window > count:
        raise ValueError(f"window must be at most the number of blocks, got {options.window}")
