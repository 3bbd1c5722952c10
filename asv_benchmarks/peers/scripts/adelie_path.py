"""Lasso paths by adelie, in an environment of its own.

The arguments are those of `glmnet_path.R`, after the memory order of X: C or F.
"""

import sys
import time

import adelie
import numpy as np

order, source, target, n, d = *sys.argv[1:4], *map(int, sys.argv[4:6])
X, y, alphas = np.split(np.fromfile(source), [n * d, n * d + n])
X, results = np.array(X.reshape((n, d), order="F"), order=order), []
keywords = {"intercept": False, "early_exit": False, "progress_bar": False}
for tol in map(float, sys.argv[6:]):
    seconds = np.inf
    for _ in range(2):
        start = time.perf_counter()
        fit = adelie.grpnet(X, adelie.glm.gaussian(y), lmda_path=alphas, tol=tol, **keywords)
        seconds = min(seconds, time.perf_counter() - start)
    results += [[seconds], fit.betas.toarray().ravel()]
np.concatenate(results).tofile(target)
