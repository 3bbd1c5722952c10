"""A small library that embeds `fit` in its own compiled loop: robust rolling regression."""

import numba
import numpy as np

from fastmom import compiled


@numba.njit(parallel=True, cache=True)
def rolling_fit(X, y, window, step):
    """The coefficients over each window of rows; NaN where a window was refused."""
    coefs = np.empty(((len(y) - window) // step + 1, X.shape[1]))
    for k in numba.prange(len(coefs)):
        rows = slice(k * step, k * step + window)
        coefs[k] = compiled.fit(X[rows], y[rows]).coef
    return coefs


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    X, drift = rng.standard_normal((2000, 10)), np.linspace(1, 3, 2000)
    y = drift * X[:, 0] + 0.5 * rng.standard_normal(2000)
    y[rng.random(2000) < 0.1] = -999  # a sensor that drops out

    for k, coef in enumerate(rolling_fit(X, y, 200, 300)):
        print(f"rows from {300 * k:4}: true slope {drift[300 * k + 100]:.2f}, fitted {coef[0]:.2f}")
