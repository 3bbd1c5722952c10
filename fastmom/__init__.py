"""Sparse linear regression that withstands bad rows and heavy tails, by median-of-means.

Start with `fit`. `fastmom.sklearn` and `fastmom.plot` need extras, and are imported on first use.
"""

import importlib
from types import ModuleType

from fastmom import compiled, kernels, sequence
from fastmom.api.batch import fit_many
from fastmom.api.convex import lasso, slope, sqrt_lasso, sqrt_slope
from fastmom.api.criterion import minmax_criterion
from fastmom.api.cross_validation import CrossValidatedFit, cross_validate
from fastmom.api.fit import fit
from fastmom.api.fits import Fits
from fastmom.api.iterate import Iteration, iterate
from fastmom.api.lepski import lepski
from fastmom.api.mom import mom_lasso, mom_sqrt_lasso
from fastmom.api.order_statistics import median, median_of_means, prox_sorted_l1
from fastmom.api.path import Path, path
from fastmom.api.result import ConvergenceWarning, Fit
from fastmom.inference.diagnose import Diagnosis, diagnose
from fastmom.inference.infer import Inference, infer
from fastmom.precompile import warm_up
from fastmom.solvers import status

__version__ = "0.2.0"
__all__ = [
    "ConvergenceWarning",
    "CrossValidatedFit",
    "Diagnosis",
    "Fit",
    "Fits",
    "Inference",
    "Iteration",
    "Path",
    "compiled",
    "cross_validate",
    "diagnose",
    "fit",
    "fit_many",
    "infer",
    "iterate",
    "kernels",
    "lasso",
    "lepski",
    "median",
    "median_of_means",
    "minmax_criterion",
    "mom_lasso",
    "mom_sqrt_lasso",
    "path",
    "prox_sorted_l1",
    "sequence",
    "slope",
    "sqrt_lasso",
    "sqrt_slope",
    "status",
    "warm_up",
]


def __getattr__(name: str) -> ModuleType:
    if name in ("plot", "sklearn"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
