"""The families beyond least squares and the log loss, through the stages."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pytest import approx
from sklearn import metrics as sk

from gradsweep.analysis.inference import infer
from gradsweep.analysis.yardsticks import baseline
from gradsweep.errors import InputError
from problems import rows_for
from support import ALL_ROWS, pipeline, shared


def table_for(model, weighted=False):
    rows = rows_for(model, weighted=weighted)
    sizes = {"w": rows.weights, "years": None if rows.offset is None else np.exp(rows.offset)}
    return pd.DataFrame(rows.x).add_prefix("x").assign(**{k: v for k, v in sizes.items() if v is not None}, y=rows.y)


def test_motor_claims_by_poisson_with_an_exposure():
    chosen = {"model": "poisson", "data.exposure": "Holders", "data.target": "Claims", "data.categorical": ["District"]}
    run = pipeline(shared("real/motor_claims.csv"), ALL_ROWS, chosen)
    assert 64 * run.metrics["train_deviance"] == 128 * run.metrics["train_cost"] == approx(51.420033, rel=1e-6)
    assert 64 * baseline(run.prepared, run.trained)["train_deviance"] == approx(236.258959, rel=1e-6)
    assert run.metrics["train_deviance_explained"] == approx(1 - 51.420033 / 236.258959, rel=1e-6)
    predicted = run.model.predict(pd.read_csv(shared("real/motor_claims.csv"))).prediction
    assert list(predicted[:3]) == approx([31.863585, 35.275867, 28.180802], rel=1e-6)
    errors = dict(zip(run.weights, infer(run.prepared, run.settings, run.fit).errors.values[0], strict=True))
    assert (run.weights["District=4"], errors["District=4"]) == approx((0.234205, 0.061673), abs=1e-6)


@pytest.mark.parametrize(
    ("model", "deviance", "weights"),
    [
        ("gamma", 0.25241154, [0.0286379, 0.0141237, 1.5003302]),
        ("tweedie", 23.640758, [0.0243523, 0.0199235, 1.4085722]),
    ],
)
def test_insurance_charges(model, deviance, weights):
    run = pipeline(shared("real/insurance.csv"), ALL_ROWS, {"model": model})
    assert run.metrics["train_deviance"] == approx(deviance, rel=1e-6)
    assert [run.weights[name] for name in ("age", "bmi", "smoker=yes")] == approx(weights, abs=1e-6)


@pytest.mark.parametrize(
    ("quantile", "slope", "loss"),
    [(0.1, 0.40176576, 16.467796), (0.5, 0.56018055, 37.361559), (0.9, 0.68629948, 14.433973)],
)
def test_engels_quantiles(quantile, slope, loss):
    run = pipeline(shared("real/engel.csv"), ALL_ROWS, {"model": "quantile", "train.quantile": quantile})
    assert (run.fit.outcome, run.metrics["train_pinball_loss"]) == ("converged", approx(loss, rel=1e-6))
    assert (run.weights["income"], run.metrics["train_coverage"]) == (
        approx(slope, abs=1e-4),
        approx(quantile, abs=0.01),
    )


@pytest.mark.parametrize("optimizer", ["auto", "lbfgs", "nesterov"])
@pytest.mark.parametrize(
    ("name", "l1", "l2", "kept", "cost"),
    [
        ("diabetes", 5, 0, 5, 1839.143716),
        ("diabetes", 1, 0, 7, 1533.768717),
        ("diabetes", 5, 1, 7, 2188.858669),
        ("breast_cancer", 0.01, 0, 9, 0.15930738),
    ],
)
def test_the_lasso_and_the_elastic_net(name, l1, l2, kept, cost, optimizer):
    fit = pipeline(f"sklearn:{name}", ALL_ROWS, {"train.l1": l1, "train.l2": l2, "train.optimizer": optimizer}).fit
    assert (fit.outcome, np.count_nonzero(fit.weights[:, :-1]), fit.costs[-1]) == (
        "converged",
        kept,
        approx(cost, rel=1e-6),
    )


def test_huber_is_statsmodels_at_a_given_delta_and_ignores_outliers_by_default():
    table = table_for("huber")
    clean = pipeline(table, ALL_ROWS).weights
    table.loc[::20, "y"] += 1000
    assert pipeline(table, ALL_ROWS, {"model": "huber"}).weights == approx(clean, abs=0.2)
    rows = sm.add_constant(table.drop(columns="y"), prepend=False)
    peer = sm.RLM(table.y, rows, sm.robust.norms.HuberT(1)).fit(
        scale_est=lambda *_: 2.0, conv="coefs", tol=1e-12, maxiter=500
    )
    found = pipeline(table, ALL_ROWS, {"model": "huber", "train.delta": peer.scale}).weights
    assert list(found.values()) == approx(list(peer.params), abs=1e-5)


@pytest.mark.parametrize("model", ["poisson", "gamma", "tweedie", "quantile"])
def test_each_familys_weighted_metrics_are_scikit_learns(model):
    table = table_for(model, weighted=True)
    chosen = {"model": model, "data.weight": "w", "data.exposure": "years" if "years" in table else None}
    run = pipeline(table, chosen, {"train.quantile": 0.3})
    test = table.iloc[run.prepared.parts["test"].lines - 1]
    both, weights = (test.y, run.model.predict(test.drop(columns=["w", "y"])).prediction), {"sample_weight": test.w}
    expected = {"mae": sk.mean_absolute_error(*both, **weights), "r2": sk.r2_score(*both, **weights)}
    if model == "quantile":
        expected["pinball_loss"] = sk.mean_pinball_loss(*both, alpha=0.3, **weights)
        expected["coverage"] = np.average(both[0] <= both[1], weights=test.w)
    else:
        power = {"poisson": 1, "tweedie": 1.5, "gamma": 2}[model]
        expected["deviance"] = sk.mean_tweedie_deviance(*both, power=power, **weights)
    assert {name: run.metrics[f"test_{name}"] for name in expected} == approx(expected)


@pytest.mark.parametrize(
    ("model", "peer", "kind"),
    [
        ("poisson", sm.families.Poisson(), "HC0"),  # these counts vary more than Poisson's
        ("gamma", sm.families.Gamma(sm.families.links.Log()), "nonrobust"),
        ("tweedie", sm.families.Tweedie(var_power=1.5), "nonrobust"),
    ],
)
def test_standard_errors_are_statsmodels(model, peer, kind):
    table = table_for(model, weighted=True).eval("y = y * 3")
    run = pipeline(table, ALL_ROWS, {"model": model, "data.weight": "w", "data.exposure": "years"})
    copies = table.loc[table.index.repeat(table.w)]
    rows = sm.add_constant(copies.filter(like="x"), prepend=False)
    expected = sm.GLM(copies.y, rows, peer, exposure=copies.years).fit(cov_type=kind, tol=1e-13)
    errors = infer(run.prepared, run.settings, run.fit).errors
    np.testing.assert_allclose(errors.values[0], expected.bse, rtol=1e-5)
    assert ("sandwich" in errors.notes[-1]) == (model == "poisson")


def test_a_level_whose_counts_are_all_zero_has_no_standard_error():
    table = table_for("poisson")
    table.insert(0, "closed", np.arange(300) < 20)
    run = pipeline(table.assign(y=table.y * ~table.closed), ALL_ROWS, {"model": "poisson"})
    assert list(np.isnan(infer(run.prepared, run.settings, run.fit).errors.values[0])) == [True] + [False] * 5


@pytest.mark.parametrize("changes", [{"model": "huber"}, {"model": "quantile"}, {"train.l1": 0.1}])
def test_there_are_no_standard_errors_where_they_would_not_hold(changes):
    run = pipeline(table_for("linear"), changes)
    assert infer(run.prepared, run.settings, run.fit).errors.values is None


@pytest.mark.parametrize(
    ("changes", "cell", "message"),
    [
        ({"model": "poisson"}, ("y", -1), "Line 8, column 'y' holds -1, but model=poisson needs numbers from 0 up"),
        (
            {"model": "gamma"},
            ("y", 0),
            "Line 8, column 'y' holds 0, but model=gamma needs numbers above 0. Use model=tw",
        ),
        ({"model": "tweedie", "train.power": 2}, ("y", 0), "Line 8, column 'y' holds 0"),
        ({"data.weight": "w"}, ("w", -2), "Line 8, column 'w' holds -2, but data.weight needs a number from 0 up"),
        ({"data.weight": "w"}, ("w", np.nan), "Line 8, column 'w' is empty"),
        ({"model": "poisson", "data.exposure": "years"}, ("years", 0), "Line 8, .* needs some exposure"),
        ({"data.exposure": "years"}, ("y", 1), "data.exposure needs a model with a log link"),
        ({"data.weight": "y", "data.target": "y"}, ("y", 1), "is also data.weight"),
        ({"model": "gamma", "encode.log_target": True}, ("y", 1), "has a log link already"),
        ({"model": "huber", "rank_by": "deviance"}, ("y", 1), "is no metric of model=huber"),
    ],
)
def test_what_a_family_cannot_take_is_refused(changes, cell, message):
    table = table_for("gamma", weighted=True)
    table.loc[7, cell[0]] = cell[1]
    with pytest.raises(InputError, match=message):
        pipeline(table, changes)


@pytest.mark.parametrize(
    ("target", "offer"),
    [(np.floor, "model=poisson"), (lambda y: y, "model=gamma"), (lambda y: y * (y > 1), "model=tweedie")],
)
def test_negative_predictions_of_counts_or_amounts_bring_an_offer_of_the_family(target, offer):
    x = np.linspace(-3, 3, 200)
    table = pd.DataFrame({"x": x, "y": target(np.exp(2 * x))})
    assert f"try {offer}." in pipeline(table).advice
    assert "negative" not in pipeline(table, {"model": offer.removeprefix("model=")}).advice


def test_a_setting_of_another_family_is_pointed_out():
    assert (
        "train.quantile has no effect on model=linear" in pipeline(table_for("linear"), {"train.quantile": 0.9}).advice
    )


def test_poisson_predicts_no_negative_rentals_in_seoul_and_halves_the_deviance():
    linear, poisson = (
        pipeline(shared("real/SeoulBikeData.csv"), {"data.target": 1, "model": m}) for m in ("linear", "poisson")
    )
    test = linear.prepared.parts["test"]
    straight = linear.model.outputs(test.predictor(linear.fit.weights)).prediction.clip(lower=1e-3)
    assert (
        poisson.fit.outcome == "converged"
        and poisson.model.outputs(test.predictor(poisson.fit.weights)).prediction.min() > 0
    )
    assert poisson.metrics["test_deviance"] < 0.6 * sk.mean_poisson_deviance(test.y, straight)
