"""Labelled rows in another order are refused, wherever an argument has a value for each row."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import fastmom
from fastmom.sklearn import Lasso

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.standard_normal((40, 3)), index=np.arange(100, 140))
Y = 2 * X[0] + 0.1 * RNG.standard_normal(40)
WEIGHTS = pd.Series(RNG.uniform(1, 2, 40), X.index)


def labelled(series):
    return xr.DataArray(series.to_numpy(), {"time": series.index})


# Each takes a function that is applied to one labelled argument.
CALLS = {
    "fit": lambda f: fastmom.fit(X, f(Y)),
    "a column": lambda f: fastmom.lasso(X, f(Y).to_frame()),
    "weights": lambda f: fastmom.lasso(X, Y, sample_weight=f(WEIGHTS)),
    "weights and y alone": lambda f: fastmom.lasso(X.to_numpy(), Y, sample_weight=f(WEIGHTS)),
    "xarray": lambda f: fastmom.lasso(xr.DataArray(X), labelled(f(Y))),
    "outlier_scores": lambda f: fastmom.lasso(X, Y).outlier_scores(X, f(Y)),
    "calibrate": lambda f: fastmom.lasso(X, Y).calibrate(X, f(Y)),
    "estimator": lambda f: Lasso().fit(X, f(Y)),
    "score": lambda f: Lasso().fit(X, Y).score(X, f(Y)),
    "batch": lambda f: fastmom.fit_many(X, pd.DataFrame([f(Y), f(Y)])),
    "batch of series": lambda f: fastmom.fit_many(X, [Y, f(Y)]),
    "batch with one y": lambda f: fastmom.fit_many(X, f(Y), rows=[range(30)]),
    "batch with masks": lambda f: fastmom.fit_many(X, Y, rows=[f(Y > -2)]),
    "batch with weights": lambda f: fastmom.fit_many(X, [Y], sample_weight=f(WEIGHTS)),
}


@pytest.mark.parametrize("name", CALLS)
def test_the_same_labels_in_another_order_are_refused(name):
    with pytest.raises(ValueError, match=r"in another order. Align them, as with \w+\.loc"):
        CALLS[name](lambda series: series[::-1])
    assert CALLS[name](lambda series: series[::-1].loc[X.index]) is not None


TIMES = pd.date_range("2020", periods=40, tz="UTC")
PAIRS = pd.MultiIndex.from_product([range(4), range(10)])


@pytest.mark.parametrize("index", [TIMES, PAIRS, X.index // 2, X.index.astype(str)])
def test_any_kind_of_index_is_compared(index):
    with pytest.raises(ValueError, match="y has the index labels of X in another order"):
        fastmom.lasso(X.set_axis(index), Y.set_axis(index[::-1]))


@pytest.mark.parametrize(
    ("of_x", "of_y"),
    [
        (X.index, range(40)),
        (X.index, X.index + 1),
        (X.index, pd.CategoricalIndex(X.index)),
        (X.index, TIMES),
        (X.index, PAIRS),
        (TIMES, TIMES.tz_convert("Asia/Tokyo")),
    ],
)
def test_other_labels_pair_up_by_position(of_x, of_y):
    fit = fastmom.lasso(X.set_axis(of_x), Y.set_axis(of_y))
    np.testing.assert_array_equal(fit.coef, fastmom.lasso(X, Y.to_numpy()).coef)
