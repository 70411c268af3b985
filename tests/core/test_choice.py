import functools

import pytest

from gradsweep.core import choice
from gradsweep.core.choice import Workload, attempt, choose
from gradsweep.core.device import CPU, GPU
from gradsweep.core.hyperparameters import Hyperparameters
from gradsweep.errors import InputError, TrainingError
from problems import family

HUGE = Workload(multiply_adds=1e18)


@pytest.fixture
def machine(monkeypatch):
    """One with 16 cores, whose GPU no process has opened."""

    def describe(driver, cupy):
        monkeypatch.setattr(choice, "_driver_version", lambda: driver)
        monkeypatch.setattr(choice.importlib.util, "find_spec", lambda name: cupy)
        monkeypatch.setattr(choice.os, "cpu_count", lambda: 16)
        monkeypatch.setattr(choice, "_obstacle", functools.cache(str if cupy else choice._obstacle.__wrapped__))

    return describe


def test_asking_for_a_gpu_that_is_not_there_is_a_clear_error(machine):
    machine(driver=None, cupy=False)
    with pytest.raises(InputError, match=r"no NVIDIA GPU was found. Or use device=cpu"):
        choose("gpu", HUGE)
    assert choose("auto", HUGE) == CPU


def test_a_gpu_without_cupy_is_pointed_out_with_the_command_for_its_driver(machine):
    machine(driver=13, cupy=False)
    assert "uv sync --extra cuda13" in choose("auto", HUGE).note


@pytest.mark.parametrize(
    ("rows", "classes", "runs", "expected"),
    [(1000, 2, 64, "cpu"), (10**6, 2, 1, "cpu"), (10**6, 0, 64, "cpu"), (10**6, 2, 64, "gpu")],
)
def test_auto_takes_the_gpu_only_for_a_job_that_repays_starting_it(machine, rows, classes, runs, expected):
    machine(driver=12, cupy=True)
    device = choose(
        "auto",
        Workload.of(rows, 128, family("logistic" if classes else "linear"), [Hyperparameters("nesterov")] * runs),
    )
    assert device.name == expected
    assert ("device=gpu" in device.note) == (expected == "cpu")


def test_a_gpu_that_is_already_started_takes_smaller_jobs(machine):
    machine(driver=12, cupy=True)
    job = Workload.of(10**5, 128, family("logistic"), [Hyperparameters("nesterov")] * 16)
    assert [choose(requested, job).name for requested in ("auto", "gpu", "auto")] == ["cpu", "gpu", "gpu"]


def test_a_fault_in_the_users_settings_is_not_blamed_on_the_gpu():
    tried = []

    def work(device):
        tried.append(device)
        raise TrainingError("diverged")

    with pytest.raises(TrainingError):
        attempt("auto", GPU, work)
    assert tried == [GPU]
