"""Checks at the edge. Each error names the argument and the cause."""

import math
import numbers
import sys
from typing import Any

import numpy as np

from fastmom.jit import Array
from fastmom.solvers.status import MAX_SIDE

_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
# Up to this many entries a mask of the finite ones is quickest, and at 64 kB costs no memory.
MASK_ENTRIES = 2**16


def real_array(value: Any, name: str) -> Array:
    """`value` as an array of real numbers, of any shape and type. An array is not copied."""
    if type(value) is np.ndarray and value.dtype.kind in "fiub":
        return value
    if _is_table(value, "pandas"):
        return _from_pandas(value, name)
    if _is_table(value, "polars"):
        return _from_polars(value, name)
    if np.ma.is_masked(value):
        raise ValueError(f"{name} has masked entries; fill or drop them first")
    if hasattr(value, "tocsc"):
        raise TypeError(f"{name} must be dense, got a sparse matrix")
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array: {error}") from None
    if array.dtype.kind in "fiub":
        return array
    if array.dtype.kind != "O":
        kinds = {"c": "complex numbers", "M": "dates", "m": "durations", "V": "records"}
        raise TypeError(f"{name} must hold real numbers, got {kinds.get(array.dtype.kind, 'text')}")
    for kind in set(map(type, array.flat)):
        if issubclass(kind, str | bytes):
            raise TypeError(f"{name} must hold real numbers, got text")
        if kind.__name__ in ("NoneType", "NAType"):
            raise ValueError(f"{name} must hold real numbers, got a missing value")
        if issubclass(kind, complex | np.complexfloating) or not hasattr(kind, "__float__"):
            raise TypeError(f"{name} must hold real numbers, got {kind.__name__}")
    try:
        return array.astype(np.float64)
    except (OverflowError, TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold real numbers within float64: {error}") from None


def _is_table(value: Any, library: str) -> bool:
    """Whether it is a frame or series of this library, which its owner must have imported."""
    module = sys.modules.get(library)
    return module is not None and isinstance(value, module.DataFrame | module.Series)


def _check_column(name: str, dtype: Any, real: bool, missing: bool) -> None:
    if not real:
        raise TypeError(f"{name} must hold real numbers, got {dtype}; encode or drop it first")
    if missing:
        raise ValueError(f"{name} has missing values; fill or drop them first")


def _from_pandas(table: Any, name: str) -> Array:
    """NumPy's own conversion would box mixed types, and take categories for numbers."""
    dtypes = table.dtypes.tolist() if table.ndim == 2 else [table.dtype]
    for j, dtype in enumerate(dtypes):
        if isinstance(dtype, np.dtype) and dtype.kind in "fiub":
            continue
        column = table.iloc[:, j] if table.ndim == 2 else table
        where = f"column {str(column.name)!r} of {name}" if table.ndim == 2 else name
        boxed = isinstance(dtype, np.dtype) and dtype.kind == "O"
        _check_column(where, dtype, boxed or dtype.kind in "fiub", column.hasnans)
        if boxed:
            real_array(column.to_numpy(), where)
    single = all(dtype.type is np.float32 for dtype in dtypes)
    return table.to_numpy(_FLOAT32 if single else _FLOAT64)


def _from_polars(table: Any, name: str) -> Array:
    """NumPy's own conversion would take dates for numbers, and nulls for NaN."""
    polars, is_frame = sys.modules["polars"], hasattr(table, "columns")
    check_sides(table.shape, name)
    for column in table.get_columns() if is_frame else [table]:
        where = f"column {column.name!r} of {name}" if is_frame else name
        real = column.dtype.is_numeric() or column.dtype == polars.Boolean
        _check_column(where, column.dtype, real, column.has_nulls())
    dtypes = set(table.dtypes) if is_frame else {table.dtype}
    if dtypes not in ({polars.Float32}, {polars.Float64}):
        table = table.cast(polars.Float64)
    return table.to_numpy()


def float_type(array: Any) -> np.dtype:
    """The type to compute on: float32 stays float32, and all else becomes float64."""
    return _FLOAT32 if array.dtype.char == "f" else _FLOAT64


def check_sides(shape: tuple[int, ...], name: str) -> None:
    """Refuse an empty or oversized shape, before anything is allocated for it."""
    if 0 in shape:
        raise ValueError(f"{name} is empty: its shape is {shape}")
    if max(shape, default=0) > MAX_SIDE:
        raise ValueError(f"{name} has shape {shape}; the limit is {MAX_SIDE} along each side")


def check_finite(array: Array, name: str) -> None:
    if array.size > MASK_ENTRIES:
        array = np.array([array.min(), array.max()])  # both pass NaN on
    if not np.isfinite(array).all():
        raise ValueError(f"{name} contains NaN or infinity")


def compressed(X: Any, name: str) -> Any:
    """A CSR or CSC matrix on the same memory, with the valid indices that SciPy takes on trust."""
    try:
        X = type(X)((X.data, X.indices, X.indptr), shape=X.shape)  # the check may rebind these
        X.check_format(full_check=True)
    except ValueError as error:
        raise ValueError(f"{name} is not a valid sparse matrix: {error}") from None
    return X


def vector(value: Any, name: str, length: int | None = None, finite: bool = True) -> Array:
    """A contiguous float64 vector, perhaps `value` itself. A single column counts as one."""
    array = real_array(value, name)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise ValueError(f"{name} must be one-dimensional, got shape {array.shape}")
    if length is not None and len(array) != length:
        raise ValueError(f"{name} must have length {length}, got {len(array)}")
    check_sides(array.shape, name)
    array = np.ascontiguousarray(array, _FLOAT64)
    if not array.flags.aligned:
        array = array.copy()
    if finite:
        check_finite(array, name)
    return array


def integer(value: Any, name: str, low: int, high: int = 2**63 - 1) -> int:
    """An integer in [low, high]."""
    if type(value) is not int and (
        isinstance(value, bool) or not isinstance(value, numbers.Integral)
    ):
        raise TypeError(f"{name} must be an integer, got {value!r}")
    value = int(value)
    if value < low:
        raise ValueError(f"{name} must be at least {low}, got {value}")
    if value > high:
        raise ValueError(f"{name} must be at most {high}, got {value}")
    return value


def number(
    value: Any, name: str, low: float = 0.0, high: float = math.inf, above: bool = False
) -> float:
    """A real number in [low, high), or in (low, high) with `above`."""
    if type(value) is not float and (
        isinstance(value, bool) or not isinstance(value, numbers.Real)
    ):
        raise TypeError(f"{name} must be a real number, got {value!r}")
    value = float(value)
    if not (low < value < high or (value == low and not above)):
        bounds = f"{'above' if above else 'at least'} {low:g}"
        bounds += " and finite" if high == math.inf else f" and below {high:g}"
        raise ValueError(f"{name} must be {bounds}, got {value}")
    return value


def flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, got {value!r}")
    return bool(value)


def seed(random_state: Any) -> int:
    """An integer seed. None draws a fresh one, and a NumPy generator is asked for one."""
    if random_state is None or isinstance(
        random_state, np.random.Generator | np.random.RandomState
    ):
        return int.from_bytes((random_state or np.random.default_rng()).bytes(7))
    return integer(random_state, "random_state", 0)
