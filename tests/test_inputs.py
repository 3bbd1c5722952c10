"""Every regression function takes data as users hold it, and refuses bad data by name."""

import numpy as np
import pytest
import scipy.sparse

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
}


def spoilt(array, value):
    array = array.copy()
    array.flat[7] = value
    return array


FAULTS = {
    "NaN in X": (spoilt(X, np.nan), y, "X contains NaN"),
    "infinity in sparse X": (scipy.sparse.csr_array(spoilt(X, np.inf)), y, "X contains NaN or inf"),
    "infinity in y": (X, spoilt(y, -np.inf), "y contains NaN or inf"),
    "masked X": (np.ma.masked_equal(X, 1), y, "X has masked"),
    "masked y": (X, np.ma.masked_less(y, 0), "y has masked"),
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
