"""`blocks=`: the caller's own batches as the blocks."""

import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import fastmom
from asv_benchmarks.benchmarks.mom_problems import batches
from fastmom.sklearn import MOMLasso, MOMRegressor
from fastmom.solvers import status

ESTIMATORS = [fastmom.fit, fastmom.mom_sqrt_lasso]
SMALL = batches("offset", 0.05, 0, n_bad=2, sizes=range(20, 140, 10))
X, Y, BATCH = SMALL[:3]


@pytest.mark.parametrize("fault", ["slope", "offset"])
@pytest.mark.parametrize("wild_share", [0, 0.05])
def test_fit_names_the_bad_batches_and_is_near_the_oracle(fault, wild_share):
    ratios, n_false = [], 0
    for seed in range(7):
        problem = batches(fault, wild_share, seed)
        fit = fastmom.fit(problem.X, problem.y, blocks=problem.batch)
        assert fit.block_outliers[:8].all() and not fit.trusted[problem.batch < 8].any()
        assert fit.block_score[:8].min() > fit.block_score[~fit.block_outliers].max()
        ratios.append(problem.error(fit) / problem.oracle_error())
        n_false += fit.block_outliers[8:].sum()
    assert max(ratios) < 1.3 and n_false <= 2


def test_good_batches_cost_nothing():
    for seed in range(5):
        X, y, batch, *_ = batches("none", 0.05, seed)
        fit = fastmom.fit(X, y, blocks=batch)
        assert not fit.block_outliers.any()
        np.testing.assert_array_equal(fit.coef, fastmom.fit(X, y).coef)


@pytest.mark.parametrize("estimator", [fastmom.mom_lasso, fastmom.mom_sqrt_lasso])
@pytest.mark.parametrize(("fault", "n_bad"), [("slope", 8), ("offset", 16)])
def test_the_game_runs_on_the_batches(estimator, fault, n_bad):
    problem = batches(fault, 0.05, 0, n_bad)
    X, y, batch, _, clean = problem
    fit = estimator(X, y, blocks=batch)
    assert fit.n_blocks == 40 and fit.depth[batch < n_bad].max() == 0
    assert problem.error(fit) < 1.5 * problem.error(fastmom.sqrt_lasso(X[clean], y[clean]))
    state = next(fastmom.iterate(X, y, estimator=estimator, blocks=batch, window=1))
    assert len(set(batch[state.block])) == 1 and len(state.block) > 85


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_bad_batch_with_most_of_the_rows_has_one_vote(estimator):
    problem = batches("slope", 0, 0, n_bad=1, sizes=[2400, *[100] * 16])
    fit = estimator(problem.X, problem.y, blocks=problem.batch)
    assert fit.blocks[fit.block_outliers].tolist() == [0] and problem.error(fit) < 0.25


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_batches_that_all_differ_a_little_are_kept(estimator):
    X, y, batch, *_ = batches("none", 0, 0)
    y = y + np.random.default_rng(1).normal(0, 0.5, 40)[batch] + 50 * (batch == 3)
    fit = estimator(X, y, blocks=batch)
    assert fit.block_outliers[3] and fit.block_outliers.sum() <= 2


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_batch_with_a_column_of_its_own_keeps_it(estimator):
    X, y, batch, *_ = batches("none", 0, 0)
    fit = estimator(np.column_stack([X, batch == 5]), y + 10 * (batch == 5), blocks=batch)
    assert not fit.block_outliers.any() and fit.coef[-1] == pytest.approx(10, abs=0.5)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_labels_of_any_kind_and_rows_of_no_weight(estimator):
    expected, days = estimator(X, Y, blocks=BATCH), np.datetime64("2020-01-01") + BATCH
    names = pd.Series([f"site {k:02}" for k in BATCH], dtype="category")
    for labels in (days, BATCH / 2 - 7, names):
        fit = pickle.loads(pickle.dumps(estimator(X, Y, blocks=labels)))
        np.testing.assert_array_equal(fit.block_score, expected.block_score)
    assert "blocks left out: site 00, site 01" in fit.summary()
    sparse = estimator(scipy.sparse.csr_array(X), Y, blocks=BATCH)
    np.testing.assert_array_equal(sparse.block_outliers, expected.block_outliers)
    kept = BATCH != 4
    fit = estimator(X, Y, blocks=BATCH, sample_weight=kept)
    deleted = estimator(X[kept], Y[kept], blocks=BATCH[kept])
    for field in ("coef", "blocks", "block_score"):
        np.testing.assert_array_equal(getattr(fit, field), getattr(deleted, field))


@pytest.mark.parametrize("size", [1, 2])
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_tiny_blocks_and_exact_fits(estimator, size):
    labels, exact = np.arange(len(Y)) // size, X @ SMALL.truth[:-1]
    assert SMALL.error(estimator(X, Y, blocks=labels)) < 0.5
    fit = estimator(X, exact, blocks=labels)
    assert SMALL.error(fit) < 1e-6 and np.isfinite(fit.block_score).all()


def test_the_tools_take_blocks():
    for fit in (
        fastmom.cross_validate(X, Y, blocks=BATCH),
        MOMLasso().fit(X, Y, blocks=BATCH).fit_,
        MOMRegressor().fit(X, Y, blocks=BATCH).fit_,
    ):
        assert fit.blocks[fit.block_outliers].tolist() == [0, 1] and SMALL.error(fit) < 0.3
    path = fastmom.path(X, Y, [0.05], estimator="mom_sqrt_lasso", blocks=BATCH)
    np.testing.assert_allclose(path.coefs[0], fastmom.mom_sqrt_lasso(X, Y, 0.05, blocks=BATCH).coef)


def test_a_batch_of_problems_takes_blocks():
    labels = np.stack([BATCH, np.arange(len(Y)) % 7, BATCH % 2])
    fits = fastmom.fit_many(X, [Y] * 3, blocks=labels.astype(str))
    assert fits.status.tolist() == [status.OK, status.OK, status.BAD_PARAMETER]
    for i in range(2):
        np.testing.assert_allclose(fits.coef[i], fastmom.fit(X, Y, blocks=labels[i]).coef)
    lazy = fastmom.fit_many(X, [Y] * 2, blocks=da.from_array(labels[:2], chunks=(1, -1)))
    np.testing.assert_allclose(lazy.compute(scheduler="synchronous").coef, fits.coef[:2])


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"blocks": BATCH % 2}, "blocks must name at least 3 blocks"),
        ({"blocks": BATCH, "sample_weight": BATCH < 2}, "blocks must name at least 3 blocks"),
        ({"blocks": BATCH[1:]}, "blocks must have a label for each of 900 rows"),
        ({"blocks": np.where(BATCH, BATCH, np.nan)}, "blocks contains NaN"),
        ({"blocks": [None, *BATCH[1:]]}, "blocks has missing labels"),
        ({"blocks": BATCH, "n_blocks": 5}, "give blocks or n_blocks"),
        ({"blocks": BATCH, "window": 13}, "window must be at most the number of blocks"),
    ],
)
def test_bad_blocks_are_named(keywords, message):
    takes_all = keywords.keys() <= {"blocks", "sample_weight"}
    for function in [fastmom.mom_lasso, fastmom.cross_validate] + [fastmom.fit] * takes_all:
        with pytest.raises((TypeError, ValueError), match=message):
            function(X, Y, **keywords)
    with pytest.raises(TypeError, match="lasso takes no argument 'blocks'"):
        fastmom.fit_many(X, [Y], estimator="lasso", blocks=BATCH)
