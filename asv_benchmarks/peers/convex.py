"""The convex estimators against scikit-learn, celer, skglm, sortedl1, adelie and glmnet.

We run with our defaults. Each peer gets the loosest tolerance, in powers of ten, at which its
objective is within 1e-6 of the optimum, and dense X in whichever order the row names.

glmnet runs in the `Rscript` on PATH. adelie needs NumPy 1, so ADELIE_PYTHON must name the Python of
an environment that has it.
"""

import os
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import celer
import numpy as np
import scipy.sparse
import skglm
import sortedl1
from skglm.experimental import SqrtLasso
from sklearn import linear_model

import fastmom
from asv_benchmarks.benchmarks.convex import alpha_max, many_effects, regression
from asv_benchmarks.timing import Row, best_time

ACCURACY = 1e-6
BUDGET = 0.1  # seconds of repeats for each timing
MANY = 100_000  # iterations: no peer stops for lack of them
SHAPES = [(200, 500), (1000, 5000), (100_000, 100)]
LAYOUTS = ["C", "F", "sparse"]
SCRIPTS = Path(__file__).parent / "scripts"
SCRIPT_TOLS = ["1e-7", "1e-8", "1e-9", "1e-10"]  # from the default of both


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
                if seconds < min(1, 2 * peer_seconds) or name == "skglm":  # which may have compiled
                    seconds = best_time(lambda: peer(tol), budget=BUDGET)  # noqa: B023
                if seconds < peer_seconds:
                    fastest, peer_seconds = name, seconds
                break
            if seconds > 1.5 * peer_seconds and (tol < 1e-2 or name != "skglm"):
                break
    return Row(feature, case, best_time(ours, budget=BUDGET), fastest, peer_seconds, target, note)


def squared_loss(X, y, coefs):
    """‖r‖²/(2n) at the best intercept, for one vector of coefficients or a row for each."""
    return ((X @ coefs.T).T - y).var(axis=-1) / 2


def lasso_row(X, y, alpha, case) -> Row:
    models = {
        "scikit-learn": lambda tol: linear_model.Lasso(alpha, tol=tol, max_iter=MANY),
        "celer": lambda tol: celer.Lasso(alpha, tol=tol),
        "skglm": lambda tol: skglm.Lasso(alpha, tol=tol * alpha),
    }
    if X.shape[0] > X.shape[1] and not scipy.sparse.issparse(X):
        models["scikit-learn, precompute"] = lambda tol: linear_model.Lasso(
            alpha, tol=tol, max_iter=MANY, precompute=True
        )
    return compare(
        "lasso",
        case,
        2,
        lambda tol=None: fastmom.lasso(X, y, alpha, tol=tol).coef,
        {name: lambda tol, m=model: m(tol).fit(X, y).coef_ for name, model in models.items()},
        lambda coef: squared_loss(X, y, coef) + alpha * abs(coef).sum(),
    )


def path_problem(X, y) -> tuple[np.ndarray, Callable, Callable]:
    """The penalties, our call and the objective. Most peers' path functions fit no intercept."""
    alphas = np.geomspace(1, 0.01, 50) * abs(X.T @ y).max() / len(y)
    return (
        alphas,
        lambda tol=None: fastmom.path(X, y, alphas, tol=tol, fit_intercept=False).coefs,
        lambda coefs: (
            (((X @ coefs.T).T - y) ** 2).mean(axis=1) / 2 + alphas * abs(coefs).sum(axis=1)
        ),
    )


def path_row(X, y, case) -> Row:
    alphas, ours, objective = path_problem(X, y)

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
    return compare("path", f"{case}, 50 penalties to alpha_max/100", 2, ours, peers, objective)


def script_row(X, y, layout, case) -> Row:
    """The path against peers that time themselves in another process. R has only F order."""
    alphas, ours, objective = path_problem(X, y)
    goal, times = objective(ours(tol=1e-10)) * (1 + ACCURACY), {}
    commands = {
        "adelie": [os.environ["ADELIE_PYTHON"], "-Wignore", SCRIPTS / "adelie_path.py", layout],
        "glmnet": ["Rscript", SCRIPTS / "glmnet_path.R"],
    }
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "source"), Path(folder, "target")
        np.concatenate([X.ravel("F"), y, alphas]).tofile(source)
        for name, command in commands.items():
            subprocess.run([*command, source, target, *map(str, X.shape), *SCRIPT_TOLS], check=True)
            runs = np.fromfile(target).reshape(len(SCRIPT_TOLS), -1)
            exact = [np.all(objective(run[1:].reshape(len(alphas), -1)) <= goal) for run in runs]
            times[name] = runs[exact, 0].min(initial=np.inf)
    fastest, note = min(times, key=times.get), ", ".join(f"{k} {t:.3g} s" for k, t in times.items())
    case += ", 50 penalties to alpha_max/100"
    return Row("path", case, best_time(ours), fastest, times[fastest], 2, note)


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


def _shape_rows(n, d, layout) -> Iterator[Row]:
    (X, y), case = regression(n, d, layout), f"{n}x{d} {layout}"
    for divisor in (2, 10, 100):
        yield lasso_row(X, y, alpha_max(X, y) / divisor, f"{case}, alpha_max/{divisor}")
    yield path_row(X, y, case)
    if layout != "sparse" and n < d:
        yield script_row(X, y, layout, case)
    if layout != "sparse":  # which skglm's refuses
        yield sqrt_lasso_row(X, y, 0.2, case)
    yield slope_row(X, y, 0.04, case)


def rows() -> Iterator[Row]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a peer that stops early just fails the objective's test
        for layout in LAYOUTS[:2]:
            X, y = many_effects(5000, 1000, layout)
            yield lasso_row(X, y, 0.05, f"5000x1000 {layout}, 500 effects, alpha=0.05")
        for n, d in SHAPES:
            for layout in LAYOUTS:
                yield from _shape_rows(n, d, layout)
