"""The GPU through the estimators, `grid_sweep` and the stages."""

import sys

import numpy as np
import pytest
from scipy import sparse

pytest.importorskip("pandas")
pytest.importorskip("sklearn")

import pandas as pd
from sklearn.model_selection import KFold, cross_val_score

from gradsweep import GradientDescentClassifier, GradientDescentRegressor, grid_sweep
from gradsweep.core import choice
from gradsweep.core.device import to_host
from gradsweep.errors import InputError
from gradsweep.features import datasets
from gradsweep.scoring import auc, sums
from gradsweep.training import batches
from problems import problem, rows_for

QUICK = {"optimizer": "lbfgs", "split.folds": 2}


def numbers(runs):
    return runs.sort_values("l2").filter(regex="^(train|validation|test)_").to_numpy(float)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_an_estimator_takes_and_gives_cupy_arrays(cupy, classes):
    x, y = problem(classes, rows=200)
    kind, rows = GradientDescentClassifier if classes else GradientDescentRegressor, cupy.asarray(x)
    expected, found = kind().fit(x, y), kind().fit(rows, cupy.asarray(y))
    np.testing.assert_allclose(found.predict(rows).get(), expected.predict(x), atol=1e-6)
    weights = np.arange(200.0)
    assert found.score(rows, cupy.asarray(y), cupy.asarray(weights)) == pytest.approx(expected.score(x, y, weights))
    np.testing.assert_allclose(cross_val_score(kind(), rows, y, cv=2), cross_val_score(kind(), x, y, cv=2), atol=1e-6)


@pytest.mark.parametrize("classes", [0, 2])
def test_cross_val_score_takes_a_cupy_target(cupy, classes):
    x, y = problem(classes, rows=200)
    kind = GradientDescentClassifier if classes else GradientDescentRegressor
    found = cross_val_score(kind(), cupy.asarray(x), cupy.asarray(y), cv=KFold(2))
    np.testing.assert_allclose(found, cross_val_score(kind(), x, y, cv=KFold(2)), atol=1e-6)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_a_sweep_of_cupy_input_is_trained_and_measured_there(cupy, classes, monkeypatch):
    if "cuda_on_cpu" in sys.modules:  # it has no sort
        exact = auc.exact
        monkeypatch.setattr(auc, "exact", lambda *arrays: exact(*map(to_host, arrays)))
    monkeypatch.setattr(sums, "FEW_ROWS", 0)
    x, y = problem(classes, rows=200)
    y = y if classes else np.abs(y)  # which has an rmsle
    x[100:] = x[:100]  # ties in the ranking
    grid = {"l2": [0.01, 1], "threshold": "tuned" if classes == 2 else 0.5, **QUICK}
    grid["model"] = "logistic" if classes else "linear"
    expected, found = grid_sweep(x, y, grid, device="cpu"), grid_sweep(cupy.asarray(x), cupy.asarray(y), grid)
    np.testing.assert_allclose(numbers(found), numbers(expected), rtol=1e-5, atol=1e-7)
    np.testing.assert_allclose(found.model[0].predict(cupy.asarray(x)), expected.model[0].predict(x), atol=1e-5)


@pytest.mark.parametrize("model", ["tweedie", "huber", "quantile", "logistic"])
def test_weights_offsets_and_each_familys_metrics_are_the_cpus(model, monkeypatch):
    monkeypatch.setattr(sums, "FEW_ROWS", 0)
    rows = rows_for(model, rows=120, weighted=True)
    table = pd.DataFrame(rows.x).assign(w=rows.weights, e=1.0 if rows.offset is None else np.exp(rows.offset), y=rows.y)
    grid = {"l2": [0.01, 1], "model": model, "data.weight": "w", "data.exposure": "e" if model == "tweedie" else None}
    grid |= {"optimizer": "gd", "iterations": 5, "l1": "5%"}
    expected, found = (numbers(grid_sweep(table, "y", grid, device=each)) for each in ("cpu", "gpu"))
    np.testing.assert_allclose(found, expected, rtol=1e-8)


def test_codes_are_written_out_for_the_gpu_up_to_a_limit(monkeypatch):
    monkeypatch.setattr(datasets, "SMALL", 0)
    x, y = problem(2, rows=120)
    table = pd.DataFrame(x).assign(kind=list("abc") * 40, y=y)
    grid = {"l2": [0.01, 1], "optimizer": "gd", "iterations": 5, "split.folds": 2}
    expected, found = (numbers(grid_sweep(table, "y", grid, device=each)) for each in ("cpu", "gpu"))
    np.testing.assert_allclose(found, expected, rtol=1e-8)
    with pytest.raises(InputError, match="up to 5,000 features"):
        GradientDescentClassifier(device="gpu").fit(sparse.eye_array(120, 5001), y)


def test_the_rows_are_sent_once_for_all_batches_and_no_logits_come_back(emulation, monkeypatch):
    monkeypatch.setattr(sums, "FEW_ROWS", 0)
    monkeypatch.setattr(batches, "BATCH_RUNS", 1)
    x, y = problem(0, rows=3000, features=40)
    before = emulation.counts.copy()
    grid_sweep(x, y, {"l2": [0.01, 0.1, 1]}, optimizer="exact", device="gpu")
    moved = emulation.counts - before
    assert x.nbytes < moved["bytes1"] < 1.5 * x.nbytes
    assert moved["bytes2"] < 3 * 8 * (42**2 + 100)  # each batch's Gram matrix, and a few numbers


def test_a_sweep_whose_gpu_fails_midway_ends_on_the_cpu(cupy, monkeypatch):
    x, y = problem(2, rows=200)
    expected, devices, evaluate = grid_sweep(x, y, {"l2": [0.01, 0.1, 1]}, device="cpu", **QUICK), [], batches.evaluate

    def failing(prepared, trained):
        devices.append(trained[0].device)
        if len(devices) == 2:
            raise cupy.cuda.memory.OutOfMemoryError(1, 1)
        return evaluate(prepared, trained)

    monkeypatch.setattr(batches, "evaluate", failing)
    monkeypatch.setattr(batches, "BATCH_RUNS", 1)
    monkeypatch.setattr(choice, "_driver_version", lambda: 12)
    monkeypatch.setattr(choice, "gains_from_gpu", lambda workload: True)
    found = grid_sweep(x, y, {"l2": [0.01, 0.1, 1]}, **QUICK)
    assert devices == ["gpu", "gpu", "cpu", "cpu"]
    np.testing.assert_allclose(numbers(found), numbers(expected), rtol=1e-5, atol=1e-7)
