"""What each way in adds to the plain function, and prediction and plots."""

import numpy as np
import pandas as pd
import scipy.sparse

import fastmom
from fastmom import sklearn as estimators

SHAPES = {"small": (100, 20), "wide": (200, 20_000), "tall": (50_000, 50)}
FUNCTIONS = {
    "MOMRegressor": fastmom.fit,
    "Lasso": fastmom.lasso,
    "SqrtLasso": fastmom.sqrt_lasso,
    "Slope": fastmom.slope,
    "SqrtSlope": fastmom.sqrt_slope,
    "MOMLasso": fastmom.mom_lasso,
    "MOMSqrtLasso": fastmom.mom_sqrt_lasso,
}
CONTAINERS = {
    "array": lambda X: X,
    "float32": lambda X: X.astype(np.float32),
    "sparse": lambda X: scipy.sparse.csc_array(X * (abs(X) > 1.5)),
    "frame": pd.DataFrame,
    "mixed frame": lambda X: pd.DataFrame(X).assign(flag=X[:, 0] > 0, count=np.arange(len(X))),
}


def problem(n, d):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, d))
    return X, X[:, :5].sum(axis=1) + rng.standard_normal(n)


class Estimators:
    params = [list(FUNCTIONS), [(100, 20), (1000, 500)]]
    param_names = ["estimator", "shape"]

    def setup(self, name, shape):
        self.X, self.y = problem(*shape)
        self.model = getattr(estimators, name)().fit(self.X, self.y)  # compiles

    def time_estimator(self, name, shape):
        self.model.fit(self.X, self.y)

    def time_function(self, name, shape):
        FUNCTIONS[name](self.X, self.y)


class Containers:
    params = [list(CONTAINERS), list(SHAPES)]
    param_names = ["container", "shape"]

    def setup(self, container, shape):
        X, self.y = problem(*SHAPES[shape])
        self.X = CONTAINERS[container](X)
        self.fit = fastmom.fit(self.X, self.y)

    def time_fit(self, container, shape):
        fastmom.fit(self.X, self.y)

    def time_predict(self, container, shape):
        self.fit.predict(self.X)


class Plots:
    params = [[(100, 20), (1000, 2000)]]
    param_names = ["shape"]

    def setup(self, shape):
        try:
            from matplotlib.figure import Figure

            from fastmom import plot
        except ImportError:
            raise NotImplementedError("matplotlib is not installed") from None  # asv skips it
        self.plot, self.new_axes = plot, lambda: Figure().subplots()
        self.X, self.y = problem(*shape)
        self.fit, self.path = fastmom.fit(self.X, self.y), fastmom.path(self.X, self.y)
        self.states = list(fastmom.iterate(self.X, self.y, sparsity=5))

    def time_residuals(self, shape):
        self.plot.residuals(
            self.fit, self.X, self.y, self.new_axes()
        ).figure.draw_without_rendering()

    def time_path(self, shape):
        self.plot.path(self.path, self.new_axes()).figure.draw_without_rendering()

    def time_convergence(self, shape):
        self.plot.convergence(self.states, self.new_axes()).figure.draw_without_rendering()
