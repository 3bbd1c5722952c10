"""From the compiled values of an estimator's keywords to `Options`.

A value of the wrong type does not compile. One that would read as "not given", or that cannot be
converted, becomes negative, so that `find_fault` refuses it.
"""

import functools
import inspect
import math
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba import types

from fastmom.compiled.inputs import codes, run, vector
from fastmom.jit import Array, by_type, frozen, routine
from fastmom.solvers.estimators import TYPED
from fastmom.solvers.options import ESTIMATORS, FIELDS, KINDS, SOLVERS, Options

F = TypeVar("F", bound=Callable[..., Any])


@routine
def _count(value: int | None) -> int:
    if value is None:
        return 0
    return int(np.int64(1 * value)) or -1  # the product unwraps an optional


@routine
def _real(value: float | None) -> float:
    if value is None:
        return math.nan
    return 1.0 * value if value == value else -1.0


@routine
def _solver(name: str | None) -> int:
    if name is None:
        return 0
    for index, known in enumerate(SOLVERS):
        if name == known:
            return index
    return -1


@routine
def _by_column(values: Array | None) -> Array:
    if values is None:
        return vector(None)
    return vector(values) if 0 < len(values) == values.size else frozen(np.full(1, math.nan))


@routine
def _auto(word: str) -> Array:
    return frozen(np.full(int(word != "auto"), math.nan))


def _by_rank(values: Any) -> Array:
    return _auto(values) if isinstance(values, str) else _by_column(values)


@by_type(_by_rank, allocates=True)
def _by_rank_by_type(values: Any) -> Any:
    convert: Any = _auto if types.unliteral(values) == types.unicode_type else _by_column
    return lambda values: convert(values)


@routine
def _labels(groups: Array | None) -> Array:
    if groups is None:
        return codes(None)
    return codes(groups) if 0 < len(groups) == groups.size else frozen(np.full(1, -1))


def _is_mask(keep: Array) -> bool:
    return keep.dtype == np.bool_


@by_type(_is_mask)
def _is_mask_by_type(keep: Any) -> Any:
    answer = keep.dtype == types.boolean
    return lambda keep: answer


@routine
def _kept(keep: Array | None, n_cols: int) -> Array:
    if keep is None:
        return vector(None)
    factors, is_mask = np.ones(n_cols), _is_mask(keep)
    if is_mask and len(keep) not in (0, n_cols):
        return frozen(np.full(1, math.nan))
    for k, entry in enumerate(vector(keep)):
        if not (is_mask or -n_cols <= entry < n_cols):
            return frozen(np.full(1, math.nan))
        if entry or not is_mask:
            factors[k if is_mask else int(entry)] = 0.0
    return frozen(factors)


_NUMBER, _ANY_NUMBER = (types.Integer, types.Float), (types.Integer, types.Float, types.Boolean)
_TEXT = (types.UnicodeType, types.NoneType)
# By kind: the conversion, the types that it takes, and the element types of an array.
_CONVERTERS: dict[str, tuple[str, tuple[type, ...], tuple[type, ...]]] = {
    "flag": ("bool({})", (types.Boolean,), ()),
    "count": ("_count({})", (types.Integer, types.NoneType), ()),
    "real": ("_real({})", (*_NUMBER, types.NoneType), ()),
    "by_column": ("_by_column({})", (types.NoneType,), _ANY_NUMBER),
    "by_rank": ("_by_rank({})", _TEXT, _ANY_NUMBER),
    "labels": ("_labels({})", (types.NoneType,), _ANY_NUMBER),
    "kept": ("_kept({}, X.shape[-1])", (types.NoneType,), (types.Integer, types.Boolean)),
    "solver": ("_solver({})", _TEXT, ()),
    "seed": ("np.int64({})", (types.Integer,), ()),
}


def _check_types(names: str, values: tuple[Any, ...]) -> None:
    """Refuse to compile, unless each value has a type that its keyword takes."""


@by_type(_check_types, allocates=True)
def _check_types_by_type(names: Any, values: Any) -> Any:
    if not isinstance(names, types.StringLiteral):
        return None  # Numba then tries again with the constant
    for name, value in zip(names.literal_value.split(), values):
        _, scalars, elements = _CONVERTERS[KINDS[name]]
        value = types.unliteral(value.type if isinstance(value, types.Optional) else value)
        is_array = isinstance(value, types.Array) and 1 <= value.ndim <= 1 + (name != "keep")
        if not (isinstance(value.dtype, elements) if is_array else isinstance(value, scalars)):
            raise numba.TypingError(f"{name} cannot be of type {value}")
    return lambda names, values: None


def solver(declaration: F) -> F:
    """Give a signature the body that converts its keywords and runs the estimator of its name.

    Numba has no `**keywords`, so the body is written out, as `dataclasses` writes an `__init__`.
    """
    name, parameters = declaration.__name__, list(inspect.signature(declaration).parameters)
    defaults, keywords = ESTIMATORS[name], [key for key in parameters if key in KINDS]
    fields = {field: f"defaults.{field}" for field in Options._fields}
    for key in keywords:
        fields[FIELDS.get(key, key)] = _CONVERTERS[KINDS[key]][0].format(key)
    if "penalty_weights" in keywords:
        fields["ranked"] += " | (penalty_weights is not None)"
    blocks = "blocks" if "blocks" in parameters else None
    source = f"""
def {name}({", ".join(parameters)}):
    _check_types("{" ".join(keywords)}", ({", ".join(keywords)}))
    defaults = DEFAULTS
    options = Typed(Options({", ".join(f"{field}={value}" for field, value in fields.items())}))
    return run(X, y, sample_weight, {blocks}, options, workspace)
"""
    scope: dict[str, Any] = globals() | {
        "DEFAULTS": defaults,
        "Typed": TYPED[defaults.family],
        "run": run,
    }
    exec(compile(source, declaration.__code__.co_filename, "exec"), scope)
    function: Any = functools.update_wrapper(scope[name], declaration)
    function.__defaults__ = declaration.__defaults__
    del function.__wrapped__
    return cast(F, routine(function))
