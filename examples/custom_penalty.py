"""A penalty of your own inside the robust loop: the minimax concave penalty (MCP).

It shrinks small coefficients as the Lasso does and leaves large ones alone. All that `iterate`
needs is its proximal operator.
"""

import numpy as np

import fastmom

KNEE = 0.5  # coefficients past this size are not shrunk


def mcp_prox(v, step):
    """argmin ½(β − v)² + step·P(β), where P's slope falls from 1 at 0 to nothing at KNEE."""
    if step >= KNEE:  # the problem is concave up to the knee, so the threshold is hard
        return np.where(v * v > step * KNEE, v, 0.0)
    firm = np.sign(v) * np.maximum(abs(v) - step, 0) / (1 - step / KNEE)
    return np.where(abs(v) > KNEE, v, firm)


rng = np.random.default_rng(0)
X = rng.standard_normal((300, 100))
coef = np.append([2.0, -1.5, 1.0, 1.0, -2.0], np.zeros(95))
y = X @ coef + rng.standard_normal(300)
y[:30] += 50

for state in fastmom.iterate(X, y, alpha=0.2, prox=mcp_prox):
    if state.n_iter.bit_count() == 1:  # 1, 2, 4, 8, …
        columns = np.count_nonzero(state.coef)
        print(f"iteration {state.n_iter:3}: sigma {state.sigma:.3f}, {columns} columns")

print(f"error with MCP: {np.linalg.norm(state.coef - coef):.2f}")
print(f"error with l1:  {np.linalg.norm(fastmom.mom_sqrt_lasso(X, y, 0.2).coef - coef):.2f}")
