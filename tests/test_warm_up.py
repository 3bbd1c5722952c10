"""After `warm_up`, no public function compiles anything."""

import inspect

import fastmom
from tests.problems import run_python

CALLS = """
fit(X, y), fit(F, y, n_threads=2, blocks=sites), fit(S, y, sample_weight=w), fit(X, y, keep=[1])
infer(X, y), infer(F, y, blocks=sites), diagnose(fit(X, y), X, y)
fit_many(X, [y, y]), fit_many(X, y, rows=[range(50), range(70)], blocks=sites)
fit_many(S, y, rows=[range(50), range(0)], estimator="lasso")
lasso(S, y, 0.1), sqrt_lasso(X, y, groups=np.arange(8) // 2), slope(F, y), sqrt_slope(X, y)
mom_lasso(X, y, solver="admm", sample_weight=w), mom_sqrt_lasso(F, y, blocks=sites)
path(X, y), path(X, y, estimator="slope"), path(X, y, estimator="mom_lasso", n_alphas=3)
cross_validate(X, y), lepski("sqrt_lasso", X, y), lepski("mom_lasso", X, y)
next(iterate(X, y)), minmax_criterion(X, y, np.ones(8), 1.0)
median(y), median(X, axis=1), median_of_means(X, 3, axis=0), prox_sorted_l1(y, np.ones(90))
sequence.l2_norm(y, 3), sequence.linear_functional(y, 3, 1.0), sequence.trimmed_variance(y, 3)
sequence.median_variance(y), sequence.mom_variance(y), sequence.slope(y), sequence.sqrt_slope(y)
"""


def test_warm_up_covers_every_public_function():
    for module, prefix in (fastmom, ""), (fastmom.sequence, "sequence."):
        for name in set(module.__all__) - {"warm_up"}:
            assert f"{prefix}{name}(" in CALLS or not inspect.isfunction(getattr(module, name))
    script = f"""
import numpy as np, scipy.sparse, fastmom.jit.cache
from fastmom import *
warm_up(n_threads=2)
rng = np.random.default_rng(1)
X, w, sites = rng.standard_normal((90, 8)), rng.random(90), np.arange(90) % 9
F, S, y = np.asfortranarray(X), scipy.sparse.csr_array(X), X[:, 0] + rng.standard_normal(90)
load = fastmom.jit.cache.DiskCache.load_overload
def tell(cache, *args):  # every first use of a signature asks the cache, which may hold it already
    print(cache._name)
    return load(cache, *args)
fastmom.jit.cache.DiskCache.load_overload = tell
{CALLS}
"""
    assert run_python("-c", script, timeout=1800).split() == []
