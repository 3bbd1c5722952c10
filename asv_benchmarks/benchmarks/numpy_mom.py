"""The median-block iteration in plain NumPy, as the yardstick for the compiled one.

`numpy_mom` has every economy of the compiled loop, and more: it is told the support and spared the
passes over X. It updates residuals instead of recomputing them, selects instead of sorting, and
keeps the inverse of ADMM's small system for as long as it can.
"""

import numpy as np


def shrink(v, thresholds):
    return v - np.maximum(np.minimum(v, thresholds), -thresholds)


class Player:
    """One side of the game. `columns` ends with the intercept's, whose penalty is 0."""

    def __init__(self, columns, y, penalties, rate):
        m, n = columns.shape
        self.columns, self.penalties, self.rate = columns, penalties, rate
        self.coef, self.residual, self.weights = np.zeros(m), y.copy(), np.full(n, 1 / n)
        self.squares, self.variance, self.count, self.stride = y**2, y.var(), 0, 0.25
        self.carried, self.carried_fit, self.held = np.zeros(m), np.zeros(n), np.zeros(n)
        self.squared_columns = columns**2

    def choose_rows(self, rival, blocks, window):
        """`blocks` has a column of row indices for each block."""
        size, n_blocks = blocks.shape
        sigma, chi = self.variance**0.5, rival.variance**0.5
        tilt, limit = (sigma - chi) / (sigma + chi), (2 * size + 12) * self.variance
        losses = self.squares[blocks].sum(0)
        scores = losses - (2.5 + tilt) / (2.5 - tilt) * rival.squares[blocks].sum(0)
        rank = (max(np.count_nonzero(losses <= limit), n_blocks // 2) - 1) // 2
        losses.partition(rank)
        level = losses[rank] / size / (1 - 2 / (9 * size)) ** 3
        self.variance += self.rate * (level - self.variance)
        first = (n_blocks - window) // 2
        central = scores.argpartition((first, first + window - 1))[first : first + window]
        self.weights *= 1 - self.rate
        self.weights[blocks[:, central]] += self.rate / (window * size)
        self.weights[self.squares > limit] = 0
        return (self.weights.sum() * (self.weights @ self.squares)) ** 0.5 * self.penalties

    def pull(self):
        return self.columns @ (self.weights * self.residual)

    def move(self, point):
        self.residual -= (point - self.coef) @ self.columns
        self.coef = point

    def backtrack(self, propose):
        self.stride = min(1.05 * self.stride, 1.0)
        while True:
            move = propose(self.stride) - self.coef
            change = move @ self.columns
            if self.stride * ((self.weights * change) @ change) <= move @ move:
                break
            self.stride /= 2
        self.coef += move
        self.residual -= change
        return move, change

    def ista(self, thresholds):
        pull = self.pull()
        return self.backtrack(lambda t: shrink(self.coef + t * pull, t * thresholds))

    def fista(self, thresholds):
        share = self.count / (self.count + 3)
        self.carried *= share
        self.carried_fit *= share
        self.coef += self.carried
        self.residual -= self.carried_fit
        move, change = self.ista(thresholds)
        self.carried += move
        self.carried_fit += change
        self.count = self.count + 1 if self.carried @ move > 0 else 0

    def subgradient(self, thresholds):
        pull, coef, self.count = self.pull(), self.coef, self.count + 1
        direction = np.where(coef, pull - thresholds * np.sign(coef), shrink(pull, thresholds))

        def propose(stride):
            point = coef + stride / (1 + self.count / 50) ** 0.5 * direction
            point[point * coef < 0] = 0
            return point

        self.backtrack(propose)

    def cd(self, thresholds):
        weighted, coef = self.columns * self.weights, self.coef
        curvatures = (self.squared_columns @ self.weights).tolist()
        for j, (old, threshold) in enumerate(zip(coef.tolist(), thresholds.tolist())):
            pull = old * curvatures[j] + float(weighted[j] @ self.residual)
            coef[j] = new = (pull - min(max(pull, -threshold), threshold)) / curvatures[j]
            if new != old:
                self.residual -= (new - old) * self.columns[j]

    def admm(self, thresholds, rho=0.5):
        if np.maximum(self.weights - self.held, 0).sum() > 0.1:
            self.held = np.maximum(self.held, self.weights)
            system = (self.columns * self.held) @ self.columns.T + rho * np.eye(len(self.coef))
            self.inverse = np.linalg.inv(system)
        point = self.coef + self.inverse @ (self.pull() - self.carried) + self.carried / rho
        sparse = shrink(point, thresholds / rho)
        self.carried = rho * (point - sparse)
        self.move(sparse)


def numpy_mom(X, y, alpha, n_blocks, window, solver, max_iter):
    """The robust square-root Lasso's coefficients, then its intercept. `n_blocks` divides n."""
    n, d = X.shape
    columns, penalties = np.vstack([X.T, np.ones(n)]).copy(), np.append(np.full(d, alpha), 0)
    rate = min(1, window / (0.75 * n_blocks))
    estimate, adversary = (Player(columns, y, penalties, rate) for _ in range(2))
    rng, order = np.random.default_rng(0), np.arange(n)
    blocks = order.reshape(-1, n_blocks)
    for k in range(max_iter):
        estimate.rate = rate * min(1, 20 / (1 + k * rate))
        for player, rival in (estimate, adversary), (adversary, estimate):
            rng.shuffle(order)
            getattr(player, solver)(player.choose_rows(rival, blocks, window))
            player.squares = player.residual**2
    return estimate.coef


def numpy_textbook_admm(X, y, alpha, n_blocks, max_iter, rho=0.5):
    """MOM-ADMM on the median block alone, with a system of the block's size, on all columns."""
    n, d = X.shape
    rng, order, size = np.random.default_rng(0), np.arange(n), n // n_blocks
    blocks, ridge, columns = order.reshape(n_blocks, size), rho * size * np.eye(size), X.T.copy()
    coefs, duals, residuals = np.zeros((2, d)), np.zeros((2, d)), np.array([y, y])
    for turn in range(2 * max_iter):
        own = turn % 2
        rng.shuffle(order)
        scores = (residuals[own] ** 2 - residuals[1 - own] ** 2)[blocks].sum(1)
        rows = blocks[scores.argpartition(n_blocks // 2)[n_blocks // 2]]
        block, center = X[rows], coefs[own] - duals[own]
        point = (
            coefs[own] + np.linalg.solve(block @ block.T + ridge, y[rows] - block @ center) @ block
        )
        coefs[own] = shrink(point, alpha / rho)
        duals[own] = point - coefs[own]
        support = coefs[own].nonzero()[0]
        few = 4 * len(support) < d
        residuals[own] = y - (
            coefs[own, support] @ columns[support] if few else coefs[own] @ columns
        )
    return coefs[0]
