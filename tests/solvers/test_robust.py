"""The parts of `fit`, each against a plain NumPy or SciPy twin."""

import numpy as np
import pytest
from scipy import stats

from fastmom.api.data import check_data
from fastmom.jit import SERIAL
from fastmom.solvers.options import Options
from fastmom.solvers.robust import criterion, descent, pipeline, proposals, screen, search
from fastmom.solvers.robust.problem import USUAL_TAIL, Mode, dense_coef, new_problem
from fastmom.solvers.robust.stepwise import Selection, stepwise
from fastmom.solvers.robust.tableau import given_model
from fastmom.solvers.standardize import standardize_response


def problem_of(X, y):
    data = check_data(X, y)
    screened = pipeline.screen_source(data.source, SERIAL, np.zeros(1, np.bool_), Options())
    problem = new_problem(
        screened, standardize_response(data.y, True, 0), np.ones(len(y)), Options()
    )
    return problem, (X - problem.design.Z.center) * problem.design.Z.inv_scale


@pytest.fixture(params=range(3))
def data(request):
    rng = np.random.default_rng(request.param)
    X = rng.normal(size=(120, 40))
    y = X[:, :3] @ [3, -2, 2] + rng.normal(size=120)
    y[:12] += 30
    X[12:18] *= 10
    return X, y, rng


def one_step(problem, weights):
    empty, plain = given_model(problem, np.zeros(40), 0.0), Selection(1.0, False, 0, np.empty(0))
    return stepwise(problem, empty, weights, float((weights > 0).sum()), np.inf, plain)


def test_a_step_is_least_squares_with_leave_one_out_residuals(data):
    X, y, rng = data
    (problem, Z), weights = problem_of(X, y), rng.uniform(0.5, 2, 120) * (np.arange(120) >= 18)
    model = one_step(problem, weights)
    assert {0, 1, 2} <= set(model.columns)
    A = np.c_[Z[:, model.columns], np.ones(120)]

    def solve(weights):
        return np.linalg.lstsq(A * weights[:, None] ** 0.5, problem.y * weights**0.5)[0]

    np.testing.assert_allclose([*model.coef, model.intercept], solve(weights), atol=1e-12)
    held_out = [problem.y[i] - A[i] @ solve(weights * (np.arange(120) != i)) for i in range(120)]
    np.testing.assert_allclose(model.held_out, held_out, atol=1e-11)


def test_the_cost_is_the_documented_formula(data, monkeypatch):
    problem, _ = problem_of(*data[:2])
    marginal = problem.marginal._replace(second=Mode(center=1.0, scale=0.5, share=0.2))
    problem = problem._replace(marginal=marginal)
    model = one_step(problem, 1.0 * (np.arange(120) >= 18))
    shares = data[2].dirichlet([8, 1, 1], screen.N_KINDS)
    monkeypatch.setattr(criterion, "EM_STEPS", 1)  # so that the law is the one given
    judge = getattr(criterion.judge, "py_func", criterion.judge)
    found = judge(problem, model, criterion.Noise(0.05, 0.02, 0.6, shares))

    r, seen = model.held_out, problem.y - marginal.center
    size = np.minimum(abs(seen), abs(seen - r)) * (seen * (seen - r) > 0)
    scale = np.sqrt(0.05 + 0.02 * size**2 + model.variance)
    light, heavy = stats.t.pdf(r, 15, scale=scale), stats.t.pdf(r, 3, scale=scale)
    good = 0.6 * light + 0.4 * criterion.HEAVY_FACTOR * heavy
    unrelated = criterion.UNRELATED_FACTOR * stats.t.pdf(seen, 3, scale=USUAL_TAIL * marginal.scale)
    wild = criterion.WILD_FACTOR / np.hypot(r, 3 * scale)
    in_tail = (abs(seen) <= marginal.bulk) & (problem.kind != screen.OUTLYING)
    discount = np.where(in_tail, marginal.tail_discount, 1)
    mode = marginal.second
    apart = criterion.UNRELATED_FACTOR * mode.share * stats.t.pdf(problem.y, 15, *mode[:2])
    parts = shares[problem.kind].T * [good, discount * unrelated + apart, discount * wild]
    assert found.cost == pytest.approx(model.length - problem.weights @ np.log(parts.sum(axis=0)))
    np.testing.assert_allclose(found.good, parts[0] / parts.sum(axis=0), atol=1e-12)


def test_the_noise_law_is_learnt():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 2))
    y = 5 * X[:, 0] + np.sqrt(1 + 0.04 * (5 * X[:, 0]) ** 2) * rng.standard_t(15, 20_000)
    y[:2000] += 10.0 ** rng.uniform(2, 6, 2000)
    problem, _ = problem_of(X, y)
    noise = search.search(problem, np.zeros(2), search.EVERY_PROPOSAL).best.noise
    assert noise.shares[screen.ORDINARY, criterion.GOOD] == pytest.approx(0.9, abs=0.02)
    assert 0.02 < noise.growth < 0.05 and noise.light > 0.9


def test_proposals_only_lower_the_cost(data):
    problem, _ = problem_of(*data[:2])
    first_few = [2**count - 1 for count in range(1, proposals.N_PROPOSALS + 1)]
    found = [search.search(problem, np.zeros(40), kinds) for kinds in first_few]
    assert (np.diff([one.best.cost for one in found]) <= 0).all()
    assert found[-1].converged and found[-1].n_steps > found[0].n_steps
    assert dense_coef(found[-1].best.model, 40)[:3].all()
    assert (found[-1].best.good[:12] < 0.01).all()


def test_a_descent_that_reaches_its_limit_has_not_converged(data, monkeypatch):
    problem, _ = problem_of(*data[:2])
    model = one_step(problem, np.ones(120))
    descend = getattr(descent.descend, "py_func", descent.descend)
    arguments = problem, model, criterion.first_noise(1.0), descent.unjudged(model)
    assert descend(*arguments).converged
    monkeypatch.setattr(descent, "MAX_STEPS", 1)
    assert not descend(*arguments).converged


def test_the_screen_finds_crowds_and_outlying_rows_but_not_rare_dummies():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 30))
    X[:, 0], X[10:50], X[50:60] = np.arange(200) < 4, X[10] + 0.01 * X[10:50], 10 * X[50:60]
    problem, _ = problem_of(X, rng.normal(size=200))
    assert list(np.flatnonzero(problem.kind == screen.OUTLYING)) == list(range(50, 60))
    assert list(np.flatnonzero(~problem.near)) == list(range(50, 60))
    assert problem.weights[10:50].sum() == pytest.approx(screen.CROWD_WEIGHT)
    assert (np.delete(problem.weights, range(10, 50)) == 1).all()


def test_only_a_tail_without_a_gap_lowers_the_evidence():
    rng = np.random.default_rng(0)
    X, noise = rng.normal(size=(500, 2)), rng.normal(size=500)
    assert problem_of(X, noise + 50 * (np.arange(500) < 25))[0].marginal.tail_discount == 1
    assert problem_of(X, np.exp(1.5 * noise))[0].marginal.tail_discount < 0.2
