"""fastmom in scikit-learn pipelines, on the diabetes data with 5% of its responses mistyped."""

import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import LassoCV
from sklearn.metrics import mean_absolute_error
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from fastmom.sklearn import MOMRegressor

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
X, X_test, y, y_test = train_test_split(X, y, random_state=0)
y.iloc[::20] *= 10

pipeline = make_pipeline(StandardScaler(), PolynomialFeatures(include_bias=False), MOMRegressor())
pipeline.set_output(transform="pandas")  # column names then reach the summary

# The validation folds hold bad rows too, so the score must be robust as well.
grid = {"polynomialfeatures__degree": [1, 2], "momregressor__max_sparsity": [3, None]}
search = GridSearchCV(pipeline, grid, scoring="neg_median_absolute_error").fit(X, y)
print("Best parameters:", search.best_params_)
print(search.best_estimator_[-1].fit_.summary())

lasso = make_pipeline(StandardScaler(), LassoCV()).fit(X, y)
for name, model in (("MOMRegressor", search), ("LassoCV", lasso)):
    print(f"{name}: held-out mean |error| {mean_absolute_error(y_test, model.predict(X_test)):.1f}")

selector = SelectFromModel(MOMRegressor()).fit(X, y)
print("Selected:", *selector.get_feature_names_out())
print("Flagged patients:", *np.sort(X.index[selector.estimator_.outliers_]))
