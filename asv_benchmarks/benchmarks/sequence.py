"""The sparse vector model."""

import numpy as np

from fastmom import sequence

ESTIMATORS = {
    "median_variance": lambda y, s: sequence.median_variance(y),
    "trimmed_variance": sequence.trimmed_variance,
    "mom_variance": lambda y, s: sequence.mom_variance(y),
    "slope": lambda y, s: sequence.slope(y),
    "sqrt_slope": lambda y, s: sequence.sqrt_slope(y),
    "l2_norm": lambda y, s: sequence.l2_norm(y),
    "linear_functional": lambda y, s: sequence.linear_functional(y, s, 1.0),
}


class Sequence:
    params = [list(ESTIMATORS), [1000, 10**7]]
    param_names = ["estimator", "d"]

    def setup(self, estimator, d):
        self.y, self.sparsity = np.random.default_rng(0).standard_normal(d), int(d**0.5)
        self.y[: self.sparsity] += 10
        ESTIMATORS[estimator](self.y[-500:], 1)  # compiles

    def time_estimate(self, estimator, d):
        ESTIMATORS[estimator](self.y, self.sparsity)
