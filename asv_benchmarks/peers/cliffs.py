"""`fit` against LassoCV on many effects and on sparse designs, and its memory on genotypes."""

import warnings
from collections.abc import Iterator

import numpy as np
from sklearn.linear_model import LassoCV

import fastmom
from asv_benchmarks.benchmarks import cliffs
from asv_benchmarks.timing import Row, timed

# Its defaults take minutes on tf-idf. This short grid still holds the best penalty.
SHORT_GRID = {"eps": 0.02, "alphas": 8, "cv": 3, "tol": 1e-3}


def _against_lasso_cv(case: str) -> Row:
    X, y, coef, intercept, _ = cliffs.CASES[case]()
    fastmom.fit(X[:50, :5], y[:50])  # compiles
    seconds, fit = timed(lambda: fastmom.fit(X, y))
    settings = SHORT_GRID if case.startswith("tf-idf") else {}
    with warnings.catch_warnings(action="ignore"):  # its iteration limit
        peer_seconds, model = timed(lambda: LassoCV(**settings).fit(X, y))
    ours, theirs = (np.std(m.predict(X) - X @ coef - intercept) for m in (fit, model))
    note = f"error of the fitted values over σ {ours:.2f} against {theirs:.2f}"
    peer = "LassoCV" + ", short grid" * bool(settings)
    return Row("fit", case, seconds, peer, peer_seconds, 3, note)


def rows() -> Iterator[Row]:
    yield from map(_against_lasso_cv, cliffs.CASES)
    X, y, *_ = cliffs.GENOTYPES()
    fastmom.fit(X[:50, :5], y[:50])
    case = "int8 genotypes, {}×{}".format(*X.shape)
    yield Row("extra memory of fit", case, cliffs.extra_memory(X, y), "X", X.nbytes, 1, unit="B")
