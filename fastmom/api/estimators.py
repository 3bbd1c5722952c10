"""The named estimators, for the functions that take one as an argument."""

from collections.abc import Callable
from typing import Any

from fastmom.api import convex, mom
from fastmom.api.options import KEYWORDS
from fastmom.api.result import Fit


def named_estimator(name: str) -> Callable[..., Fit]:
    """The function with this name, which is one of `KEYWORDS`."""
    return getattr(mom if name.startswith("mom") else convex, name)


def estimator_name(estimator: Any) -> str:
    """The name of a named estimator that is given by its name or as the function."""
    for name in KEYWORDS:
        if estimator is named_estimator(name) or (isinstance(estimator, str) and estimator == name):
            return name
    raise ValueError(f"estimator must be one of {', '.join(KEYWORDS)}, got {estimator!r}")
