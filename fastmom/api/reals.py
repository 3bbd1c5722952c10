"""Which arrays hold real numbers, and where one holds NaN or infinity."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastmom.jit import Array

# Up to this many entries a mask of the finite ones is quickest, and at 64 kB costs no memory.
MASK_ENTRIES = 2**16
_OTHER_KINDS = {
    "c": "complex numbers",
    "M": "dates",
    "m": "durations",
    "V": "records",
    **dict.fromkeys("STU", "text"),
}


def as_real(array: Array, name: str) -> Array:
    """`array` itself if its type is real; or float64, if it holds real numbers as objects."""
    if array.dtype.kind in "fiub":
        return array
    if array.dtype.kind != "O":
        raise TypeError(f"{name} must hold real numbers, got {_OTHER_KINDS.get(array.dtype.kind)}")
    for kind in sorted(set(map(type, array.flat)), key=str):
        if kind.__name__ in ("NoneType", "NAType") or issubclass(kind, np.ma.MaskedArray):
            raise ValueError(f"{name} must hold real numbers, got a missing value")
        # NumPy's dates have a `__float__` too.
        scalar = issubclass(kind, np.generic | str | bytes | complex)
        other = _OTHER_KINDS.get(np.dtype(kind).kind) if scalar else None
        if other or not hasattr(kind, "__float__"):
            raise TypeError(f"{name} must hold real numbers, got {other or kind.__name__}")
    try:
        return array.astype(np.float64)
    except (OverflowError, TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold real numbers within float64: {error}") from None


def _all_finite(values: Array) -> bool:
    if values.size > MASK_ENTRIES:
        values = np.array([values.min(), values.max()])  # both pass NaN on
    return bool(np.isfinite(values).all())


def _first_fault(array: Any) -> tuple[int, ...]:
    """The index of the first entry, row by row, that is not finite."""
    if not isinstance(array, np.ndarray):
        entries = array.tocoo()
        faulty = ~np.isfinite(entries.data)
        rows, columns = entries.row[faulty], entries.col[faulty]
        return rows.min(), columns[rows == rows.min()].min()
    step = max(1, MASK_ENTRIES * len(array) // array.size)
    top = next(k for k in range(0, len(array), step) if not _all_finite(array[k : k + step]))
    finite = np.isfinite(array[top : top + step])
    row, *rest = np.unravel_index(finite.argmin(), finite.shape)
    return top + int(row), *map(int, rest)


def check_finite(
    array: Any, name: str, names: Sequence[str] | None = None, rows: Array | None = None
) -> None:
    """Refuse NaN and infinity, dense or sparse. `names` and `rows` are the caller's for them."""
    if _all_finite(array if isinstance(array, np.ndarray) else array.data):
        return
    row, *rest = index = _first_fault(array if array.ndim else array[None])
    place = f"in row {row if rows is None else rows[row]}"
    if len(rest) == 1:
        place += f", column {names[rest[0]]!r}" if names else f", column {rest[0]}"
    elif rest:
        place = f"at index {index}"
    raise ValueError(f"{name} contains NaN or infinity, first {place} (counting from 0)") from None
