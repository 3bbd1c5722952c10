"""The step kernels against their formulas in NumPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastmom import kernels
from fastmom.kernels.steps import CARRIED, STEP_SIZE

LEVEL = 0.05
STEPS = {
    "admm": kernels.admm_step,
    "cd": lambda block, norm, level, coef, memory: kernels.coordinate_step(
        block, norm, level, coef
    ),
    "fista": kernels.proximal_gradient_step,
    "ista": kernels.proximal_gradient_step,
    "subgradient": kernels.subgradient_step,
}
quick = settings(max_examples=40, derandomize=True, deadline=None)


def shrink(v, threshold):
    return np.sign(v) * np.maximum(abs(v) - threshold, 0)


def l1(length, dtype=float):
    return kernels.Norm(kernels.L1, np.ones(length, dtype), np.empty(0, np.int64), 0, np.empty(0))


def problem(solver, n_cols, n_block, seed=0, dtype=float):
    """A block of `n_block` rows among 40, with a response, a start and a fresh memory."""
    rng = np.random.default_rng(seed)
    columns, y = rng.normal(size=(n_cols, 40)).astype(dtype), rng.normal(size=40)
    weights = (rng.permutation(40) < n_block) / n_block
    coef = rng.normal(size=n_cols).astype(dtype)
    block = kernels.Block(columns, weights.astype(dtype), (y - coef @ columns).astype(dtype))
    return block, y, coef, kernels.step_memory(columns, solver == "fista", solver == "admm")


def pull(block):
    return block.columns @ (block.weights * block.residual)


@pytest.mark.parametrize(("dtype", "tol"), [(np.float32, 1e-4), (np.float64, 1e-7)])
@pytest.mark.parametrize("solver", STEPS)
def test_steps_reach_the_blocks_lasso_and_keep_every_residual(solver, dtype, tol):
    block, y, coef, memory = problem(solver, 6, 30, dtype=dtype)
    norm = l1(6, dtype)
    for _ in range(600):
        assert STEPS[solver](block, norm, 3 * LEVEL, coef, memory)
    np.testing.assert_allclose(block.residual, y - coef @ block.columns, atol=tol)
    np.testing.assert_allclose(shrink(coef + pull(block), 3 * LEVEL), coef, atol=tol)
    assert 0 < np.count_nonzero(coef) < 6


@quick
@given(st.integers(1, 50), st.integers(1, 40), st.integers(0, 99))
def test_ista_is_a_prox_step_that_descends(n_cols, n_block, seed):
    block, _, coef, memory = problem("ista", n_cols, n_block, seed)

    def objective():
        return block.weights @ block.residual**2 / 2 + LEVEL * abs(coef).sum()

    start, direction, before = coef.copy(), pull(block), objective()
    kernels.proximal_gradient_step(block, l1(n_cols), LEVEL, coef, memory)
    step_size = memory.state[STEP_SIZE]
    np.testing.assert_allclose(
        coef, shrink(start + step_size * direction, step_size * LEVEL), atol=1e-12
    )
    assert objective() < before


@quick
@given(st.integers(1, 50), st.integers(1, 40), st.integers(0, 99))
def test_admm_solves_the_full_system_through_the_smaller_one(n_cols, n_block, seed):
    block, y, coef, memory = problem("admm", n_cols, n_block, seed)
    kernels.admm_step(block, l1(n_cols), LEVEL, coef, memory)
    rho, dual = 1 / memory.state[STEP_SIZE], memory.by_column[CARRIED].copy()
    weighted = block.columns * block.weights
    system = weighted @ block.columns.T + rho * np.eye(n_cols)
    dense = np.linalg.solve(system, weighted @ y + rho * coef - dual)
    kernels.admm_step(block, l1(n_cols), LEVEL, coef, memory)
    np.testing.assert_allclose(coef, shrink(dense + dual / rho, LEVEL / rho), atol=1e-9)
    np.testing.assert_allclose(memory.by_column[CARRIED], dual + rho * (dense - coef), atol=1e-9)
    assert memory.state[-1] == min(n_cols, n_block)


def test_group_norm_with_a_sign_constraint_and_a_free_tail():
    labels, weights = np.array([4, 4, 9]), np.array([1.0, 1.0, 3.0])
    norm, v = (
        kernels.Norm(kernels.GROUP, weights, labels, 1, np.empty(0)),
        np.array([3, -4, 2, -7.0]),
    )
    assert kernels.norm_value(norm, v) == 5 + 6
    assert kernels.norm_prox(norm, v, 2.5)
    np.testing.assert_allclose(v, [1.5, -2, 0, -7])


@pytest.mark.parametrize("kind", [kernels.SORTED_L1, kernels.GROUP, 3])
@pytest.mark.parametrize("solver", STEPS)
def test_a_norm_that_does_not_fit_is_never_dropped(solver, kind):
    block, _, coef, memory = problem(solver, 6, 30)
    norm, before = l1(6)._replace(kind=kind, n_positive=6), np.r_[coef, block.residual]
    assert not STEPS[solver](block, norm, LEVEL, coef, memory)
    assert not kernels.norm_prox(norm, coef, LEVEL) and np.isnan(kernels.norm_value(norm, coef))
    np.testing.assert_array_equal(np.r_[coef, block.residual], before)


@pytest.mark.parametrize("solver", STEPS)
@settings(quick, max_examples=150)
@given(
    st.lists(st.sampled_from([0, 3, 4, 4, 4, 4, 4, 5]), min_size=7, max_size=7),
    st.integers(-1, 3),
    st.sampled_from([np.nan, np.inf, -1.0, 0.0, 1.0, 1e300]),
)
def test_any_arguments_stay_inside(solver, sizes, kind, fill):
    n_rows, n_weights, n_residuals, n_coefs, n_penalized, n_labels, n_memory = sizes
    room = np.full((2, 8), 7.0)
    block = kernels.Block(
        np.full((4, n_rows), fill), np.full(n_weights, fill), room[0, :n_residuals]
    )
    labels, scratch = np.zeros(n_labels, np.int64), np.empty(4 * n_labels)
    norm = kernels.Norm(kind, np.full(n_penalized, fill), labels, 99 * kind, scratch)
    memory = kernels.step_memory(np.empty((4, n_memory)), solver == "fista", solver == "admm")
    memory.state[:] = fill
    fits = n_rows == n_weights == n_residuals and n_coefs == 4
    n_needed = 0 if kind == kernels.L1 else min(n_penalized, 4)
    fits &= kind in ((0,) if solver == "cd" else (0, 1, 2)) and n_labels >= n_needed
    done = STEPS[solver](block, norm, fill, room[1, :n_coefs], memory)
    assert done == (fits and (n_memory == n_rows or solver == "cd"))
    assert (room[0, n_residuals * done :] == 7).all() and (room[1, n_coefs * done :] == 7).all()
