"""Python, batch and compiled callers accept and refuse the same keywords."""

import inspect

import numba
import numpy as np
import pandas as pd
import pytest

import fastmom
from fastmom import compiled
from fastmom.api.batch_inputs import check_batch_options
from fastmom.api.estimators import keywords_of
from fastmom.api.options import Shape, check_options
from fastmom.solvers.option_checks import find_fault
from fastmom.solvers.options import ESTIMATORS

X, y = np.random.default_rng(0).normal(size=(10, 3)), np.arange(10.0)
SHAPE = Shape(*X.shape)


def arrays(*rows):
    return [np.array(row) for row in rows]


LEVELS = [0, 0.0, 2.5], [-1.0, np.nan, np.inf]
FLAGS = [True, False], []
NOT_VECTORS = arrays([], [1.0, 1.0], [1.0, np.nan, 0.0], [np.inf, 1.0, 0.0], [[1.0, 1.0, 1.0]])
# By keyword: values that are valid alone, and values that never are.
VALUES = {
    **dict.fromkeys(["alpha", "sigma", "sigma_max", "tol"], LEVELS),
    **dict.fromkeys(["fit_intercept", "positive", "shuffle", "average"], FLAGS),
    **dict.fromkeys(["max_iter", "max_sparsity"], ([1, 2, 10**12], [0, -1])),
    **dict.fromkeys(["n_blocks", "window"], ([1, 4, 10], [0, -1, 11])),
    "sparsity": ([1, 3], [0, -1, 4]),
    "max_outlier_fraction": ([0.0, 0.3], [0.5, -0.1, np.nan]),
    "random_state": ([0, 7], [-1]),
    "solver": (["cd", "fista"], ["newton", ""]),
    "coef_init": (arrays([-1.0, 0.0, 1.0], [[1.0], [2.0], [3.0]]), NOT_VECTORS),
    "penalty_factor": (arrays([0.0, 0.0, 2.0]), [*NOT_VECTORS, np.array([1.0, -1.0, 1.0])]),
    "penalty_weights": (
        [np.array([1.0, 1.0, 0.0]), "auto"],
        NOT_VECTORS + arrays([1.0, 2.0, 1.0], [1.0, 0.0, -1.0]),
    ),
    "groups": (arrays([0, 1, 1], [70, -5, 70]), arrays([0, 1], [], [0.0, np.nan, 1.0])),
    "keep": (arrays([0, -1, 2], [1], [True, False, True]), arrays([3], [-4], [True, False])),
}
CONFLICTS = [
    ("lasso", {"alpha": 1.0, "sparsity": 1}),
    ("slope", {"penalty_weights": np.ones(3), "sparsity": 1}),
    ("fit", {"keep": np.arange(2), "max_sparsity": 1}),
    ("mom_lasso", {"groups": np.arange(3), "penalty_weights": "auto"}),
    ("mom_lasso", {"n_blocks": 3, "max_outlier_fraction": 0.1}),
    ("mom_lasso", {"n_blocks": 3, "window": 4}),
]


@pytest.fixture
def convert(monkeypatch):
    """The body of a compiled estimator, with its compiled converters, up to the solver."""

    def options(name, keywords):
        body = getattr(compiled, name).py_func
        monkeypatch.setitem(body.__globals__, "run", lambda *args: args[4].common)
        return body(X, y, **keywords)

    return options


def assert_all_refuse(convert, name, keywords):
    assert find_fault(convert(name, keywords), *X.shape, 0)
    with pytest.raises(ValueError, match="|".join(keywords)):
        getattr(fastmom, name)(X, y, **keywords)
    with pytest.raises(ValueError, match="|".join(keywords)):
        fastmom.fit_many(X, y[None], estimator=name, **keywords)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_signatures_have_the_same_keywords(name):
    python = set(inspect.signature(getattr(fastmom, name)).parameters) - {"n_threads"}
    assert python == set(inspect.signature(getattr(compiled, name)).parameters) - {"workspace"}
    assert python - {"X", "y", "sample_weight", "blocks"} == keywords_of(name)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_each_value_alone(name, convert):
    for key in keywords_of(name):
        valid, invalid = VALUES[key]
        for value in invalid:
            assert_all_refuse(convert, name, {key: value})
        for value in valid:
            check_options(name, SHAPE, **{key: value})


@pytest.mark.parametrize(("name", "keywords"), CONFLICTS)
def test_conflicts(name, keywords, convert):
    assert_all_refuse(convert, name, keywords)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_random_keywords_give_the_same_options_or_the_same_refusal(name, convert):
    rng, n_accepted = np.random.default_rng(0), 0
    for _ in range(200):
        keywords = {}
        for key in rng.choice(sorted(keywords_of(name)), 3, replace=False).tolist():
            valid, invalid = VALUES[key]
            pool = valid + invalid if rng.random() < 0.3 else valid
            keywords[key] = pool[rng.integers(len(pool))]
        options = convert(name, keywords)
        if find_fault(options, *X.shape, 0):
            assert_all_refuse(convert, name, keywords)
        else:
            n_accepted += 1
            np.testing.assert_equal(options, check_options(name, SHAPE, **keywords))
            np.testing.assert_equal(options, check_batch_options(name, SHAPE, keywords).common)
    assert 20 < n_accepted < 190


@pytest.mark.parametrize(
    "keywords",
    [{"sparsity": 2.0}, {"alpha": True}, {"fit_intercept": 1}, {"coef_init": np.ones(3, complex)}],
    ids=lambda keywords: next(iter(keywords)),
)
def test_wrong_types(keywords):
    (key,) = keywords
    with pytest.raises(TypeError, match=key):
        fastmom.lasso(X, y, **keywords)
    with pytest.raises(numba.TypingError, match=f"{key} cannot be of type"):
        compiled.lasso(X, y, **keywords)


@pytest.mark.parametrize(
    ("name", "key", "values"),
    [
        ("lasso", "penalty_factor", [0.0, 1.0, 2.0]),
        ("fit", "coef_init", [0.0, 1.0, 2.0]),
        ("fit", "keep", [True, False, False]),
        ("mom_lasso", "groups", ["u", "v", "v"]),
    ],
)
def test_a_series_pairs_with_the_columns_by_name(name, key, values):
    def options(value):
        return check_options(name, SHAPE._replace(names=("a", "b", "c")), **{key: value})

    named = pd.Series(values, list("abc"))
    np.testing.assert_equal(options(named[::-1]), options(values))
    np.testing.assert_equal(options(pd.Series(values)), options(values))
    with pytest.raises(ValueError, match=f"{key} is labelled by columns.*'c'"):
        options(named.rename({"c": "z"}))
