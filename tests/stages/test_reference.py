"""Right answers that were computed independently, on public tables."""

import re

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.linear_model import LinearRegression, LogisticRegression

from gradsweep.analysis.diagnose import divergence
from problems import plain_cost
from support import ALL_ROWS, pipeline, shared

TEXTBOOK = {"split.validation_size": 0, "train.optimizer": "gd", "train.tolerance": 0}
UNSCALED = TEXTBOOK | ALL_ROWS | {"scale.method": "none", "train.iterations": 20_000}
PLAIN_SPLIT = {"split.stratify": False, "split.validation_size": 0}
TARGETS = {
    "titanic_train.csv": "Survived",
    "california_housing.csv": "median_house_value",
    "diamonds.csv": "price",
    "SeoulBikeData.csv": "Rented Bike Count",
    "penguins.csv": "body_mass_g",
    "AirQualityUCI.csv": "C6H6(GT)",
    "ENB2012_data.xlsx": "Y1",
}


def real(name, *changes):
    return pipeline(shared(f"real/{name}"), {"data.target": TARGETS.get(name)}, *changes)


def salary(*changes):
    return pipeline(shared("course/Salary_Data.csv"), UNSCALED, *changes)


def test_salary_by_years():
    run = salary({"train.learning_rate": 0.001})
    assert list(run.weights.values()) == approx([9.1425286, 27.8859589], abs=1e-7)
    assert 2 * run.fit.costs[[0, 1, 10, 20, -1]] == approx([6040.596, 5656.799, 3161.789, 1705.268, 32.41408], rel=1e-6)
    assert list(run.model.predict({"YearsExperience": [3.5, 5.9]}).prediction) == approx([59.8848, 81.8269], abs=1e-4)


def test_salary_is_stable_just_below_its_limit():
    assert salary({"train.learning_rate": 0.059}).metrics["train_mse"] == approx(32.409805, abs=1e-6)
    assert salary({"train.learning_rate": 0.1}).fit.stable_rate == approx(0.059686, abs=1e-6)


@pytest.mark.parametrize(("optimizer", "rate", "limit"), [("gd", 0.06, "0.0597"), ("nesterov", 0.05, "0.0398")])
def test_a_cost_that_grows_but_stays_finite_has_diverged(optimizer, rate, limit):
    run = salary(
        {"train.optimizer": optimizer, "train.learning_rate": rate, "train.iterations": 1000, "train.init": -100}
    )
    assert run.fit.outcome == "diverged"
    assert f"limit of {limit}" in divergence(run.fit, run.settings, run.prepared.target)


def test_a_cost_that_barely_moves_has_not_converged():
    run = salary({"train.learning_rate": 1e-9, "train.tolerance": 1e-12})
    assert run.fit.outcome == "stopped"
    assert "the cost is 7.7 of the baseline's above the lowest possible. Try train.learning_rate=auto" in run.advice


def test_salary_by_education_and_city():
    ordered = {"data.ordinal": {"EducationLevel": ["高中以下", "大學", "碩士以上"]}, "train.learning_rate": 0.01}
    run = pipeline(shared("course/Salary_Data2.csv"), TEXTBOOK, ordered)
    assert list(run.prepared.parts["test"].lines - 2) == [20, 16, 5, 27, 32, 2, 1, 7]
    assert (run.metrics["train_mse"], run.metrics["test_mse"]) == approx((25.22192, 18.11606), abs=1e-5)
    assert (run.weights["YearsExperience"], run.weights["EducationLevel"]) == approx((1.58641, 18.64600), abs=1e-5)
    rows = {"YearsExperience": [5.3, 7.2], "EducationLevel": ["碩士以上", "高中以下"], "City": ["城市A", "城市B"]}
    assert list(run.model.predict(rows).prediction) == approx([65.5366, 23.3660], abs=1e-4)


def test_diabetes():
    metrics = pipeline(shared("course/Diabetes_Data.csv"), PLAIN_SPLIT, {"train.l2": 0}).metrics
    found = [metrics[name] for name in ("train_log_loss", "test_log_loss", "test_accuracy", "test_roc_auc")]
    assert found == approx([0.230049, 0.264933, 0.90, 0.958104], abs=1e-6)


def test_through_the_origin():
    table, origin = pd.DataFrame({"x": [1, 2, 3], "y": [2, 4, 6]}), ALL_ROWS | {"train.intercept": False}
    assert pipeline(table, origin).weights == approx({"x": 2, "intercept": 0})
    at = [
        pipeline(table, origin, {"scale.method": "none", "train.iterations": 0, "train.init": w}) for w in (0, 4, 1, 3)
    ]
    assert [run.metrics["train_mse"] for run in at] == approx([18.667, 18.667, 4.667, 4.667], abs=1e-3)


@pytest.mark.parametrize("optimizer", ["exact", "nesterov"])
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("ex0.txt", {"intercept": 3.00774324, "column_1": 1.69532264}),
        ("ex1data2.txt", {"intercept": 89597.9095, "column_0": 139.210674, "column_1": -8738.01911}),
        ("houses.txt", {"intercept": 221.502264, "column_0": 0.268366, "column_1": -32.903624, "column_3": -1.465168}),
        ("BostonHousing.csv", {"intercept": 36.459488, "rm": 3.809865, "nox": -17.766611, "lstat": -0.524758}),
        ("housing.data", {"intercept": 36.459488, "column_5": 3.809865, "column_4": -17.766611}),
    ],
)
def test_least_squares_on_all_rows(name, expected, optimizer):
    weights = pipeline(shared(f"course/{name}"), ALL_ROWS, {"train.optimizer": optimizer}).weights
    assert {key: weights[key] for key in expected} == approx(expected, rel=2e-6 if optimizer == "exact" else 1e-4)


def test_logits_past_a_hundred_give_finite_costs():
    run = pipeline(shared("course/ex2data1.txt"), {"scale.method": "none", "train.init": 1})
    assert run.fit.costs[0] > 30
    assert np.isfinite(run.fit.costs).all()


@pytest.mark.parametrize(
    ("name", "degree", "digits"),
    [("Norris", 1, 9), ("NoInt1", 1, 9), ("Longley", 1, 9), ("Pontius", 2, 9), ("Wampler1", 5, 8), ("Filip", 10, 6)],
)
def test_exact_matches_nists_certified_values(name, degree, digits):
    path = shared(f"nist/{name}.dat")
    certified = dict(re.findall(r"^\s+B(\d+)\s+(\S+)", path.read_text(encoding="ascii"), re.MULTILINE))
    layout = {"data.header": 60, "data.target": "y", "train.intercept": "0" in certified, "encode.degree": degree}
    *weights, intercept = pipeline(path, ALL_ROWS, layout, {"train.optimizer": "exact"}).weights.values()
    assert [intercept, *weights]["0" not in certified :] == approx(
        list(map(float, certified.values())), rel=10**-digits, abs=0
    )


@pytest.mark.parametrize(
    ("name", "metric", "expected"),
    [
        ("adult.data", "roc_auc", 0.9006),
        ("bank.csv", "roc_auc", 0.8868),
        ("titanic_train.csv", "roc_auc", 0.8782),
        ("Telco-Customer-Churn.csv", "roc_auc", 0.8395),
        ("california_housing.csv", "r2", 0.6504),
        ("insurance.csv", "r2", 0.7119),
        ("diamonds.csv", "r2", 0.9182),
        ("winequality-red.csv", "r2", 0.1767),
        ("SeoulBikeData.csv", "r2", 0.5741),
        ("ames_train.csv", "r2", 0.6921),
    ],
)
def test_real_tables_reach_a_scikit_learn_pipelines_score(name, metric, expected):
    assert real(name, PLAIN_SPLIT).metrics[f"test_{metric}"] > expected - 0.002


@pytest.mark.parametrize(
    ("name", "rows"),
    [("penguins.csv", 342), ("AirQualityUCI.csv", 8991), ("ENB2012_data.xlsx", 768), ("bike_day.csv", 731)],
)
def test_the_other_real_tables_train_on_all_their_rows(name, rows):
    run = real(name, {"data.missing": [-200]})
    assert (sum(run.prepared.sizes.values()), run.fit.outcome) == (rows, "converged")
    assert run.metrics["test_r2"] > 0.75


def test_two_columns_that_sum_to_the_target_are_pointed_out():
    assert "'registered' and 'casual' give the target away" in real("bike_day.csv").advice


@pytest.mark.parametrize(
    "name", ["adult.data", "Telco-Customer-Churn.csv", "ames_train.csv", "diamonds.csv", "california_housing.csv"]
)
def test_default_settings_end_at_the_optimum_and_float32_agrees(name):
    run = real(name)
    train, classes = run.prepared.parts["train"], run.prepared.classes
    model = (LogisticRegression(solver="newton-cholesky", tol=1e-12) if classes else LinearRegression(tol=1e-12)).fit(
        train.x, train.y
    )
    lowest = plain_cost(train.x, train.y, classes, np.append(model.coef_, model.intercept_)[None], run.fit.l2)
    share = train.y.mean()
    plain = -share * np.log(share) - (1 - share) * np.log(1 - share) if classes else train.y.var() / 2
    assert run.fit.outcome == "converged"
    assert plain_cost(train.x, train.y, classes, run.fit.weights, run.fit.l2) - lowest <= 1e-9 * plain
    single = real(name, {"precision": "float32"})
    assert (single.fit.outcome, single.metrics) == ("converged", approx(run.metrics, rel=5e-5))
