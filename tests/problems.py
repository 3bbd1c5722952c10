"""Shared helpers: the ways to store a matrix, and a fresh interpreter."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import scipy.sparse

import fastmom

ROOT = Path(__file__).parents[1]
LAYOUTS = {
    "C": np.ascontiguousarray,
    "F": np.asfortranarray,
    "csr": scipy.sparse.csr_array,
    "csc": scipy.sparse.csc_array,
}


def run_python(*args, cwd=ROOT, timeout=600, **environment):
    """The output of a fresh interpreter that imports the package under test."""
    env = {**os.environ, "PYTHONPATH": str(Path(fastmom.__file__).parents[1]), **environment}
    done = subprocess.run(
        [sys.executable, *map(str, args)],
        cwd=cwd,
        env=env,
        timeout=timeout,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
