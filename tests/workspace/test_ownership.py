"""No command writes over what is not its own, or leaves half of its work behind."""

import errno
import shutil
import stat
from pathlib import Path

import pytest

from gradsweep.tracking import sqlite
from support import SAMPLE, shell, training_runs


def snapshot():
    files = (path for path in Path().rglob("*") if ".gradsweep" not in path.parts)
    return {path: path.is_file() and path.read_bytes() for path in files}


@pytest.fixture
def trained(cli):
    shutil.copy(SAMPLE, "table.csv")
    cli("run", "data.path=table.csv", "train.l2=0.1")
    return cli


def test_promote_refuses_another_tools_pipeline(trained):
    Path("dvc.yaml").write_bytes(b"stages:\n  fit: {cmd: python fit.py}\n")
    Path("params.yaml").write_bytes(b"depth: 3\n")
    before = snapshot()
    assert "dvc.yaml is not gradsweep's" in trained("promote", status=2).err
    assert snapshot() == before


@pytest.mark.parametrize("failing_write", [1, 2, 9])
def test_promote_on_a_full_disk_leaves_nothing_behind(trained, monkeypatch, failing_write):
    before, opened, real_open = snapshot(), [], Path.open

    def copy_half(source, destination):
        Path(destination).write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    def open_until_full(path, mode="r", *arguments, **options):
        opened.extend([path] if mode == "wb" else [])
        if mode == "wb" and len(opened) == failing_write:
            raise OSError(errno.ENOSPC, "No space left on device")
        return real_open(path, mode, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(*((shutil, "copyfile", copy_half) if failing_write == 1 else (Path, "open", open_until_full)))
        assert "No space left" in trained("promote", status=2).err
    assert snapshot() == before
    trained("promote")
    assert Path("data/raw/table.csv").read_bytes() == SAMPLE.read_bytes()


@pytest.mark.parametrize(
    "name",
    ["plots/images/mine.png", "models/model.json", "metrics.json", "conf.lock", "plots/cost.json", "data/stages/a"],
)
def test_init_refuses_a_folder_with_files_that_the_pipeline_would_replace(cli, name):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(b"mine")
    before = snapshot()
    assert name.removesuffix("/mine.png").removesuffix("/a") in cli("init", ".", status=2).err
    assert snapshot() == before


@pytest.mark.parametrize("command", [("report",), ("predict", "new.csv")], ids=["report", "predict"])
def test_an_output_never_replaces_a_table_the_store_or_a_project_file(trained, command):
    shutil.copy(SAMPLE, "new.csv")
    shutil.copy(SAMPLE, "other.csv")
    trained("run", "data.path=other.csv")
    trained("promote")
    Path("link.html").symlink_to("table.csv")
    before = snapshot()
    names = ["table.csv", "other.csv", "new.csv", "link.html", "data/raw/other.csv", "mlflow.db", "mlruns/new.html"]
    for name in [*names, "conf/config.yaml", "conf/../params.yaml", "models/model.json"]:
        assert "would overwrite" in trained(*command, "--output", name, status=2).err
    assert snapshot() == before


def test_a_replaced_output_keeps_its_permissions_and_its_link(trained):
    Path("private.csv").touch(0o600)
    Path("out.csv").symlink_to("private.csv")
    trained("predict", "table.csv", "--output", "out.csv")
    assert (stat.S_IMODE(Path("private.csv").stat().st_mode), Path("out.csv").is_symlink()) == (0o600, True)
    assert Path("private.csv").stat().st_size


def test_words_written_in_a_sweeps_description_stay(cli, client):
    def description():
        (run,) = client().search_runs(["1"], "tags.gradsweep.sweep LIKE '%'")
        return run.info.run_id, run.data.tags["mlflow.note.content"]

    sweep = "run", "-m", "train.l2=0,1"
    cli(*sweep)
    run_id, first = description()
    client().delete_run(cli("runs", "--format", "json").json[0]["run_id"])
    cli(*sweep)
    assert description()[1] != first  # it names the new best run
    client().set_tag(run_id, "mlflow.note.content", f"{first} Try 0.5 next.")
    cli(*sweep)
    assert description()[1].endswith("Try 0.5 next.")


@pytest.mark.parametrize("is_killed", [False, True])
def test_an_interrupted_sweep_leaves_no_orphan_folders(cli, client, monkeypatch, is_killed):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    def orphans():
        runs = client().search_runs(["1"])
        return {path.name for path in Path("mlruns/1").glob("?" * 32)} - {run.info.run_id for run in runs}

    with monkeypatch.context() as patch:
        patch.setattr(sqlite, "_insert", interrupt)
        if is_killed:
            patch.setattr(sqlite.SqliteStore, "_remove_orphans", lambda *arguments: None)
        cli("run", "-m", "train.l2=0,1,2", status=130)
    assert len(orphans()) == (3 if is_killed else 0)
    cli("run", "-m", "train.l2=0,1,2")
    assert not orphans()


def test_two_stores_in_one_folder_leave_each_others_files(cli, monkeypatch):
    for name in ("one", "two"):
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{name}.db")
        cli("run")
    assert len(list(Path("mlruns/1").rglob("descent.npz"))) == 2


def test_collecting_garbage_in_a_copy_leaves_the_originals_files(trained, client, tmp_path, tmp_path_factory):
    (run,) = training_runs(client())
    copy = shutil.copytree(tmp_path, tmp_path_factory.mktemp("copies") / "copy")
    before, env = snapshot(), {"MLFLOW_TRACKING_URI": "sqlite:///mlflow.db"}
    shell(copy, "mlflow", "runs", "delete", "--run-id", run.info.run_id, env=env)
    shell(copy, "mlflow", "gc", "--backend-store-uri", "sqlite:///mlflow.db", env=env)
    assert snapshot() == before
    assert not list(copy.rglob("descent.npz"))
