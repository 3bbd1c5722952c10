"""Frames and series of any library that Narwhals knows, as arrays.

NumPy's own conversion would box mixed types, and take categories, dates and nulls for numbers.
"""

from typing import Any

import numpy as np

from fastmom.api.reals import as_real
from fastmom.jit import Array


def column_names(X: Any) -> tuple[str, ...] | None:
    """The column names of a frame, as text."""
    for attribute in "column_names", "columns":  # PyArrow's `columns` are the data
        if hasattr(type(X), attribute):
            return tuple(map(str, getattr(X, attribute)))
    return None


def is_table(value: Any) -> bool:
    """Whether it looks like a frame or a series."""
    kind = type(value)
    exports = hasattr(kind, "__arrow_c_stream__") or hasattr(kind, "to_arrow")
    return hasattr(kind, "iloc") or (exports and not hasattr(kind, "dims"))  # an xarray is an array


def _pandas_numbers(table: Any) -> Array | None:
    """pandas' own conversion, if all is numbers and none is null. It is quick on wide frames."""
    dtypes = set(table.dtypes.tolist()) if table.ndim == 2 else {table.dtype}
    if any(dtype.kind not in "fiub" for dtype in dtypes):
        return None
    target = np.float32 if all(dtype.type is np.float32 for dtype in dtypes) else np.float64
    if all(isinstance(dtype, np.dtype) for dtype in dtypes):
        return table.to_numpy(target)
    array = table.to_numpy(target, na_value=np.nan)
    return None if np.isnan(array.min(initial=0.0)) else array


def table_array(table: Any, name: str) -> Array:
    """The real numbers of a frame or series: float32 if all its columns are, or else float64."""
    is_pandas = hasattr(type(table), "iloc")
    if is_pandas and (array := _pandas_numbers(table)) is not None:
        return array
    names = column_names(table)
    if is_pandas and names is not None:  # Narwhals takes only distinct labels
        table = table.set_axis([str(j) for j in range(len(names))], axis=1)
    try:
        import narwhals.stable.v2 as nw
    except ImportError as error:
        kind = f"{type(table).__module__.partition('.')[0]} {type(table).__name__}"
        raise ImportError(
            f"reading {name}, a {kind}, needs fastmom's extra `frames`: pip install narwhals"
        ) from error
    known = nw.from_native(table, eager_only=True, allow_series=True, pass_through=True)
    if isinstance(known, nw.Series):
        return _column(known, name)
    frame = known if isinstance(known, nw.DataFrame) else nw.from_arrow(table, backend="pyarrow")
    if not frame.columns:
        raise ValueError(f"{name} is empty: its shape is {frame.shape}")
    dtypes = set(frame.schema.dtypes())
    if dtypes in ({nw.Float32()}, {nw.Float64()}) and not is_pandas:
        array = frame.to_numpy()  # at once, and perhaps with no copy
        if not np.isnan(array.min(initial=0.0)):  # so there was no null
            return array
    out = np.empty(frame.shape, np.float32 if dtypes == {nw.Float32()} else np.float64, "F")
    for j, (label, column) in enumerate(zip(names or frame.columns, frame.iter_columns())):
        out[:, j] = _column(column, f"column {label!r} of {name}")
    return out


def _column(column: Any, name: str) -> Array:
    import narwhals.stable.v2 as nw

    dtype = column.dtype
    if not (dtype.is_numeric() or dtype in (nw.Boolean, nw.Object, nw.Unknown)):
        got = "text" if dtype == nw.String else dtype
        raise TypeError(f"{name} must hold real numbers, got {got}; encode or drop it first")
    if column.null_count():
        row = column.is_null().to_numpy().argmax()
        raise ValueError(
            f"{name} has missing values, first in row {row} (counting from 0); fill or drop them"
        )
    if dtype in (nw.Decimal, nw.Int128, nw.UInt128):  # NumPy has no such types
        column = column.cast(nw.Float64)
    return as_real(column.to_numpy(), name)
