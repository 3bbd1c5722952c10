"""Checks of what `fit_many` is given."""

from typing import Any, NamedTuple

import numpy as np

from fastmom.api import validation
from fastmom.api.data import check_weights, matrix
from fastmom.api.estimators import check_names
from fastmom.api.frames import column_names
from fastmom.api.labels import count_labels, encode
from fastmom.api.options import Shape, check_options
from fastmom.jit import Array, frozen
from fastmom.solvers.batch import ByRow
from fastmom.solvers.estimators import TYPED, for_blocks
from fastmom.solvers.options import CONVEX, ESTIMATORS


class Batch(NamedTuple):
    X: Any  # one matrix, or a stack
    by_row: ByRow
    rows: Array | None  # every problem's, end to end
    starts: Array  # problem i has `starts[i + 1] - starts[i]` rows
    names: tuple[str, ...] | None

    @property
    def shape(self) -> Shape:
        """Of the largest problem. A smaller one that the keywords do not suit gets a status."""
        most_rows = max(1, int(np.diff(self.starts).max()))
        return Shape(most_rows, self.X.shape[-1], count_labels(self.by_row.blocks), self.names)


def count_problems(x_shape: tuple[int, ...], y_shape: tuple[int, ...], n_lists: int | None) -> int:
    """The number of problems, once the shapes and the number of lists of `rows` agree."""
    if len(x_shape) not in (2, 3):
        raise ValueError(f"X must have shape (n, d) or (m, n, d), got {x_shape}")
    validation.check_sides(x_shape, "X")
    validation.check_sides(y_shape, "Y")
    if n_lists is not None and len(x_shape) == 3:
        raise ValueError(f"rows needs one X of shape (n, d), got {x_shape}")
    if n_lists == 0:
        raise ValueError("rows is empty: it needs a list of rows for each problem")
    n = x_shape[-2]
    m = n_lists or (x_shape[0] if len(x_shape) == 3 else None)
    if y_shape != (m or (y_shape or (0,))[0], n) and not (n_lists and y_shape in ((n,), (n, 1))):
        wanted = f"({m or 'm'}, {n})" + (f" or ({n},)" if n_lists else "")
        raise ValueError(f"Y must have shape {wanted}, a row for each problem, got {y_shape}")
    return m or y_shape[0]


def check_row_shape(shape: tuple[int, ...], name: str, m: int, n: int) -> None:
    """Refuse anything but a value for each row of X: one vector for all problems, or one each."""
    if shape not in ((n,), (m, n)):
        raise ValueError(f"{name} must have shape ({n},) or ({m}, {n}), got {shape}")


def _weights(sample_weight: Any, m: int, n: int) -> Array:
    if sample_weight is None:
        return frozen(np.empty((1, 0)))
    weights = validation.real_array(sample_weight, "sample_weight")
    check_row_shape(weights.shape, "sample_weight", m, n)
    return check_weights(np.require(weights, np.float64, ["C", "A"])).reshape(-1, n)


def _blocks(blocks: Any, m: int, n: int) -> Array:
    if blocks is None:
        return frozen(np.empty((1, 0), np.int64))
    codes = encode(blocks, "blocks")[1]
    check_row_shape(codes.shape, "blocks", m, n)
    return codes.reshape(-1, n)


def check_batch(X: Any, Y: Any, rows: Any, sample_weight: Any, blocks: Any) -> Batch:
    names, rows = column_names(X), validation.unmasked(rows, "rows")
    X = matrix(X) if hasattr(X, "tocsc") else validation.real_array(X, "X")
    Y = validation.real_array(Y, "Y")
    if rows is not None and not np.iterable(rows):
        raise TypeError(f"rows must hold a list of rows for each problem, got {rows!r}")
    if rows is not None:
        rows = np.asarray(rows) if hasattr(rows, "shape") else list(rows)
    m, n = count_problems(X.shape, Y.shape, None if rows is None else len(rows)), X.shape[-2]
    Y = frozen(np.require(Y, np.float64, ["C", "A"]).reshape(-1, n))
    by_row = ByRow(Y, _weights(sample_weight, m, n), _blocks(blocks, m, n))
    if rows is None:
        return Batch(X, by_row, None, n * np.arange(m + 1), names)
    if isinstance(rows, np.ndarray) and rows.ndim == 2 and rows.dtype.kind in "iu":
        flat, lengths = _indices(rows.ravel(), n), np.full(m, rows.shape[1])
    else:
        lists = [_indices(np.asarray(one), n) for one in rows]
        flat, lengths = np.concatenate(lists), np.array([len(one) for one in lists])
    return Batch(X, by_row, frozen(flat), np.concatenate([[0], lengths.cumsum()]), names)


def _indices(rows: Array, n: int) -> Array:
    """Indices in [0, n), from a mask or from indices as NumPy reads them."""
    if rows.ndim != 1:
        raise ValueError(
            f"rows must hold a list of rows for each problem, got one of shape {rows.shape}"
        )
    if rows.dtype.kind == "b":
        return np.flatnonzero(validation.vector(rows, "each mask in rows", n))
    if len(rows) == 0:
        return np.empty(0, np.int64)
    if rows.dtype.kind not in "iu":
        raise TypeError(f"rows must hold integers or masks, got {rows.dtype}")
    low = validation.integer(rows.min(), "each index in rows", -n)
    validation.integer(rows.max(), "each index in rows", -n, n - 1)
    rows = np.require(rows, np.int64, ["C", "A"])
    return rows % n if low < 0 else rows


def check_batch_options(estimator: str, shape: Shape, keywords: dict[str, Any]) -> Any:
    """The options for `solvers.estimators`, whose type stands for the estimator."""
    family = ESTIMATORS[estimator].family
    check_names(
        estimator, [*keywords, "blocks"] if shape.n_labels and family == CONVEX else keywords
    )
    options = TYPED[family](check_options(estimator, shape, **keywords))
    return for_blocks(options, shape.n_labels or None)
