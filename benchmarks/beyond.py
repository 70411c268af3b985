"""Beyond one machine: tracking over HTTP, and sweeps and sharded steps on Ray. Every server is on loopback."""

import os
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import servers
from commands import HEADER, our_sweep, row, their_sweep, timed, write_table
from measure import SHARED, alone, best_of, show, table


def over_http() -> None:
    if not (servers.postgres_programs() and SHARED.is_dir()):
        print("Not measured: it needs PostgreSQL, and the yardstick in ../shared.")
        return
    with (
        tempfile.TemporaryDirectory() as folder,
        servers.postgres() as database,
        servers.mlflow(folder, "server", "--backend-store-uri", database, workers=4) as (url, _),  # its default
    ):
        path = write_table(folder, (36, 4), "linear")
        ours = timed(our_sweep(path, 1000), MLFLOW_TRACKING_URI=url)
        theirs = timed(their_sweep(path, 1000, "linear"), MLFLOW_TRACKING_URI=url)
        show(HEADER, [row("1,000 runs over HTTP, on PostgreSQL", ours, "yardstick", theirs)])


def _step(folder: str, cluster: dict[str, str]) -> list[list]:
    """What one pass over the shards costs."""
    from gradsweep.settings import DEFAULTS, update
    from gradsweep.stages.train import objective
    from gradsweep.sweep.plan import plan
    from gradsweep.workspace.project import Project

    os.environ.update(cluster)
    chosen = {"data.path": folder, "engine": "ray", "split.test_size": 0, "split.validation_size": 0}
    settings = update(DEFAULTS, chosen)
    prepared = plan([settings], Project(Path(folder)))[0].prepared()
    sharded, train, found = objective(prepared, settings), prepared.parts["train"], []
    for runs in (1, 64):
        weights = np.zeros((runs, sharded.parameters))
        sharded.loss(weights)
        seconds, (cost, gradient) = best_of(lambda weights=weights: sharded.loss(weights), 2)
        moved = weights.nbytes + cost.nbytes + gradient.nbytes
        found.append([f"{train.count:,}", len(train.parts), runs, 1000 * seconds, f"{moved:,}"])
    return found


def on_ray() -> None:
    with tempfile.TemporaryDirectory() as folder:
        sweep = our_sweep(write_table(folder, (100_000, 32), "logistic"), 760)
        times = []
        for workers in (1, 2):
            with servers.ray_cluster(workers) as (cluster, _):
                times.append(timed([*sweep, "engine=ray"], **cluster))
        local = row("760 runs, logistic, 100,000 x 32: two workers", times[1], "the local engine", timed(sweep))
        show(HEADER, [local, row("the same", times[1], "one worker", times[0])])
        print()
        for rows in (1000, 100_000):  # shards so small that only the overhead is left, and full ones
            Path(folder, str(rows)).mkdir()
            x, y = table((rows, 32), "logistic")
            for file in range(20):
                pd.DataFrame(x).add_prefix("x").assign(y=y).to_parquet(Path(folder, str(rows), f"{file}.parquet"))
        with servers.ray_cluster(2, 2**31) as (cluster, _):
            steps = [each for rows in (1000, 100_000) for each in alone(_step, str(Path(folder, str(rows))), cluster)]
        show(["rows, of 32 features", "shards", "runs", "ms a step", "array bytes a shard and step"], steps)
