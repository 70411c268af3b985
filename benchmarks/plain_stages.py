"""The peer for `dvc repro`: six plain stages, each importing only what it needs. Run with a stage's name."""

import pickle
import sys
from pathlib import Path


def load(_):
    import pandas as pd

    return pd.read_csv("data/raw/salaries.csv")


def encode(table):
    import pandas as pd

    return pd.get_dummies(table, drop_first=True).astype(float)


def split(table):
    from sklearn.model_selection import train_test_split

    return train_test_split(table.drop(columns="salary"), table["salary"], test_size=0.2, random_state=87)


def scale(parts):
    from sklearn.preprocessing import StandardScaler

    x, x_test, y, y_test = parts
    scaler = StandardScaler().fit(x)
    return scaler.transform(x), scaler.transform(x_test), y.to_numpy(), y_test.to_numpy()


def train(parts):
    import numpy as np

    x, x_test, y, y_test = parts
    w, b, costs = np.zeros(x.shape[1]), 0.0, []
    for _ in range(200):
        error = x @ w + b - y
        costs.append(error @ error / (2 * len(y)))
        w, b = w - 0.1 * error @ x / len(y), b - 0.1 * error.mean()
    return costs, x_test @ w + b, y_test


def evaluate(result):
    import mlflow
    from matplotlib.figure import Figure
    from mlflow.entities import Metric
    from sklearn.metrics import mean_squared_error, r2_score

    costs, predicted, actual = result
    with mlflow.start_run() as run:
        mlflow.MlflowClient().log_batch(run.info.run_id, [Metric("cost", c, 0, step) for step, c in enumerate(costs)])
        mlflow.log_metrics({"mse": mean_squared_error(actual, predicted), "r2": r2_score(actual, predicted)})
        for name, line in (("cost.png", [costs]), ("predicted.png", [actual, predicted, "o"])):
            figure = Figure()
            figure.add_subplot().plot(*line)
            mlflow.log_figure(figure, name)


if __name__ == "__main__":
    stages = [load, encode, split, scale, train, evaluate]
    place = [stage.__name__ for stage in stages].index(sys.argv[1])
    before = pickle.loads(Path(f"{stages[place - 1].__name__}.out").read_bytes()) if place else None
    Path(f"{sys.argv[1]}.out").write_bytes(pickle.dumps(stages[place](before)))
