"""Which tasks ask Ray for a GPU."""

from types import SimpleNamespace

import pandas as pd
import pytest

from gradsweep.cluster import engine
from gradsweep.errors import InputError
from gradsweep.settings import update
from problems import problem
from support import pipeline

LONG = {"train.tolerance": 0, "train.iterations": 100_000}


def claimed(monkeypatch, resources, changes, runs):
    x, y = problem(2, rows=5000, features=50)
    found = pipeline(pd.DataFrame(x).add_prefix("x").assign(y=y), {"train.optimizer": "lbfgs", "device": "cpu"})
    monkeypatch.setattr(engine, "connect", lambda: SimpleNamespace(cluster_resources=lambda: resources))
    return engine._gpus_claimed(found.prepared, [update(found.settings, changes)] * runs, cores=4)


@pytest.mark.parametrize(
    ("gpus", "changes", "runs", "expected"),
    [
        ({"GPU": 1}, {"device": "gpu"}, 1, 1),
        ({"GPU": 1}, {"device": "auto"}, 1, 0),
        ({"GPU": 1}, {"device": "auto", **LONG}, 500, 1),
        ({"GPU": 1}, {"device": "cpu", **LONG}, 500, 0),
        ({}, {"device": "auto", **LONG}, 500, 0),
    ],
)
def test_only_a_task_that_will_use_a_gpu_claims_one(monkeypatch, gpus, changes, runs, expected):
    assert claimed(monkeypatch, {"CPU": 4, **gpus}, changes, runs) == expected


def test_asking_a_cluster_for_a_gpu_that_it_lacks_is_a_clear_error(monkeypatch):
    with pytest.raises(InputError, match="the Ray cluster has no GPU"):
        claimed(monkeypatch, {"CPU": 4}, {"device": "gpu"}, 1)
