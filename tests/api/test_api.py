from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from gradsweep import GradientDescentClassifier, GradientDescentRegressor, grid_sweep
from gradsweep.errors import InputError, TrainingError
from problems import problem, rows_for
from support import SAMPLE, pipeline, training_runs


@parametrize_with_checks(
    [GradientDescentRegressor(), GradientDescentRegressor(model="gamma", l2=0.1), GradientDescentClassifier()]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_the_defaults_fit_what_scikit_learns_do(classes):
    x, y = problem(classes)
    ours = (GradientDescentClassifier() if classes else GradientDescentRegressor()).fit(x, y)
    theirs = (LogisticRegression(tol=1e-10, max_iter=1000) if classes else LinearRegression()).fit(x, y)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-5)
    np.testing.assert_allclose(ours.predict(x), theirs.predict(x), atol=1e-6)
    assert len(ours.cost_history_) == ours.n_iter_ + 1


def test_sample_weights_and_an_exposure_are_scikit_learns_rates_with_weights():
    rows = rows_for("poisson", weighted=True)
    years = np.exp(rows.offset)
    ours = GradientDescentRegressor(model="poisson").fit(rows.x, rows.y, rows.weights, exposure=years)
    theirs = PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-12).fit(
        rows.x, rows.y / years, rows.weights * years
    )
    np.testing.assert_allclose(ours.predict(rows.x, exposure=years), years * theirs.predict(rows.x), rtol=1e-6)
    assert ours.score(rows.x, rows.y, exposure=years) == approx(theirs.score(rows.x, rows.y / years, years))
    with pytest.raises(InputError, match="For rates, pass exposure=1"):
        ours.predict(rows.x)


@pytest.mark.parametrize("class_weight", ["balanced", {0: 3}])
def test_class_weights_are_scikit_learns(class_weight):
    rows = rows_for("softmax", weighted=True)
    ours = GradientDescentClassifier(class_weight=class_weight).fit(rows.x, rows.y, rows.weights)
    theirs = LogisticRegression(class_weight=class_weight, tol=1e-10, max_iter=1000).fit(rows.x, rows.y, rows.weights)
    np.testing.assert_allclose(ours.predict_proba(rows.x), theirs.predict_proba(rows.x), atol=1e-5)


@pytest.mark.parametrize(
    ("parameters", "given", "message"),
    [
        ({"model": "gamma"}, {}, "needs numbers above 0"),
        ({"model": "logistic"}, {}, "is for GradientDescentClassifier"),
        ({"optimizer": "exact", "l1": 1}, {}, "no formula for train.l1"),
        ({}, {"exposure": 1}, "needs a model with a log link"),
        ({}, {"sample_weight": -np.ones(700)}, "sample_weight must be 700 finite numbers from 0 up"),
    ],
)
def test_what_a_model_cannot_take_is_refused(parameters, given, message):
    with pytest.raises(InputError, match=message):
        GradientDescentRegressor(**parameters).fit(*problem(0), **given)


def test_a_grid_can_sweep_the_model():
    rows = rows_for("poisson")
    runs = grid_sweep(rows.x, rows.y, {"model": ["linear", "poisson"], "l1": [0, "50%"]}, rank_by="rmse")
    assert (set(runs.group), sorted(runs.family)) == ({1}, ["linear"] * 2 + ["poisson"] * 2)
    assert runs.validation_rmse.is_monotonic_increasing and len(runs.model[0].predict(rows.x)) == 300


def test_a_learning_rate_is_used_and_failures_are_told():
    x, y = problem(0)
    assert GradientDescentRegressor(learning_rate=0.01, iterations=50, tolerance=0).fit(x, y).cost_history_.shape == (
        51,
    )
    with pytest.warns(ConvergenceWarning):
        GradientDescentRegressor(learning_rate=1e-9).fit(x, y)
    with pytest.raises(TrainingError, match="are stable"):
        GradientDescentRegressor(learning_rate=9).fit(x, y)
    with pytest.raises(ValueError, match="l2 can't be -1"):
        GradientDescentRegressor(l2=-1).fit(x, y)


def test_a_grid_over_a_dataframe_gives_the_pipelines_numbers_and_writes_nothing(cli):
    table = pd.read_csv(SAMPLE)
    runs = grid_sweep(table, "salary", {"learning_rate": np.array([0.1, 99]), "encode.degree": (1, 2)}, l2=0.5)
    assert list(runs.outcome) == ["converged"] * 2 + ["diverged"] * 2
    expected = pipeline(
        SAMPLE, {"train.learning_rate": 0.1, "train.l2": 0.5, "encode.degree": runs["encode.degree"][0]}
    )
    assert runs.loc[0, list(expected.metrics)].to_dict() == approx(expected.metrics)
    pd.testing.assert_frame_equal(runs.model[0].predict(table), expected.model.predict(table))
    assert [path.name for path in Path().iterdir()] == [".git"]
    with pytest.raises(InputError, match=r"Did you mean train.learning_rate"):
        grid_sweep(table, "salary", {"lr": [1]})


def test_a_grid_over_arrays_can_be_tracked_and_its_models_take_arrays(cli, client):
    x, y = problem(3)
    runs = grid_sweep(x, y, {"l2": [0.01, 1]}, track=True, model="logistic", rank_by="accuracy")
    assert set(runs.run_id) == {run.info.run_id for run in training_runs(client())}
    assert list(runs.run_id) == [row["run_id"] for row in cli("runs", "--format", "json").json]
    named = pd.DataFrame(x).add_prefix("x")
    pd.testing.assert_frame_equal(runs.model[0].predict(x), runs.model[0].predict(named))
    assert "leaves out what needs its rows" in cli("report").err
