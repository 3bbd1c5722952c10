"""The scikit-learn estimators."""

import dataclasses
import inspect
import pickle
import pickletools
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from sklearn import linear_model
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import fastmom
from fastmom import sklearn as estimators
from fastmom.sklearn import Lasso, MOMRegressor

# class: its function, and keywords that change the result
CASES = {
    MOMRegressor: (fastmom.fit, {"keep": [7]}),
    Lasso: (fastmom.lasso, {"alpha": 0.5}),
    estimators.SqrtLasso: (fastmom.sqrt_lasso, {"sparsity": 5}),
    estimators.Slope: (fastmom.slope, {"penalty_weights": np.linspace(1, 0.1, 8)}),
    estimators.SqrtSlope: (fastmom.sqrt_slope, {"fit_intercept": False}),
    estimators.MOMLasso: (fastmom.mom_lasso, {"n_blocks": 31, "random_state": 3}),
    estimators.MOMSqrtLasso: (fastmom.mom_sqrt_lasso, {"positive": True}),
}
BY_ROW = {"sample_weight", "blocks"}  # arguments of the `fit` method
NAMES = list("abcdefgh")
each_class = pytest.mark.parametrize("cls", CASES)


def problem(n=200, d=8, wild=0):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, d))
    y = 1 + X[:, :3] @ [20, -2, 1] + 0.3 * rng.standard_normal(n)
    y[:wild] += 500
    return X, y


@each_class
def test_check_estimator(cls):
    waived = {
        f"check_sample_weight_equivalence_on_{storage}_data": "repeated rows change the draws"
        for storage in (("dense", "sparse") if cls.__name__.startswith("MOM") else ())
    }
    results = estimator_checks.check_estimator(
        cls(), expected_failed_checks=waived, on_skip=None, on_fail=None
    )
    assert len(results) > 40
    assert not {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    estimator_checks.check_dataframe_column_names_consistency(cls.__name__, cls())


@each_class
def test_parameters_and_defaults_are_the_functions(cls):
    parameters = list(inspect.signature(CASES[cls][0]).parameters.values())[2:]
    assert cls().get_params() == {p.name: p.default for p in parameters if p.name not in BY_ROW}


@each_class
def test_result_is_the_functions(cls):
    (X, y), (function, keywords) = problem(wild=5), CASES[cls]
    model, fit = cls(**keywords).fit(X, y), function(X, y, **keywords)
    for name in ("coef", "intercept", "sigma", "outliers", "n_iter"):
        np.testing.assert_array_equal(getattr(model, name + "_"), getattr(fit, name))
    np.testing.assert_array_equal(model.predict(X), fit.predict(X))
    assert not np.array_equal(model.coef_, cls().fit(X, y).coef_)


def test_lasso_is_scikit_learns():
    X, y = problem()
    theirs = linear_model.Lasso(0.2, tol=1e-12).fit(X, y)
    np.testing.assert_allclose(Lasso(0.2, tol=1e-12).fit(X, y).coef_, theirs.coef_, atol=1e-6)


@pytest.mark.parametrize("layout", [np.asarray, np.asfortranarray, scipy.sparse.csc_array])
def test_float32_and_sparse_are_not_copied(layout):
    X, y = problem(1000, 5000)
    X, size = layout(X.astype(np.float32)), 4 * X.size
    model = MOMRegressor().fit(X, y)  # compiles; its own workspace is far smaller than X
    tracemalloc.start()
    model.fit(X, y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < size / 2


def test_grid_search_over_a_pipeline_in_worker_processes():
    X, y = problem()
    grid = {"lasso__alpha": [5.0, 0.01, 1.0]}
    searches = [
        GridSearchCV(make_pipeline(StandardScaler(), Lasso()), grid, cv=3, n_jobs=jobs).fit(X, y)
        for jobs in (1, 2)
    ]
    assert searches[1].best_params_ == {"lasso__alpha": 0.01}
    np.testing.assert_array_equal(*(s.cv_results_["mean_test_score"] for s in searches))


@each_class
def test_select_from_model_keeps_the_support(cls):
    X, y = problem()
    selector = SelectFromModel(cls()).fit(pd.DataFrame(X, columns=NAMES), y)
    np.testing.assert_array_equal(selector.get_support(), selector.estimator_.coef_ != 0)
    assert list(selector.get_feature_names_out()[:3]) == ["a", "b", "c"]


@each_class
def test_a_pickle_is_plain_data(cls):
    X, y = problem()
    model = cls().fit(X, y)
    stored = pickle.dumps(model)
    words = [word for _, word, _ in pickletools.genops(stored) if isinstance(word, str)]
    assert not [word for word in words if "numba" in word or "solvers" in word]
    np.testing.assert_array_equal(pickle.loads(stored).predict(X), model.predict(X))


@pytest.mark.parametrize("to_frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_feature_names(to_frame):
    X, y = problem(wild=5)
    frame = to_frame(dict(zip(NAMES, X.T)))
    model = MOMRegressor(keep=["h"]).fit(frame, y)
    assert list(model.feature_names_in_) == NAMES
    assert {line.split()[0] for line in model.fit_.summary().splitlines()[3:7]} == set("abch")
    assert [NAMES[j] for j in model.fit_.support] == list("abch")
    with pytest.raises(ValueError, match="same order"):
        model.predict(to_frame(dict(zip(NAMES[::-1], X.T))))
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        model.predict(X)
    assert not hasattr(model.set_params(keep=None).fit(X, y), "feature_names_in_")


def test_refusals_keep_their_cause_and_leave_it_unfitted():
    (X, y), model = problem(), Lasso(-1.0)
    with pytest.raises(ValueError, match="alpha must be at least 0"):
        model.fit(X, y)
    with pytest.raises(NotFittedError):
        model.predict(X)
    with pytest.raises(ValueError, match="X has masked entries"):
        Lasso().fit(np.ma.masked_greater(X, 2), y)
    with pytest.raises(TypeError, match="column 'town' of X"):
        Lasso().fit(pd.DataFrame(X).assign(town="Ely"), y)


def test_importing_fastmom_imports_no_extra():
    extras = {"sklearn", "matplotlib", "pandas", "polars"}
    code = f"import sys, fastmom; sys.exit(bool({extras} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True)


@each_class
def test_no_tool_takes_an_estimator_for_its_parameters_alone(cls):
    assert not dataclasses.is_dataclass(cls)
