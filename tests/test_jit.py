"""Our changes to Numba's compiler keep the meaning of Python."""

import gc
import itertools
import os
import subprocess
import sys
import weakref

import numpy as np
import pytest

from fastmom import kernels
from fastmom.jit import routine
from fastmom.jit.records import replaced
from fastmom.solvers.weights import Sample
from tests.problems import ROOT, run_python


def compile_ours(function):
    function.__module__ = "fastmom.jit"  # the cache needs one of our modules
    compiled = routine(function)
    compiled._cache.save_overload = lambda *args: None
    return compiled


def index_every_way(x, a, b):
    total, k, falling = 0.0, 0, 3
    for i in range(a, b):
        total += x[0, i] + x[min(i, 1), max(i, -2)] + x[k, i // 2] + x[-1, 2 * i]
        k += i > 0
    for i in range(3, a, -1):
        falling -= 1
        total += x[falling, i] + x[1][i + 1] + x[2][a * 2]
        x[a, i] += total
    for i in range(3, -2, b - 4):
        total += x[i, i] ** 3 - x[0, 0] ** -2
    return total


def test_negative_indices_still_count_from_the_end():
    compiled, x = compile_ours(index_every_way), np.random.default_rng(0).random((9, 9))
    for a, b in itertools.product(range(-3, 3), range(-2, 4)):
        ours, theirs = x.copy(), x.copy()
        assert compiled(ours, a, b) == pytest.approx(index_every_way(theirs, a, b), rel=1e-12)
        np.testing.assert_array_equal(ours, theirs)


def keep_parts(sample, other):
    _, y, weights, _ = sample
    for _ in range(3):
        sample, other = replaced(other, "y", sample.sample_weight.copy()), sample
    return y, weights[1:], sample, other.blocks


def test_parts_of_arguments_outlive_the_call_and_no_longer():
    def sample(k):
        return Sample((np.full(2, k),), *(np.full(3, 10.0 * k + j) for j in range(3)))

    given = sample(1), sample(2)
    arrays = [weakref.ref(array) for part in given for array in part[1:]]
    result = compile_ours(keep_parts)(*given)
    np.testing.assert_equal(result, keep_parts(sample(1), sample(2)))
    del given
    assert arrays[0]() is not None and arrays[1]() is not None, "the result still holds them"
    del result
    gc.collect()
    assert [array() for array in arrays] == [None] * 6


def test_a_fit_frees_all_that_it_allocates():
    script = """
import numpy as np, fastmom
from numba.core.runtime import rtsys
X = np.random.default_rng(0).standard_normal((3000, 60))
for rows in 50, 3000:
    fastmom.fit(X[:rows], X[:rows].sum(axis=1) + np.arange(rows) % 7)
stats = rtsys.get_allocation_stats()
print(stats.alloc > 1000, stats.alloc - stats.free)
"""
    assert run_python("-c", script, NUMBA_NRT_STATS="1").split() == ["True", "0"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_long_compilation_says_so_once_and_only_on_a_terminal(tmp_path):
    script = """
import sys, numpy as np, fastmom.guards.notice as notice
from fastmom.kernels.linalg import total_of
notice.PATIENCE = float(sys.argv[1])
total_of(np.ones(3)), total_of(np.ones(3, "f"))
print("done", file=sys.stderr)
"""

    def stderr_of(patience, cache, ends):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / cache)}
        command = [sys.executable, "-c", script, patience]
        subprocess.run(command, stderr=ends[1], env=environment, cwd=ROOT, check=True)
        text = os.read(ends[0], 9999).decode()
        for end in ends:
            os.close(end)
        return text.count("compiling")

    assert stderr_of("0", "first", os.openpty()) == 1
    assert stderr_of("0", "first", os.openpty()) == 0, "it was cached"
    assert stderr_of("0", "piped", os.pipe()) == 0
    assert stderr_of("1e6", "short", os.openpty()) == 0


def test_the_python_form_of_a_linked_kernel_runs():
    assert kernels.select.py_func(np.arange(99.0)[::-1].copy(), 5) == 5
