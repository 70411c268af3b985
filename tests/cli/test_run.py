import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import servers
from gradsweep.settings import RULES
from support import ROOT, SAMPLE, pipeline, shell, training_runs


def artifacts(run):
    folder = Path(run.info.artifact_uri.removeprefix("file://"))
    return {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}


def test_a_run_is_summed_up_and_logged_whole(cli, client):
    summary = cli("run", "train.learning_rate=1e-1").out
    for words in ("salary, by linear regression", "288 train", "converged", "baseline", "predicted", "mlflow ui"):
        assert words in summary
    (run,), expected = training_runs(client()), pipeline(SAMPLE, {"train.learning_rate": 0.1})
    assert set(run.data.params) == set(RULES)
    assert [run.data.params[key] for key in ("train.learning_rate", "data.target", "model")] == [
        "0.1",
        "salary",
        "linear",
    ]
    assert run.data.metrics == approx(
        expected.metrics
        | {"cost": expected.fit.costs[-1], "steps": len(expected.fit.costs) - 1, "learning_rate": 0.1, "l2": 0}
        | {
            name if name == "intercept" else f"weight/{name.replace('=', '_')}": w
            for name, w in expected.weights.items()
        }
    )
    assert (run.info.status, run.data.tags["outcome"]) == ("FINISHED", "converged")
    assert run.data.tags["gradsweep.command"] == "gradsweep run train.learning_rate=1e-1"
    assert run.inputs.dataset_inputs[0].dataset.digest == expected.prepared.digest
    curve = sorted((point.step, point.value) for point in client().get_metric_history(run.info.run_id, "cost"))
    assert curve == list(zip(expected.fit.steps, expected.fit.costs[expected.fit.steps], strict=True))
    files = artifacts(run)
    assert {"model/MLmodel", "plots/cost.png", "plots/predicted_vs_actual.png", "preparation.json"} <= set(files)
    np.testing.assert_array_equal(np.load(files["descent.npz"])["costs"], expected.fit.costs)
    assert json.loads(files["weights.json"].read_bytes())["salary"]["intercept"] == approx(
        expected.weights["intercept"]
    )


def test_the_same_run_is_reused_unless_the_table_changed_or_resume_is_off(cli, client):
    shutil.copy(SAMPLE, "t.csv")
    cli("run", "data.path=t.csv")
    assert "reused" in cli("run", "data.path=t.csv", "data.target=salary", "model=linear").out
    assert len(training_runs(client())) == 1
    cli("run", "data.path=t.csv", "tracking.resume=false")
    Path("t.csv").write_bytes(SAMPLE.read_bytes().replace(b"00\n", b"01\n", 1))
    cli("run", "data.path=t.csv")
    assert len(training_runs(client())) == 3


def test_a_renamed_table_keeps_its_run_and_is_found_by_it(cli):
    shutil.copy(SAMPLE, "t.csv")
    cli("run", "data.path=t.csv")
    Path("t.csv").rename("renamed.csv")
    assert "reused" in cli("run", "data.path=renamed.csv").out
    assert "converged" in cli("retrain", "train.l2=1").out


def test_a_diverged_run_is_logged_without_a_model_and_fails(cli, client):
    for _ in range(2):
        assert "above this table's limit of 0.9" in cli("run", "train.learning_rate=50", status=1).err
    (run,) = training_runs(client())
    assert (run.info.status, run.data.tags["outcome"]) == ("FAILED", "diverged")
    assert set(artifacts(run)) == {"descent.npz", "plots/cost.png"}
    assert "diverged, so it has no model" in cli("predict", SAMPLE, status=1).err


@pytest.mark.parametrize(
    "preset", sorted(ROOT.glob("conf/*/*.yaml")), ids=lambda path: f"{path.parent.name}={path.stem}"
)
def test_every_preset_trains(preset, cli, client):
    if preset.stem == "default":
        assert cli("run", f"{preset.parent.name}=default", "--cfg", "job").out == cli("run", "--cfg", "job").out
        return
    cli("run", f"{preset.parent.name}={preset.stem}")
    runs = training_runs(client())
    assert (len(runs) > 1) == (preset.parent.name == "sweep")
    assert max(run.data.metrics.get("train_r2", run.data.metrics.get("train_accuracy", 0)) for run in runs) > 0.8
    if "train_accuracy" in runs[0].data.metrics:
        assert {"plots/confusion_matrix.png", "plots/roc_curve.png"} <= set(artifacts(runs[0]))


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("train.learning_rat=1", "There is no setting train.learning_rat. Did you mean train.learning_rate?"),
        ("lr=1", "Did you mean train.learning_rate?"),
        ("train.iterations=-1", "train.iterations can't be -1"),
        ("data=nonesuch", "Could not find 'data/nonesuch'"),
        ("train.l2=1,2", "To sweep them, add -m"),
        ("data.path=nowhere.csv", "there is no file nowhere.csv"),
        ("data.target=salry", "Did you mean data.target=salary?"),
        ("data.target=price ($)", """Type it as 'data.target="price ($)"'"""),
        ("data.drop=[城市,a]", """Type it as 'data.drop=["城市",a]'"""),
        ("train.init=[1,2]", "this model needs 7"),
    ],
)
def test_a_mistake_gets_one_message_before_any_work(argument, message, cli):
    error = cli("run", argument, status=2).err
    assert message in error
    assert "Traceback" not in error
    assert not Path("mlflow.db").exists()


def test_a_misspelt_key_in_conf_is_named_and_params_that_differ_are_mentioned(cli):
    shutil.copytree(ROOT / "conf", "conf")
    Path("params.yaml").write_text("train:\n  l2: 3\n", encoding="utf-8")
    assert "params.yaml holds settings that conf/ does not, and this command ignores: train.l2=3" in cli("run").err
    Path("conf/scale/default.yaml").write_text("methd: none\n", encoding="utf-8")
    assert "Did you mean scale.method?" in cli("run", status=2).err


def test_another_applications_conf_is_not_used_silently(cli):
    Path("conf").mkdir()
    Path("conf/config.yaml").write_text("epochs: 3\n", encoding="utf-8")
    assert "conf/config.yaml is not used" in cli("run").err


def test_awkward_names_are_logged_legally_and_shown_as_they_are(cli, client):
    names = ["price ($/m²)", "price (€/m²)", "x" * 300, "..", "學歷", "薪資 [k]"]
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 6)), columns=names).assign(學歷=["低", "高"] * 25)
    table.to_csv("表 1.csv", index=False)
    summary = cli("run", "data.path='表 1.csv'", "data.target='薪資 [k]'", "data.ordinal='{學歷: [低, 高]}'").out
    assert "price ($/m²)" in summary
    assert "學歷: ordered: 低 < 高" in summary
    (run,) = training_runs(client())
    weights = [key for key in run.data.metrics if key.startswith("weight/")]
    assert len(weights) == 5
    for key in weights:
        client().log_metric(run.info.run_id, key, 0)  # the client checks the name


def test_a_subfolder_uses_the_projects_store(cli, client, monkeypatch):
    cli("run")
    Path("notes").mkdir()
    shutil.copy(SAMPLE, "notes/here.csv")
    monkeypatch.chdir("notes")
    cli("run", "data.path=here.csv", "train.l2=1")
    assert sorted(run.data.params["data.path"] for run in training_runs(client())) == [
        "data/raw/salaries.csv",
        "notes/here.csv",
    ]
    assert list(Path().iterdir()) == [Path("here.csv")]


def test_a_copied_project_predicts_and_never_writes_into_the_old_folder(cli, tmp_path, monkeypatch):
    old, new = tmp_path / "old 50% #1", tmp_path / "新 folder"
    old.mkdir()
    monkeypatch.chdir(old)
    cli("run")
    cli("register", "pay", "--alias", "best")
    expected = cli("predict", SAMPLE).out
    shutil.copytree(old, new)
    before = {path: path.stat().st_mtime_ns for path in old.rglob("*")}
    monkeypatch.chdir(new)
    cli("run", "train.l2=1")
    assert {path: path.stat().st_mtime_ns for path in old.rglob("*")} == before
    shutil.rmtree(old, ignore_errors=True)
    assert cli("predict", SAMPLE, "--run", "pay@best").out == expected


@pytest.mark.parametrize("scheme", ["http", "postgresql"])
def test_an_unreachable_store_is_one_message_without_the_password(scheme, cli, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"{scheme}://me:hunter2@127.0.0.1:{servers.free_port()}/db")
    error = cli("run", status=2).err
    assert "can't be reached" in error
    assert "hunter2" not in error
    assert error.count("\n") == 1


def test_a_read_only_folder_is_one_message(cli, monkeypatch):
    def refuse(path, *arguments, **options):
        raise PermissionError(13, "Permission denied", str(path))

    monkeypatch.setattr(Path, "mkdir", refuse)  # permissions don't bind the root user, who may be running this
    assert "Permission denied" in cli("run", status=2).err


@pytest.mark.skipif(sys.platform == "win32", reason="it limits file sizes with setrlimit")
def test_a_full_disk_is_one_message_and_the_next_run_succeeds(tmp_path):
    import resource

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    error = shell(tmp_path, "gradsweep", "run", status=2, preexec_fn=limit, env={"PYTHONDONTWRITEBYTECODE": "1"}).err
    assert error.count("\n") == 1
    assert "converged" in shell(tmp_path, "gradsweep", "run").out
