"""Each family and the l1 penalty through the commands."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from gradsweep.core.families import FAMILIES
from problems import rows_for
from support import ROOT, shell, training_runs


@pytest.fixture
def claims(cli):
    rows = rows_for("poisson", weighted=True)
    table = pd.DataFrame(rows.x).add_prefix("x").assign(noise=np.cos(np.arange(300)), years=np.exp(rows.offset))
    table.assign(claims=rows.y.astype(int)).to_csv("claims.csv", index=False)
    return pd.read_csv("claims.csv")


def board(cli, *arguments):
    return cli("runs", "--format", "json", *arguments).json


def test_the_family_in_the_architecture_page_trains_in_a_sweep(cli, claims, monkeypatch):
    code = (ROOT / "docs/architecture.md").read_text(encoding="utf-8").split("```python\n")[1].partition("```")[0]
    Path("log_cosh.py").write_text(code, encoding="utf-8")
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setitem(FAMILIES, "log_cosh", "log_cosh:LogCosh")
    grid = "model=log_cosh", "train.l1=0,0.1", "train.optimizer=auto,nesterov", "split=all_rows"
    cli("run", "-m", "data.path=claims.csv", *grid)
    rows, predicted = board(cli), cli("predict", "claims.csv").frame
    assert [row["outcome"] for row in rows] == ["converged"] * 4
    errors = predicted.prediction - predicted.claims
    assert (rows[0]["train_cost"], np.tanh(errors).mean()) == approx((np.log(np.cosh(errors)).mean(), 0), abs=1e-5)


def test_losses_are_ranked_together_only_on_a_metric_that_means_the_same_for_each(cli, claims):
    grid = "data.path=claims.csv", "model=linear,poisson,quantile", "train.quantile=0.5,0.9"
    assert "For one ranking, use rank_by=rmse" in cli("run", "-m", *grid).out
    groups = pd.DataFrame(board(cli)).groupby("group").model.agg(list)
    assert sorted(groups) == [["linear"] * 2, ["poisson"] * 2, ["quantile"], ["quantile"]]
    assert {row["group"] for row in board(cli, "--sort", "test_rmse")} == {1}
    assert "6 were already logged" in cli("run", "-m", *grid, "rank_by=mae").err
    errors = [row["validation_mae"] for row in board(cli)]
    assert errors == approx(sorted(errors)) and len(cli("predict", "claims.csv").frame) == 300


def test_the_l1_preset_goes_from_no_weight_to_all_on_any_scale(cli, claims):
    ranges = []
    for size in (1, 1000):
        claims.assign(claims=claims.claims * size).to_csv("claims.csv", index=False)
        cli("run", "data.path=claims.csv", "sweep=l1")
        rows = sorted(board(cli), key=lambda row: row["train.l1"])
        assert (rows[0]["nonzero_weights"], rows[-1]["nonzero_weights"]) == (6, 0)
        ranges.append(np.array([row["train.l1"] for row in rows]) / size)
    assert ranges[0] == approx(ranges[1])
    assert len(list(Path("mlruns").rglob("l1_path.png"))) == 2


def test_the_summary_names_the_columns_that_l1_drops(cli, claims):
    printed = cli("run", "data.path=claims.csv", "model=poisson", "data.exposure=years", "train.l1=10%").out
    assert "claims, by Poisson regression" in printed and "years: the exposure" in printed
    assert "noise" in printed.split("features, and drops ")[1].partition("\n")[0]


def test_predict_and_the_served_model_need_the_exposure_and_give_the_expected_total(cli, client, claims):
    import mlflow

    cli("run", "data.path=claims.csv", "model=poisson", "data.exposure=years", "split=all_rows")
    output = cli("predict", "claims.csv")
    assert output.frame.prediction.sum() == approx(claims.claims.sum()) and "deviance_explained" in output.err
    (run,) = training_runs(client())
    served = mlflow.pyfunc.load_model(f"{run.info.artifact_uri}/model")
    assert list(served.predict(claims.eval("years = 2 * years")).prediction) == approx(
        list(2 * output.frame.prediction)
    )
    assert served.predict(claims.assign(years=0)).prediction.max() == 0
    claims.drop(columns="years").to_csv("new.csv", index=False)
    assert "The model needs 'years'" in cli("predict", "new.csv", status=2).err
    claims.assign(years=claims.years.mask(claims.index == 3)).to_csv("new.csv", index=False)
    assert "Line 5, column 'years': '' is not an exposure" in cli("predict", "new.csv", status=2).err


def test_dvc_reproduces_a_promoted_huber_run_with_weights_and_a_share_of_l1(cli, claims, tmp_path):
    import json

    Path(".git").rmdir()
    cli("init", ".")
    cli("run", "-m", "data.path=claims.csv", "model=huber", "data.weight=years", "train.l1=1%,50%")
    best = board(cli)[0]
    cli("promote")
    assert "already logged, so reused" in shell(tmp_path, "dvc", "repro").out
    assert json.loads(Path("metrics.json").read_bytes())["test_huber_loss"] == approx(
        best["test_huber_loss"], rel=1e-12
    )
