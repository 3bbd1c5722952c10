"""What a release pickled opens whole, and predicts the same. `released/store.py` adds a release."""

import copy
import dataclasses
import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn.base

from tests.problems import ROOT

CASES = [
    pytest.param(pd.DataFrame(release["X"]), stored, id=f"{file.stem} {name}")
    for file in sorted((ROOT / "tests" / "released").glob("*.pickle"))
    for release in [pickle.loads(file.read_bytes())]
    for name, stored in release["results"].items()
]


def assert_holds(value, expected):
    if isinstance(expected, dict):
        for name, field in expected.items():
            assert_holds(getattr(value, name), field)
        for field in dataclasses.fields(value) if dataclasses.is_dataclass(value) else ():
            assert hasattr(value, field.name), f"the new field {field.name} needs a default"
    elif isinstance(value, list):
        for entry, expected_entry in zip(value, expected, strict=True):
            assert_holds(entry, expected_entry)
    else:
        np.testing.assert_equal(value, expected)


@pytest.mark.parametrize(("X", "stored"), CASES)
def test_it_opens_whole_and_predicts_the_same(X, stored):
    opened = pickle.loads(stored["pickle"])
    for result in opened, copy.deepcopy(opened), pickle.loads(pickle.dumps(opened)):
        assert_holds(result, stored["fields"])
        assert type(result).__name__.removeprefix("CrossValidated") in repr(result)
        if stored["predicted"]:
            np.testing.assert_allclose(result.predict(X), stored["predicted"], rtol=1e-13)
        if hasattr(result, "summary") and stored["predicted"]:
            assert "(intercept)" in result.summary()
    if isinstance(opened, sklearn.base.BaseEstimator):
        parameters = sklearn.base.clone(opened).get_params()
        assert all(
            parameters[name] == stored["fields"][name] for name in ("random_state", "n_threads")
        )


def test_every_kind_is_stored():
    kinds = {type(pickle.loads(case.values[1]["pickle"])).__name__ for case in CASES}
    assert kinds >= {"Fit", "Fits", "Path", "CrossValidatedFit", "MOMRegressor", "Lasso"}
