"""The disk cache never serves stale or damaged code, and works wherever we are installed."""

import compileall
import platform
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import fastmom
from tests.problems import run_python

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's folders and rlimits")

# A small kernel that calls another. It prints its result, and whether that came from the cache.
DRAW = """
import numpy as np
from fastmom.kernels.random import random_below
print(random_below(np.zeros(1, np.uint64), 1000), len(random_below.stats.cache_hits))
"""
FIRST_DRAW = "883"  # SplitMix64 starts with 0xE220A8397B1DCDAF, which is 0.883·2⁶⁴


@pytest.fixture
def install(tmp_path):
    """A copy of the package with a cold cache."""
    source = Path(fastmom.__file__).parent
    shutil.copytree(source, tmp_path / "fastmom", ignore=shutil.ignore_patterns("__pycache__"))
    return tmp_path


def upgrade(install):
    source = install / "fastmom" / "kernels" / "random.py"
    source.write_text(source.read_text().replace("0x9E37", "0x1E37"))


def draw(cache, before="", **keywords):
    return run_python("-c", before + DRAW, NUMBA_CACHE_DIR=str(cache), **keywords).split()


def test_a_users_function_caches(tmp_path):
    (tmp_path / "user.py").write_text("""
import numba, numpy as np
from fastmom import compiled
@numba.njit(cache=True)
def slope(X, y):
    return compiled.fit(X, y).coef[0]
x = np.arange(20.0)
print(round(slope(x.reshape(20, 1), 2 * x), 9), sum(slope.stats.cache_hits.values()))
""")
    outputs = [run_python("-W", "error", tmp_path / "user.py").split() for _ in range(2)]
    assert outputs == [["2.0", "0"], ["2.0", "1"]]


def test_processes_start_together_on_a_cold_cache(install):
    script = (
        "import sys, numpy, fastmom; print(fastmom.median(numpy.arange(999, dtype=sys.argv[1])))"
    )

    def start(dtype):
        return run_python("-c", script, dtype, cwd=install, NUMBA_CACHE_DIR="").strip()

    for _ in ("cold", "warm"):
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(start, "fdfd")) == ["499.0"] * 4
    assert list((install / "fastmom" / "__pycache__").glob("*.nbc"))


def test_an_upgraded_callee_is_never_stale(install):
    script = """
import numpy as np
from fastmom.kernels.random import random_below
print(random_below(np.zeros(1, np.uint64), 1000), end=" ")
from fastmom.solvers.standardize import _sample_rows
print(_sample_rows(2_048_000, 0)[0])
"""
    before = run_python("-c", script, cwd=install, NUMBA_CACHE_DIR="").split()
    upgrade(install)
    after = run_python("-c", script, cwd=install, NUMBA_CACHE_DIR="").split()
    assert before[0] == before[1] != after[1] == after[0]


def test_a_users_cached_function_never_runs_our_old_code(install):
    """`outer` reaches us only through `inner`, which it finds in the cache. `select` is linked."""
    (install / "inner.py").write_text("""
import numba, numpy as np
from fastmom.kernels import select
from fastmom.kernels.random import random_below
@numba.njit(cache=True)
def draw(x):
    return random_below(np.zeros(1, np.uint64), 1000) + select(x, 1)
""")
    (install / "outer.py").write_text("""
import numba, numpy as np, inner
@numba.njit(cache=True)
def draw(x):
    return inner.draw(x)
print(int(draw(np.array([5.0, -5.0, 0.0]))), len(draw.stats.cache_hits))
""")

    def run(script):
        return run_python("-c", script, cwd=install, NUMBA_CACHE_DIR="").split()

    run("import numpy, inner; inner.draw(numpy.ones(3))")
    assert [run("import outer"), run("import outer")] == [[FIRST_DRAW, "0"], [FIRST_DRAW, "1"]]
    upgrade(install)
    (value, hits), again = run("import outer"), run("import outer")
    assert value != FIRST_DRAW and hits == "0" and again == [value, "1"]


@pytest.mark.parametrize("form", ["zip", "bytecode"])
def test_an_upgrade_is_seen_without_source_files(install, tmp_path_factory, form):
    site, cache = tmp_path_factory.mktemp("site"), tmp_path_factory.mktemp("cache")

    def deploy():
        if form == "zip":
            return shutil.make_archive(site / "packages", "zip", install)
        shutil.copytree(install, site, dirs_exist_ok=True)
        compileall.compile_dir(site, quiet=1, legacy=True, force=True)
        for source in site.rglob("*.py"):
            source.unlink()
        return str(site)

    where = {"cwd": cache, "PYTHONPATH": deploy()}
    assert [draw(cache, **where), draw(cache, **where)] == [[FIRST_DRAW, "0"], [FIRST_DRAW, "1"]]
    upgrade(install)
    deploy()
    assert draw(cache, **where)[0] != FIRST_DRAW


def test_an_upgrade_under_a_running_process_does_not_spoil_the_cache(install):
    edit = """
import pathlib, fastmom
source = pathlib.Path(fastmom.kernels.random.__file__)
source.write_text(source.read_text().replace("0x9E37", "0x1E37") + "# upgraded")
"""
    assert draw("", edit, cwd=install)[0] == FIRST_DRAW != draw("", cwd=install)[0]


def test_no_writable_folder(install):
    blocked = install / "fastmom" / "__pycache__"
    blocked.write_text("a file where the folder should be stops even root")
    nowhere = {"HOME": str(blocked), "XDG_CACHE_HOME": str(blocked)}
    assert draw("", cwd=install, **nowhere) == [FIRST_DRAW, "0"]


def test_a_damaged_entry_is_compiled_again(tmp_path):
    def flip(data, at):
        return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]

    draw(tmp_path)
    for damage in (
        lambda data: data[:100],
        lambda data: flip(data, 0),
        lambda data: flip(data, len(data) // 2),
    ):
        for entry in tmp_path.rglob("*.nbc"):
            entry.write_bytes(damage(entry.read_bytes()))
        assert draw(tmp_path) == [FIRST_DRAW, "0"]
    assert draw(tmp_path) == [FIRST_DRAW, "1"]


def test_a_failed_write_leaves_nothing(tmp_path):
    full = "import resource, fastmom; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    assert draw(tmp_path, full, PYTHONDONTWRITEBYTECODE="1") == [FIRST_DRAW, "0"]
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


def test_a_callee_is_compiled_alike_whoever_calls_it_first(tmp_path):
    script = """
import numba
from fastmom.kernels import shrink
numba.njit(forceinline=True, fastmath=True)(lambda: shrink(3.0, 1.0))()
[result] = shrink.callee.overloads.values()
print(result.fndesc.inline, "fast" in result.library.get_llvm_str().split())
"""
    assert run_python("-c", script, NUMBA_CACHE_DIR=str(tmp_path)).split() == ["False", "False"]


def test_code_that_was_not_optimised_is_kept_apart(tmp_path):
    assert draw(tmp_path, NUMBA_OPT="0") == draw(tmp_path) == [FIRST_DRAW, "0"]


@pytest.mark.parametrize(
    "settings",
    [
        {"NUMBA_CPU_NAME": "generic"},
        {"NUMBA_CPU_NAME": "x86-64-v2", "NUMBA_CPU_FEATURES": ""},
    ],
)
def test_a_cache_for_a_named_processor_serves_another_machine(tmp_path, settings):
    if "x86" in settings["NUMBA_CPU_NAME"] and platform.machine() != "x86_64":
        pytest.skip("names an x86 processor")
    elsewhere = """
import llvmlite.binding as llvm
llvm.get_host_cpu_name, llvm.get_host_cpu_features = lambda: "other", llvm.FeatureMap
"""
    draw(tmp_path, **settings)
    assert draw(tmp_path, elsewhere, **settings) == [FIRST_DRAW, "1"]


def test_users_cached_functions_start_the_thread_pool(tmp_path):
    """The second finds our kernel in the cache, where the first compiled it."""
    for name in "first", "second":
        (tmp_path / f"{name}.py").write_text("""
import numba, numpy as np
from fastmom import kernels
@numba.njit(cache=True)
def means(x, out):
    kernels.threaded_block_means(2, x, out)
means(np.arange(4.0), out := np.empty(2))
print(*out, len(means.stats.cache_hits))
""")
        for hits in "01":
            output = run_python(tmp_path / f"{name}.py", NUMBA_CACHE_DIR=str(tmp_path))
            assert output.split() == ["0.5", "2.5", hits]


def test_a_pickled_kernel_is_the_kernel_itself(tmp_path):
    script = """
import multiprocessing, numpy as np
from fastmom import kernels
with multiprocessing.get_context("spawn").Pool(1) as pool:
    print(pool.apply(kernels.median, (np.arange(999.0),)))
"""
    assert run_python("-c", script, NUMBA_CACHE_DIR=str(tmp_path)).split() == ["499.0"]
    assert list(tmp_path.rglob("*median.entry*")), "the worker had a copy, with no cache"


def test_a_module_that_passes_its_own_tuple_while_it_is_imported(tmp_path):
    (tmp_path / "user.py").write_text("""
import collections, numpy as np
from fastmom import kernels
Mine = collections.namedtuple("Mine", kernels.Norm._fields)
norm = Mine(kernels.L1, np.ones(2), np.zeros(0, int), 0, np.zeros(0))
print(kernels.norm_value(norm, np.array([1.0, -2.0])))
""")
    assert run_python("-c", "import user", cwd=tmp_path, timeout=200).split() == ["3.0"]
