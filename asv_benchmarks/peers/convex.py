"""The convex estimators against scikit-learn, celer, skglm and sortedl1.

We run with our defaults. Each peer gets the loosest tolerance, in powers of ten, at which its
objective is within 1e-6 of the optimum, and dense X in whichever order the row names.
"""

import time
import warnings
from collections.abc import Callable, Iterator

import celer
import numpy as np
import scipy.sparse
import skglm
import sortedl1
from skglm.experimental import SqrtLasso
from sklearn import linear_model

import fastmom
from asv_benchmarks.benchmarks.convex import alpha_max, regression
from asv_benchmarks.timing import Row, best_time

ACCURACY = 1e-6
BUDGET = 0.15  # seconds of repeats for each timing
MANY = 100_000  # iterations: no peer stops for lack of them
SHAPES = [(200, 500), (1000, 5000), (100_000, 100)]
LAYOUTS = ["C", "F", "sparse"]


def compare(feature, case, target, ours: Callable, peers: dict, objective: Callable) -> Row:
    """`ours()` and each `peer(tol)` return coefficients, of which `objective` is a function."""
    goal = objective(ours(tol=1e-10)) * (1 + ACCURACY)
    note = "" if np.all(objective(ours()) <= goal) else "OUR DEFAULT MISSES THE OPTIMUM"
    fastest, peer_seconds = "no peer reached the optimum", np.inf
    for name, peer in peers.items():
        for tol in 10.0 ** -np.arange(2, 11):
            start = time.perf_counter()
            coef = peer(tol)
            seconds = time.perf_counter() - start
            if np.all(objective(coef) <= goal):
                if seconds < 1 or name == "skglm":  # whose first call compiles
                    seconds = best_time(lambda: peer(tol), budget=BUDGET)  # noqa: B023
                if seconds < peer_seconds:
                    fastest, peer_seconds = name, seconds
                break
            if seconds > 2 * peer_seconds and tol < 1e-2:
                break
    return Row(feature, case, best_time(ours, budget=BUDGET), fastest, peer_seconds, target, note)


def squared_loss(X, y, coefs):
    """‖r‖²/(2n) at the best intercept, for one vector of coefficients or a row for each."""
    return ((X @ coefs.T).T - y).var(axis=-1) / 2


def lasso_row(X, y, share, case) -> Row:
    alpha = share * alpha_max(X, y)
    models = {
        "scikit-learn": lambda tol: linear_model.Lasso(alpha, tol=tol, max_iter=MANY),
        "celer": lambda tol: celer.Lasso(alpha, tol=tol),
        "skglm": lambda tol: skglm.Lasso(alpha, tol=tol * alpha),
    }
    return compare(
        "lasso",
        f"{case}, alpha_max/{1 / share:g}",
        2,
        lambda tol=None: fastmom.lasso(X, y, alpha, tol=tol).coef,
        {name: lambda tol, m=model: m(tol).fit(X, y).coef_ for name, model in models.items()},
        lambda coef: squared_loss(X, y, coef) + alpha * abs(coef).sum(),
    )


def path_row(X, y, case) -> Row:
    """Without an intercept, which the peers' path functions do not fit."""
    alphas = np.geomspace(1, 0.01, 50) * abs(X.T @ y).max() / len(y)

    def skglm_path(tol):
        model = skglm.Lasso(tol=tol * alphas[-1], fit_intercept=False)
        return model.path(X, y, alphas)[1].T

    peers = {
        "scikit-learn": lambda tol: (
            linear_model.lasso_path(X, y, alphas=alphas, tol=tol, max_iter=MANY)[1].T
        ),
        "celer": lambda tol: celer.celer_path(X, y, "lasso", alphas=alphas, tol=tol)[1].T,
        "skglm": skglm_path,
    }
    return compare(
        "path",
        f"{case}, 50 penalties to alpha_max/100",
        2,
        lambda tol=None: fastmom.path(X, y, alphas, tol=tol, fit_intercept=False).coefs,
        peers,
        lambda coefs: (
            (((X @ coefs.T).T - y) ** 2).mean(axis=1) / 2 + alphas * abs(coefs).sum(axis=1)
        ),
    )


def sqrt_lasso_row(X, y, share, case) -> Row:
    alpha = share * alpha_max(X, y) / y.std()
    scaled = alpha * np.sqrt(len(y))  # skglm's loss is ‖r‖
    return compare(
        "sqrt_lasso",
        f"{case}, alpha_max/{1 / share:g}",
        3,
        lambda tol=None: fastmom.sqrt_lasso(X, y, alpha, tol=tol).coef,
        {"skglm": lambda tol: SqrtLasso(scaled, tol=tol * scaled).fit(X, y).coef_},
        lambda coef: np.sqrt(2 * squared_loss(X, y, coef)) + alpha * abs(coef).sum(),
    )


def slope_row(X, y, share, case) -> Row:
    d = X.shape[1]
    weights = np.sqrt(np.log(2 * d / np.arange(1, d + 1)) / np.log(2 * d)) * share * alpha_max(X, y)

    def peer(tol):
        model = sortedl1.Slope(lam=weights, alpha=1.0, tol=tol, max_iter=MANY)
        coef = model.fit(X, y).coef_
        return np.ravel(coef.toarray() if scipy.sparse.issparse(coef) else coef)

    return compare(
        "slope",
        f"{case}, alpha_max/{1 / share:g}",
        3,
        lambda tol=None: fastmom.slope(X, y, weights, tol=tol).coef,
        {"sortedl1": peer},
        lambda coef: squared_loss(X, y, coef) + weights @ np.sort(abs(coef))[::-1],
    )


def rows(
    shapes=SHAPES, layouts=LAYOUTS, features=("lasso", "path", "sqrt_lasso", "slope")
) -> Iterator[Row]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a peer that stops early just fails the objective's test
        for n, d in shapes:
            for layout in layouts:
                X, y = regression(n, d, layout)
                case = f"{n}x{d} {layout}"
                if "lasso" in features:
                    yield from (lasso_row(X, y, share, case) for share in (0.5, 0.1, 0.01))
                if "path" in features:
                    yield path_row(X, y, case)
                if "sqrt_lasso" in features and layout != "sparse":  # which skglm's refuses
                    yield from (sqrt_lasso_row(X, y, share, case) for share in (0.5, 0.2))
                if "slope" in features:
                    yield from (slope_row(X, y, share, case) for share in (0.2, 0.04))
