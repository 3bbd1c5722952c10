"""Designs on which a sparse regression tends to be slow, or to need much memory."""

import functools
import tracemalloc

import numpy as np
import scipy.sparse

import fastmom

from .families import many_effects
from .scenarios import Problem
from .smoke import SMOKE


def _with_effects(X, n_effects: int, rng: np.random.Generator, among: int | None = None) -> Problem:
    """Effects of 10 to 20 standard errors each, on some of the first `among` columns."""
    (n, d), coef = X.shape, np.zeros(X.shape[1])
    chosen = rng.choice(among or d, n_effects, replace=False)
    columns = X[:, chosen].astype(float)
    spread = np.sqrt((columns * columns).sum(axis=0) - columns.sum(axis=0) ** 2 / n)
    coef[chosen] = rng.choice([-1, 1], n_effects) * rng.uniform(10, 20, n_effects) / spread
    y = columns @ coef[chosen] + rng.standard_normal(n)
    return Problem(X, y, coef, 0.0, np.zeros(n, bool))


def dense(n: int, d: int, n_effects: int) -> Problem:
    return many_effects(n, d, n_effects, 0.0, 0)


def one_hot(n: int, d: int) -> Problem:
    """Five factors, with an effect for every level."""
    rng = np.random.default_rng(0)
    levels = rng.integers(d // 5, size=(n, 5)) + d // 5 * np.arange(5)
    X = scipy.sparse.csr_array((np.ones(5 * n), levels.ravel(), 5 * np.arange(n + 1)), (n, d))
    X, coef = _narrow_indices(X.tocsc()), rng.standard_normal(d)
    return Problem(X, X @ coef + rng.standard_normal(n), coef, 0.0, np.zeros(n, bool))


def tf_idf(n: int, d: int, n_effects: int) -> Problem:
    """Documents of 50 words under Zipf's law. The effects are among the commoner fifth."""
    rng, shares = np.random.default_rng(0), 1 / np.arange(10, d + 10)
    words = rng.choice(d, 50 * n, p=shares / shares.sum())
    X = scipy.sparse.csc_array((np.ones(50 * n), (np.arange(50 * n) // 50, words)), (n, d))
    X = X * np.log((1 + n) / (1 + np.diff(X.indptr)))
    X = scipy.sparse.csc_array(X / np.sqrt((X * X).sum(axis=1))[:, None])
    return _with_effects(_narrow_indices(X), n_effects, rng, d // 5)


def genotypes(n: int, d: int, n_effects: int) -> Problem:
    """Counts of an allele, in a byte each."""
    rng = np.random.default_rng(0)
    frequency, X = rng.uniform(0.05, 0.5, d), np.empty((n, d), np.int8)
    for row in X:
        row[:] = (rng.random((2, d)) < frequency).sum(axis=0)
    return _with_effects(X, n_effects, rng)


def _narrow_indices(X):
    """scikit-learn's Lasso takes no others."""
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return X


def _case(make, *sizes: int):
    return functools.partial(make, *(size // 10 if SMOKE else size for size in sizes))


CASES = {
    "2400×900, 450 effects": _case(dense, 2400, 900, 450),
    "4000×2000, 1000 effects": _case(dense, 4000, 2000, 1000),
    "sparse one-hot 20,000×500": _case(one_hot, 20_000, 500),
    "tf-idf 50,000×10,000, 50 effects": _case(tf_idf, 50_000, 10_000, 50),
    "tf-idf 50,000×10,000, 500 effects": _case(tf_idf, 50_000, 10_000, 500),
}
GENOTYPES = _case(genotypes, 2000, 20_000, 20)


def extra_memory(X, y) -> int:
    """The most bytes that `fit` holds at once. Numba allocates through Python, so they count."""
    tracemalloc.start()
    fastmom.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


class Cliffs:
    params = [list(CASES)]
    param_names = ["case"]

    def setup(self, case):
        self.X, self.y, *_ = CASES[case]()
        fastmom.fit(self.X[:50, :5], self.y[:50])  # compiles

    def time_fit(self, case):
        fastmom.fit(self.X, self.y)


class Genotypes:
    def setup(self):
        self.X, self.y, *_ = GENOTYPES()
        fastmom.fit(self.X[:50, :5], self.y[:50])

    def time_fit(self):
        fastmom.fit(self.X, self.y)

    def track_extra_memory_over_the_size_of_x(self):
        return extra_memory(self.X, self.y) / self.X.nbytes
