"""Problems on which the choice of blocks matters: odd noise, rare levels and bad batches."""

from typing import NamedTuple

import numpy as np

# By name: (generator, X) -> noise of mean 0 and variance 1.
NOISES = {
    "Laplace": lambda rng, X: rng.laplace(size=len(X)) / np.sqrt(2),
    "t5": lambda rng, X: rng.standard_t(5, len(X)) * np.sqrt(0.6),
    "uniform": lambda rng, X: rng.uniform(-1, 1, len(X)) * np.sqrt(3),
    "exponential": lambda rng, X: rng.exponential(size=len(X)) - 1,
    "growing with an effect": lambda rng, X: rng.standard_normal(len(X)) * abs(X[:, 0]),
    "skewed and uneven": lambda rng, X: (
        (rng.exponential(size=len(X)) - 1) * np.exp(X[:, 5] / 2 - 1 / 4)
    ),
}
LEVELS = ["rare dummy", "far level", "rare baseline"]


def odd_noise(name, n, seed):
    """Three effects among ten columns."""
    rng = np.random.default_rng([seed, n])
    X = rng.standard_normal((n, 10))
    return X, X[:, :3] @ [2, -1, 1] + NOISES[name](rng, X)


def rare_level(name, wild_share, seed, n=600):
    """X, y, the mean of y, and flags of the wild rows."""
    rng = np.random.default_rng(seed)
    if name == "rare dummy":
        dummies, effects = rng.permutation(n)[:, None] < 10, [30]
    elif name == "far level":
        dummies, effects = np.eye(12)[rng.integers(12, size=n)], np.r_[40, rng.normal(size=11)]
    else:
        levels = rng.permutation(np.r_[np.zeros(12, int), rng.integers(1, 4, n - 12)])
        dummies, effects = np.eye(4)[levels, 1:], [30, 31, 32]
    X, wild = np.column_stack([rng.standard_normal((n, 5)), dummies]), rng.random(n) < wild_share
    mean = 2 * X[:, 0] + dummies @ effects
    return X, mean + rng.standard_normal(n) * np.where(wild, 200, 1), mean, wild


class Batches(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    batch: np.ndarray  # of each row; the bad ones come first
    truth: np.ndarray  # the coefficients, then the intercept
    clean: np.ndarray  # flags of the rows that are neither wild nor in a bad batch

    def error(self, fit):
        return np.linalg.norm(np.r_[fit.coef, fit.intercept] - self.truth)

    def oracle_error(self):
        """That of least squares, told the support and the clean rows."""
        known = np.r_[np.flatnonzero(self.truth[:-1]), -1]
        design = np.column_stack([self.X, np.ones(len(self.y))])[self.clean][:, known]
        return np.linalg.norm(np.linalg.lstsq(design, self.y[self.clean])[0] - self.truth[known])


def batches(fault, wild_share, seed, n_bad=8, sizes=(100,) * 40):
    """Bad batches have slopes 30% too small ("slope") or an offset of 1.5σ ("offset")."""
    rng = np.random.default_rng(seed)
    batch = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    X, coef = rng.standard_normal((len(batch), 50)), np.r_[2, -1.5, 1, 1, -1, np.zeros(45)]
    bad, wild = (batch < n_bad) & (fault != "none"), rng.random(len(batch)) < wild_share
    y = X @ coef + bad * (-0.3 * X @ coef if fault == "slope" else 1.5)
    y += rng.standard_normal(len(y)) * np.where(wild, 30, 1)
    return Batches(X, y, batch, np.r_[coef, 0], ~(bad | wild))
