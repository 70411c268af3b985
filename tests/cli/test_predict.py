import csv
import io
import json
import urllib.request
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import servers
from gradsweep.tables import delimited, reader
from support import SAMPLE, pipeline, shared, training_runs

TABLE = pd.read_csv(SAMPLE)
EXPECTED = list(pipeline(SAMPLE).model.predict(TABLE).prediction)
ROW = "years_experience=3.5", "Education=master", "city=Harbour"


@pytest.fixture
def trained(cli):
    cli("run")
    return cli


def test_rows_come_back_with_predictions_and_metrics_in_blocks_or_whole(trained, monkeypatch):
    whole = trained("predict", SAMPLE)
    pd.testing.assert_frame_equal(whole.frame.drop(columns="prediction"), TABLE)
    assert list(whole.frame.prediction) == approx(EXPECTED)
    assert f"rmse {((TABLE.salary - EXPECTED) ** 2).mean() ** 0.5:.5g}" in " ".join(whole.err.split())
    monkeypatch.setattr(delimited, "BLOCK_SIZE", 300)
    monkeypatch.setattr(reader, "SAMPLE_ROWS", 10)
    in_blocks = trained("predict", SAMPLE)
    pd.testing.assert_frame_equal(in_blocks.frame, whole.frame)
    assert in_blocks.err == whole.err


def test_a_file_in_another_form_gives_the_same_predictions(trained):
    features = TABLE.drop(columns="salary")
    features.iloc[:, ::-1].rename(columns=str.upper).to_csv(
        "a.csv", index=False, sep=";", decimal=",", encoding="utf-16"
    )
    features.to_csv("b.csv", index=False, header=False)
    TABLE.to_csv("c.csv.gz", index=False, header=False)
    features.to_excel("d.xlsx", index=False)
    features.to_parquet("e.parquet")
    for name in ("a.csv", "b.csv", "c.csv.gz", "d.xlsx", "e.parquet"):
        assert list(trained("predict", name).frame.prediction) == approx(EXPECTED), name


def test_gaps_and_unseen_levels_are_counted_and_a_missing_column_is_named(trained):
    Path("new.csv").write_text(
        "years_experience,education,city\n,master,Atlantis\n2,master,Lemuria\n2,master,Mu\n", encoding="utf-8"
    )
    result = trained("predict", "new.csv")
    assert "1 gap, treated as in training: years_experience 1" in result.err
    assert "3 unseen levels, taken as rare or as the average: city 3" in result.err
    assert result.frame.prediction[1] == result.frame.prediction[2]
    assert "The model needs 'city'" in trained("predict", "--row", *ROW[:2], status=2).err
    assert "'lots' is not a number" in trained("predict", "--row", "years_experience=lots", *ROW[1:], status=2).err


def test_one_column_with_a_gap_gives_a_row_for_each_row(cli):
    cli("run", "data.drop=[education,city]")
    Path("one.csv").write_text("years_experience\n3,5\n\n4\n\n", encoding="utf-8")
    low, _, high = cli("predict", "one.csv").frame.prediction
    assert high - low == approx(pipeline(SAMPLE, {"data.drop": [1, 2]}).weights["years_experience"] / 2)


def test_contributions_add_up_to_the_distance_from_the_average_row(trained):
    (row,) = trained("predict", "--row", *ROW, "--explain").frame.to_dict("records")
    parts = [row[f"contribution_{i}"] for i in (1, 2, 3)]
    assert sum(parts) == approx(row["prediction"] - pipeline(SAMPLE).prepared.parts["train"].y.mean(), rel=1e-4)
    assert (row["reason_1"], sorted(parts, key=abs)) == ("years_experience", parts[::-1])


def test_text_stays_text_and_a_failure_loses_no_file(trained):
    notes = ["=1+1", "@x", "-5", 'say "a, b"\nagain', "007"]
    TABLE.head(5).assign(**{"=note": notes, "prediction": 1}).to_csv("in.csv", index=False)
    trained("predict", "in.csv", "--keep", "=note", "prediction", "-o", "out.csv")
    header, *rows = csv.reader(io.StringIO(Path("out.csv").read_text(encoding="utf-8")))
    assert header == ["'=note", "prediction_input", "prediction"]
    assert [row[0] for row in rows] == ["'=1+1", "'@x", *notes[2:]]
    before = Path("out.csv").read_bytes()
    TABLE.assign(years_experience="many").to_csv("bad.csv", index=False)
    trained("predict", "bad.csv", "-o", "out.csv", status=2)
    assert "overwrite the input" in trained("predict", "out.csv", "-o", "out.csv", status=2).err
    assert Path("out.csv").read_bytes() == before


def test_a_sweep_on_ames_leads_to_a_kaggle_submission(cli, client):
    cli("run", "-m", f"data.path='{shared('real/ames_train.csv')}'", "encode.log_target=true", "train.l2=0.01,0.3,10")
    best, _, worst = (row["run_id"] for row in cli("runs", "--format", "json").json)
    assert "1,460 train" in cli("retrain", "--all-rows").out
    assert [run.data.tags.get("gradsweep.retrains") for run in training_runs(client())].count(best) == 1
    submission = cli("predict", shared("real/ames_test.csv"), "--keep", "Id", "--name", "SalePrice").frame
    assert (list(submission), list(submission.Id)) == (["Id", "SalePrice"], list(range(1461, 2920)))
    assert submission.SalePrice.between(30_000, 1_500_000).all()
    assert len(cli("predict", shared("real/ames_test.csv"), "--run", worst[:8]).frame) == 1459


@pytest.mark.parametrize(
    ("name", "identifier", "integer"),
    [("Telco-Customer-Churn.csv", "customerID", "tenure"), ("ames_train.csv", "Id", "LotArea")],
)
def test_a_served_model_answers_raw_rows_as_predict_does(name, identifier, integer, cli, tmp_path):
    cli("run", "-m", f"data.path='{shared(f'real/{name}')}'", "train.l2=0.01,1")
    cli("register", "model", "--alias", "live", "--run", cli("runs", "--format", "json").json[1]["run_id"])
    rows = pd.read_csv(shared(f"real/{name}"), keep_default_na=False).iloc[480:500, :-1].drop(columns=identifier)
    rows = rows.astype({integer: "Int64"})
    rows.loc[481, integer] = None
    rows.to_csv("rows.csv", index=False)
    expected = cli("predict", "rows.csv", "--run", "model@live", "--keep").frame
    bodies = {
        "application/json": json.dumps({"dataframe_records": json.loads(rows.to_json(orient="records"))}),
        "text/csv": rows.to_csv(index=False),
    }
    with servers.mlflow(
        tmp_path, "models", "serve", "-m", "models:/model@live", "--env-manager", "local", health="ping"
    ) as (url, _):
        for kind, body in bodies.items():
            request = urllib.request.Request(f"{url}/invocations", body.encode(), {"Content-Type": kind})
            with urllib.request.urlopen(request) as response:
                served = pd.DataFrame(json.load(response)["predictions"])
            # MLflow reads a CSV body with pandas, which can't tell the levels None and NA apart.
            same = np.asarray((rows.get("MasVnrType", rows[integer].astype(str)) != "None") | (kind != "text/csv"))
            pd.testing.assert_frame_equal(served[same], expected[same], rtol=1e-9)


def write(name, text, encoding="utf-8"):
    Path(name).write_text(text, encoding=encoding)
    return name


def test_the_training_tables_decimal_mark_holds_and_a_file_that_contradicts_it_is_asked_about(cli):
    write(
        "t.csv", "area;rooms;price\n" + "".join(f"1.{100 + 37 * i};{i % 4 + 1},5;{1100 + 37 * i}\n" for i in range(20))
    )
    cli("run", "data.path=t.csv")
    assert cli("predict", "--row", "area=1.250", "rooms=2,5").frame.prediction[0] == approx(1250)
    assert cli("predict", write("plain.csv", "area,rooms\n1250,2.5\n")).frame.prediction[0] == approx(1250)
    mixed = "predict", write("mixed.csv", "area,rooms\n1.250,2.5\n")
    assert "'1.250' can be read in two ways" in cli(*mixed, status=2).err
    assert cli(*mixed, "--set", "data.decimal=point").frame.prediction[0] == approx(1.25, abs=0.1)
    pd.DataFrame({"area": [1.255], "rooms": [2.5]}).to_excel("new.xlsx", index=False)
    assert cli("predict", "new.xlsx").frame.prediction[0] == approx(1.255, abs=0.1)


def test_the_training_tables_order_of_day_and_month_holds(cli):
    days = pd.date_range("2020-01-01", periods=300, freq="3D")
    pd.DataFrame({"d": days.strftime("%m/%d/%Y"), "y": range(300)}).to_csv("t.csv", index=False)
    cli("run", "data.path=t.csv")
    assert cli("predict", "--row", "d=01/12/2021").frame.prediction[0] == approx(377 / 3)
    both = "predict", write("new.csv", "d\n01/12/2021\n13/01/2021\n")
    assert "Line 3, column 'd': '13/01/2021' is not a date" in cli(*both, status=2).err
    assert list(cli(*both, "--set", "data.day_first=true").frame.prediction) == approx([700 / 3, 378 / 3])


def test_what_training_was_told_about_the_file_holds(cli):
    text = "город~x~y\n" + "".join(
        f"{town}~{i}~{i + 50 * (town == 'Омск')}\n" for i in range(9) for town in ("Омск", "Тула")
    )
    cli("run", f"data.path={write('t.csv', text, 'cp1251')}", "data.encoding=cp1251", "data.separator='~'")
    for name in ("t.csv", write("unicode.csv", text), write("commas.csv", text.replace("~", ","), "cp1251")):
        found = cli("predict", name).frame
        assert list(found.prediction) == approx(list(found.y), abs=1e-3)


def test_a_file_like_one_that_was_said_to_have_no_header_has_none(cli):
    cli(
        "run",
        f"data.path={write('t.csv', 'p,a' + chr(10) + ('q,b' + chr(10) + 'r,a' + chr(10)) * 20)}",
        "data.header=false",
    )
    assert len(cli("predict", write("new.csv", "q,b\nr,a\n")).frame) == 2


def test_values_far_outside_the_training_range_are_counted_by_column(cli):
    cli("run", f"data.path={write('t.csv', 'rate,y' + ''.join(f'{chr(10)}{i}%,{i}' for i in range(5, 30)))}")
    assert "far outside" not in cli("predict", "--row", "rate=35%").err
    assert "1 value, far outside the training rows' range: rate 1." in cli("predict", "--row", "rate=12").err


@pytest.mark.parametrize("block_size", [10, 1000])
def test_a_row_of_empty_cells_between_two_rows_gets_a_prediction(trained, monkeypatch, block_size):
    monkeypatch.setattr(delimited, "BLOCK_SIZE", block_size)
    text = "years_experience,education,city\n2,master,Harbour\n" + ",,\n" * 9 + "\n3,master,Harbour\n" + ",,\n" * 9
    found = trained("predict", write("new.csv", text)).frame
    assert (len(found), found.prediction.count(), found.years_experience.iloc[-1]) == (11, 11, 3)


def test_parquet_output_keeps_every_cell_exactly(trained, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_SIZE", 3000)
    ids = [f"{'-@=0'[i % 4]}k{i}" for i in range(len(TABLE))]
    TABLE.assign(id=ids).to_csv("in.csv", index=False)
    trained("predict", "in.csv", "--keep", "id", "--output", "out.parquet")
    assert pd.read_parquet("out.parquet").to_dict("list") == {"id": ids, "prediction": approx(EXPECTED)}
