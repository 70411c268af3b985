import numpy as np
import pandas as pd
import pytest
from pytest import approx

from problems import MODELS, rows_for
from support import ALL_ROWS, pipeline


def table_for(model):
    """With gaps, and a category whose rare levels and commonest one depend on the weights."""
    rows, random = rows_for(model, weighted=True), np.random.default_rng(5)
    table = pd.DataFrame(rows.x).add_prefix("x")
    table.loc[::7, "x0"] = np.nan
    towns = [f"town {n}" for n in (40 * random.random(300) ** 2).astype(int)]
    return table.assign(town=towns, y=rows.y, w=rows.weights * (np.arange(300) % 9 > 0))


@pytest.mark.parametrize(
    "changes",
    [
        *({"model": model} for model in MODELS),
        {"model": "logistic", "train.class_weight": "balanced", "train.l1": "10%"},
        {"model": "linear", "scale.method": "minmax", "encode.degree": 2, "data.drop": ["town"], "train.l1": 0.01},
    ],
    ids=str,
)
def test_a_whole_weight_gives_the_model_and_the_metrics_of_that_many_copies(changes):
    table, model = table_for(changes["model"]), {"model": changes["model"].replace("softmax", "logistic")}
    penalty = {} if model["model"] == "logistic" else {"train.l2": 0.01}
    weighted = pipeline(table, ALL_ROWS, changes, model, penalty, {"data.weight": "w"})
    copied = pipeline(table.loc[table.index.repeat(table.w)].drop(columns="w"), ALL_ROWS, changes, model, penalty)
    is_quantile = changes["model"] == "quantile"  # whose coverage jumps at the rows that the fit passes through
    assert (weighted.fit.l1, weighted.fit.l2) == approx((copied.fit.l1, copied.fit.l2))
    assert weighted.weights == approx(copied.weights, abs=1e-3 if is_quantile else 1e-6)
    assert weighted.metrics == approx(copied.metrics, rel=0.03 if is_quantile else 1e-7)
    assert "Left out 34 rows with a weight or exposure of 0, from line 1." in weighted.prepared.notes


def test_weights_that_sum_to_one_keep_the_levels_and_large_ones_keep_no_name():
    table = table_for("linear")
    table.insert(0, "name", [f"person {i}" for i in range(300)])
    usual = pipeline(table.assign(w=1), {"data.weight": "w"})
    assert pipeline(table.assign(w=1 / 300), {"data.weight": "w"}).weights == approx(usual.weights, abs=1e-5)
    assert "person" not in pipeline(table.assign(w=5000), {"data.weight": "w"}).model.to_json()


def test_folds_and_a_tuned_threshold_use_the_weights():
    table = table_for("logistic").drop(columns="town")
    chosen = {"split.folds": 3, "train.threshold": "tuned", "train.l2": 0.01, "data.weight": "w"}
    even, uneven = pipeline(table.assign(w=1), chosen), pipeline(table.assign(w=1 + 20 * table.y), chosen)
    assert pipeline(table.assign(w=7), chosen).metrics == approx(even.metrics)
    assert uneven.metrics["validation_recall"] > 0.95 > even.metrics["validation_recall"]
