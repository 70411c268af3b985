"""A real cluster of two one-core worker nodes on loopback."""

import json
import shutil
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import psutil
import pytest
from pytest import approx

import servers
from problems import problem, rows_for
from support import BIN, environment, shell

pytest.importorskip("ray")
pytestmark = pytest.mark.xdist_group("ray")
FIXED = "train.iterations=30", "train.tolerance=0", "train.init=normal"


@pytest.fixture(scope="module")
def cluster():
    with servers.ray_cluster(2, store_bytes=150 * 2**20) as (env, nodes):
        yield env, nodes


def sweep(folder, *arguments, env=None):
    folder.mkdir(exist_ok=True)
    shell(folder, "gradsweep", "run", "-m", *arguments, env=env)
    return board(folder)


def board(folder):
    rows = shell(folder, "gradsweep", "runs", "--format", "json").json
    return {row.pop("name"): {k: v for k, v in row.items() if k not in ("run_id", "group", "rank")} for row in rows}


def assert_same(found, expected):
    assert found.keys() == expected.keys()
    for name, row in expected.items():
        assert found[name].keys() == row.keys()
        for key, value in row.items():
            close = {"abs": 1e-4} if key.endswith("roc_auc") else {"rel": 1e-9}  # shards bin the scores
            assert found[name][key] == (approx(value, **close) if isinstance(value, float) else value), (name, key)


def write_shards(folder, rows=6000, files=3):
    x, amount = problem(0, rows)
    kind = np.array(list("pqr"))[problem(3, rows)[1]]
    table = (
        pd.DataFrame(x).add_prefix("x").assign(flag=np.arange(rows) == 77, kind=kind, high=amount > 3, amount=amount)
    )
    table.loc[::11, "x0"] = np.nan
    folder.mkdir(exist_ok=True)
    for i in range(files):
        table.iloc[i * rows // files : (i + 1) * rows // files].to_parquet(folder / f"{i}.parquet", index=False)
    return f"data.path='{folder}'"


def test_many_runs_equal_the_local_engines(cluster, tmp_path):
    grid = "data=wine,salaries", "train.learning_rate=0.01,0.1", "train.seed=range(20)", *FIXED
    found, expected = sweep(tmp_path / "ray", *grid, "engine=ray", env=cluster[0]), sweep(tmp_path / "local", *grid)
    assert len(found) == 80
    assert_same(found, expected)


def test_many_rows_equal_the_local_engines(cluster, tmp_path):
    grid = write_shards(tmp_path / "table"), "split=all_rows", "data.target=amount,high,kind", "train.l2=0,0.1", *FIXED
    assert_same(sweep(tmp_path / "ray", *grid, "engine=ray", env=cluster[0]), sweep(tmp_path / "local", *grid))


def test_every_family_on_shards_equals_the_local_engines_with_weights_an_exposure_and_l1(cluster, tmp_path):
    rows = rows_for("gamma", 3000, weighted=True)
    table = pd.DataFrame(rows.x).add_prefix("x").assign(w=rows.weights - 1, years=np.exp(rows.offset), y=rows.y)
    (tmp_path / "table").mkdir()
    for i in range(2):
        table.iloc[1500 * i : 1500 * (i + 1)].to_parquet(tmp_path / f"table/{i}.parquet", index=False)
    common = (
        f"data.path='{tmp_path / 'table'}'",
        "split=all_rows",
        "data.weight=w",
        "train.l1=0.01",
        "train.iterations=3",
    )
    for i, grid in enumerate(
        [
            ("model=poisson,gamma,tweedie", "data.exposure=years", "train.optimizer=gd,newton"),
            ("model=huber,quantile", "train.delta=1", "train.optimizer=gd"),
        ]
    ):
        found = sweep(tmp_path / f"ray{i}", *common, *grid, "engine=ray", env=cluster[0])
        assert_same(found, sweep(tmp_path / f"local{i}", *common, *grid))


def test_shards_keep_the_levels_that_their_sample_misses(cluster, tmp_path):
    rows = np.arange(80_000)  # with 200 more columns, the sample is an eighth of them
    padding = pd.DataFrame(np.zeros((len(rows), 200), np.int8)).add_prefix("unused")
    table = padding.assign(shop=[f"S{each}" for each in rows % 8000], x=np.cos(rows), y=np.sin(rows % 8000) + rows % 3)
    (tmp_path / "table").mkdir()
    for i in range(2):
        table.iloc[40_000 * i : 40_000 * (i + 1)].to_parquet(tmp_path / f"table/{i}.parquet", index=False)
    grid = f"data.path='{tmp_path / 'table'}'", "split=all_rows", "train.l2=0.01,0.1"
    found = sweep(tmp_path / "ray", *grid, "engine=ray", env=cluster[0])
    assert_same(found, sweep(tmp_path / "local", *grid))
    assert b'"shop=S7999"' in next((tmp_path / "ray").rglob("weights.json")).read_bytes()


def test_a_partitioned_folder_has_the_local_engines_rows_and_columns(cluster, tmp_path):
    write_shards(tmp_path / "flat")
    pd.read_parquet(tmp_path / "flat").to_parquet(tmp_path / "table", partition_cols=["kind"])
    shutil.copytree(tmp_path / "flat", tmp_path / "table/_temporary")
    grid = f"data.path='{tmp_path / 'table'}'", "split=all_rows", "data.target=amount,kind", *FIXED
    assert_same(sweep(tmp_path / "ray", *grid, "engine=ray", env=cluster[0]), sweep(tmp_path / "local", *grid))


def test_the_split_is_the_same_on_a_local_cluster_and_with_other_files(cluster, tmp_path):
    found = sweep(tmp_path / "two", write_shards(tmp_path / "a", files=2), "engine=ray", "train.l2=0,1", env=cluster[0])
    assert_same(found, sweep(tmp_path / "own", write_shards(tmp_path / "b", files=5), "engine=ray", "train.l2=0,1"))
    assert found["l2=0.0"]["test_r2"] > 0.5
    assert len(shell(tmp_path / "two", "gradsweep", "predict", tmp_path / "b").frame) == 6000


def private_bytes(process):
    """Without the object store, which is shared and has its own limit."""
    memory = process.memory_info()
    return memory.rss - memory.shared


@pytest.mark.skipif(sys.platform != "linux", reason="it reads Linux's memory figures")
def test_a_table_several_times_larger_than_any_process(cluster, tmp_path):
    allowed, random, files, rows = 500e6, np.random.default_rng(0), 20, 250_000
    (tmp_path / "table").mkdir()
    x = random.integers(-99, 99, (rows, 40), np.int8)
    for i in range(files):  # as numbers to train on, 1.6 GB
        pd.DataFrame(x).add_prefix("x").assign(y=2.0 * x[:, 0] + i + random.normal(size=rows)).to_parquet(
            tmp_path / f"table/{i}.parquet"
        )
    assert files * rows * 41 * 8 > 3 * allowed
    command = [BIN / "gradsweep", "run", "data.path=table", "engine=ray"]
    driver, peak = psutil.Popen(command, cwd=tmp_path, env=environment(**cluster[0])), 0
    while driver.poll() is None:
        for process in [driver, *(child for node in cluster[1] for child in psutil.Process(node).children(True))]:
            try:
                peak = max(peak, private_bytes(process))
            except psutil.NoSuchProcess:
                continue
        time.sleep(0.1)
    assert driver.returncode == 0
    assert peak < allowed
    (weights,) = (json.loads(path.read_bytes())["y"] for path in tmp_path.rglob("weights.json"))
    assert (weights["intercept"], weights["weights"]["x0"]) == approx((9.5, 2), abs=0.02)


def test_an_unreachable_cluster_is_a_quick_clear_error(tmp_path):
    address = f"127.0.0.1:{servers.free_port()}"
    error = shell(tmp_path, "gradsweep", "run", "engine=ray", status=2, env={"RAY_ADDRESS": address}, timeout=30).err
    assert error.startswith(f"The Ray cluster at {address} can't be reached")


def test_without_the_engine_ray_is_never_imported(tmp_path):
    code = "import sys, gradsweep.cli.main as m; m.dispatch(['run', '-m', 'train.l2=0,1']); print(*sys.modules)"
    assert "ray" not in shell(tmp_path, "python", "-c", code).out.split()


def test_killing_a_worker_in_mid_sweep_loses_no_run_and_duplicates_none(cluster, tmp_path):
    """Last, since it takes a node from the cluster."""
    env, (victim, _) = cluster
    grid = "data=breast_cancer", "train.seed=range(256)", "train.init=normal", "train.tolerance=0", "train.optimizer=gd"
    process = subprocess.Popen(
        [BIN / "gradsweep", "run", "-m", *grid, "engine=ray"], cwd=tmp_path, env=environment(**env)
    )
    while not list(tmp_path.glob("mlruns/1/*/artifacts")):
        assert process.poll() is None
        time.sleep(0.02)
    servers.kill_tree(victim)
    assert len(list(tmp_path.glob("mlruns/1/*/artifacts"))) < 200
    assert process.wait() == 0
    rows = shell(tmp_path, "gradsweep", "runs", "--all", "--format", "json").json
    assert sorted(row["train.seed"] for row in rows) == list(range(256))
