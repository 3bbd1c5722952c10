"""`infer`, `diagnose`, prediction intervals and the results' own methods: time and coverage."""

import pickle

import numpy as np
from matplotlib.figure import Figure

import fastmom
from fastmom import plot

from . import coverage
from .fit import small_problems, tall_or_wide
from .smoke import few

SHAPES = {"small": (150, 10), "wide": (500, 2000), "tall": (50_000, 50)}


class Infer:
    params = [list(SHAPES)]
    param_names = ["shape"]

    def setup(self, shape):
        self.X, self.y = tall_or_wide(*SHAPES[shape])
        fastmom.infer(self.X, self.y, [0])

    def time_all_columns(self, shape):
        fastmom.infer(self.X, self.y)

    def time_clustered(self, shape):
        fastmom.infer(self.X, self.y, blocks=np.arange(len(self.y)) % 30)

    def peakmem_all_columns(self, shape):
        fastmom.infer(self.X, self.y)


class Results:
    params = [["small", "tall"]]
    param_names = ["shape"]

    def setup(self, shape):
        self.X, self.y = tall_or_wide(*SHAPES[shape])
        self.fit = fastmom.fit(self.X, self.y)

    def time_predict_interval(self, shape):
        self.fit.predict_interval(self.X)

    def time_calibrate(self, shape):
        self.fit.calibrate(self.X, self.y)

    def time_diagnose(self, shape):
        fastmom.diagnose(self.fit, self.X, self.y)

    def track_slim_bytes(self, shape):
        return len(pickle.dumps(self.fit.slim()))


class IntervalPlot:
    params = [["small", "wide"]]
    param_names = ["shape"]

    def setup(self, shape):
        self.inference = fastmom.infer(*tall_or_wide(*SHAPES[shape]))

    def time_plot(self, shape):
        plot.intervals(self.inference, Figure().subplots())


class BatchPrediction:
    params = [[10, 1000]]
    param_names = ["problems"]

    def setup(self, m):
        self.X, Y = small_problems(m)
        self.fits = fastmom.fit_many(self.X, Y)

    def time_predict(self, m):
        self.fits.predict(self.X)


class Coverage:
    """A few seeds, to follow changes. `coverage.py` runs enough of them to judge by."""

    params = [coverage.SHAPES]
    param_names = ["n, d"]

    def track_95_percent_intervals(self, shape):
        figures = coverage.coverage("all", *shape, few(range(60)))
        return np.mean([figures[effect] for effect in ("strong", "weak", "null")])

    def track_90_percent_prediction_intervals(self, shape):
        return coverage.prediction("all", *shape, few(range(30)))


class Discoveries:
    def track_false_discovery_rate_when_linked(self):
        return coverage.discoveries("linked", few(range(4)))["false discovery rate"]

    def track_power_over_the_oracle(self):
        figures = coverage.discoveries("independent", few(range(4)))
        return figures["power"] / figures["oracle's power"]

    def track_wild_cells_named(self):
        return coverage.cells_named(0.5, 8.0, few(range(20)))
