"""What is written without MLflow, against what MLflow writes."""

import sqlite3
from pathlib import Path

import mlflow.pyfunc
import pytest
import yaml
from mlflow import MlflowClient

from gradsweep.tracking import open_store
from gradsweep.tracking.client import EXPERIMENT_TAGS
from gradsweep.tracking.pyfunc import DATA, pyfunc_files
from support import SAMPLE, pipeline, shell


def test_the_model_folder_is_the_one_that_mlflow_saves(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # or MLflow adds this project's lock file
    ours = pyfunc_files(pipeline(SAMPLE).model)
    for name, content in ours.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    (code,), saved = (tmp_path / "code").iterdir(), tmp_path / "theirs"
    needs = ours["requirements.txt"].decode().split()[1:]
    mlflow.pyfunc.save_model(saved, code.name, str(tmp_path / DATA), [str(code)], pip_requirements=needs)
    theirs = {path.relative_to(saved).as_posix(): path.read_bytes() for path in saved.rglob("*") if path.is_file()}

    def meaning(name, content):
        if name != "MLmodel" and not name.endswith(".yaml"):
            return content
        varying = "model_uuid", "utc_time_created"
        return {
            key: type(value) if key in varying else value for key, value in yaml.safe_load(content).items() if value
        }

    assert {name: meaning(name, each) for name, each in ours.items()} == {
        name: meaning(name, each) for name, each in theirs.items()
    }


@pytest.mark.parametrize("cache", ["empty", "filled", "unwritable"])
def test_a_new_store_is_the_one_that_mlflow_makes(tmp_path, monkeypatch, cache):
    monkeypatch.setenv("XDG_CACHE_HOME", str(SAMPLE if cache == "unwritable" else tmp_path / "cache"))
    if cache == "filled":
        open_store(tmp_path / "earlier").experiment("another")
    open_store(tmp_path / "ours").experiment("trial")
    (tmp_path / "theirs").mkdir()
    monkeypatch.chdir(tmp_path / "theirs")
    MlflowClient(f"sqlite:///{tmp_path}/theirs/mlflow.db").create_experiment("trial", tags=EXPERIMENT_TAGS)

    def content(folder):
        db = sqlite3.connect(tmp_path / folder / "mlflow.db")
        db.execute("UPDATE experiments SET creation_time = creation_time > 0, last_update_time = last_update_time > 0")
        return sorted(line.replace(f"/{folder}/", "/").strip(", \t") for line in "\n".join(db.iterdump()).splitlines())

    assert content("ours") == content("theirs")


def test_a_run_in_a_new_folder_imports_neither_mlflow_nor_scikit_learn(tmp_path):
    code = "import sys; from gradsweep.cli.main import dispatch; dispatch(sys.argv[1:]); print(*sys.modules)"
    Path(tmp_path, "t.csv").write_text("x,y\n" + "".join(f"{i},{i % 3 // 2}\n" for i in range(60)), encoding="utf-8")
    open_store(tmp_path / "earlier").experiment("another")
    out = shell(tmp_path, "python", "-c", code, "run", "data.path=t.csv", "split.folds=2").out
    assert "converged" in out and not {"mlflow", "sklearn"} & set(out.split())
