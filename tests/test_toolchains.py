"""The same answers from Numba's stock compiler, and with no compiler."""

import pytest

from fastmom.jit import internals
from tests.problems import run_python

# Vector code, a choice by type, a parallel loop, and a pickled kernel in another process.
KERNELS = """
import multiprocessing, numba, numpy as np
from fastmom import kernels
from fastmom.jit import internals
@numba.njit
def user(x, out):
    kernels.threaded_block_means(2, x, out)
    return kernels.median_block(out, x)
x = np.random.default_rng(0).standard_normal(1000)
blocks = [block.mean() for block in np.array_split(x, 91)]
assert user(x.copy(), np.empty(91)) == np.argsort(blocks)[45]
with multiprocessing.get_context("spawn").Pool(1) as pool:
    assert pool.apply(kernels.select, (x, 5)) == np.sort(x)[5]
print(internals.CAN_CACHE, internals.CAN_LINK)
"""
# Another body for one of Numba's functions, as a new release might have.
CHANGED = """
from numba.core.{0} import {1} as owner
stock = owner.{2}
owner.{2} = lambda *args: stock(*args)
"""


def test_this_numba_is_known():
    known = internals.CACHING | internals.LINKING
    assert {name: internals.fingerprint(name) for name in known} == known
    assert internals.fingerprint("codegen:Gone.finalize") is internals.fingerprint("gone:f") is None


@pytest.mark.parametrize(
    ("function", "caches"),
    [
        (("codegen", "CPUCodeLibrary", "finalize"), True),
        (("compiler", "CompileResult", "_reduce"), False),
    ],
)
def test_changed_internals_get_the_stock_compiler(tmp_path, function, caches):
    output = run_python("-c", CHANGED.format(*function) + KERNELS, NUMBA_CACHE_DIR=str(tmp_path))
    assert output.split() == [str(caches), "False"]
    assert bool(list(tmp_path.rglob("*median_block.entry*"))) == caches
    assert not list(tmp_path.rglob("*median_block.callee*"))


def test_compiled_callers_run_with_the_jit_off():
    tests = "tests/test_compiled.py", "-q", "-p", "no:cacheprovider"
    assert "passed" in run_python("-m", "pytest", *tests, NUMBA_DISABLE_JIT="1")
