import signal
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest
from pytest import approx

import servers
from gradsweep.stages import train
from gradsweep.sweep import plan
from support import BIN, SAMPLE, environment, pipeline, shell, training_runs

GRID = "train.learning_rate=0.001,0.01,0.1", "train.iterations=100,1000", "train.init=zeros,normal,uniform"


def spy(monkeypatch, module, name):
    calls, function = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *arguments: (calls.append(arguments), function(*arguments))[1])
    return calls


def board(cli, *options):
    return cli("runs", "--format", "json", *options).json


def test_a_sweep_is_one_batch_whose_runs_equal_single_runs(cli, client, monkeypatch):
    batches = spy(monkeypatch, train, "train")
    printed = cli("run", "-m", *GRID, "train.tolerance=0").out
    assert [len(call[2]) for call in batches] == [18]
    assert printed.split()[:6] == ["#", "run", "learning_rate", "iterations", "init", "outcome"]
    rows = board(cli)
    assert [row["validation_cost"] for row in rows] == approx(sorted(row["validation_cost"] for row in rows))
    assert f"Best by validation_cost: {rows[0]['name']} (run {rows[0]['run_id']})" in printed
    for row in rows[::4]:
        swept = {key: value for key, value in row.items() if key.startswith("train.")}
        assert row["name"] == " ".join(f"{key[6:]}={value}" for key, value in swept.items())
        alone = pipeline(SAMPLE, swept, {"train.tolerance": 0}).metrics
        assert {name: row[name] for name in alone} == approx(alone, rel=1e-9)
    assert [run.info.run_id for run in training_runs(client()) if "gradsweep.model" in run.data.tags] == [
        rows[0]["run_id"]
    ]
    (sweep,) = client().search_runs(["1"], "tags.gradsweep.sweep LIKE '%'")
    files = {file.path for file in client().list_artifacts(sweep.info.run_id)}
    assert files == {"cost_curves.png", "final_cost.png", "leaderboard.csv"}


def test_widening_trains_only_what_is_new_and_every_sweep_can_be_listed_again(cli, client, monkeypatch):
    cli("run", "-m", "train.l2=0,1")
    first = cli("runs").err.split()[1].rstrip(":")
    batches = spy(monkeypatch, train, "train")
    assert "3 runs, of which 2 were already logged" in cli("run", "-m", "train.l2=0,1,2").err
    cli("run", "-m", "train.l2=2,1,0")
    assert [len(call[2]) for call in batches] == [1]
    assert (len(board(cli)), len(board(cli, "--sweep", first)), len(training_runs(client()))) == (3, 2, 3)
    assert len(cli("runs", "--list").out.splitlines()) == 3
    assert [row["train.l2"] for row in board(cli, "--sort", "r2")] == [0, 1, 2]
    assert list(cli("runs", "--format", "csv", "--sort", "intercept", "--top", "2").frame["rank"]) == [1, 2]
    assert "No run has the metric 'nonsense'" in cli("runs", "--sort", "nonsense", status=2).err


def test_each_preparation_is_done_once_and_incomparable_runs_are_ranked_apart(cli, monkeypatch):
    loads, scales = spy(monkeypatch, plan, "load"), spy(monkeypatch, plan, "scale")
    printed = cli(
        "run", "-m", "data=glob([wine,sal*])", "scale.method=standard,minmax", "split.seed=range(2)", "train.l2=0.1,1"
    ).out
    assert (len(loads), len(scales)) == (2, 8)
    assert sorted(row["group"] for row in board(cli)) == sorted([1, 2, 3, 4] * 4)
    assert "there is no overall best" in printed
    assert "no single best run" in cli("predict", SAMPLE, status=2).err


def test_a_seeded_search_repeats_and_more_trials_keep_the_earlier_draws(cli):
    search = "-m", "train.learning_rate=tag(log,interval(0.0001,0.5))", "train.iterations=interval(10,90)"
    draws = []
    for options in (["hydra.sweeper.trials=30"], ["hydra.sweeper.trials=40"], ["hydra.sweeper.seed=1"]):
        cli("run", *search, *options)
        draws.append({(row["train.learning_rate"], row["train.iterations"]) for row in board(cli)})
    assert [len(each) for each in draws] == [30, 40, 20]
    assert draws[0] < draws[1]
    assert not draws[1] & draws[2]
    assert all(1e-4 <= rate <= 0.5 and steps in range(10, 91) for rate, steps in draws[1])
    assert 10 < sum(rate < 0.007 for rate, _ in draws[1]) < 30  # half of a log scale


def test_lists_ranges_and_interpolations_can_be_swept(cli):
    cli(
        "run", "-m", "data.drop=[],[city],['education',0]", "train.l2=range(0.1,0.3,0.1)", "train.tolerance=${train.l2}"
    )
    rows = board(cli)
    assert {(str(row["data.drop"]), row["train.l2"], row["train.tolerance"]) for row in rows} == {
        (drop, l2, l2) for drop in ("[]", "['city']", "['education', 0]") for l2 in (0.1, 0.2)
    }


@pytest.mark.parametrize(
    ("swept", "message"),
    [
        ("train.l2=1,-1", "train.l2 can't be -1"),
        ("data.target=salary,zzz", "no column 'zzz'"),
        ("train.init=zeros,[1,2]", "this model needs 7"),
        ("train.seed=range(1000000000)", "A sweep takes from 1 to 100,000"),
        ("train.l2=tag(log,interval(0,1))", "for log a start above 0"),
    ],
)
def test_every_setting_is_checked_before_any_training(swept, message, cli):
    assert message in cli("run", "-m", swept, status=2).err
    assert not Path("mlflow.db").exists()


def test_a_sweep_succeeds_if_any_run_did(cli):
    assert "1 converged, 0 stopped, 1 diverged" in cli("run", "-m", "train.learning_rate=0.1,1e300").out
    assert "Every run diverged" in cli("run", "-m", "train.learning_rate=50,1e300", status=1).err


def test_hydras_basic_sweeper_works_and_the_task_returns_the_ranking_metric(cli, client, monkeypatch):
    from hydra._internal.core_plugins.basic_launcher import BasicLauncher

    returned, launch = [], BasicLauncher.launch

    def recording(*arguments, **options):
        jobs = launch(*arguments, **options)
        returned.extend(job.return_value for job in jobs)
        return jobs

    monkeypatch.setattr(BasicLauncher, "launch", recording)
    cli("run", "-m", "hydra/sweeper=basic", "train.learning_rate=99,0.1", "rank_by=rmse")
    assert returned == [float("inf"), approx(pipeline(SAMPLE, {"train.learning_rate": 0.1}).metrics["validation_rmse"])]
    assert len(training_runs(client())) == 2


def test_another_launcher_gets_the_sweeps_jobs(cli, client):
    from hydra.core.config_store import ConfigStore

    launcher = {"_target_": "hydra._internal.core_plugins.basic_launcher.BasicLauncher"}
    ConfigStore.instance().store("other", launcher, group="hydra/launcher")
    assert (
        cli("run", "-m", "hydra/launcher=other", "train.l2=interval(1,2)", "hydra.sweeper.trials=2").out.count(
            "Outcome"
        )
        == 2
    )
    assert all(1 < run.data.metrics["l2"] < 2 for run in training_runs(client()))


def query(folder, text):
    with closing(sqlite3.connect(folder / "mlflow.db", timeout=60)) as db:
        return db.execute(text).fetchall()


def start(folder, *arguments):
    command = [BIN / "gradsweep", "run", "-m", "train.iterations=20", *arguments]
    return subprocess.Popen(command, cwd=folder, env=environment(), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)


WHOLE = """SELECT count(*), count(DISTINCT value) FROM tags JOIN runs USING (run_uuid) WHERE key = 'gradsweep.identity'
    AND status = 'FINISHED' AND run_uuid IN (SELECT run_uuid FROM latest_metrics WHERE key = 'cost')"""


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="it sends POSIX signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_after_an_interruption_the_same_command_does_only_what_is_missing(name, tmp_path):
    process = start(tmp_path, "train.seed=range(2500)")
    while not ((tmp_path / "mlflow.db").exists() and query(tmp_path, "SELECT 1 FROM runs LIMIT 1")):
        assert process.poll() is None
        time.sleep(0.02)
    process.send_signal(getattr(signal, name))
    assert b"Traceback" not in process.communicate()[1]
    ((before, _),) = query(tmp_path, WHOLE)
    assert 0 < before < 2500
    assert (
        f"of which {before:,} were already logged".encode()
        in start(tmp_path, "train.seed=range(2500)").communicate()[1]
    )
    assert query(tmp_path, WHOLE) == [(2500, 2500)]
    assert query(tmp_path, "SELECT DISTINCT status FROM runs") == [("FINISHED",)]


def test_four_overlapping_sweeps_at_once_finish_whole_on_a_new_store_and_beside_the_ui(tmp_path):
    def four(offset):
        processes = [start(tmp_path, f"train.seed=range({offset + 50 * i},{offset + 50 * i + 100})") for i in range(4)]
        errors = [process.communicate()[1] for process in processes]
        assert [process.returncode for process in processes] == [0] * 4, errors

    four(0)
    assert query(tmp_path, WHOLE) == [(250, 250)]
    with servers.mlflow(tmp_path, "ui"):
        four(1000)
    assert query(tmp_path, WHOLE) == [(500, 500)]
    assert query(tmp_path, "SELECT count(*) FROM tags WHERE key LIKE 'sweep.%'") == [(800,)]
    assert "100 runs" in shell(tmp_path, "gradsweep", "runs").err
