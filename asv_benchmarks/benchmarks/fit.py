"""`fit` and `fit_many`: time, memory and cold start."""

import numba
import numpy as np

import fastmom
from fastmom import compiled

from . import families, scenarios
from .smoke import SMOKE


def tall_or_wide(n: int, d: int, dtype: type = np.float64) -> tuple[np.ndarray, np.ndarray]:
    """Ten effects and 10% of shifted responses, with no temporary as large as X."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, d), dtype)
    return X, X[:, :10].sum(axis=1) + rng.standard_normal(n) + 30 * (rng.random(n) < 0.1)


def small_problems(m: int) -> tuple[np.ndarray, np.ndarray]:
    problems = [scenarios.make("vertical", 100, 20, 5, 0.1, seed) for seed in range(m)]
    return np.array([p.X for p in problems]), np.array([p.y for p in problems])


@numba.njit
def compiled_loop(X: np.ndarray, Y: np.ndarray) -> float:
    total = 0.0
    for i in range(len(Y)):
        total += compiled.fit(X[i], Y[i]).sigma
    return total


class Grid:
    params = [[(100, 20, 5), *scenarios.SHAPES], ["clean", "decoy"]]
    param_names = ["n, d, s", "kind"]

    def setup(self, shape, kind):
        self.X, self.y, *_ = scenarios.make(kind, *shape, 0.2, 0)
        fastmom.fit(self.X, self.y)

    def time_fit(self, shape, kind):
        fastmom.fit(self.X, self.y)


class Large:
    params = [[(10**5, 100), (10**6, 100), (500, 10**4), (500, 10**5)], [1, 2]]
    param_names = ["n, d", "threads"]

    def setup(self, shape, threads):
        self.X, self.y = tall_or_wide(*shape)
        fastmom.warm_up("fit", batches=False, n_threads=threads)

    def time_fit(self, shape, threads):
        fastmom.fit(self.X, self.y, n_threads=threads)

    def peakmem_fit(self, shape, threads):
        fastmom.fit(self.X, self.y, n_threads=threads)


class VerySparse:
    def setup(self):
        self.problem = families.very_sparse(0)
        fastmom.warm_up("fit", batches=False)

    def time_fit(self):
        fastmom.fit(self.problem.X, self.problem.y)

    def track_effects_found_of_20(self):
        fit = fastmom.fit(self.problem.X, self.problem.y)
        return int(np.count_nonzero(fit.coef * self.problem.coef))


class Batch:
    params = [[10, 2000], [1, 2]]
    param_names = ["problems", "threads"]

    def setup(self, m, threads):
        self.X, self.Y = small_problems(m)
        self.rows = np.random.default_rng(0).integers(100, size=(m, 100))
        fastmom.warm_up("fit")

    def time_stacked(self, m, threads):
        fastmom.fit_many(self.X, self.Y, n_threads=threads)

    def time_bootstrap(self, m, threads):
        fastmom.fit_many(self.X[0], self.Y[0], rows=self.rows, n_threads=threads)


class Compiled:
    def setup(self):
        self.X, self.Y = small_problems(200)
        compiled_loop(self.X, self.Y)

    def time_loop_of_200(self):
        compiled_loop(self.X, self.Y)


FIRST_FIT = "import fastmom; fastmom.fit([[0], [1], [2], [3]], [1, 3, 5, 8])"
EMPTY_CACHE = """
import os, tempfile
folder = tempfile.TemporaryDirectory()
os.environ["NUMBA_CACHE_DIR"] = folder.name
"""
if SMOKE:  # spares the compilation
    EMPTY_CACHE += 'os.environ["NUMBA_DISABLE_JIT"] = "1"'


class ColdStart:
    repeat, rounds = 1, 1

    def setup(self):
        fastmom.warm_up("fit", batches=False)

    def timeraw_import(self):
        return "import fastmom"

    def timeraw_first_fit_ever(self):
        return FIRST_FIT, EMPTY_CACHE

    def timeraw_first_fit_of_a_later_process(self):
        return FIRST_FIT
