"""Fit scikit-learn's diabetes data as it is, and with 10% of its training rows corrupted."""

import time

import numpy as np
import pandas as pd
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LassoCV
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastmom

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
X, X_test, y, y_test = train_test_split(X, y.to_numpy(), random_state=0)


def lasso_cv(X, y):
    """The Lasso needs its columns on one scale; fastmom sees to that itself."""
    return make_pipeline(StandardScaler(), LassoCV()).fit(X, y)


def timed(function, X, y):
    """The result, and the least time of three calls in milliseconds."""
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        result = function(X, y)
        seconds.append(time.perf_counter() - start)
    return result, 1e3 * min(seconds)


def compare(title, X, y):
    fit, fit_ms = timed(fastmom.fit, X, y)
    pipeline, lasso_ms = timed(lasso_cv, X, y)
    scaler, lasso = pipeline
    table = pd.DataFrame({"fastmom": fit.coef, "LassoCV": lasso.coef_ / scaler.scale_}, X.columns)
    table.loc["(intercept)"] = fit.intercept, lasso.intercept_ - table["LassoCV"] @ scaler.mean_
    table.loc["noise sigma"] = fit.sigma, np.std(y - pipeline.predict(X))
    table.loc["held-out mean |error|"] = [
        np.mean(abs(y_test - model.predict(X_test))) for model in (fit, pipeline)
    ]
    table.loc["time in ms"] = fit_ms, lasso_ms
    print(f"\n{title}\n{(table + 0.0).to_string(float_format='{:.2f}'.format)}")  # no -0.00
    print(f"fastmom flags {fit.outliers.sum()} of {len(y)} rows:", np.flatnonzero(fit.outliers))
    return fit


print("The first call compiles, for up to a minute; later runs load that from a cache.", flush=True)
fastmom.fit(X, y)
print("The times below exclude compilation. The held-out rows are never corrupted.")
compare("Diabetes data as it is", X, y)

# Half of the bad rows have a misplaced decimal point in the response, and half in a feature.
bad = np.random.default_rng(0).choice(len(y), len(y) // 10, replace=False)
X_bad, y_bad = X.copy(), y.copy()
y_bad[bad[::2]] *= 10
X_bad.iloc[bad[1::2], X.columns.get_loc("bmi")] *= 10
fit = compare("With 10% of the training rows corrupted", X_bad, y_bad)
print(f"Those include {fit.outliers[bad].sum()} of the {len(bad)} corrupted rows.")
