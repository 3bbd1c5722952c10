"""Sparse linear regression that withstands bad rows and heavy tails, by median-of-means."""

__version__ = "0.1.0"
from fastmom import compiled, kernels, sequence  # noqa: F401
from fastmom.api.batch import *  # noqa: F403
from fastmom.api.convex import *  # noqa: F403
from fastmom.api.criterion import *  # noqa: F403
from fastmom.api.cross_validation import *  # noqa: F403
from fastmom.api.fit import *  # noqa: F403
from fastmom.api.iterate import *  # noqa: F403
from fastmom.api.lepski import *  # noqa: F403
from fastmom.api.mom import *  # noqa: F403
from fastmom.api.order_statistics import *  # noqa: F403
from fastmom.api.path import *  # noqa: F403
from fastmom.api.result import ConvergenceWarning, Fit  # noqa: F401
from fastmom.api.warm_up import *  # noqa: F403
from fastmom.solvers import status  # noqa: F401
