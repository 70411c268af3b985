"""A plain pandas, scikit-learn and MLflow script: plain_script.py TABLE MODEL. The target is the last column.

It prints its test score. The model `logistic_cv` tries 64 penalties on 5 folds.
"""

import sys

import mlflow
import numpy as np
import pandas as pd
from sklearn import linear_model, metrics
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

path, name = sys.argv[1:]
table = pd.read_csv(path, engine="pyarrow")
x, x_test, y, y_test = train_test_split(table.iloc[:, :-1], table.iloc[:, -1], test_size=0.2, random_state=87)
strengths = 1 / (np.geomspace(1, 1e-5, 64) * 0.8 * len(y))
estimator = {
    "linear": linear_model.Ridge(),
    "poisson": linear_model.PoissonRegressor(alpha=1 / len(y), max_iter=1000),
    "logistic": linear_model.LogisticRegression(max_iter=1000),
    "logistic_cv": linear_model.LogisticRegressionCV(
        Cs=strengths, cv=5, scoring="neg_log_loss", max_iter=1000, l1_ratios=[0], use_legacy_attributes=False, n_jobs=-1
    ),
}[name]
features = make_column_transformer(
    (StandardScaler(), make_column_selector(dtype_include="number")),
    (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")),
)
model = make_pipeline(features, estimator).fit(x, y)
if name.startswith("logistic"):
    score = {"test_roc_auc": metrics.roc_auc_score(y_test, model.predict_proba(x_test)[:, 1])}
else:
    score = {"test_r2": metrics.r2_score(y_test, model.predict(x_test))}

mlflow.set_tracking_uri("sqlite:///mlflow.db")
with mlflow.start_run():
    mlflow.log_params({"table": path, "model": name})
    mlflow.log_metrics(score)
    mlflow.sklearn.log_model(model, name="model", pip_requirements=["scikit-learn"], serialization_format="cloudpickle")
print(*score.values())
