"""Checks at the edge. Each error names the argument and the cause."""

import math
import numbers
from collections import deque
from typing import Any

import numpy as np

from fastmom.api.frames import is_table, table_array
from fastmom.api.reals import as_real, check_finite
from fastmom.jit import Array, frozen
from fastmom.solvers.status import MAX_SIDE

_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)


def is_lazy(value: Any) -> bool:
    """Whether it is a Dask collection. An xarray has the method even if it is not."""
    return hasattr(type(value), "__dask_graph__") and value.__dask_graph__() is not None


def refuse_lazy(value: Any, name: str) -> None:
    """Keep an array that may fill a cluster from being computed into this process."""
    if is_lazy(value):
        raise TypeError(
            f"{name} is a Dask collection, which only fastmom.fit, infer, fit_many and a Fit's "
            f"predictions and scores take. Call one of those; or if {name} fits in memory, pass "
            f"{name}.compute()"
        )


def computed(value: Any) -> Any:
    return value.compute() if is_lazy(value) else value


def unmasked(value: Any, name: str) -> Any:
    """`value`, computed if it is lazy, with no masked entry: NumPy's conversion drops the masks."""
    if isinstance(value, list | tuple | deque):
        if all(issubclass(kind, numbers.Number | str) for kind in set(map(type, value))):
            return value
        return [unmasked(item, name) for item in value]
    value = computed(value)
    if not is_table(value) and np.ma.is_masked(value):
        raise ValueError(f"{name} has masked entries; fill or drop them first")
    return value


def real_array(value: Any, name: str) -> Array:
    """`value` as an array of real numbers, of any shape and type. An array is not copied."""
    if type(value) is np.ndarray and value.dtype.kind in "fiub":
        return value
    value = unmasked(value, name)
    if is_table(value):
        return table_array(value, name)
    if hasattr(value, "tocsc"):
        raise TypeError(f"{name} must be dense, got a sparse matrix")
    if isinstance(value, list) and value and is_table(value[0]):
        value = [real_array(item, name) for item in value]
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array: {error}") from None
    return as_real(array, name)


def float_type(array: Any) -> np.dtype:
    """The type to compute on: float32 stays float32, and all else becomes float64."""
    return _FLOAT32 if array.dtype.char == "f" else _FLOAT64


def check_sides(shape: tuple[int, ...], name: str) -> None:
    """Refuse an empty or oversized shape, before anything is allocated for it."""
    if 0 in shape:
        raise ValueError(f"{name} is empty: its shape is {shape}")
    if max(shape, default=0) > MAX_SIDE:
        raise ValueError(f"{name} has shape {shape}; the limit is {MAX_SIDE} along each side")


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
    if length != 0:
        check_sides(array.shape, name)
    array = np.ascontiguousarray(array, _FLOAT64)
    if not array.flags.aligned:
        array = array.copy()
    if finite:
        check_finite(array, name)
    return array


def observations(value: Any, name: str) -> Array:
    """A finite, read-only vector that is the data of a call, and so may not be Dask's."""
    refuse_lazy(value, name)
    return frozen(vector(value, name))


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


def real(value: Any, name: str) -> float:
    if type(value) is not float and (
        isinstance(value, bool) or not isinstance(value, numbers.Real)
    ):
        raise TypeError(f"{name} must be a real number, got {value!r}")
    return float(value)


def number(
    value: Any, name: str, low: float = 0.0, high: float = math.inf, above: bool = False
) -> float:
    """A real number in [low, high), or in (low, high) with `above`."""
    value = real(value, name)
    if not (low < value < high or (value == low and not above)):
        bounds = f"{'above' if above else 'at least'} {low:g}"
        bounds += " and finite" if high == math.inf else f" and below {high:g}"
        raise ValueError(f"{name} must be {bounds}, got {value}")
    return value


def flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, got {value!r}")
    return bool(value)


def instance(value: Any, kind: type, name: str) -> None:
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be a fastmom.{kind.__name__}, got {type(value).__name__}")


def seed(random_state: Any) -> int:
    """An integer seed. None draws a fresh one, and a NumPy generator is asked for one."""
    if random_state is None or isinstance(
        random_state, np.random.Generator | np.random.RandomState
    ):
        return int.from_bytes((random_state or np.random.default_rng()).bytes(7))
    return integer(random_state, "random_state", 0)
