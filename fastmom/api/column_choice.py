"""Columns as a caller names them."""

from collections.abc import Set
from typing import Any

import numpy as np

from fastmom.api import validation
from fastmom.jit import Array


def in_column_order(value: Any, name: str, names: tuple[str, ...] | None) -> Any:
    """A pandas Series that is labelled by the columns of X, in their order; or else `value`."""
    if names is None or not hasattr(type(value), "iloc") or value.ndim != 1:
        return value
    labels = tuple(map(str, value.index))
    numbered = labels == tuple(map(str, range(len(labels))))  # pandas' default, which names nothing
    if numbered or labels == names or set(labels).isdisjoint(names):
        return value
    positions = {label: k for k, label in enumerate(labels)}
    if odd := sorted(positions.keys() ^ set(names)):
        raise ValueError(f"{name} is labelled by columns, but only it or X has {odd[0]!r}")
    if not len(positions) == len(labels) == len(names):
        raise ValueError(f"{name} cannot be paired with the columns of X by names that repeat")
    return value.iloc[[positions[label] for label in names]]


def column_indices(value: Any, name: str, n_cols: int, names: tuple[str, ...] | None) -> Array:
    """Distinct indices in the order given, from a mask, indices or a frame's names."""
    value = list(value) if isinstance(value, Set) else validation.unmasked(value, name)
    items = np.atleast_1d(np.array(value, object))
    if items.ndim != 1:
        raise ValueError(f"{name} must be one-dimensional, got shape {items.shape}")
    if len(items) and all(isinstance(item, bool | np.bool_) for item in items):
        mask = np.atleast_1d(np.array(in_column_order(value, name, names), bool))
        return np.flatnonzero(validation.vector(mask, name, n_cols))
    positions: dict[str, list[int]] = {}
    for j, label in enumerate(names or ()):
        positions.setdefault(label, []).append(j)
    indices = []
    for item in items.tolist():
        if not isinstance(item, str):
            index = validation.integer(item, f"each index in {name}", -n_cols, n_cols - 1)
            indices.append(index % n_cols)
        elif item in positions:
            indices += positions[item]
        else:
            raise ValueError(f"{name} names the column {item!r}, which X does not have")
    return np.array(list(dict.fromkeys(indices)), np.int64)
