"""Which run a command means, and how it gets past a store that has lost something."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from support import SAMPLE, pipeline, shell, training_runs

ROW = "--row", "years_experience=3.5", "education=master", "city=Harbour"
SWEEP = "run", "-m", "train.l2=0,1,10"


def ranked(cli):
    return [row["run_id"] for row in cli("runs", "--format", "json").json]


def test_once_a_sweeps_best_is_deleted_its_next_is_meant(cli, client):
    cli(*SWEEP)
    Path("models").mkdir()
    Path("models/model.json").write_text(pipeline(SAMPLE, {"data.target": "city"}).model.to_json(), encoding="utf-8")
    for run_id in ranked(cli):
        assert f"Using run {run_id}" in cli("predict", *ROW).err
        client().delete_run(run_id)
    assert "It was deleted" in cli("predict", *ROW, status=2).err
    cli("run")
    client().delete_run(training_runs(client())[0].info.run_id)
    assert "It was deleted" in cli("predict", *ROW, status=2).err


def test_after_another_sweeper_its_best_is_meant(cli):
    cli(*SWEEP, "hydra/sweeper=basic")
    assert len(ranked(cli)) == 3
    assert f"Using run {ranked(cli)[0]} (salaries l2=0.0)" in cli("promote").err


def test_each_folder_means_its_own_run(cli, monkeypatch, tmp_path):
    folders = {tmp_path: 1, tmp_path / "a": 2, tmp_path / "b": 3}
    for folder, l2 in folders.items():
        folder.mkdir(exist_ok=True)
        monkeypatch.chdir(folder)
        cli("run", f"train.l2={l2}")
    (tmp_path / "a/deeper").mkdir()
    for folder, l2 in (folders | {tmp_path / "a/deeper": 2}).items():
        monkeypatch.chdir(folder)
        assert f"l2={l2}.0" in cli("predict", *ROW).err


@pytest.mark.parametrize("command", [("run",), SWEEP], ids=["run", "sweep"])
@pytest.mark.parametrize(
    "lost", ["mlruns", "mlruns/1/preparations", "mlruns/1/*/artifacts/model", "mlruns/1/*/artifacts"]
)
def test_lost_files_are_rebuilt_by_whichever_command_needs_them(cli, client, command, lost):
    def lose():
        for folder in Path().glob(lost):
            shutil.rmtree(folder)

    cli(*command)
    expected, ids = cli("predict", *ROW).frame.prediction[0], {run.info.run_id for run in training_runs(client())}
    lose()
    cli(*command)
    assert len(list(Path("mlruns").rglob("MLmodel"))) == 1
    lose()
    cli("register", "pay")
    assert Path(client().get_model_version("pay", "1").source, "MLmodel").exists()
    lose()
    assert cli("predict", *ROW).frame.prediction[0] == pytest.approx(expected, rel=1e-12)
    assert {run.info.run_id for run in training_runs(client())} == ids


def test_a_lost_tag_stops_nothing(cli, client):
    cli(*SWEEP)
    expected = cli("predict", *ROW).out
    for tag in sorted(
        {tag for run in client().search_runs(["1"]) for tag in run.data.tags if tag.startswith("gradsweep.")}
    ):
        for run in client().search_runs(["1"]):
            if tag in run.data.tags:
                client().delete_tag(run.info.run_id, tag)
        assert cli("predict", *ROW).out == expected, tag
        assert ranked(cli)
        cli(*SWEEP)


def test_lost_files_of_a_table_that_has_changed_lead_to_retrain(cli):
    shutil.copy(SAMPLE, "t.csv")
    cli("run", "data.path=t.csv", "train.l2=0.5")
    pd.read_csv(SAMPLE).head(300).to_csv("t.csv", index=False)
    assert "t.csv has changed since that run" in cli("retrain").err
    assert "has changed" not in cli("retrain").err
    shutil.copy(SAMPLE, "t.csv")
    shutil.rmtree("mlruns")
    assert "Use `gradsweep retrain`" in cli("predict", *ROW, status=2).err
    cli("retrain")
    assert "l2=0.5" in cli("predict", *ROW).err


@pytest.mark.parametrize("name", ["My%20Project", "a #1 b?"])
def test_a_model_loads_from_a_folder_with_an_odd_name(tmp_path, name):
    (tmp_path / name / ".git").mkdir(parents=True)
    run_id = shell(tmp_path / name, "gradsweep", "run").out.split("Run ")[-1].split()[0]
    code = f"import mlflow; print(mlflow.pyfunc.load_model('runs:/{run_id}/model').metadata.flavors)"
    assert "gradsweep_model" in shell(tmp_path / name, "python", "-c", code).out
    assert [path.name for path in tmp_path.iterdir()] == [name]
