"""Columns that are not what they look like, and their look-alikes, which are."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from gradsweep.errors import InputError
from support import ALL_ROWS, pipeline, shared

N = 300
random = np.random.default_rng(0)
X, NOISE = random.normal(size=(2, N))
PICK = random.integers(0, 3, N)
DAYS = pd.date_range("2019-01-01", periods=N, freq="5D")


@pytest.fixture
def run(tmp_path):
    def train(columns, *changes, **options):
        pd.DataFrame(columns).to_csv(tmp_path / "t.csv", index=False, **options)
        return pipeline(tmp_path / "t.csv", *changes)

    return train


def kind(found):
    return found.prepared.preparation.columns[0].kind


def notes(found):
    return " ".join(found.prepared.notes)


def test_codes_padded_with_zeros_are_categories(run):
    columns = {"area": np.array(["02139", "10001", "94110"])[PICK], "y": np.array([5, -5, 5])[PICK] + NOISE / 10}
    assert run(columns).metrics["test_r2"] > 0.99
    assert "data.numeric=[area]" in notes(run(columns))
    assert kind(run(columns, {"data.numeric": ["area"]})) == "number"


@pytest.mark.parametrize("padded", [[f"{i % 24:02}" for i in range(N)], [f"{7 * i:05}" for i in range(N)]])
def test_padded_hours_and_amounts_stay_numbers(run, padded):
    assert run({"x": padded, "y": list(map(int, padded))}).weights["x"] == approx(1)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("x", DAYS.strftime("%Y%m%d")),
        ("x", DAYS.strftime("%Y%m%d%H%M%S")),
        ("Date", 43466 + 5 * np.arange(N)),
        ("orderDate", 43466.0 + 5 * np.arange(N)),
        ("shipped_on", 43466 + 5 * np.arange(N)),
    ],
)
def test_dates_written_as_numbers_are_dates(run, name, cells):
    y = np.arange(N) + 40 * (DAYS.day_of_week > 4)
    assert run({name: cells, "y": y}).weights[f"{name} (weekend)"] == approx(40, rel=1e-4)
    assert pipeline(pd.DataFrame({name: pd.to_numeric(cells), "y": y})).metrics["test_r2"] == approx(1)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("salary", 43466 + 5 * np.arange(N)),
        ("candidate", 43466 + np.arange(N)),
        ("people", 20190101 + 977 * np.arange(N)),
    ],
)
def test_other_numbers_of_that_size_stay_numbers(run, name, cells):
    assert kind(run({name: cells, "y": X})) == "number"


@pytest.mark.parametrize("placeholder", ["9999-12-31", "0001-01-01", "0000-00-00", "1900-01-01", "2099-12-31"])
def test_a_placeholder_date_is_a_gap_and_is_counted(run, placeholder):
    cells = list(DAYS.strftime("%Y-%m-%d"))
    cells[N // 2] = placeholder
    found = run({"day": cells, "y": np.arange(N)}, ALL_ROWS)
    assert found.metrics["train_r2"] > 0.999
    assert "gap: 1." in notes(found) or "gaps: 1." in notes(found)
    assert found.model.predict({"day": [placeholder, ""]}).prediction.nunique() == 1


def test_placeholders_at_both_ends_are_gaps(run):
    cells = ["1900-01-01", "4712-12-31", *DAYS.strftime("%Y-%m-%d")[2:]]
    assert "2 gaps" in run({"day": cells, "y": np.arange(N)}, ALL_ROWS).prepared.treatment["day"].text


def test_calendar_features_follow_the_local_clock(run):
    times = pd.date_range("2024-01-01", periods=1500, freq="7h", tz="America/Los_Angeles")
    table = {"time": times, "y": 10.0 * (times.day_of_week > 4) + np.sin(2 * np.pi * times.hour / 24)}
    assert run(table).metrics["test_r2"] == approx(1) == pipeline(pd.DataFrame(table)).metrics["test_r2"]


@pytest.mark.parametrize(
    ("first", "form"), [(1945, "%m/%d/%y"), (1931, "%d.%m.%y"), (1985, "%d-%b-%y"), (2020, "%d/%m/%y")]
)
def test_two_digit_years_are_one_unbroken_range(run, first, form):
    days = pd.date_range(f"{first}-01-01", periods=N, freq="43D")
    found = run({"born": days.strftime(form), "y": np.arange(N) + 40 * (days.day_of_week > 4)})
    assert found.metrics["test_r2"] == approx(1)


def test_the_century_of_two_digit_years_can_be_told(run):
    days = pd.date_range("1905-01-01", periods=N, freq="13D")
    columns = {"born": days.strftime("%d/%m/%y"), "y": np.arange(N) + 40 * (days.day_of_week > 4)}
    assert "If not, set data.first_year." in notes(run(columns))
    assert run(columns, {"data.first_year": 1900}).metrics["test_r2"] == approx(1)


@pytest.mark.parametrize("smallest", [500, 1000])
def test_lists_of_answers_make_no_decimals_of_another_columns_thousands(run, smallest):
    size = random.integers(smallest, 3000, N)
    columns = {"options": np.array(["1", "1,2", "2,3"])[PICK], "sqft": [f"{each:,}" for each in size], "y": size}
    assert run(columns).weights["sqft"] == approx(1)


def test_quoted_decimal_commas_still_settle_another_column(run):
    size = (1 + random.random(N)).round(3)
    found = run(
        {"x": X.round(2), "size": [f"{each:.3f}".replace(".", ",") for each in size], "y": size * 2}, decimal=","
    )
    assert found.weights["size"] == approx(2)


def test_values_below_a_limit_are_words_among_numbers(run):
    cells = [f"<{i % 9 + 1}" if i % 4 == 0 else f"{10 + i / 7:.1f}" for i in range(N)]
    with pytest.raises(InputError, match="Line 2, column 'crp': '<1' is not a number"):
        run({"crp": cells, "y": X})


@pytest.mark.parametrize("levels", [["AA", "Aa", "aa"], ["mW", "MW", "kW"], ["a", "A", "b"], ["AaBb", "AABB", "aabb"]])
def test_codes_that_differ_in_letter_case_are_different_levels(run, levels):
    found = run({"code": np.array(levels)[PICK], "y": 10 * PICK})
    assert list(found.model.predict({"code": levels}).prediction) == approx([0, 10, 20], abs=1e-3)
    assert "To merge the spellings, set 'data.verbatim=[]'." in notes(found)
    merged = run({"code": np.array(levels)[PICK], "x": X, "y": 10 * PICK}, {"data.verbatim": []})
    assert len(merged.weights) < 4


def test_every_merge_of_spellings_is_listed_and_can_be_undone(run):
    columns = {"town": np.resize(["North", "North", "north", "South", "South", "SOUTH.", "East"], N), "y": X}
    assert "'North' = 'north'; 'South' = 'SOUTH.'. To keep them apart, set 'data.verbatim=[town]'" in notes(
        run(columns)
    )
    assert len(run(columns, {"data.verbatim": ["town"]}).prepared.preparation.columns[0].levels) == 5
    assert len(run({"sex": np.resize(list("MmFf"), N), "y": X}).prepared.preparation.columns[0].levels) == 2


def test_no_merge_is_left_out_of_a_long_list(run):
    towns = [f"{spelling}{i}" for i in range(40) for spelling in ("Town", "Town", "town")]
    assert notes(run({"town": np.resize(towns, N), "x": NOISE, "y": X})).count(" = ") == 40


@pytest.mark.parametrize("name", ["Nat", "NAT", "Nan", "Null"])
def test_a_name_that_looks_like_a_gap_is_a_class(run, name):
    prepared = run({"x": X, "party": np.resize(["Green", "Lab", name, "NaN"], N)}).prepared
    assert (prepared.preparation.target.classes, sum(prepared.sizes.values())) == (["Green", "Lab", name], 225)


@pytest.mark.parametrize("value", [-200, -9999, 99999, 12345])
def test_a_far_off_value_in_several_columns_is_a_gap(run, value):
    a, b = (np.where(np.arange(N) % step, values, value) for step, values in ((50, X), (30, NOISE)))
    flag = np.where(np.arange(N) % 100, PICK % 2, value)
    found = run({"a": a, "b": b, "flag": flag, "y": X + NOISE}, ALL_ROWS)
    assert (found.weights["a"], found.weights["b"]) == approx((1, 1), abs=0.05)
    assert f"Read {value} as a gap, since it is far off in several columns: a 6, b 10, flag 3." in notes(found)
    assert found.model.predict({"a": [value, None], "b": [0, 0], "flag": [0, 0]}).prediction.nunique() == 1
    assert not run({"a": a, "b": b, "y": X}, {"data.numeric": ["a", "b"]}).prepared.notes


def test_top_codes_zeros_and_shared_outliers_are_values(run):
    some = np.arange(N) % 9 == 0
    outlier = np.append(X[1:], 731.5)
    columns = {"gain": np.where(some, 99999, X), "pool": some * (500 + X), "porch": some * (300 + NOISE)}
    assert not run(columns | {"price": outlier, "listed": np.append(NOISE[1:], 731.5), "y": X}).prepared.notes


def test_the_air_quality_table_has_its_gaps_found():
    found = pipeline(shared("real/AirQualityUCI.csv"), {"data.target": "T"})
    assert found.prepared.notes[0].startswith("Left out 366 rows with no target")
    assert sum(bool(column.placeholders) for column in found.prepared.preparation.columns) == 12
    assert 0.9 < found.metrics["test_r2"] < 0.97
