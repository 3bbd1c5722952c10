"""Every regression function takes data as users hold it, and refuses bad data by name."""

import dask.array as da
import numpy as np
import pytest
import scipy.sparse
import xarray as xr

import fastmom

rng = np.random.default_rng(0)
X = rng.integers(0, 2, (60, 5)).astype(float)
y = np.round(X @ [30, -20, 0, 0, 0] + rng.normal(0, 3, 60))


def last(iterations):
    return list(iterations)[-1]


# Each maps (X, y, **keywords) to an array that sums its result up.
CALLS = {
    **{
        name: lambda *a, name=name, **k: getattr(fastmom, name)(*a, **k).coef
        for name in [
            "fit",
            "lasso",
            "sqrt_lasso",
            "slope",
            "sqrt_slope",
            "mom_lasso",
            "mom_sqrt_lasso",
        ]
    },
    "path": lambda *a, **k: fastmom.path(*a, n_alphas=3, **k).coefs,
    "lepski": lambda *a, **k: fastmom.lepski("sqrt_lasso", *a, **k).coef,
    "iterate": lambda *a, **k: last(fastmom.iterate(*a, **k)).coef,
}


def unaligned(array):
    out = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    out[...] = array
    return out


def read_only(array):
    return np.frombuffer(array.tobytes()).reshape(array.shape)


FORMS = {
    "lists": lambda: (X.tolist(), tuple(y)),
    "integers": lambda: (X.astype(np.uint8), y.astype(np.int16)),
    "booleans": lambda: (X.astype(bool), y),
    "half and long floats": lambda: (X.astype(np.float16), y.astype(np.longdouble)),
    "objects": lambda: (X.astype(object), y.astype(object)),
    "big-endian": lambda: (X.astype(">f8"), y.astype(">f4")),
    "strided": lambda: (np.repeat(X, 2, axis=1)[:, ::2], y[::-1].copy()[::-1]),
    "read-only": lambda: (read_only(X), read_only(y)),
    "unaligned": lambda: (unaligned(X), unaligned(y)),
    "column y": lambda: (X, y[:, None]),
    "nothing masked": lambda: (np.ma.array(X), np.ma.array(y)),
    "list of rows with nothing masked": lambda: (list(np.ma.array(X)), y),
    "Dask y": lambda: (X, da.from_array(np.ma.array(y), 25)),
    "xarray": lambda: (xr.DataArray(X), xr.DataArray(y)),
}


def spoilt(array, value):
    array = array.copy()
    array[np.unravel_index(7, array.shape)] = value
    return array


FAULTS = {
    "NaN in X": (spoilt(X, np.nan), y, "X contains NaN .* row 1, column 2"),
    "NaN in X by column": (np.asfortranarray(spoilt(X, np.nan)), y, "row 1, column 2"),
    "infinity in sparse X": (scipy.sparse.csr_array(spoilt(X, np.inf)), y, "X .* row 1, column 2"),
    "infinity in y": (X, spoilt(y, -np.inf), "y contains NaN or infinity, first in row 7"),
    "masked X": (np.ma.masked_equal(X, 1), y, "X has masked"),
    "masked y": (X, np.ma.masked_less(y, 0), "y has masked"),
    "masked rows of X": (list(np.ma.masked_equal(X, 1)), y, "X has masked"),
    "masked items of y": (X, list(np.ma.masked_less(y, 0)), "y has masked"),
    "masked Dask y": (X, da.ma.masked_less(da.from_array(y, 25), 0), "y has masked"),
    "masked object in y": (X, np.fromiter([np.ma.masked] * 60, object), "y .* missing"),
    "dates as objects": (spoilt(X.astype(object), np.datetime64(1, "D")), y, "X .* got dates"),
    "NaT in y": (X, spoilt(y.astype(object), np.datetime64("NaT", "D")), "y .* got dates"),
    "durations in y": (X, spoilt(y.astype(object), np.timedelta64(1, "D")), "y .* got durations"),
    "complex X": (X + 0j, y, "X must hold real numbers, got complex"),
    "complex sparse X": (scipy.sparse.csr_array(X + 0j), y, "X must hold real numbers"),
    "text y": (X, y.astype(str), "y must hold real numbers, got text"),
    "None in y": (X, [None, *y[1:]], "y must hold real numbers, got a missing"),
    "ragged X": ([[1, 2], [3]], [1, 2], "X is not a rectangular"),
    "no rows": (X[:0], y[:0], "X is empty"),
    "no columns": (X[:, :0], y, "X is empty"),
    "flat X": (X[:, 0], y, "X must be two-dimensional"),
    "two responses": (X, np.c_[y, y], "y must be one-dimensional"),
    "mismatch": (X, y[1:], "X has 60 rows but y has 59"),
}


@pytest.mark.parametrize("name", CALLS)
def test_every_form_of_the_data_gives_one_result_and_is_left_alone(name):
    before, expected = (X.copy(), y.copy()), CALLS[name](X, y)
    assert expected.any()
    for form, make in FORMS.items():
        np.testing.assert_array_equal(CALLS[name](*make()), expected, form)
    for store in (np.asfortranarray, scipy.sparse.coo_matrix, scipy.sparse.lil_array):
        np.testing.assert_allclose(CALLS[name](store(X), y), expected, atol=1.0)
    np.testing.assert_equal((X, y), before)


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("fault", FAULTS)
def test_bad_data_are_refused_by_name(name, fault):
    with pytest.raises((TypeError, ValueError), match=FAULTS[fault][2]):
        CALLS[name](*FAULTS[fault][:2])


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize(
    "keywords",
    [
        {"fit_intercept": "no"},
        {"random_state": -1},
        {"random_state": 0.5},
        {"n_threads": 0},
        {"coef_init": [1.0]},
        {"coef_init": [np.nan] * 5},
    ],
    ids=str,
)
def test_bad_shared_parameters_are_refused_by_name(name, keywords):
    with pytest.raises((TypeError, ValueError), match=next(iter(keywords))):
        CALLS[name](X, y, **keywords)


@pytest.mark.parametrize(
    "keywords",
    [
        {"keep": [5]},
        {"keep": [0.5]},
        {"keep": ["age"]},
        {"keep": [True, False]},
        {"keep": [[0, 1]]},
        {"keep": [0, 1], "max_sparsity": 1},
        {"max_sparsity": 0},
    ],
    ids=str,
)
def test_bad_controls_of_fit_are_refused_by_name(keywords):
    with pytest.raises((TypeError, ValueError), match=next(iter(keywords))):
        fastmom.fit(X, y, **keywords)


@pytest.mark.parametrize("layout", [np.asarray, np.asfortranarray, scipy.sparse.csr_array])
def test_the_first_row_with_nan_is_the_callers_own(layout):
    tall, weights = np.ones((50_000, 3)), np.arange(50_000) > 9
    tall[[5, 30_000, 30_000, 40_000], [0, 2, 1, 0]] = np.nan
    with pytest.raises(ValueError, match="first in row 30000, column 1 "):
        fastmom.lasso(layout(tall), np.ones(50_000), sample_weight=weights)


def test_masks_on_other_arguments_are_refused():
    some = np.ma.masked_equal([0, 1, 1, 2, 2], 2)
    for name, call in {
        "keep": lambda: fastmom.fit(X, y, keep=some),
        "groups": lambda: fastmom.mom_lasso(X, y, groups=[some]),
        "rows": lambda: fastmom.fit_many(X, y, rows=[some]),
        "Y": lambda: fastmom.fit_many(X, [np.ma.masked_less(y, 0)]),
        "alphas": lambda: fastmom.cross_validate(X, y, list(some)),
    }.items():
        with pytest.raises(ValueError, match=f"{name} has masked"):
            call()
