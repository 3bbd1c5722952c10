"""What 5% of bad rows do to the Lasso, and to `fastmom.fit`.

    python examples/outliers_picture.py [docs/outliers.png]

It prints the errors, and draws the picture if it is given a file to write.
"""

import sys

import numpy as np
from matplotlib.figure import Figure
from sklearn.linear_model import LassoCV

import fastmom

N_ROWS, N_COLS, N_BAD = 200, 50, 10

rng = np.random.default_rng(0)
truth, support = np.zeros(N_COLS), [4, 13, 22, 33, 43]
truth[support] = 3, -2, 2.5, -3, 1.5
X = rng.standard_normal((N_ROWS, N_COLS))
y = X @ truth + rng.standard_normal(N_ROWS)
y_bad = y.copy()
y_bad[:N_BAD] += 80 * rng.standard_normal(N_BAD)

ESTIMATORS = {
    "LassoCV": ("tab:orange", lambda y: LassoCV().fit(X, y).coef_),
    "fastmom.fit": ("tab:blue", lambda y: fastmom.fit(X, y).coef),
}
RESPONSES = {"Clean data": y, f"{N_BAD} of {N_ROWS} responses are wild": y_bad}

figure = Figure(figsize=(9, 4.6), layout="constrained")
grid = figure.subplots(2, 2, sharex=True, sharey=True)
for row, (name, (color, estimate)) in zip(grid, ESTIMATORS.items()):
    row[0].set_ylabel(name, color=color, fontweight="bold", fontsize=11)
    for ax, (case, response) in zip(row, RESPONSES.items()):
        coef = estimate(response)
        error = np.linalg.norm(coef - truth) / np.linalg.norm(truth)
        print(f"{name:13}{case:30}coefficient error {error:.0%}")
        ax.plot(
            support, truth[support], "o", color="0.2", mfc="none", ms=11, label="true coefficient"
        )
        ax.vlines(range(N_COLS), 0, coef, color=color)
        ax.plot(coef, "o", color=color, ms=4, label="estimate")
        ax.text(
            0.99,
            0.97,
            f"error {error:.0%}",
            transform=ax.transAxes,
            ha="right",
            va="top",
            fontsize=13,
        )
        ax.set(ylim=(-4, 4), yticks=[-3, 0, 3])
        ax.spines[["top", "right"]].set_visible(False)
for top, bottom, case in zip(*grid, RESPONSES):
    top.set_title(case, fontweight="bold")
    bottom.set_xlabel("column")
figure.legend(handles=grid[1, 0].lines, loc="outside lower center", ncols=2, frameon=False)

if len(sys.argv) > 1:
    figure.savefig(sys.argv[1], dpi=130)
