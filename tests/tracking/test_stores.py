import http.server
import io
import json
import shutil
import sqlite3
import threading
import zipfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from gradsweep.records import redact
from gradsweep.settings import update
from gradsweep.tracking import sqlite
from gradsweep.tracking.entries import restore_model, unpack
from support import SAMPLE, shell, training_runs

SWEEP = "run", "-m", "data=wine", "train.learning_rate=0.1,1e30", "train.iterations=3,300"


def as_the_client_reads(client):
    def described(run):
        info = {key: value for key, value in dict(run.info).items() if key not in ("run_id", "start_time", "end_time")}
        info["artifact_uri"] = info["artifact_uri"].replace(run.info.run_id, "").rpartition("mlruns")[2]
        curves = {
            key: sorted((m.step, m.value) for m in client.get_metric_history(run.info.run_id, key))
            for key in run.data.metrics
        }
        assert run.info.start_time <= run.info.end_time
        files = [file.path for file in client.list_artifacts(run.info.run_id)]
        return info, run.data.to_dictionary(), run.inputs.to_dictionary(), curves, files

    return {run.info.run_name: described(client.get_run(run.info.run_id)) for run in training_runs(client)}


def test_bulk_rows_read_back_exactly_as_the_clients_own(cli, tmp_path, monkeypatch):
    from mlflow import MlflowClient

    found, inserts, insert = [], [], sqlite._insert
    monkeypatch.setattr(sqlite, "_insert", lambda *arguments: (inserts.append(Path.cwd().name), insert(*arguments)))
    for name, schema in (("bulk", sqlite.TESTED_SCHEMA), ("client", "an unfamiliar one")):
        (tmp_path / name).mkdir()
        monkeypatch.chdir(tmp_path / name)
        monkeypatch.setattr(sqlite, "TESTED_SCHEMA", schema)
        cli(*SWEEP)
        assert "4 were already logged" in cli(*SWEEP).err
        board = cli("runs", "--format", "csv").frame.drop(columns="run_id").to_csv()
        found.append((as_the_client_reads(MlflowClient(f"sqlite:///{Path.cwd().as_posix()}/mlflow.db")), board))
    assert set(inserts) == {"bulk"}
    assert len(found[0][0]) == 4
    assert found[0] == found[1]


def test_a_deleted_run_is_trained_again_and_a_deleted_experiment_is_named(cli, client):
    cli("run")
    client().delete_run(training_runs(client())[0].info.run_id)
    assert "reused" not in cli("run").out
    client().delete_experiment("1")
    assert "mlflow experiments restore -x 1" in cli("run", status=2).err


def test_a_million_steps_log_a_short_curve(cli, client):
    cli("run", "train=textbook", "train.iterations=1000000", "train.learning_rate=1e-6")
    steps = sorted(point.step for point in client().get_metric_history(training_runs(client())[0].info.run_id, "cost"))
    assert (len(steps), steps[:3], steps[-1]) == (200, [0, 1, 2], 1_000_000)


LOAD_WITHOUT_GRADSWEEP = """
import sys
sys.modules["gradsweep"] = None
import mlflow, pandas
mlflow.pyfunc.load_model(sys.argv[1]).predict(pandas.read_csv(sys.argv[2])).to_csv(sys.stdout)
"""


def test_the_saved_model_loads_without_gradsweep_and_reproduces_the_test_metrics(cli, client, tmp_path):
    from sklearn.model_selection import train_test_split

    cli("run", "data=salaries", "encode.degree=2", "encode.log_target=true")
    (run,) = training_runs(client())
    test = train_test_split(pd.read_csv(SAMPLE), test_size=0.2, random_state=87)[1]
    test.drop(columns="salary").to_csv("test.csv", index=False)
    predicted = shell(
        tmp_path, "python", "-c", LOAD_WITHOUT_GRADSWEEP, f"runs:/{run.info.run_id}/model", "test.csv"
    ).frame
    assert ((predicted.prediction.to_numpy() - test.salary) ** 2).mean() == approx(
        run.data.metrics["test_mse"], rel=1e-12
    )
    assert not [path for path in tmp_path.rglob("*") if path.suffix in (".pkl", ".pickle", ".joblib")]


@pytest.mark.parametrize("archive", sorted(Path(__file__).parent.glob("format_*.zip")), ids=lambda path: path.stem)
def test_what_an_earlier_release_stored_still_opens(archive, cli, tmp_path):
    with zipfile.ZipFile(archive) as stored:
        stored.extractall()
    with closing(sqlite3.connect("mlflow.db")) as db:
        db.executescript(Path("mlflow.sql").read_text(encoding="utf-8"))
    expected = pd.read_csv("predictions.csv")
    pd.testing.assert_frame_equal(cli("predict", "table.csv").frame, expected)
    assert len(cli("runs", "--format", "json").json) == 2
    assert "leaves out" not in cli("report").err
    cli("retrain", "train.l2=0.3")
    (model,) = sorted(tmp_path.rglob("MLmodel"), key=lambda path: path.stat().st_mtime)[:1]
    served = shell(tmp_path, "python", "-c", LOAD_WITHOUT_GRADSWEEP, model.parent, "table.csv").frame
    assert list(served.probability_yes) == approx(list(expected.probability_yes))
    shutil.rmtree(".gradsweep")
    pd.testing.assert_frame_equal(cli("predict", "table.csv").frame, expected)  # from models/model.json


@pytest.mark.parametrize(
    "uri",
    [
        "postgresql://me:hunter2@db/x",
        "https://me:p@ss/hunter2@host:5/",
        "postgresql://db/x?user=me&password=hunter2",
        "http://hunter2@host",
        "http://host/?access_token=hunter2",
        "http://host/?a=1&sig=hunter2",
    ],
)
def test_a_password_is_taken_out_of_any_uri(uri):
    assert "hunter2" not in redact(f"failed at {uri} twice")
    assert redact("http://host:5000/a") == "http://host:5000/a"


@pytest.mark.parametrize("form", ["http://hunter2hunter2@{}", "http://{}/?access_token=hunter2hunter2"])
def test_a_secret_in_the_uri_of_a_store_that_fails_is_never_printed(cli, monkeypatch, form):
    class Refusing(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(401, f"{self.path} is refused")

        def log_message(self, *arguments):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Refusing) as server:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", form.format(f"127.0.0.1:{server.server_port}"))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        refused = cli("run", status=2)
        server.shutdown()
    assert "hunter2" not in repr((refused, cli("run", status=2)))


def test_a_format_1_run_of_device_gpu_fused_opens():
    with zipfile.ZipFile(Path(__file__).with_name("format_1.zip")) as archive:
        arrays = dict(np.load(archive.open(next(name for name in archive.namelist() if name.endswith(".npz")))))
    about, packed = json.loads(arrays["about"].tobytes()), io.BytesIO()
    about["settings"]["device"] = "gpu_fused"
    np.savez(packed, **arrays | {"about": np.bytes_(json.dumps(about).encode())})
    stored = unpack(packed.getvalue())
    assert (stored.settings.device, stored.trained.fit.optimizer) == ("gpu", about["settings"]["train"]["optimizer"])


def test_a_format_1_run_keeps_the_encoding_and_separator_that_it_was_told():
    with zipfile.ZipFile(Path(__file__).with_name("format_1.zip")) as archive:
        stored = unpack(archive.read(next(name for name in archive.namelist() if name.endswith(".npz"))))
        preparation = archive.read(next(name for name in archive.namelist() if "preparations/" in name and "." in name))
    told = update(stored.settings, {"data.encoding": "cp1251", "data.separator": "pipe"})
    store, run = SimpleNamespace(fetch=lambda *_: preparation), SimpleNamespace(artifact_uri="1/run/artifacts")
    form = restore_model(store, run, replace(stored, settings=told, preparation="any")).preparation.form
    assert (form.encoding, form.separator) == ("cp1251", "|")
