"""Selection, sorting, block means and proximal operators."""

import numpy as np

import fastmom
from fastmom import kernels

rng = np.random.default_rng(0)


class Fresh:
    """One call a sample, on new data: kernels work in place, and branch predictors learn."""

    number, repeat, warmup_time = 1, (5, 50, 1.0), 0

    def setup(self, *params):
        self.prepare(*params)
        for name in dir(self):
            if name.startswith("time_"):
                getattr(self, name)(*params)  # compiles
        self.prepare(*params)


class Selection(Fresh):
    params = [[1000, 10**6], ["float64", "float32"]]
    param_names = ["n", "dtype"]

    def prepare(self, n, dtype):
        self.x = rng.random(n, dtype)

    def time_select(self, n, dtype):
        kernels.select(self.x, n // 2)

    def time_median(self, n, dtype):
        fastmom.median(self.x)


class Vectors(Fresh):
    params = [1000, 10**6]
    param_names = ["n"]

    def prepare(self, n):
        self.x, self.scratch, self.order = rng.standard_normal(n), np.ones(n), np.ones(n, np.int64)
        self.weights = np.sqrt(2 * np.log(2 * n / np.arange(1, n + 1)))
        self.light_weights = 0.3 * self.weights

    def time_argsort(self, n):
        kernels.argsort(self.x, self.order)

    def time_median_block(self, n):
        kernels.median_block(self.x, self.scratch)

    def time_block_quantile(self, n):
        kernels.block_quantile(self.x, 0.25)

    def time_median_of_means(self, n):
        fastmom.median_of_means(self.x, n // 10)

    def time_sparse_prox_sorted_l1(self, n):
        fastmom.prox_sorted_l1(self.x, self.weights)

    def time_dense_prox_sorted_l1(self, n):
        fastmom.prox_sorted_l1(self.x, self.light_weights)

    def time_sorted_l1_norm(self, n):
        kernels.sorted_l1_norm(self.x, self.weights, self.scratch)

    def time_soft_threshold(self, n):
        kernels.soft_threshold(self.x, 0.5)

    def time_group_soft_threshold(self, n):
        kernels.group_soft_threshold(self.x, 0.5)


class ShortAndLongStretches(Fresh):
    params = [2, 30, 10**4]
    param_names = ["length"]

    def prepare(self, length):
        self.x, self.out = rng.random((10**6 // length, length)), np.ones(10**6 // length)

    def time_median_of_rows(self, length):
        fastmom.median(self.x, axis=1)

    def time_median_of_columns(self, length):
        fastmom.median(self.x.reshape(length, -1), axis=0)

    def time_block_means(self, length):
        kernels.block_means(self.x.ravel(), self.out)
