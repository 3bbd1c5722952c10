"""Rows pair up by position, so labels that say otherwise are refused."""

from typing import Any

import numpy as np

from fastmom.api.validation import computed


def _labels(value: Any, axis: int) -> Any:
    """The pandas index along this axis of a series, a frame or an xarray; or None."""
    if hasattr(type(value), "iloc") or hasattr(type(value), "to_frame"):
        axes = getattr(value, "axes", None)
        return computed(axes[axis % len(axes)]) if axes else None
    if hasattr(type(value), "indexes") and value.ndim:
        return value.indexes.get(value.dims[axis % value.ndim])
    return None


def _row_labels(value: Any) -> list[Any]:
    """Of a vector, a single column, or a line for each problem of a batch."""
    if isinstance(value, list | tuple):
        lines = value if value and hasattr(value[0], "shape") and np.ndim(value[0]) else ()
        return [labels for line in lines for labels in _row_labels(line)]
    labels = _labels(value, 0 if getattr(value, "shape", ())[1:] == (1,) else -1)
    return [] if labels is None else [labels]


def _is_reordered(a: Any, b: Any) -> bool:
    if len(a) != len(b) or a.nlevels != b.nlevels or a.equals(b):
        return False
    # `equals` also minds types, such as time zones.
    return a.isin(b).all() and b.isin(a).all() and a.tolist() != b.tolist()


def check_aligned(X: Any, **by_row: Any) -> None:
    """Refuse arguments with a value for each row of X, if two have its labels in different orders.

    Other labels tell nothing of the order: an index may have been reset, or shifted by a lag.
    """
    seen = None
    for name, value in by_row.items():
        if value is None or type(value) is np.ndarray:
            continue
        if seen is None:
            seen = {} if (own := _labels(X, -2)) is None else {"X": own}
        for labels in _row_labels(value):
            for other, known in seen.items():
                if _is_reordered(known, labels):
                    raise ValueError(
                        f"{name} has the index labels of {other} in another order. Align them, as "
                        f"with {name}.loc[{other}.index]; or pass {name}.to_numpy() to pair the "
                        "rows by position"
                    )
            seen.setdefault(name, labels)
