"""What each constant of `fit` does to its accuracy.

    python -m asv_benchmarks.calibration.fit [NAME ...]

Each constant in turn is set lower and higher, and `fit` is compiled again: about a minute a row.
A constant is well placed if neither row beats the first by more than the noise, about 0.02.
"""

import functools
import importlib
import multiprocessing
import os
import sys
import tempfile

import numpy as np

# The constants that were chosen by measurement, not derived: name: (module, lower, higher).
CONSTANTS = {
    "THRESHOLD_MARGIN": ("task", 3.0, 8.0),
    "POOL": ("stepwise", 5, 20),
    "PROBATION": ("stepwise", 1, 6),
    "TRIALS": ("stepwise", 2, 8),
    "TEMPERATURE": ("stepwise", 1.0, 6.0),
    "PROBATION_PRICE": ("descent", 0.25, 0.8),
    "BASIN": ("descent", 0.3, 1.0),
    "BONUS_WEIGHT": ("starts", 0.0, 1.5),
    "EFFORT": ("starts", 2000.0, 12000.0),
    "UNEXPLAINED": ("starts", 0.2, 1.0),
    "CONVINCING": ("starts", 0.1, 1.0),
    "STEPS_PER_PATIENCE": ("starts", 20.0, 100.0),
    "ROWS_PER_THRESHOLD": ("starts", 3.0, 12.0),
    "RADIUS": (".crowds", 0.05, 0.2),
    "FIRM": ("shrink", 1.0, 5.0),
    "MARGIN": ("shrink", 4.0, 16.0),
    "MAX_REGRET": ("shrink", 0.04, 0.16),
    "SELECTION_LUCK": ("shrink", 4.0, 16.0),
    "GIVE_UP": ("shrink", 3.0, 12.0),
    "GAP": ("tail", 1.2, 2.0),
    "GAIN": ("tail", 0.94, 1.0),
    "OPTIMISM": ("tail", 0.0, 1.0),
}
COLUMNS = ["grid", "hardest cell", "families", "real", "worst real", "real, corrupted"]


def measure(name: str, value: float) -> list[float]:
    """Error ratios. It must run in a new process: compiled code keeps the constants that it saw."""
    from asv_benchmarks.benchmarks import accuracy, families, real_data, scenarios

    if name:
        setattr(
            importlib.import_module(f".{CONSTANTS[name][0]}", "fastmom.solvers.robust"), name, value
        )
    hardest = functools.partial(scenarios.make, "decoy", 100, 1000, 5, 0.2)
    real = np.array([accuracy.real(table) for table in real_data.TABLES])
    return [
        accuracy.grid(range(11))["error ratio, geometric mean"],
        accuracy.measure(hardest, range(301))[0],
        accuracy.geometric_mean(
            [accuracy.family(family, range(21)) for family in families.FAMILIES]
        ),
        accuracy.geometric_mean(real[:, 0]),
        real[:, 0].max(),
        accuracy.geometric_mean(real[:, 1]),
    ]


if __name__ == "__main__":
    print(f"{'':26}", *(f"{column:>16}" for column in COLUMNS))
    trials = [(name, value) for name in sys.argv[1:] or CONSTANTS for value in CONSTANTS[name][1:]]
    for trial in [("", 0.0), *trials]:
        with tempfile.TemporaryDirectory() as cache:
            os.environ["NUMBA_CACHE_DIR"] = cache
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                figures = pool.apply(measure, trial)
        label = "{} = {}".format(*trial) if trial[0] else "as shipped"
        print(f"{label:26}", *(f"{figure:16.3f}" for figure in figures), flush=True)
