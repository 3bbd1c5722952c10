"""The convex estimators, their path and Lepski's rule."""

import numpy as np
import scipy.sparse

import fastmom

from . import scenarios


def regression(n, d, layout):
    """The grid's clean problem with 10 effects, stored by "C", "F", or at 2% as "sparse"."""
    problem = scenarios.make("clean", n, d, 10, 0.0, 0)
    if layout != "sparse":
        return np.asarray(problem.X, order=layout), problem.y - problem.intercept
    rng = np.random.default_rng(0)
    X = scipy.sparse.csc_matrix(problem.X * (rng.random((n, d)) < 0.02) / np.sqrt(0.02))
    return X, X @ problem.coef + rng.standard_normal(n)


def many_effects(n, d, layout):
    """Independent columns, half of which have a Gaussian effect."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, d))
    y = X[:, : d // 2] @ rng.standard_normal(d // 2) + rng.standard_normal(n)
    return np.asarray(X, order=layout), y


def alpha_max(X, y):
    """The least penalty at which the Lasso is 0."""
    return abs(X.T @ (y - y.mean())).max() / len(y)


class Convex:
    params = [["200x500", "1000x2000", "20000x100"], ["C", "sparse"]]
    param_names = ["shape", "layout"]

    def setup(self, shape, layout):
        self.X, self.y = regression(*map(int, shape.split("x")), layout)
        self.alpha = alpha_max(self.X, self.y) / 10
        fastmom.lasso(self.X, self.y, self.alpha)

    def time_lasso(self, shape, layout):
        fastmom.lasso(self.X, self.y, self.alpha)

    def time_sqrt_lasso(self, shape, layout):
        fastmom.sqrt_lasso(self.X, self.y)

    def time_groups(self, shape, layout):
        fastmom.lasso(self.X, self.y, self.alpha / 2, groups=np.arange(self.X.shape[1]) // 5)

    def time_slope(self, shape, layout):
        fastmom.slope(self.X, self.y, sigma=1.0)

    def time_sqrt_slope(self, shape, layout):
        fastmom.sqrt_slope(self.X, self.y)


class ManyEffects:
    params = ["C", "F"]
    param_names = ["layout"]

    def setup(self, layout):
        self.X, self.y = many_effects(5000, 1000, layout)
        self.time_lasso(layout)

    def time_lasso(self, layout):
        fastmom.lasso(self.X, self.y, 0.05)


class Sequences:
    params = ["200x500", "1000x2000"]
    param_names = ["shape"]

    def setup(self, shape):
        self.X, self.y = regression(*map(int, shape.split("x")), "C")
        fastmom.path(self.X, self.y, n_alphas=2)
        fastmom.lepski(fastmom.sqrt_lasso, self.X, self.y, max_sparsity=1)

    def time_path(self, shape):
        fastmom.path(self.X, self.y, n_alphas=50)

    def time_lepski(self, shape):
        fastmom.lepski(fastmom.sqrt_lasso, self.X, self.y)


def track_sqrt_lasso_error():
    """Median error at the theory's penalty, over the oracle's."""
    problems = [scenarios.make("clean", 1000, 500, 10, 0.0, seed) for seed in range(5)]
    return np.median(
        [
            np.linalg.norm(fastmom.sqrt_lasso(p.X, p.y, sparsity=10).coef - p.coef)
            / scenarios.oracle_error(p)
            for p in problems
        ]
    )
