import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn import metrics as sk
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from gradsweep.analysis.yardsticks import baseline
from problems import problem
from support import ALL_ROWS, pipeline


def frame(classes, rows=400, **columns):
    x, y = problem(classes, rows)
    return (
        pd.DataFrame(x.round(0 if classes else 9))
        .add_prefix("x")
        .assign(**columns, y=np.array(list("abcd"))[y] if classes else y)
    )


def rows_of(run, part):
    return run.prepared.parts[part].lines - 1


@pytest.mark.parametrize("seed", [0, 87])
@pytest.mark.parametrize(("classes", "rows"), [(0, 33), (0, 401), (2, 90), (3, 401)])
def test_the_rows_are_those_of_train_test_split(classes, rows, seed):
    table = frame(classes, rows)
    run = pipeline(table, {"split.seed": seed, "split.test_size": 0.3})
    rest, test = train_test_split(table, test_size=0.3, random_state=seed, stratify=table.y if classes else None)
    train, validation = train_test_split(rest, test_size=0.1, random_state=seed, stratify=rest.y if classes else None)
    for part, expected in {"train": train, "validation": validation, "test": test}.items():
        assert list(rows_of(run, part)) == (sorted if part == "train" else list)(expected.index)


def test_a_class_with_one_row_stays_in_training():
    table = frame(2)
    table.loc[5, "y"] = "lone"
    assert 5 in rows_of(pipeline(table), "train")


def test_a_split_by_time_holds_out_the_latest_rows():
    when = np.random.default_rng(0).permutation(pd.date_range("2024-01-01", periods=100).strftime("%d/%m/%Y").repeat(4))
    run = pipeline(frame(0, when=when), {"split.time": "when"})
    train, validation, test = (pd.to_datetime(when[rows_of(run, part)], dayfirst=True) for part in run.prepared.parts)
    assert train.max() < validation.min() <= validation.max() < test.min()
    assert len(test) == 80


def test_a_split_by_group_keeps_each_group_on_one_side_and_out_of_the_model():
    patient = np.array([f"p{i % 25}" for i in range(400)])
    run = pipeline(frame(0, patient=patient), {"split.group": "patient", "split.folds": 4})
    assert not set(patient[rows_of(run, "train")]) & set(patient[rows_of(run, "test")])
    for fold in run.prepared.folds:
        assert not set(patient[fold.parts["train"].lines - 1]) & set(patient[fold.parts["validation"].lines - 1])
    assert not any("patient" in name for name in run.weights)


def test_folds_fit_their_own_medians_and_scales_and_the_model_uses_all_training_rows():
    table = frame(0)
    table.loc[::9, "x0"] = np.nan
    run = pipeline(table, {"split.folds": 5, "split.test_size": 0, "train.l2": 0.5})
    x, folds = table.drop(columns="y"), KFold(5, shuffle=True, random_state=87)
    peer = make_pipeline(SimpleImputer(strategy="median"), StandardScaler(), Ridge(0.5 * 320))
    costs = -cross_val_score(peer, x, table.y, cv=folds, scoring="neg_mean_squared_error") / 2
    found = run.metrics["validation_cost"], run.metrics["validation_cost_std"]
    assert found == approx((costs.mean(), costs.std(ddof=1)), rel=1e-5)
    whole = peer.set_params(ridge__alpha=0.5 * 400).fit(x, table.y)
    np.testing.assert_allclose(run.model.predict(x).prediction, whole.predict(x), atol=1e-4)


def test_minmax_is_scikit_learns():
    table = frame(0)
    x = pipeline(table, ALL_ROWS, {"scale.method": "minmax"}).prepared.parts["train"].x
    np.testing.assert_allclose(x, MinMaxScaler().fit_transform(table.drop(columns="y")), atol=1e-12)


def measured(run, part="test"):
    return {name.removeprefix(f"{part}_"): value for name, value in run.metrics.items() if name.startswith(part)}


def test_regression_metrics_and_their_baseline_are_scikit_learns():
    table = frame(0)
    run = pipeline(table)
    test = table.iloc[rows_of(run, "test")]
    y, predicted = test.y, run.model.predict(test).prediction
    mse = sk.mean_squared_error(y, predicted)
    expected = {"cost": mse / 2, "mse": mse, "rmse": mse**0.5, "mae": sk.mean_absolute_error(y, predicted)}
    assert measured(run) == approx(expected | {"r2": sk.r2_score(y, predicted)})
    assert baseline(run.prepared, run.trained)["test_mse"] == approx(
        ((y - table.y[rows_of(run, "train")].mean()) ** 2).mean()
    )


@pytest.mark.parametrize(
    ("classes", "changes"),
    [(2, {}), (2, {"data.positive": "A", "train.threshold": 0.3}), (2, {"train.threshold": "tuned"}), (4, {})],
)
def test_class_metrics_are_scikit_learns_and_follow_the_positive_class_and_threshold(classes, changes):
    table = frame(classes)  # its rounded features give tied scores
    run = pipeline(table, changes, {"data.drop": ["x3", "x4"]})
    test = table.iloc[rows_of(run, "test")]
    outputs, positive = run.model.predict(test), changes.get("data.positive", "b").lower()
    y, predicted, chances = test.y, outputs.prediction, outputs[sorted(outputs)[1:]]
    if classes == 2:
        assert list(predicted == positive) == list(outputs[f"probability_{positive}"] > run.trained.threshold)
        options, auc = {"pos_label": positive}, sk.roc_auc_score(y == positive, outputs[f"probability_{positive}"])
    else:
        options, auc = {"average": "macro", "zero_division": 0}, sk.roc_auc_score(y, chances, multi_class="ovr")
    expected = {name: getattr(sk, f"{name}_score")(y, predicted, **options) for name in ("precision", "recall", "f1")}
    expected |= dict.fromkeys(["cost", "log_loss"], sk.log_loss(y, chances))
    assert measured(run) == approx(expected | {"accuracy": sk.accuracy_score(y, predicted), "roc_auc": auc})


def test_a_tuned_threshold_has_the_best_f1_on_the_validation_rows():
    table = frame(2, 2000)
    run = pipeline(table, {"train.threshold": "tuned"})
    rows = table.iloc[rows_of(run, "validation")]
    precision, recall, _ = sk.precision_recall_curve(rows.y == "b", run.model.predict(rows).probability_b)
    assert run.metrics["validation_f1"] == approx(np.nanmax(2 * precision * recall / (precision + recall)))
    assert run.trained.threshold != 0.5


@pytest.mark.parametrize("classes", [2, 3])
def test_balanced_weights_are_scikit_learns(classes):
    table = frame(classes)
    run = pipeline(table, ALL_ROWS, {"train.class_weight": "balanced"})
    train = run.prepared.parts["train"]
    peer = LogisticRegression(class_weight="balanced", tol=1e-10, max_iter=1000).fit(train.x, train.y)
    np.testing.assert_allclose(run.model.predict(table).iloc[:, 1:], peer.predict_proba(train.x), atol=1e-5)


def test_an_undefined_metric_is_left_out():
    assert set(measured(pipeline(frame(0), {"split.test_size": 0.001}))) == {"cost", "mse", "rmse", "mae"}
    one_row = measured(pipeline(frame(2), {"split.test_size": 0.001}))
    assert "roc_auc" not in one_row
    assert np.isfinite(list(one_row.values())).all()
