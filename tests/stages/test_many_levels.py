"""Categories as codes, through the stages."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from gradsweep.core.design.coded import Coded
from gradsweep.errors import InputError
from gradsweep.features import datasets, designs, limits
from gradsweep.portable.model import Model
from gradsweep.workspace import stage_files
from support import pipeline, shared, training_runs


def mixed(rows=700):
    """With gaps, dates, rare levels, levels that a fold lacks, and a tie for the commonest level."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "size": np.where(random.random(rows) < 0.1, np.nan, random.normal(1e6, 3, rows)),
            "town": [f"t{each}" for each in random.zipf(1.3, rows) % 60],
            "day": (pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 300, rows), "D")).astype("str"),
            "kind": ["only", "one", "each", *random.choice(["a", "b", "c", ""], rows - 3)],
            "age": random.integers(18, 70, rows),
            "w": random.integers(1, 4, rows),
        }
    )
    table.loc[::50, "day"] = ""
    return table.assign(y=1 + random.poisson(np.exp(table.age / 50 + (table.kind == "a"))))


def wide(rows=30_000, levels=3000):
    random = np.random.default_rng(0)
    shop, x = random.integers(0, levels, rows), random.normal(size=rows).round(3)
    y = x + 3 * np.sin(shop) + random.normal(size=rows) / 4
    return pd.DataFrame({"shop": [f"s{each}" for each in shop], "x": x, "y": y.round(3)})


def both_ways(monkeypatch, table, *changes):
    dense = pipeline(table, *changes)
    monkeypatch.setattr(datasets, "SMALL", 0)
    return pipeline(table, *changes), dense


@pytest.mark.parametrize("method", ["standard", "minmax", "none"])
@pytest.mark.parametrize("model", ["linear", "logistic", "softmax", "poisson", "gamma", "tweedie", "huber", "quantile"])
def test_fixed_steps_give_the_dense_result(monkeypatch, model, method):
    table = mixed().assign(size=lambda t: t["size"] - 1e6)
    table["y"] = {"logistic": table.y % 2, "softmax": table.y % 3}.get(model, table.y)
    settings = {"model": model.replace("softmax", "logistic"), "scale.method": method, "data.weight": "w"}
    steps = {"train.iterations": 20, "train.tolerance": 0, "train.delta": 1, "split.folds": 3}
    ours, dense = both_ways(monkeypatch, table, settings, steps)
    assert isinstance(ours.prepared.parts["train"].design, Coded)
    np.testing.assert_allclose(ours.fit.costs, dense.fit.costs, rtol=1e-9)
    np.testing.assert_allclose(ours.fit.weights, dense.fit.weights, atol=1e-9)
    assert ours.metrics == approx(dense.metrics, rel=1e-9)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"split.time": "age"},
        {"split.group": "town"},
        {"encode.min_count": 1},
        {"train.intercept": False},
        {"data.drop": ["town", "kind"]},
    ],
    ids=str,
)
@pytest.mark.parametrize("most_averaged", [0, 2**20])
def test_each_fold_has_its_own_features_from_the_shared_rows(monkeypatch, changes, most_averaged):
    monkeypatch.setattr(designs, "MOST_AVERAGED", most_averaged)
    ours, dense = both_ways(monkeypatch, mixed(), {"split.folds": 4, "train.optimizer": "exact"}, changes)
    whole = ours.prepared.parts["train"].design
    for fold, plain in zip(ours.prepared.folds, dense.prepared.folds, strict=True):
        assert fold.parts["train"].design.numbers is (whole.numbers if isinstance(whole, Coded) else whole.values)
        assert fold.parts["train"].design.entries is ours.prepared.folds[0].parts["train"].design.entries
        for name, part in fold.parts.items():
            np.testing.assert_allclose(part.x, plain.parts[name].x, rtol=1e-9, atol=1e-9)


def test_the_scaling_of_levels_is_that_of_their_columns():
    run = pipeline(mixed(), {"data.weight": "w", "scale.method": "none"})
    train, preparation = run.prepared.parts["train"], run.prepared.preparation
    means = np.average(train.x, 0, train.weights)
    assert preparation.means == approx(means)
    assert preparation.deviations == approx(np.average((train.x - means) ** 2, 0, train.weights) ** 0.5)


def test_a_stage_stores_what_the_folds_share_once(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    prepared = pipeline(wide(), {"split.folds": 3}).prepared
    stage_files.save("scale", prepared)
    again = stage_files.read("scale")
    assert again.folds[2].parts["train"].design.numbers is again.parts["train"].design.numbers
    weights = np.cos(np.arange(again.folds[2].preparation.size))
    assert again.folds[2].parts["validation"].predictor(weights) == approx(
        prepared.folds[2].parts["validation"].predictor(weights)
    )


def test_every_level_with_enough_rows_is_kept_and_served():
    table = wide(60_000, 6000)
    run = pipeline(table)
    train = run.prepared.parts["train"]
    assert run.prepared.preparation.size == (table.shop[train.lines - 1].value_counts() >= 5).sum() + 1 > 5000
    assert run.fit.outcome == "converged" and run.metrics["train_r2"] > 0.9
    model = Model.from_json(run.model.to_json())
    assert model.preparation == run.prepared.preparation and len(run.model.to_json()) < 90 * train.features
    assert model.predict(table.iloc[train.lines - 1]).prediction.to_numpy() == approx(
        train.predictor(run.fit.weights[0])
    )


def test_insteval_reaches_the_sparse_ridge():
    run = pipeline(
        shared("real/InstEval.csv"), {"data.categorical": ["s", "d", "studage", "lectage", "service", "dept"]}
    )
    assert run.fit.outcome == "converged" and run.metrics["test_r2"] > 0.14


@pytest.mark.parametrize(
    ("limit", "said"), [("MAX_LEVELS", "'shop' has 2,"), ("MAX_FEATURES", "features, and the limit is 900")]
)
def test_levels_past_a_limit_are_refused(monkeypatch, limit, said):
    monkeypatch.setattr(limits, limit, 900)
    with pytest.raises(InputError, match=said):
        pipeline(wide())
    assert pipeline(wide(), {"encode.max_levels": 800}).prepared.preparation.size == 801


def test_repeated_rows_are_found_among_codes():
    table = wide(10_000, 600)
    run = pipeline(pd.concat([table, table]))
    train, test = (set((run.prepared.parts[name].lines - 1) % 10_000) for name in ("train", "test"))
    assert f"{len(train & test):,} of the 4,000 test rows" in run.advice


def test_what_is_logged_and_shown_stays_small(cli, client):
    wide().to_csv("shops.csv", index=False)
    summary = cli("run", "data.path=shops.csv", "train.iterations=500", "train.tolerance=0").out
    (run,) = training_runs(client())
    assert len(summary) < 2500 and len(run.data.metrics) < 70
    assert len(client().get_metric_history(run.info.run_id, "cost")) > 100
    assert next(Path("mlruns").rglob("descent.npz")).stat().st_size < 600_000
    assert len(json.loads(next(Path("mlruns").rglob("weights.json")).read_bytes())["y"]["weights"]) > 2500
    cli("report", "--x", "shop=s11")
    page = Path("report.html").read_text(encoding="utf-8")
    assert len(page) < 5.5e6 and "The table has the largest 999 of 2," in page and "shop (3" in page


def test_a_column_may_have_a_products_name():
    x = np.cos(np.arange(200))
    table = pd.DataFrame({"x": x, "x^2": np.sin(np.arange(200) / 3), "y": 5 * x**2})
    assert pipeline(table, {"encode.degree": 2}).model.predict(table).prediction.to_numpy() == approx(
        5 * x**2, abs=1e-4
    )
