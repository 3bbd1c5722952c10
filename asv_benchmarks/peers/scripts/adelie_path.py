"""Lasso paths by adelie, in an environment of its own. The files are those of `glmnet_path.R`."""

import sys
import timeit

import adelie
import numpy as np

source, target, n, d = *sys.argv[1:3], *map(int, sys.argv[3:5])
X, y, alphas = np.split(np.fromfile(source), [n * d, n * d + n])
X, results = X.reshape((n, d), order="F"), []
for tol in map(float, sys.argv[5:]):

    def solve(tol=tol):
        keywords = {"intercept": False, "early_exit": False, "progress_bar": False}
        return adelie.grpnet(X, adelie.glm.gaussian(y), lmda_path=alphas, tol=tol, **keywords)

    results += [[min(timeit.repeat(solve, number=1, repeat=2))], solve().betas.toarray().ravel()]
np.concatenate(results).tofile(target)
