"""The median-of-means estimators, their kernels, and the tools around them."""

import timeit
import warnings
from functools import partial

import numpy as np

import fastmom
from fastmom import kernels

from . import scenarios
from .mom_problems import batches
from .numpy_mom import numpy_mom, numpy_textbook_admm

SOLVERS = ["admm", "cd", "fista", "ista", "subgradient"]


def contaminated(shape):
    return scenarios.make("decoy", *map(int, shape.split("x")), 10, 0.1, 0)


def per_iteration(run, short, long, repeat):
    """Seconds for one more iteration of `run(max_iter=...)`: the set-up is taken off."""
    with warnings.catch_warnings(action="ignore", category=fastmom.ConvergenceWarning):
        calls = [partial(run, max_iter=count) for count in (short, long)]
        first, second = (min(timeit.repeat(call, number=1, repeat=repeat)) for call in calls)
    return (second - first) / (long - short)


def iteration_times(solver, n_blocks, window, repeat):
    """Compiled and in NumPy, at 200×500 with the theory's penalty."""
    X, y, *_ = contaminated("200x500")
    settings = {"alpha": 0.125, "n_blocks": n_blocks, "window": window, "solver": solver}
    support = fastmom.mom_sqrt_lasso(X, y, settings["alpha"], n_blocks).support
    compiled = partial(fastmom.mom_sqrt_lasso, X, y, tol=0, **settings)
    plain = partial(numpy_mom, X[:, support], y, **settings)
    return per_iteration(compiled, 100, 1100, repeat), per_iteration(plain, 20, 80, repeat)


def textbook_times(repeat):
    """The same for ADMM on the latest median block, where NumPy has to find the columns too."""
    X, y, *_ = contaminated("200x500")
    settings = {"solver": "admm", "window": 1, "average": False, "tol": 0}
    compiled = partial(fastmom.mom_lasso, X, y, 0.5, 20, **settings)
    plain = partial(numpy_textbook_admm, X, y - np.median(y), 0.5, 20)
    return per_iteration(compiled, 100, 1100, repeat), per_iteration(plain, 20, 80, repeat)


class Iteration:
    params = [*SOLVERS, "textbook admm"]
    param_names = ["solver"]

    def track_speedup_over_numpy(self, solver):
        textbook = solver not in SOLVERS
        compiled, plain = textbook_times(10) if textbook else iteration_times(solver, 50, 38, 10)
        return plain / compiled

    track_speedup_over_numpy.unit = "times"


class Solvers:
    params = [["200x500", "5000x500"], SOLVERS]
    param_names = ["shape", "solver"]

    def setup(self, shape, solver):
        self.problem = contaminated(shape)
        self.time_mom_sqrt_lasso(shape, solver)

    def time_mom_sqrt_lasso(self, shape, solver):
        return fastmom.mom_sqrt_lasso(self.problem.X, self.problem.y, sparsity=10, solver=solver)


class Defaults:
    params = [["200x500", "2000x500", "10000x100", "100000x100"], ["clean", "vertical"]]
    param_names = ["shape", "kind"]

    @staticmethod
    def problem(shape, kind):
        return scenarios.make(kind, *map(int, shape.split("x")), 10, 0.1, 0)[:2]

    def setup(self, shape, kind):
        self.X, self.y = self.problem(shape, kind)
        fastmom.cross_validate(self.X[:50], self.y[:50])

    def time_mom_sqrt_lasso(self, shape, kind):
        fastmom.mom_sqrt_lasso(self.X, self.y)

    def time_cross_validate(self, shape, kind):
        fastmom.cross_validate(self.X, self.y)


class Batches:
    params = ["none", "slope", "offset"]
    param_names = ["fault"]

    def setup(self, fault):
        self.problem = batches(fault, 0.05, 0)
        self.fit = self.time_fit(fault)

    def time_fit(self, fault):
        return fastmom.fit(self.problem.X, self.problem.y, blocks=self.problem.batch)

    def track_error_over_oracle(self, fault):
        return self.problem.error(self.fit) / self.problem.oracle_error()


class Estimators:
    params = ["200x500", "2000x500"]
    param_names = ["shape"]

    def setup(self, shape):
        self.X, self.y, self.coef, *_ = contaminated(shape)
        self.fit = fastmom.mom_sqrt_lasso(self.X, self.y, sparsity=10)

    def time_mom_lasso(self, shape):
        fastmom.mom_lasso(self.X, self.y, sparsity=10, sigma=1.0)

    def time_sorted_l1(self, shape):
        fastmom.mom_sqrt_lasso(self.X, self.y, penalty_weights="auto")

    def time_groups(self, shape):
        fastmom.mom_sqrt_lasso(self.X, self.y, sparsity=10, groups=np.arange(500) // 5)

    def time_minmax_criterion(self, shape):
        fastmom.minmax_criterion(self.X, self.y, self.coef, 1.0, intercept=3.0, sparsity=10)

    def track_error(self, shape):
        return float(np.linalg.norm(self.fit.coef - self.coef))


class PythonDriven:
    params = ["200x500", "2000x500"]
    param_names = ["shape"]

    def setup(self, shape):
        self.X, self.y, *_ = contaminated(shape)
        self.time_iterate(shape)

    def time_iterate(self, shape):
        list(fastmom.iterate(self.X, self.y, sparsity=10))


class ScoreBlocks:
    params = [10**3, 10**6]
    param_names = ["rows"]

    def setup(self, rows):
        rng = np.random.default_rng(0)
        residuals, out = rng.standard_normal((2, rows)), np.empty((2, rows // 4))
        self.arguments = None, rng.permutation(rows), *residuals, 1.0, *out
        self.time_score_blocks(rows)

    def time_score_blocks(self, rows):
        kernels.score_blocks(*self.arguments)
