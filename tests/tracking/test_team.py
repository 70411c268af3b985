"""A real `mlflow server` with PostgreSQL behind it, and PostgreSQL directly."""

import re
import subprocess
import time
from pathlib import Path

import pytest
from mlflow import MlflowClient

import servers
from support import BIN, SAMPLE, environment, shell, training_runs

pytestmark = [
    pytest.mark.skipif(servers.postgres_programs() is None, reason="PostgreSQL (initdb) is not installed"),
    pytest.mark.xdist_group("team"),
]


@pytest.fixture(scope="module")
def database():
    with servers.postgres() as uri:
        yield uri


@pytest.fixture(scope="module")
def server(database, tmp_path_factory):
    with servers.mlflow(tmp_path_factory.mktemp("server"), "server", "--backend-store-uri", database) as (url, _):
        yield url


@pytest.mark.parametrize("way", ["server", "database"])
def test_everything_works_and_the_password_goes_nowhere(way, server, database, cli, monkeypatch, tmp_path):
    uri = database if way == "database" else server.replace("://", f"://me:{servers.PASSWORD}@")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    sweep = "run", "-m", f"tracking.experiment={way}", f"split.seed={len(way)}"
    outputs = [cli(*sweep, "train.learning_rate=0.1,99"), cli(*sweep, "train.learning_rate=0.1,0.2,99")]
    assert "of which 2 were already logged" in outputs[1].err
    rows = cli("runs", "--format", "json").json
    assert [row["outcome"] for row in rows] == ["converged", "converged", "diverged"]
    outputs += [cli("register", way, "--alias", "live", "--run", rows[1]["run_id"][:8]), cli("report"), cli("promote")]
    by_alias = cli("predict", SAMPLE, "--run", f"{way}@live")
    assert rows[1]["run_id"] in by_alias.err
    assert by_alias.frame.prediction.corr(by_alias.frame.salary) > 0.9
    load = f"import mlflow; print(mlflow.pyfunc.load_model('models:/{way}@live').metadata.flavors)"
    assert "gradsweep_model" in shell(tmp_path, "python", "-c", load).out
    assert not Path("mlflow.db").exists()
    assert Path("mlruns").exists() == (way == "database")
    written = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    everything = repr((outputs, written, training_runs(MlflowClient(server))))
    assert re.findall(f".{{,80}}{servers.PASSWORD}", everything) == []

    (tmp_path / "teammate/.git").mkdir(parents=True)
    monkeypatch.chdir("teammate")
    assert "trained no run yet" in cli("predict", SAMPLE, status=2).err


def test_a_sweep_of_over_a_thousand_runs_survives_losing_its_server(
    database, server, cli, monkeypatch, tmp_path_factory
):
    from gradsweep.stages import train

    home, port = tmp_path_factory.mktemp("fragile"), servers.free_port()
    serve = "server", "--backend-store-uri", database
    sweep = "run", "-m", "tracking.experiment=large", "train.seed=range(1010)", "train.iterations=1"

    def logged(view=1):
        client = MlflowClient(database)
        experiment = client.get_experiment_by_name("large")
        return client.search_runs([experiment.experiment_id], "tags.outcome != ''", view, 5000) if experiment else []

    with servers.mlflow(home, *serve, port=port) as (url, _):
        monkeypatch.setenv("MLFLOW_TRACKING_URI", url)
        env = environment(MLFLOW_HTTP_REQUEST_MAX_RETRIES="0")
        process = subprocess.Popen([BIN / "gradsweep", *sweep], env=env, stderr=subprocess.PIPE, encoding="utf-8")
        while len(logged()) < 20:
            assert process.poll() is None
            time.sleep(0.2)
    error = process.communicate()[1]
    assert (process.returncode, "the same command will log them" in error) == (2, True)

    monkeypatch.setattr(train, "train", None)  # nothing may be trained again
    with servers.mlflow(home, *serve, port=port):
        cli(*sweep)
        assert "1,010 were already logged" in cli(*sweep).err
        assert len(cli("runs", "--format", "json").json) == 1010
    assert [run.info.status for run in logged()] == ["FINISHED"] * 1010
    assert not list(Path(".gradsweep/unlogged").iterdir())
