"""From the Python values of an estimator's keywords to checked `Options`."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastmom.api import validation
from fastmom.api.column_choice import column_indices, in_column_order
from fastmom.api.data import Data
from fastmom.api.labels import count_labels, encode
from fastmom.jit import Array, frozen
from fastmom.solvers.option_checks import find_fault
from fastmom.solvers.options import ESTIMATORS, FIELDS, KINDS, NO_VALUES, SOLVERS, Options

_SMALLEST = -(2**63)
# None is "not given", except that it is no flag, and asks for a fresh seed.
_DEFAULTS = {
    name: Options._field_defaults[FIELDS.get(name, name)] if kind in ("flag", "seed") else None
    for name, kind in KINDS.items()
}


class Shape(NamedTuple):
    """All that the keywords need to know of the data."""

    n_rows: int
    n_cols: int
    n_labels: int = 0  # of the caller's blocks
    names: tuple[str, ...] | None = None


def _real(value: Any, name: str, shape: Shape) -> float:
    value = validation.real(value, name)
    return -1.0 if math.isnan(value) else value


def _by_column(value: Any, name: str, shape: Shape) -> Array:
    return frozen(validation.vector(in_column_order(value, name, shape.names), name, shape.n_cols))


def _by_rank(value: Any, name: str, shape: Shape) -> Array:
    if isinstance(value, str) and value == "auto":
        return NO_VALUES
    return frozen(validation.vector(value, name, shape.n_cols))


def _labels(value: Any, name: str, shape: Shape) -> Array:
    """From a label for each column, or from lists of column indices."""
    value, d = validation.unmasked(in_column_order(value, name, shape.names), name), shape.n_cols
    if isinstance(value, list | tuple) and len(value) and all(np.ndim(v) == 1 for v in value):
        columns = validation.vector(np.concatenate(value), name)
        if not np.array_equal(np.sort(columns), np.arange(d)):
            raise ValueError(f"{name} must list each of the {d} columns exactly once")
        value = np.repeat(np.arange(len(value)), [len(v) for v in value])[np.argsort(columns)]
    codes = encode(value, name)[1]
    return codes.ravel() if codes.shape in ((d,), (d, 1)) else frozen(np.full(1, -1))


def _kept(value: Any, name: str, shape: Shape) -> Array:
    factors = np.ones(shape.n_cols)
    factors[column_indices(value, name, shape.n_cols, shape.names)] = 0.0
    return frozen(factors)


# By kind: (value, keyword, shape) -> the field. What would read as "not given" becomes negative.
_CONVERTERS: dict[str, Callable[[Any, str, Shape], Any]] = {
    "flag": lambda value, name, _: validation.flag(value, name),
    "count": lambda value, name, _: validation.integer(value, name, _SMALLEST) or -1,
    "real": _real,
    "by_column": _by_column,
    "by_rank": _by_rank,
    "labels": _labels,
    "kept": _kept,
    "solver": lambda value, name, _: SOLVERS.index(value) if str(value) in SOLVERS else -1,
    "seed": lambda value, name, _: validation.seed(value),
}


def check_options(estimator: str, shape: Shape, **keywords: Any) -> Options:
    """Convert and judge keywords of this estimator."""
    fields = {
        FIELDS.get(name, name): _CONVERTERS[KINDS[name]](value, name, shape)
        for name, value in keywords.items()
        if value is not _DEFAULTS[name]
    }
    if not (fields or shape.n_labels):  # the usual call, where each microsecond shows
        return ESTIMATORS[estimator]
    if "penalty_weights" in fields:
        fields["ranked"] = True
    options = ESTIMATORS[estimator]._replace(**fields)
    if fault := find_fault(options, shape.n_rows, shape.n_cols, shape.n_labels):
        value = keywords.get(fault.split()[0])
        got = "" if value is None else f", got {value!s:.60}"
        raise ValueError(fault.format(**shape._asdict()) + got)
    return options


def options_for(estimator: str, data: Data, **keywords: Any) -> Options:
    """`check_options`, with the weights and the blocks of `data`."""
    shape = Shape(data.n, data.d, count_labels(data.blocks), data.names)
    return data.attach(check_options(estimator, shape, **keywords))
