"""What many tests need: the public tables, the stages in one call, and the command line."""

import io
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import pytest

ROOT = Path(__file__).resolve().parents[1]
SAMPLE = ROOT / "data/raw/salaries.csv"
BIN = Path(sys.executable).parent
ALL_ROWS = {"split.test_size": 0, "split.validation_size": 0}


def shared(name):
    path = ROOT.parent / "shared/data" / name
    if not path.exists():
        pytest.skip(f"the public table {name} is not in ../shared/data")
    return path


class Outcome(NamedTuple):
    prepared: object
    settings: object
    trained: object
    metrics: dict

    @property
    def fit(self):
        return self.trained.fit

    @property
    def model(self):
        return self.trained.model(self.prepared)

    @property
    def weights(self):
        """By name, in the table's units."""
        preparation = self.prepared.preparation
        values = preparation.in_table_units(self.fit.weights)[0]
        return dict(zip([*preparation.names, "intercept"], values, strict=True))

    @property
    def advice(self):
        from gradsweep.analysis.diagnose import advice
        from gradsweep.analysis.yardsticks import baseline

        return "\n".join(
            advice(self.prepared, self.settings, self.trained, self.metrics, baseline(self.prepared, self.trained))
        )


def pipeline(table, *changes):
    """The six stages on a file or a DataFrame."""
    from gradsweep.settings import DEFAULTS, update
    from gradsweep.stages.load import from_frame
    from gradsweep.sweep.batches import results
    from gradsweep.sweep.plan import plan
    from gradsweep.workspace.project import Project

    is_file = isinstance(table, str | Path)
    settings = update(
        DEFAULTS, {"data.path": str(table) if is_file else "frame"} | {k: v for c in changes for k, v in c.items()}
    )
    groups = plan([settings], Project(ROOT), None if is_file else from_frame(table))
    (((job, trained, metrics),),) = results(groups)
    return Outcome(groups[0].prepared(), job.resolved, trained, metrics)


class Output(NamedTuple):
    out: str
    err: str

    @property
    def frame(self):
        import pandas as pd

        return pd.read_csv(io.StringIO(self.out))

    @property
    def json(self):
        return json.loads(self.out)


class Command:
    def __init__(self, capture):
        self.capture = capture

    def __call__(self, *arguments, status=0):
        from hydra.core.global_hydra import GlobalHydra

        from gradsweep.cli.main import dispatch

        self.capture.readouterr()
        GlobalHydra.instance().clear()
        arguments, found = [str(each) for each in arguments], 0
        with mock.patch.object(sys, "argv", ["gradsweep", *arguments]), mock.patch.dict(os.environ):
            try:
                dispatch(arguments)
            except SystemExit as error:
                found = error.code
        output = Output(*self.capture.readouterr())
        assert found == status, output
        return output


def environment(**changes):
    return os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", "PYTHONDONTWRITEBYTECODE": ""} | changes


def shell(folder, program, *arguments, status=0, env=None, **options):
    """A real process."""
    command = [str(BIN / program) if (BIN / program).exists() else program, *map(str, arguments)]
    done = subprocess.run(
        command, cwd=folder, env=environment(**env or {}), capture_output=True, encoding="utf-8", check=False, **options
    )
    assert done.returncode == status if status is not None else done.returncode, done.stdout + done.stderr
    return Output(done.stdout, done.stderr)


def training_runs(client, view=1):
    runs = client.search_runs([each.experiment_id for each in client.search_experiments()], "", view, 50_000)
    return [run for run in runs if "outcome" in run.data.tags]
