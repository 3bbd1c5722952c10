"""Estimators for the sparse vector model y = θ + σξ, where θ has s non-zeros among d entries.

They follow Collier, Comminges and Tsybakov, "Adaptive robust estimation in sparse vector model",
whose equation numbers the docstrings use. The noise ξ is independent, with mean 0 and variance 1.
"""

from fastmom.sequence.functionals import l2_norm, linear_functional
from fastmom.sequence.shrinkage import Estimate, slope, sqrt_slope
from fastmom.sequence.variance import median_variance, mom_variance, trimmed_variance

__all__ = [
    "Estimate",
    "l2_norm",
    "linear_functional",
    "median_variance",
    "mom_variance",
    "slope",
    "sqrt_slope",
    "trimmed_variance",
]
