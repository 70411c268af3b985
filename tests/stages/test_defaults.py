"""What a run with the default settings gets right."""

import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.metrics import f1_score, root_mean_squared_log_error

from gradsweep import grid_sweep
from gradsweep.core.design.dataset import Dataset
from gradsweep.scoring import thresholds
from support import ALL_ROWS, SAMPLE, pipeline, shared, training_runs

EXACT = {"train.optimizer": "exact"}


@pytest.fixture
def random():
    return np.random.default_rng(0)


def collinear(random):
    growth = random.uniform(0.98, 1.04, (200, 1)) ** np.arange(30) * random.lognormal(14, 1, (200, 1))
    return pd.DataFrame(growth.round()).add_prefix("year_")


def test_auto_is_nesterov_where_that_is_quick_and_otherwise_ends_at_the_optimum(random):
    assert pipeline(SAMPLE).fit.optimizer == "nesterov"
    table = collinear(random)
    found = pipeline(table)
    assert (found.fit.optimizer, found.fit.outcome) == ("exact", "converged")
    assert found.metrics["train_rmse"] == approx(pipeline(table, EXACT).metrics["train_rmse"])
    classes = pipeline(table.assign(year_29=table.year_29 > table.year_28), {"train.l2": 1e-7}).fit
    assert (classes.optimizer, classes.outcome) == ("lbfgs+newton", "converged")


@pytest.mark.parametrize("given", [{"train.learning_rate": 0.01}, {"train.iterations": 50}, {"train.init": "normal"}])
def test_auto_is_nesterov_where_a_rate_step_count_or_start_is_given(random, given):
    assert pipeline(collinear(random), given).fit.optimizer == "nesterov"


def test_a_step_count_or_start_that_is_given_counts_even_at_its_default_value(random, cli, client):
    collinear(random).to_csv("t.csv", index=False)
    assert "steps of nesterov" in cli("run", "data.path=t.csv", "train.init=zeros").out
    cli("run", "-m", "data.path=t.csv", "train.iterations=10,10000")
    runs = training_runs(client())
    assert [run.data.tags["optimizer"] for run in runs] == ["nesterov"] * 2
    assert list(grid_sweep(collinear(random), "year_29", {"iterations": [10, 10_000]}).steps) == [10_000, 10]


@pytest.mark.parametrize("optimizer", ["auto", "nesterov", "gd"])
@pytest.mark.parametrize("noise", [0, 1])
def test_converged_means_near_the_optimums_own_cost(random, optimizer, noise):
    start, items = random.uniform(1.5e9, 1.7e9, 500).round(), random.integers(1, 9, 500)
    table = pd.DataFrame({"start": start, "paid": start - random.uniform(0, 3e6, 500), "items": items})
    table["end"] = start + 5 * items + noise * random.normal(size=500)
    found, best = pipeline(table, {"train.optimizer": optimizer}), pipeline(table, EXACT).metrics["train_rmse"]
    is_there = found.metrics["train_rmse"] < 1.001 * best + 0.05
    assert (found.fit.outcome == "converged") == is_there
    assert is_there or optimizer != "auto"


def test_an_unseen_level_counts_as_rare_and_no_rare_level_is_stored(random):
    towns = np.where(random.random(600) < 0.5, "Capital", [f"town {i}" for i in range(600)])
    emails = np.where(towns == "Capital", "", [f"person{i}@example.invalid" for i in range(600)])
    found = pipeline(
        pd.DataFrame({"town": towns, "email": emails, "y": 900.0 * (towns == "Capital") + random.random(600)})
    )
    assert found.metrics["test_r2"] > 0.999
    assert "@" not in found.model.to_json() and "town 1" not in found.model.to_json()


def test_with_no_pool_an_unseen_level_is_the_training_rows_average():
    table = pd.DataFrame({"town": ["a"] * 50 + ["b"] * 30 + ["c"] * 20, "y": [0] * 50 + [10] * 30 + [40] * 20})
    assert pipeline(table, ALL_ROWS).model.predict({"town": ["z"]}).prediction[0] == approx(table.y.mean(), rel=1e-4)


@pytest.fixture
def stores(random):
    store = random.integers(0, 300, 9000)
    return pd.DataFrame({"store": [f"s{i}" for i in store], "y": random.normal(size=300)[store]})


def test_well_filled_levels_are_all_kept(stores):
    assert pipeline(stores).metrics["test_r2"] == approx(1)
    assert len(pipeline(stores, {"encode.max_levels": 10}).weights) == 11


def test_a_season_is_not_carried_on_as_a_trend():
    table, changes = (
        shared("real/SeoulBikeData.csv"),
        {"data.target": 1, "split.time": "Date", "data.categorical": ["Hour"]},
    )
    found = pipeline(table, changes)
    assert found.metrics["test_r2"] > 0.55
    assert "encode.trend=extend" in found.prepared.notes[-1]
    assert pipeline(table, changes, {"encode.trend": "extend"}).metrics["test_r2"] < 0


def test_a_steady_trend_of_a_few_months_is_carried_on(random):
    table = pd.DataFrame(
        {"day": pd.date_range("2024-01-01", periods=200), "y": np.arange(200) + random.normal(size=200)}
    )
    assert pipeline(table, {"split.time": "day"}).metrics["test_r2"] > 0.95


@pytest.fixture
def counts(random):
    x = random.normal(size=500)
    return pd.DataFrame({"x": x, "y": random.poisson(np.exp(1.5 * x))})


def test_a_log_model_is_never_negative_and_says_what_it_predicts(counts):
    found = pipeline(counts, ALL_ROWS, {"encode.log_target": True})
    predicted = found.model.predict(counts).prediction
    assert predicted.min() == 0
    assert found.metrics["train_rmsle"] == approx(root_mean_squared_log_error(counts.y, predicted))
    assert "typical value" in found.advice


def test_a_sweep_in_which_every_run_fits_logs_is_ranked_by_rmsle(counts, cli):
    counts.to_csv("t.csv", index=False)
    sweep = "run", "-m", "data.path=t.csv", "train.l2=0,1"
    assert "Best by validation_rmsle" in cli(*sweep, "encode.log_target=true").out
    assert "Best by validation_cost" in cli(*sweep, "encode.log_target=true,false").out
    assert "Best by validation_rmsle" in cli(*sweep, "encode.log_target=true,false", "rank_by=rmsle").out


@pytest.mark.parametrize("folds", [0, 4])
def test_auc_is_averaged_over_the_classes_among_the_validation_rows(random, folds):
    x = random.normal(size=(300, 3))
    y = np.where(np.arange(300) < 3, "rare", np.where(x[:, 0] > 0, "p", "q"))
    runs = grid_sweep(x, y, {"l2": [1e-4, 1], "split.folds": folds}, rank_by="roc_auc")
    assert runs.validation_roc_auc.between(0.5, 1).all()


def test_a_metric_that_the_validation_rows_leave_undefined_ranks_by_their_cost(random, cli):
    pd.DataFrame(random.normal(size=(100, 30))).assign(y=np.arange(100) < 3).to_csv("t.csv", index=False)
    assert "Best by validation_cost" in cli("run", "data.path=t.csv", "-m", "rank_by=roc_auc", "train.l2=0.0001,1").out


@pytest.mark.parametrize("folds", [0, 3])
def test_a_tuned_threshold_is_scored_on_rows_that_did_not_tune_it(random, folds):
    table = pd.DataFrame(random.normal(size=(400, 3))).assign(y=random.random(400) < 0.3)
    found = pipeline(table, {"train.threshold": "tuned", "split.folds": folds})
    held = zip(found.prepared.folds or [found.prepared], found.trained.fold_weights or [found.fit.weights], strict=True)
    parts = [(each.parts["validation"], weights[0]) for each, weights in held]
    z, y = np.concatenate([part.x @ w[:-1] + w[-1] for part, w in parts]), np.concatenate([part.y for part, _ in parts])
    part = np.repeat(range(folds), [len(each.y) for each, _ in parts]) if folds else np.arange(len(y)) % 5
    cuts = np.array([thresholds.tuned([z[part != k]], [Dataset(None, y[part != k])])[0] for k in range(folds or 5)])
    guess = 1 / (1 + np.exp(-z)) > cuts[part]
    expected = (
        np.mean([f1_score(y[part == k], guess[part == k]) for k in range(folds)]) if folds else f1_score(y, guess)
    )
    assert found.metrics["validation_f1"] == approx(expected)
    assert expected < f1_score(y, 1 / (1 + np.exp(-z)) > found.trained.threshold)


def test_test_rows_that_are_also_training_rows_are_counted_and_the_others_scored(random):
    rows = pd.DataFrame(random.normal(size=(100, 60))).assign(y=random.random(100) < 0.5)
    found = pipeline(pd.concat([rows, rows, rows.head(50)], ignore_index=True))
    train, test = (found.prepared.parts[name] for name in ("train", "test"))
    is_new = ~np.isin((test.lines - 1) % 100, (train.lines - 1) % 100)
    accuracy = (found.model.outputs(test.take(is_new).predictor(found.fit.weights)).prediction == test.y[is_new]).mean()
    expected = f"{(~is_new).sum()} of the 50 test rows are also among the training rows. On the other {is_new.sum()}: "
    assert f"{expected}accuracy {accuracy:.4g}" in found.advice
    assert "also among" not in pipeline(rows).advice


@pytest.mark.parametrize(
    ("sweep", "values"), [("range(0.1,0.4,0.1)", [0.1, 0.2, 0.3]), ("range(0.7,0.4,-0.1)", [0.5, 0.6, 0.7])]
)
def test_a_range_has_the_values_that_one_would_type(cli, sweep, values):
    cli("run", "-m", f"train.learning_rate={sweep}")
    assert sorted(row["train.learning_rate"] for row in json.loads(cli("runs", "--format", "json").out)) == values


def test_a_target_of_a_few_whole_numbers_is_offered_classes(random):
    table = pd.DataFrame({"x": random.normal(size=200), "digit": random.integers(0, 10, 200)})
    assert "set model=logistic" in pipeline(table).advice
    assert "model=logistic" not in pipeline(table, {"model": "linear"}).advice + pipeline(SAMPLE).advice
