"""Training, `predict`, `--row` and the served model read a row in one way, whatever other rows are present."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pytest import approx

from gradsweep.portable.model import Model
from support import ALL_ROWS, pipeline

ROWS = 40


def cells(kind, random, is_german):
    def marked(text):
        return text.translate(str.maketrans(",.", ".,")) if is_german else text

    days = pd.Timestamp("1960-01-01") + pd.to_timedelta(random.integers(0, 20_000, ROWS), "D")
    days = days.insert(0, pd.Timestamp("1999-12-31"))[:ROWS]  # which shows the order
    return {
        "decimals": lambda: [marked(f"{each:.{random.integers(1, 4)}f}") for each in random.uniform(1, 9, ROWS)],
        "thousands": lambda: [marked(f"{each:,}") for each in random.integers(1000, 9000, ROWS)],
        "percent": lambda: [f"{each}%" for each in random.integers(1, 99, ROWS)],
        "day first": lambda: days.strftime("%d/%m/%y"),
        "month first": lambda: days.strftime("%m/%d/%Y"),
        "compact dates": lambda: days.strftime("%Y%m%d"),
        "padded codes": lambda: random.choice(["02139", "10001", "00501"], ROWS),
        "cased codes": lambda: random.choice(["AA", "Aa", "aa"], ROWS),
        "flags": lambda: random.choice(["True", "False"], ROWS),
        "towns": lambda: [random.choice(["Köln", "köln ", "Nat", f"town {i}"]) for i in range(ROWS)],
    }[kind]()


KINDS = ["decimals", "thousands", "percent", "day first", "month first", "compact dates"]
KINDS += ["padded codes", "cased codes", "flags", "towns"]


@settings(max_examples=25, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck))
@given(
    st.lists(st.sampled_from(KINDS), min_size=1, max_size=4, unique=True),
    st.sampled_from([(",", "utf-8"), (";", "cp1252"), ("\t", "utf-16")]),
    st.lists(st.integers(0, ROWS - 1), min_size=1, max_size=4),
    st.integers(0, 99),
)
def test_every_way_of_predicting_gives_the_training_rows_value(cli, kinds, form, chosen, seed):
    random, (separator, encoding) = np.random.default_rng(seed), form
    columns = {kind: cells(kind, random, separator == ";") for kind in [*kinds, "decimals"]}
    table = pd.DataFrame(columns).mask(
        random.random((ROWS, len(columns))) < 0.05 * np.arange(ROWS).clip(0, 1)[:, None], ""
    )
    table.assign(y=random.integers(0, 900, ROWS)).to_csv("t.csv", index=False, sep=separator, encoding=encoding)
    trained = pipeline(Path("t.csv").absolute(), ALL_ROWS, {"train.optimizer": "exact", "train.l2": 0.1})
    Path("m.json").write_text(trained.model.to_json(), encoding="utf-8")
    expected = approx(
        list(
            trained.model.outputs(
                trained.prepared.parts["train"].take(np.array(chosen)).predictor(trained.fit.weights)
            ).prediction
        ),
        rel=1e-9,
    )

    rows = table.iloc[chosen]
    rows.assign(end="x").to_csv("new.csv", index=False, sep=separator, encoding=encoding)
    assert list(cli("predict", "new.csv", "--run", "m.json").frame.prediction) == expected
    typed = ([f"{name}={cell}" for name, cell in row.items()] for _, row in rows.iterrows())
    assert [cli("predict", "--run", "m.json", "--row", *row).frame.prediction[0] for row in typed] == expected
    assert list(Model.from_json(trained.model.to_json()).predict(rows).prediction) == expected


def model_of(text, changes=None):
    return pipeline(pd.read_csv(io.StringIO(text), dtype=str), ALL_ROWS, changes or {}).model


@pytest.mark.parametrize(
    ("levels", "given"),
    [
        (["401.90", "250.00", "250.10"], [401.9, 250.0, 250.1]),
        (["02139", "10001", "00501"], [2139, 10001.0, "501"]),
        (["False", "True", "maybe"], [0, 1.0, "Maybe"]),
        (["0", "1", "2"], [False, True, 2]),
        (["1.1", "1.10", "1.2"], ["1.1", "1.10", "1.20"]),
    ],
)
def test_a_level_is_found_after_another_program_has_typed_it(levels, given):
    model = model_of(
        "c,y\n" + "".join(f"{level},{10 * i}\n" for i, level in enumerate(levels)) * 5, {"data.categorical": ["c"]}
    )
    assert [model.predict({"c": [each]}).prediction[0] for each in given] == approx([0, 10, 20], abs=1e-3)
    assert list(model.predict(pd.DataFrame({"c": given}, dtype=object)).prediction) == approx([0, 10, 20], abs=1e-3)


def test_a_number_beside_text_keeps_its_value_under_a_decimal_comma():
    model = model_of('x,y\n"1,5",3\n"2,25",4.5\n"4,0",8\n')
    rows = pd.DataFrame({"x": [1.234, "1.234", "1,5", "1.5"]}, dtype=object)
    assert list(model.predict(rows).prediction) == approx([2.468, 2468, 3, 3])


def test_a_format_1_model_keeps_its_meaning():
    """Unseen levels, pooled ones, merged letter case, "Nat", UTC, two-digit years and negative predictions."""
    stored = json.loads((Path(__file__).parents[1] / "tracking/format_1_model.json").read_bytes())
    model = Model.from_json(json.dumps(stored["model"]))
    for each in (model, Model.from_json(model.to_json())):
        assert list(each.predict(stored["rows"]).prediction) == approx(stored["predictions"], rel=1e-12)


def test_a_later_format_asks_for_a_newer_gradsweep():
    stored = json.loads(model_of("x,y\n1,2\n2,4\n3,7\n").to_json())
    stored["preparation"]["format"] += 1
    with pytest.raises(ValueError, match="needs a newer gradsweep"):
        Model.from_json(json.dumps(stored))
