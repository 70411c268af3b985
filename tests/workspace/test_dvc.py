"""Real DVC, in a copy of this repository and in a project from `gradsweep init`."""

import json
import re
import shutil
import zipfile
from pathlib import Path

import pytest
from mlflow import MlflowClient
from pytest import approx

from support import ROOT, SAMPLE, pipeline, shell, training_runs

STAGES = ["configure", "load", "encode", "split", "scale", "train", "evaluate"]


def repro(folder, *options, env=None):
    return re.findall(r"Running stage '(\w+)'", shell(folder, "dvc", "repro", *options, env=env).out)


def edit(path, old, new):
    assert old.encode() in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old.encode(), new.encode(), 1))


def metrics(folder):
    return json.loads((folder / "metrics.json").read_bytes())


def runs(folder):
    return training_runs(MlflowClient(f"sqlite:///{folder.as_posix()}/mlflow.db"))


def commit(folder):
    shell(folder, "git", "add", "--all")
    shell(folder, "git", "commit", "--message", "results")


@pytest.fixture
def checkout(tmp_path):
    """The repository's own files, and an environment that runs the copy's code."""
    folder = tmp_path / "checkout"
    for name in ("conf", "data/raw", "pipeline"):
        shutil.copytree(ROOT / name, folder / name)
    (folder / ".dvc").mkdir()
    for name in ("dvc.yaml", "params.yaml", "conf.lock", ".gitignore", ".dvcignore", ".dvc/config", ".dvc/.gitignore"):
        shutil.copy(ROOT / name, folder / name)
    shell(folder, "git", "init")
    commit(folder)
    return folder


def test_repro_is_never_stale_and_reruns_only_what_an_edit_affects(checkout):
    env = {"PYTHONPATH": str(checkout / "pipeline")}
    assert repro(checkout, env=env) == STAGES
    assert repro(checkout, env=env) == []
    expected = pipeline(SAMPLE).metrics
    assert {name: metrics(checkout)[name] for name in expected} == approx(expected, rel=1e-12)
    (run,) = runs(checkout)
    assert run.data.tags["mlflow.source.git.commit"] == shell(checkout, "git", "rev-parse", "HEAD").out.strip()
    assert run.data.tags["mlflow.source.git.dirty"] == "false"
    assert "reused" in shell(checkout, "gradsweep", "run", env=env).out
    assert {path.suffix for path in (checkout / "data/stages").rglob("*.*")} == {".json", ".npy", ".parquet", ".txt"}
    commit(checkout)

    edit(checkout / "conf/train/default.yaml", "iterations: 10000", "iterations: 3")
    assert (repro(checkout, env=env), metrics(checkout)["steps"]) == (["configure", "train", "evaluate"], 3)
    assert json.loads(shell(checkout, "dvc", "metrics", "diff", "--json").out)["metrics.json"]["steps"]["new"] == 3
    edit(checkout / "params.yaml", "method: standard", "method: minmax")
    assert repro(checkout, env=env) == ["configure", "scale", "train", "evaluate"]
    edit(checkout / "pipeline/gradsweep/core/solvers/first_order.py", "length + 3", "length + 4")
    assert repro(checkout, env=env) == ["configure", "train", "evaluate"]
    edit(checkout / "data/raw/salaries.csv", "00\n", "01\n")
    assert repro(checkout, env=env) == STAGES[1:]
    assert len(runs(checkout)) == 5
    shell(checkout, "dvc", "plots", "show")
    page = (checkout / "dvc_plots/index.html").read_text(encoding="utf-8")
    assert "Cost by step" in page
    assert "predicted_vs_actual.png" in page

    edit(checkout / "params.yaml", "learning_rate: auto", "learning_rate: 1e3")
    assert "Run diverged" in shell(checkout, "dvc", "repro", status=None, env=env).err
    assert not (checkout / "models/model.json").exists()
    assert runs(checkout)[0].data.tags["outcome"] == "diverged"
    edit(checkout / "params.yaml", "data/raw/salaries.csv", SAMPLE.as_posix())
    assert "Copy the file there" in shell(checkout, "dvc", "repro", status=None, env=env).err
    edit(checkout / "params.yaml", "tolerance:", "tolerence:")
    failure = shell(checkout, "dvc", "repro", status=None, env=env)
    assert "Did you mean train.tolerance?" in failure.err
    assert "Running stage 'load'" not in failure.out


def test_experiments_queued_or_not_are_logged_in_the_project_and_compared(checkout):
    shell(checkout, "dvc", "exp", "run", "--name", "slow", "-S", "train.learning_rate=1e-5", "-S", "data=salaries")
    shell(checkout, "dvc", "exp", "run", "--queue", "-S", "train.learning_rate=0.5,0.1", "-S", "train.iterations=3")
    shell(checkout, "dvc", "exp", "run", "--run-all")
    rows = shell(checkout, "gradsweep", "runs", "--format", "json").json
    assert sorted(row["learning_rate"] for row in rows) == [1e-5, 0.1, 0.5]
    assert "slow" in {run.data.tags["dvc.experiment"] for run in runs(checkout)}
    assert len(shell(checkout, "gradsweep", "predict", SAMPLE).frame) == 400

    # A teammate's experiment on the same commit is in the same sweep, and is better.
    store = MlflowClient(f"sqlite:///{checkout.as_posix()}/mlflow.db")
    last = {path: path.read_bytes() for path in (checkout / ".gradsweep").glob("last-*")}
    theirs = shell(checkout, "gradsweep", "run").out.split("Run ")[-1].split()[0]
    store.set_tag(theirs, next(tag for tag in runs(checkout)[-1].data.tags if tag.startswith("sweep.")), "yes")
    for path, content in last.items():
        path.write_bytes(content)
    assert f"Using run {rows[0]['run_id']}" in shell(checkout, "gradsweep", "promote").err


def test_a_promoted_winner_is_reproduced_in_a_fresh_clone(checkout, tmp_path):
    (tmp_path / "outside.csv").write_bytes(SAMPLE.read_bytes().replace(b"city", "no: ${城市}".encode()))
    table = (
        f"data.path='{tmp_path / 'outside.csv'}'",
        "data.ordinal={education:[high school,bachelor,master,doctorate]}",
    )
    fixed = "data.categorical=['no: \\${城市}']", "train.learning_rate=1e-1"
    shell(checkout, "gradsweep", "run", "-m", *table, *fixed, "train.l2=1e-5,1", "encode.degree=1,2")
    winner = shell(checkout, "gradsweep", "runs", "--format", "json").json[0]
    shell(checkout, "gradsweep", "promote")
    commit(checkout)
    shell(tmp_path, "git", "clone", checkout, "clone")
    repro(tmp_path / "clone")
    assert metrics(tmp_path / "clone") == approx({name: winner[name] for name in metrics(tmp_path / "clone")}, rel=1e-9)
    assert len(runs(tmp_path / "clone")) == 1


def test_a_new_project_trains_pushes_and_predicts_in_a_clone_and_reruns_after_an_upgrade(tmp_path):
    (tmp_path / "薪資 2024.csv").write_bytes(SAMPLE.read_bytes().replace(b"city", "城市 [a]".encode()))
    project, init = tmp_path / "my project", ("init", "my project", "--data", "薪資 2024.csv", "--target")
    assert "Did you mean 'salary'?" in shell(tmp_path, "gradsweep", *init, "salry", status=2).err
    assert not project.exists()
    shell(tmp_path, "gradsweep", *init, "城市 [a]")
    assert "already has dvc.yaml" in shell(tmp_path, "gradsweep", *init, "salary", status=2).err
    assert repro(project) == STAGES
    assert repro(project) == ["configure"]
    expected = shell(project, "gradsweep", "predict", tmp_path / "薪資 2024.csv").out
    assert "probability_Harbour" in expected

    shell(project, "dvc", "remote", "add", "--default", "store", tmp_path / "remote")
    shell(project, "dvc", "push")
    commit(project)
    assert ".csv" not in shell(project, "git", "ls-files").out
    shell(tmp_path, "git", "clone", project, "clone")
    shell(tmp_path / "clone", "dvc", "pull")
    assert shell(tmp_path / "clone", "gradsweep", "predict", "data/raw/薪資 2024.csv").out == expected
    assert not (tmp_path / "clone/mlflow.db").exists()

    shutil.copytree(ROOT / "pipeline", tmp_path / "upgraded")
    edit(tmp_path / "upgraded/gradsweep/__init__.py", '__version__ = "', '__version__ = "9')
    assert repro(project, env={"PYTHONPATH": str(tmp_path / "upgraded")}) == STAGES


def test_a_project_made_by_the_first_release_reproduces_and_refuses_what_dvc_would_miss(tmp_path):
    shell(tmp_path, "gradsweep", "init", ".")
    with zipfile.ZipFile(Path(__file__).with_name("released_project.zip")) as released:
        released.extractall(tmp_path)
    edit(tmp_path / "params.yaml", "l2: auto", "l2: 0.25")  # by hand, before the upgrade
    assert repro(tmp_path) == STAGES
    assert metrics(tmp_path)["test_mse"] == approx(pipeline(SAMPLE, {"train.l2": 0.25}).metrics["test_mse"])

    shutil.rmtree(tmp_path / "conf/sweep")
    (tmp_path / "conf/data/salaries.yaml").unlink()
    assert "7 converged" in shell(tmp_path, "gradsweep", "run", "sweep=l2", "data=salaries").out
    edit(tmp_path / "conf/config.yaml", "data: default", "data: salaries")
    assert "encode" in repro(tmp_path)

    edit(tmp_path / "dvc.yaml", "params: [encode, scale,", "params: [encode.degree, scale,")
    refusal = shell(tmp_path, "dvc", "repro", status=None).err
    assert "dvc.yaml doesn't track encode.max_levels for the stage scale" in refusal
