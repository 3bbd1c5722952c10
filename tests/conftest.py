"""A run of all the tests uses several processes, and compiles each solver in only one of them."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.problems import run_python

MAX_WORKERS = 4
# These two share next to no code.
FAMILIES = ["fit", "mom_lasso", "mom_sqrt_lasso"], ["lasso", "sqrt_lasso", "slope", "sqrt_slope"]


def _is_whole_run(config):
    chosen = config.option.file_or_dir or config.option.keyword or config.option.collectonly
    return not chosen and not hasattr(config, "workerinput")


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config):
    if _is_whole_run(config) and config.option.numprocesses is None:
        config.option.numprocesses = min(os.cpu_count(), MAX_WORKERS)
        config.option.dist = "loadfile"
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    return (yield)


def pytest_sessionstart(session):
    def warm_up(names):
        run_python("-c", f"import fastmom; fastmom.warm_up({names})", timeout=3600)

    if _is_whole_run(session.config):
        with ThreadPoolExecutor() as pool:
            list(pool.map(warm_up, FAMILIES))
