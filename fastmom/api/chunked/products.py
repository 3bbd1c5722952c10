"""Cross products add over chunks. A few rows that have the same ones then stand for all the rows,
so that the solvers refit and select as they do in memory.
"""

import dataclasses

import numpy as np
import scipy

from fastmom.jit import Array


@dataclasses.dataclass(frozen=True)
class ByLabel:
    """Sums by block, which may span chunks. `values` has an entry for each of the `labels`."""

    labels: Array  # distinct and sorted
    values: Array

    def __add__(self, other: "ByLabel") -> "ByLabel":
        labels = np.union1d(self.labels, other.labels)
        values = np.zeros((len(labels), *self.values.shape[1:]))
        for part in self, other:
            values[labels.searchsorted(part.labels)] += part.values
        return ByLabel(labels, values)


def square_root(products: Array, squares: Array) -> Array:
    """R with RᵀR = `products`, to within rounding of the variables' sums of `squares`."""
    scale = np.sqrt(np.where(squares > 0, squares, 1.0))[..., None, :]
    values, vectors = np.linalg.eigh(products / scale / scale.mT)
    return (
        np.sqrt(np.maximum(values, 0.0))[..., None]
        * vectors.mT
        * scale
        * (squares > 0)[..., None, :]
    )


def equivalent_rows(products: Array) -> tuple[Array, Array]:
    """p + 1 rows with these weighted `products` of p variables and ones; and the weight of each.

    They are the corners of a simplex about the mean. Leading axes are for several sets of rows.
    """
    total, count = products[..., -1:, -1:], products.shape[-1]
    moments = products / np.where(total > 0, total, 1.0)
    mean, second = moments[..., -1:, :-1], moments[..., :-1, :-1]
    root = square_root(second - mean.mT * mean, second.diagonal(0, -2, -1))
    rows = mean + np.sqrt(count) * scipy.linalg.helmert(count).T @ root
    return rows, total[..., 0].repeat(count, axis=-1) / count
