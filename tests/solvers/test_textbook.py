"""The textbook iteration on a fixed partition, step by step against plain NumPy."""

import numpy as np
import pytest

import fastmom
from fastmom.solvers.options import SOLVERS

N_BLOCKS, ALPHA, C = 5, 0.15, 2.5


def soft(v, threshold):
    return np.sign(v) * np.maximum(abs(v) - threshold, 0)


class Player:
    """Each method steps on ‖y − Xβ‖²/(2b) + level·‖β‖₁, for the b rows of one block."""

    def __init__(self, coef):
        self.coef, self.stride, self.count = coef.copy(), 1.0, 0
        self.velocity, self.dual, self.seen = np.zeros(len(coef)), None, {}

    def cd(self, X, y, level):
        for j, x in enumerate(X.T):
            partial = y - X @ self.coef + x * self.coef[j]
            self.coef[j] = soft(np.mean(x * partial), level) / np.mean(x * x)

    def backtrack(self, X, y, propose):
        pull, self.stride = X.T @ (y - X @ self.coef) / len(y), min(1.05 * self.stride, 1.0)
        while True:
            move = propose(self.stride, pull) - self.coef
            curvature = np.mean((X @ move) ** 2)
            if self.stride * curvature <= move @ move * (1 + 1e-12):
                self.coef = self.coef + move
                return move
            self.stride = min(self.stride / 2, move @ move / curvature)

    def ista(self, X, y, level):
        return self.backtrack(X, y, lambda t, pull: soft(self.coef + t * pull, t * level))

    def fista(self, X, y, level):
        self.velocity *= self.count / (self.count + 3)
        now, ahead = (np.sum((y - X @ b) ** 2) for b in (self.coef, self.coef + self.velocity))
        if ahead > 1.01 * now:  # this block rejects the momentum
            self.velocity, self.count = 0 * self.velocity, 0
        self.coef = self.coef + self.velocity
        move = self.ista(X, y, level)
        self.velocity += move
        self.count = self.count + 1 if self.velocity @ move > 0 else 0

    def subgradient(self, X, y, level):
        def propose(stride, pull):
            least = np.where(self.coef, pull - level * np.sign(self.coef), soft(pull, level))
            point = self.coef + stride / np.sqrt(1 + self.count / 50) * least
            return np.where(point * self.coef < 0, 0, point)

        self.backtrack(X, y, propose)
        self.count += 1

    def admm(self, X, y, level):
        """Proximal ADMM, whose metric is the sum of the Hessians of the blocks seen so far."""
        self.seen[y[0]] = X.T @ X / len(y)
        pull, d = X.T @ (y - X @ self.coef) / len(y), len(self.coef)
        passes = 1
        if self.dual is None:  # the mean diagonal counts the intercept's empty column
            self.rho, self.dual, passes = np.trace(self.seen[y[0]]) / (d + 1), pull, 2
        system = sum(self.seen.values()) + self.rho * np.eye(d)
        for _ in range(passes):
            point = self.coef + np.linalg.solve(system, pull - self.dual) + self.dual / self.rho
            sparse = soft(point, level / self.rho)
            self.dual = self.rho * (point - sparse)
        self.coef = sparse


def twin(X, y, start, solver, root):
    """Yields the estimate's median block and its coefficients."""
    blocks, players = np.arange(len(y)).reshape(N_BLOCKS, -1), (Player(start), Player(start))
    sigmas = [1.0, 1.0]
    while True:
        for own, player in enumerate(players):
            losses = [((y - X @ each.coef) ** 2)[blocks].mean(axis=1) for each in players]
            mine, other, sigma, chi = losses[own], losses[1 - own], sigmas[own], sigmas[1 - own]
            score = mine - other
            if root and len(set(sigmas) - {1.0}) == 2:  # equation (2.6), once both have a σ
                score = 2 * C * score - 2 * (mine + other) * (sigma - chi) / (sigma + chi)
            rows = blocks[np.lexsort((mine, score))[N_BLOCKS // 2]]
            sigmas[own] = np.sqrt(np.median(mine))
            level = ALPHA * (np.sqrt(mine[rows[0] // len(rows)]) if root else 1)
            getattr(player, solver)(X[rows], y[rows], level)
            if own == 0:
                yield rows, player.coef.copy()


@pytest.mark.parametrize("estimator", ["mom_lasso", "mom_sqrt_lasso"])
@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("seed", range(3))
def test_each_step_is_the_twins(estimator, solver, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(200, 4)) + 0.5 * rng.normal(size=(200, 1))
    X /= np.sqrt(np.mean(X**2, axis=0))  # the solver's own units
    y, start = X @ [2, -1.5, 1, 0] + rng.uniform(-2, 2, 200), np.array([1, -1, 2, 0.5])
    textbook = {"window": 1, "average": False, "shuffle": False, "coef_init": start}
    textbook |= {"fit_intercept": False, "max_iter": 15, "tol": 0}
    states = list(
        fastmom.iterate(X, y, ALPHA, N_BLOCKS, estimator=estimator, solver=solver, **textbook)
    )
    assert len(states) == 15 and len({state.block[0] for state in states}) > 1
    for state, (rows, coef) in zip(states, twin(X, y, start, solver, "sqrt" in estimator)):
        np.testing.assert_array_equal(state.block, rows)
        np.testing.assert_allclose(state.coef, coef, atol=1e-9)
