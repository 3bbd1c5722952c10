"""Least squares on some unit columns, through their Gram matrix so that they may be sparse."""

from typing import Any

import numpy as np
import scipy

from fastmom.inference.columns import batches, dense, dots
from fastmom.jit import Array

# A column depends on others if they leave less than this share of its square: about 10⁴ times
# the rounding error of a Gram matrix, and above that of data which were once float32.
DEPENDENT = 1e-12


class Span:
    """The span of the columns `chosen` of Z, of which `columns` are a basis."""

    def __init__(self, Z: Any, chosen: Array) -> None:
        vectors = Z if len(chosen) == Z.shape[0] else Z[chosen]
        gram = dense(vectors @ vectors.T)
        factor, pivots, rank, _ = scipy.linalg.lapack.dpstrf(gram, tol=DEPENDENT, lower=True)
        order = pivots[:rank].argsort()
        basis = pivots[order] - 1
        self.columns = chosen[basis]
        self.vectors = vectors if rank == len(chosen) else vectors[basis]
        # The rows of `whitener @ vectors` are orthonormal.
        self.whitener = np.linalg.inv(np.tril(factor[:rank, :rank]))[:, order]
        self.inverse_gram = self.whitener.T @ self.whitener

    def regress(self, targets: Array) -> tuple[Array, Array]:
        """Coefficients and residuals, a row for each row of `targets`."""
        coef = (targets @ self.vectors.T @ self.whitener.T) @ self.whitener
        return coef, targets - coef @ self.vectors

    def leverage(self, vectors: Any) -> Array:
        """vᵀG⁻¹v for each column v of `vectors`, where G is the Gram matrix."""
        total = np.zeros(vectors.shape[1])
        for part in batches(len(self.columns), vectors.shape[1]):
            total += np.square(self.whitener[part] @ vectors).sum(axis=0)
        return total

    def own_directions(self, targets: Array) -> Array:
        """For each target in the basis, the unit vector that it alone adds to the span; else 0."""
        directions = np.zeros((len(targets), self.vectors.shape[1]))
        inside = np.isin(targets, self.columns)
        duals = self.inverse_gram[self.columns.searchsorted(targets[inside])] @ self.vectors
        directions[inside] = duals / np.sqrt(dots(duals, duals))[:, None]
        return directions


def dependent_columns(Z: Any, span: Span) -> Array:
    """Flags of the columns that others reproduce, given a `span` of all the columns."""
    flags = np.ones(Z.shape[0], np.bool_)
    outside = Z[np.setdiff1d(np.arange(len(flags)), span.columns)]
    coef = span.inverse_gram @ dense(span.vectors @ outside.T)
    flags[span.columns] = (coef**2 > DEPENDENT * span.inverse_gram.diagonal()[:, None]).any(axis=1)
    return flags
