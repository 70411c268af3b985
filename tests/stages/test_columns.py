import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import PolynomialFeatures

from gradsweep.errors import InputError
from support import ALL_ROWS, pipeline

N = 300
random = np.random.default_rng(0)
A, B, NOISE = random.normal(size=(3, N))
BASE = pd.DataFrame({"a": A, "b": B, "y": 2 * A - B + 5 + 0.5 * NOISE})
TEST_ROWS = pipeline(BASE).prepared.parts["test"].lines - 1


def plus(**columns):
    return BASE.assign(**columns)[[*dict.fromkeys(["a", "b", *columns.keys() - {"y"}]), "y"]]


def predictions(table, *changes):
    return pipeline(table, *changes).model.predict(table).prediction.to_numpy()


def test_a_constant_column_gets_no_weight_and_changes_no_other():
    run = pipeline(plus(c=14.62), {"train.init": "normal"})
    assert run.weights == pipeline(BASE, {"train.init": "normal"}).weights
    assert run.prepared.preparation.constant == ["c"]


@pytest.mark.parametrize(("factor", "offset"), [(1e-12, 0), (1e12, 0), (1, 1e9)])
def test_a_features_units_change_no_prediction(factor, offset):
    np.testing.assert_allclose(predictions(plus(a=A * factor + offset)), predictions(BASE), atol=1e-5)
    unscaled = {"scale.method": "none", "train.optimizer": "exact"}
    np.testing.assert_allclose(predictions(plus(a=A * factor + offset), unscaled), predictions(BASE), atol=1e-4)


@pytest.mark.parametrize(("factor", "offset"), [(1e-12, 0), (1e12, 0), (1, 1e9)])
def test_the_targets_units_change_no_outcome(factor, offset):
    run = pipeline(plus(y=BASE.y * factor + offset))
    assert (run.fit.outcome, run.weights["a"] / factor) == ("converged", approx(pipeline(BASE).weights["a"], rel=1e-5))


@pytest.mark.parametrize("optimizer", ["nesterov", "exact", "lbfgs"])
def test_duplicated_columns_share_their_weight_and_a_wide_table_fits(optimizer):
    weights = pipeline(plus(c=A), {"train.optimizer": optimizer}).weights
    assert weights["a"] == approx(weights["c"]) == approx(pipeline(BASE).weights["a"] / 2, rel=1e-5)
    wide = pipeline(pd.DataFrame(np.random.default_rng(1).normal(size=(25, 90))), {"train.optimizer": optimizer})
    assert (wide.fit.outcome, wide.metrics["train_r2"]) == ("converged", approx(1))
    assert "overfits" in wide.advice


def test_separable_classes_are_sound_by_default_and_explained_without_a_penalty():
    table = plus(y=A + B > 0)
    assert pipeline(table).fit.outcome == "converged"
    assert "separable" in pipeline(table, {"train.l2": 0}).advice


def test_changing_the_test_rows_changes_no_weight():
    table = plus(c=random.choice(["p", "q"], N), d=np.where(A > 1, np.nan, B**2))
    changed = table.copy()
    changed.loc[TEST_ROWS, ["a", "d"]] += 1e6
    changed.loc[TEST_ROWS, "c"] = "only in the test rows"
    assert pipeline(changed).weights == pipeline(table).weights


def test_gaps_get_the_training_median():
    table = plus(a=np.where(np.arange(N) % 7, A, np.nan))
    run = pipeline(table)
    median = table.a[run.prepared.parts["train"].lines - 1].median()
    gap, filled = run.model.predict({"a": [" ", median], "b": [0, 0]}).prediction
    assert gap == approx(filled)
    assert "gaps filled with the median" in run.prepared.treatment["a"].text


def test_none_and_na_are_categories_but_na_among_numbers_is_a_gap():
    run = pipeline(plus(region=np.resize(["None", "NA", "EU"], N), a=["NA", *map(str, A[1:])]), ALL_ROWS)
    a, _, region = run.prepared.preparation.columns
    assert (a.kind, set(region.levels.values())) == ("number", {"None", "NA", "EU"})


@pytest.mark.parametrize(
    ("labels", "classes", "rows"),
    [
        (["yes", "yes", "Yes", " yes", "no"], ["no", "yes"], N),
        ([">50K", ">50K", ">50K.", "<=50K", "<=50K", "<=50K."], ["<=50K", ">50K"], N),
        (["fraud", "not fraud"], ["not fraud", "fraud"], N),
        (["None", "NA", "EU"], ["EU", "NA", "None"], N),
        (["yes", "no"] * 14 + ["NA", ""], ["no", "yes"], 280),
        ([10, 2], ["2", "10"], N),
    ],
)
def test_labels_become_classes(labels, classes, rows):
    prepared = pipeline(plus(y=np.resize(labels, N))).prepared
    assert (prepared.preparation.target.classes, sum(prepared.sizes.values())) == (classes, rows)
    assert ("Left out 20 rows with no target" in "".join(prepared.notes)) == (rows < N)


def test_identifiers_and_free_text_are_set_aside_and_rare_levels_pooled():
    towns = [f"town {i}" if i % 5 == 0 else "pq"[i % 2] for i in range(N)]
    table = plus(customerID=range(N), comment=[f"note {i}" for i in range(N)], town=towns, hour=range(N))
    run = pipeline(table)
    assert {name.partition("=")[0] for name in run.weights} == {"a", "b", "town", "hour", "intercept"}
    assert "town=(rare)" in run.weights
    assert "customerID" in pipeline(table, {"data.numeric": ["customerid"]}).weights


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%b %d, %Y", "%Y年%m月%d日"])
def test_a_date_gives_a_trend_and_calendar_features(form):
    days = pd.date_range("2020-01-01", periods=N, freq="3D")
    table = pd.DataFrame(
        {"day": [day.strftime(form) for day in days], "y": 3 * np.arange(N) + 40 * (days.day_of_week > 4)}
    )
    weights = pipeline(table).weights
    assert (weights["day (years since 2000)"], weights["day (weekend)"]) == approx((365.2425, 40), rel=1e-4)


def test_dates_that_read_two_ways_are_set_aside_until_the_order_is_given():
    table = plus(day=[f"{i % 12 + 1:02}/{i % 11 + 1:02}/2024" for i in range(N)])
    assert "data.day_first" in pipeline(table).prepared.treatment["day"].text
    assert "day (weekend)" in pipeline(table, {"data.day_first": True}).weights


def test_an_ordered_target_is_classes_unless_the_model_is_linear():
    table = plus(y=np.array(["low", "mid", "top"])[np.digitize(A, [-0.5, 0.5])])
    ordered = {"data.ordinal": {"y": ["low", "mid", "top"]}}
    assert pipeline(table, ordered).prepared.preparation.target.classes == ["low", "mid", "top"]
    assert predictions(table, ALL_ROWS, ordered, {"model": "linear"}).mean() == approx(
        np.digitize(A, [-0.5, 0.5]).mean()
    )


def test_codes_can_be_categories_and_sentinels_gaps():
    table = plus(code=np.resize([10, 20, 30], N), a=np.where(np.arange(N) == 3, -200, A))
    run = pipeline(table, ALL_ROWS, {"data.categorical": [2], "data.missing": [-200]})
    assert list(run.weights) == ["a", "b", "code=20", "code=30", "intercept"]
    assert run.weights["a"] == approx(2, abs=0.1)


def test_products_match_scikit_learns_and_the_model_includes_them():
    table = plus(y=A * B + A**3 + NOISE)
    terms = PolynomialFeatures(3).fit_transform(table[["a", "b"]])
    expected = LinearRegression().fit(terms, table.y).predict(terms)
    np.testing.assert_allclose(predictions(table, ALL_ROWS, {"encode.degree": 3}), expected, atol=1e-4)
    names = pipeline(plus(c=np.resize(list("pqr"), N))[["a", "c", "y"]], ALL_ROWS, {"encode.degree": 2}).weights
    assert list(names) == ["a", "c=q", "c=r", "a^2", "a * c=q", "a * c=r", "intercept"]


@pytest.mark.parametrize("shift", [0, 1])
def test_a_log_target_is_predicted_and_measured_in_its_own_units(shift):
    table = plus(y=np.exp(A - A.min()) - shift)
    run = pipeline(table, ALL_ROWS, {"encode.log_target": True})
    np.testing.assert_allclose(run.model.predict(table).prediction, table.y, rtol=1e-4, atol=1e-4)
    assert run.metrics["train_r2"] == approx(1)


def test_a_feature_that_gives_the_target_away_is_pointed_out():
    assert "'copy' gives the target away" in pipeline(plus(copy=BASE.y * 3 + 0.01 * B**2)).advice
    assert "data.drop=[status]" in pipeline(plus(y=NOISE > 0, status=np.where(NOISE > 0, "gone", "here"))).advice
    assert pipeline(BASE).advice == ""


def test_a_model_that_learns_nothing_is_pointed_out():
    assert "no better than the baseline" in pipeline(plus(y=NOISE)).advice


@pytest.mark.parametrize(
    ("table", "changes", "message"),
    [
        (
            BASE.rename(columns={"y": "price ($)"}),
            {"data.target": "price"},
            r"""Did you mean 'data.target="price \(\$\)"'""",
        ),
        (plus(y="same"), {}, "the single value 'same'"),
        (plus(y=7), {}, "the single value '7'"),
        (plus(y=[f"name {i}" for i in range(N)]), {}, "too many different values"),
        (BASE.head(3), {}, "Too few rows to split"),
        (BASE[["y"]], {}, "No column is left"),
        (BASE, {"data.drop": ["y"], "data.target": "y"}, "also in data.drop"),
        (plus(y=np.resize(["p", "q"], N)), {"model": "linear"}, "model=linear needs numbers"),
        (plus(y=A > 0), {"train.optimizer": "exact"}, "least squares only"),
        (plus(y=A > 0), {"data.positive": "maybe"}, "classes of 'y' are 'False', 'True'"),
        (plus(y=A > 0), {"train.threshold": "tuned", "split.validation_size": 0}, "needs validation rows"),
        (plus(y=A), {"encode.log_target": True}, "needs numbers from 0 up"),
        (BASE, {"rank_by": "roc_auc"}, "no metric of model=linear"),
        (
            plus(c=np.resize(["low", "mid", "top"], N)),
            {"data.ordinal": {"c": ["low", "top"]}},
            "Line 2, column 'c': 'mid'",
        ),
        (pd.DataFrame(np.eye(60)).assign(y=range(60)), {"encode.degree": 9}, "limit of 5,000 features"),
    ],
)
def test_what_cannot_be_trained_is_refused_with_the_cause(table, changes, message):
    with pytest.raises(InputError, match=message):
        pipeline(table, changes)
