"""The estimators by name, for the functions that take one and pass keywords on to it."""

import functools
import inspect
from collections.abc import Callable, Iterable
from typing import Any

from fastmom.api import convex, fit, mom
from fastmom.api.data import Data
from fastmom.api.options import options_for
from fastmom.solvers.options import CONVEX, ESTIMATORS, KINDS, MOM, ROBUST, Options

_MODULES = {ROBUST: fit, CONVEX: convex, MOM: mom}


def named_estimator(name: str) -> Callable[..., Any]:
    return getattr(_MODULES[ESTIMATORS[name].family], name)


def estimator_name(estimator: Any, families: Iterable[int] = (ROBUST, CONVEX, MOM)) -> str:
    """The name of an estimator of these families that is given by its name or as the function."""
    names = [name for name, options in ESTIMATORS.items() if options.family in families]
    for name in names:
        if estimator is named_estimator(name) or (isinstance(estimator, str) and estimator == name):
            return name
    raise ValueError(f"estimator must be one of {', '.join(names)}, got {estimator!r}")


@functools.cache
def keywords_of(name: str) -> frozenset[str]:
    return frozenset(inspect.signature(named_estimator(name)).parameters) & frozenset(KINDS)


def check_names(name: str, keywords: Iterable[str]) -> None:
    """Refuse the keywords that a call of the estimator itself would not bind."""
    for keyword in keywords:
        if keyword not in keywords_of(name):
            raise TypeError(f"{name} takes no argument {keyword!r}")


def passed_options(name: str, data: Data, /, **keywords: Any) -> Options:
    """`options_for`, from keywords that no signature has checked."""
    check_names(name, keywords)
    return options_for(name, data, **keywords)
