"""Further families of design, signal and contamination, beyond the grid of `scenarios`."""

import numpy as np
import scipy.sparse

from .scenarios import Problem


def _design(name: str, n: int, d: int, rng: np.random.Generator) -> np.ndarray:
    X = rng.standard_normal((n, d))
    if name == "factor":  # every pair of columns is correlated
        return (X + rng.standard_normal((n, 3)) @ rng.standard_normal((3, d)) / 3**0.5) / 2**0.5
    if name == "chain":  # AR(1) with correlation 0.9
        for j in range(1, d):
            X[:, j] = 0.9 * X[:, j - 1] + 0.19**0.5 * X[:, j]
    if name == "heavy":  # multivariate t with 4 degrees of freedom: many good leverage rows
        return X / np.sqrt(rng.chisquare(4, (n, 1)) / 2)
    if name == "skewed":
        return np.exp(X) / 2
    if name == "binary":
        return 2.5 * (rng.random((n, d)) < rng.uniform(0.08, 0.5, d))
    return X


def _contaminate(name, X, y, coef, rows, rng) -> None:
    m, d, size = len(rows), X.shape[1], np.linalg.norm(coef)
    if name == "point":  # near-copies of one ordinary row, with a wrong response
        X[rows] = X[rows[0]] + 0.05 * rng.standard_normal((m, d))
        y[rows] = X[rows] @ coef + 3 * size
    elif name == "clusters":  # three such groups
        for group in np.array_split(rows, 3):
            X[group] = X[group[0]] + 0.2 * rng.standard_normal((len(group), d))
            y[group] = X[group[0]] @ coef + rng.choice([-2, 2]) * size
    elif name == "shuffled":  # a join on the wrong key
        y[rows] = y[np.roll(rows, 1)]
    elif name == "cells":  # a few wild cells in each row
        for i in rows:
            X[i, rng.choice(d, max(1, d // 10), replace=False)] += 12
    elif name == "units":  # the response in other units
        y[rows] *= 10
    elif name == "rival":  # another sparse model
        y[rows] = X[rows] @ rng.permutation(coef) + rng.standard_normal(m)
    elif name == "near":  # a shift that barely clears the noise
        y[rows] += 6
    elif name == "shift":
        y[rows] += 20
    elif name == "sentinel":  # missing responses coded as zero
        y[rows] = -3.0
    elif name == "offset":  # a shifted batch of rows, whose response did not follow
        X[rows] += 1.5 * np.sign(coef) + 0.5


# name: design, signal, noise, contamination, n, d, sparsity, share of bad rows
FAMILIES = {
    "point mass": ("gaussian", "strong", "gaussian", "point", 300, 200, 8, 0.2),
    "point mass, narrow": ("gaussian", "strong", "gaussian", "point", 200, 8, 4, 0.25),
    "three clusters": ("gaussian", "strong", "gaussian", "clusters", 300, 100, 6, 0.24),
    "wrong join": ("factor", "strong", "gaussian", "shuffled", 250, 400, 8, 0.2),
    "wild cells": ("gaussian", "strong", "gaussian", "cells", 300, 100, 6, 0.2),
    "wrong units": ("skewed", "strong", "gaussian", "units", 400, 150, 8, 0.15),
    "rival model": ("gaussian", "strong", "gaussian", "rival", 300, 300, 6, 0.25),
    "near shift": ("chain", "strong", "gaussian", "near", 400, 100, 5, 0.15),
    "good leverage": ("heavy", "strong", "gaussian", "near", 300, 200, 6, 0.1),
    "dummies": ("binary", "strong", "gaussian", "units", 400, 200, 10, 0.1),
    "sentinel": ("factor", "strong", "laplace", "sentinel", 300, 60, 6, 0.3),
    "shifted batch": ("gaussian", "strong", "gaussian", "offset", 200, 40, 6, 0.2),
    "many effects": ("gaussian", "strong", "gaussian", "units", 400, 600, 40, 0.1),
    "dense signal": ("gaussian", "strong", "gaussian", "shift", 300, 100, 70, 0.1),
    "wide range": ("gaussian", "ladder", "gaussian", "near", 300, 300, 10, 0.1),
    "tall": ("factor", "strong", "laplace", "point", 20000, 30, 8, 0.15),
    "short": ("gaussian", "strong", "gaussian", "units", 40, 10, 3, 0.15),
}


def make(family: str, seed: int) -> Problem:
    design, signal, noise, contamination, n, d, s, fraction = FAMILIES[family]
    rng = np.random.default_rng([seed, n, d, s])
    X, coef = _design(design, n, d, rng), np.zeros(d)
    sizes = np.geomspace(0.5, 500, s) if signal == "ladder" else rng.uniform(1, 2, s)
    coef[rng.choice(d, s, replace=False)] = rng.choice([-1, 1], s) * sizes
    y = X @ coef + (rng.laplace(0, 0.5**0.5, n) if noise == "laplace" else rng.standard_normal(n))
    rows = rng.choice(n, round(fraction * n), replace=False)
    _contaminate(contamination, X, y, coef, rows, rng)
    return Problem(X, y + 3.0, coef, 3.0, np.isin(np.arange(n), rows))


def very_sparse(seed: int, n: int = 20_000, d: int = 200_000) -> Problem:
    """Density 0.1%, 20 strong effects and 5% wild responses: each effect touches about 20 rows."""
    rng = np.random.default_rng(seed)
    size = n * d // 1000
    entries = rng.standard_normal(size), (rng.integers(n, size=size), rng.integers(d, size=size))
    X, coef = scipy.sparse.csc_array(entries, shape=(n, d)), np.zeros(d)
    coef[rng.choice(d, 20, replace=False)] = rng.choice([-1, 1], 20) * rng.uniform(5, 10, 20)
    bad = rng.random(n) < 0.05
    return Problem(X, X @ coef + rng.standard_normal(n) + 3.0 + 50 * bad, coef, 3.0, bad)


def many_effects(n: int, d: int, s: int, fraction: float, seed: int) -> Problem:
    """Unit effects, so many that none stands out alone, and responses raised by 20 or more."""
    rng = np.random.default_rng([seed, n, d, s])
    X, coef, bad = rng.standard_normal((n, d)), np.zeros(d), rng.permutation(n) < fraction * n
    coef[rng.choice(d, s, replace=False)] = 1.0
    y = X @ coef + rng.standard_normal(n) + bad * (20.0 if s == d else rng.uniform(20, 100, n))
    return Problem(X, y, coef, 0.0, bad)


def mild_leverage(design: str, related: bool, seed: int, n: int = 400, d: int = 80) -> Problem:
    """A tenth of the rows of a "sparse" or one-"factor" design, where sizes vary, are tripled."""
    rng = np.random.default_rng([seed, n, d])
    X, coef, bad = rng.standard_normal((n, d)), np.zeros(d), rng.permutation(n) < n / 10
    if design == "sparse":
        X *= 3 * (rng.random((n, d)) < 0.1)
    else:
        X = 0.9 * rng.standard_normal((n, 1)) + 0.44 * X
    coef[rng.choice(d, 6, replace=False)] = rng.choice([-1, 1], 6) * rng.uniform(1, 2, 6)
    y = X @ coef + rng.standard_normal(n)
    X[bad] *= 3
    if not related:
        y[bad] = np.linalg.norm(coef) * rng.standard_normal(bad.sum())
    return Problem(X, y, coef, 0.0, bad)
