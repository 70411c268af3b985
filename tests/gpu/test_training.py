"""Whole fits on the GPU: their results, launches, waits and failures."""

import numpy as np
import pytest

from gradsweep.core import choice
from gradsweep.core.batch import Batch
from gradsweep.core.device import CPU, GPU, fused
from gradsweep.core.fit import fit
from gradsweep.core.hyperparameters import Hyperparameters
from gradsweep.core.loop import descend
from gradsweep.core.objective import Objective
from gradsweep.core.solvers import solver_named
from gradsweep.errors import InputError
from problems import family, objective_of, problem, rows_for

OPTIMIZERS = ["gd", "momentum", "nesterov", "adam", "lbfgs"]
SETTINGS = [
    Hyperparameters(optimizer, rate, l2, iterations, 0, "normal")
    for optimizer in OPTIMIZERS
    for rate, l2, iterations in ((0.05, 0.0, 5), (0.02, 0.1, 40))
] + [Hyperparameters("nesterov", l2=0.1), Hyperparameters("lbfgs", l2=0.1), Hyperparameters("gd", 1e9, iterations=40)]


@pytest.mark.parametrize(
    ("classes", "precision"), [(0, "float64"), (2, "float64"), (2, "float32"), (3, "float64"), (3, "float32")]
)
def test_every_optimizer_gives_the_cpus_costs_at_every_step(classes, precision):
    x, y = problem(classes, rows=200)
    found, expected = (
        fit(objective_of(x, y, classes, precision=precision, balanced=bool(classes), device=each), SETTINGS)
        for each in (GPU, CPU)
    )
    assert [each.outcome for each in found] == [each.outcome for each in expected]
    for a, b in zip(found[:-1], expected[:-1], strict=True):
        steps = min(len(a.costs), len(b.costs))
        np.testing.assert_allclose(a.costs[:steps], b.costs[:steps], rtol=1e-9 if precision == "float64" else 1e-4)
        np.testing.assert_allclose(a.weights, b.weights, atol=1e-5 if precision == "float64" else 2e-3)


@pytest.mark.parametrize("model", ["linear", "softmax", "poisson", "huber", "quantile"])
def test_every_solver_gives_the_cpus_result_with_weights_and_the_elastic_net(model):
    rows = rows_for(model, rows=60, features=3, weighted=True)
    names = ["fastest"] if model == "quantile" else [*OPTIMIZERS, "newton"]
    runs = [Hyperparameters(name, l1=0.1, l2=0.01, iterations=3 if model == "quantile" else 8) for name in names]
    found, expected = (fit(Objective(rows.on(each, "float64"), family(model)), runs) for each in (GPU, CPU))
    for a, b in zip(found, expected, strict=True):
        np.testing.assert_allclose(a.costs, b.costs, rtol=1e-9)
        np.testing.assert_array_equal(a.weights == 0, b.weights == 0)


@pytest.mark.parametrize("duplicate", [False, True], ids=["gram", "qr"])
def test_the_exact_solution_is_numpys(duplicate):
    x, y = problem(0, rows=5000)
    x[:, 0] = x[:, 1] if duplicate else x[:, 0]
    (found,) = fit(objective_of(x, y, device=GPU), [Hyperparameters("exact")])
    expected = np.linalg.lstsq(np.column_stack([x, np.ones(len(x))]), y)[0]
    np.testing.assert_allclose(found.weights[0], expected, rtol=1e-9)


@pytest.mark.parametrize("width", [1, 33, 2500])
def test_a_fused_formula_gives_numpys_result_at_any_width(width):
    @fused
    def formula(pair, shared, each, constant):
        a, b = pair
        size = np.vecdot(a, a - shared)
        scaled = np.where((size > each)[:, None], a / np.sqrt(np.square(size))[:, None], b * constant)
        return (scaled, a), np.vecdot(scaled, b) ** 2

    a, b = np.random.default_rng(0).normal(size=(2, 3, width))
    shared, each = b[:1] / 9, np.array([-np.inf, 0, np.inf])
    (scaled, same), square = formula((GPU.put(a), GPU.put(b).copy("F")), GPU.put(shared), GPU.put(each), 2)
    expected = formula((a, b), shared, each, 2)
    np.testing.assert_allclose(scaled.get(), expected[0][0], rtol=1e-12)
    np.testing.assert_allclose(square.get(), expected[1], rtol=1e-10)
    np.testing.assert_array_equal(same.get(), a)


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_a_step_takes_few_launches_and_no_copy(emulation, classes, name):
    objective = objective_of(*problem(classes, rows=100), classes, device=GPU)
    zeros, each = np.zeros((2, objective.parameters)), np.ones(2, int)
    l1 = np.array([0, 0 if name == "lbfgs" else 0.01])
    batch, starts = Batch(zeros, 0.01 * each, l1, np.array([0, 0.1]), 4 * each, 1e-14 * each), []
    objective.loss, loss = lambda weights: (starts.append(len(emulation.log)), loss(weights))[1], objective.loss
    descend(objective, solver_named(name), batch, optimum=zeros + 1)
    step = [event[0] for event in emulation.log[starts[2] : starts[3]]]
    assert 3 < len(step) <= (25 if name == "lbfgs" else 10)
    assert "memcpy" not in step


def test_a_gpu_that_runs_out_of_memory_hands_over_to_the_cpu(cupy):
    x, y = problem(2, rows=5000)
    pool = cupy.get_default_memory_pool()
    pool.free_all_blocks()

    def train(device):
        return device, fit(objective_of(x, y, 2, device=device), [Hyperparameters("lbfgs")])[0]

    pool.set_limit(x.nbytes // 2)
    try:
        device, found = choice.attempt("auto", GPU, train)
        with pytest.raises(InputError, match="device=gpu can't run: it has too little free memory"):
            choice.attempt("gpu", GPU, train)
    finally:
        pool.set_limit(0)
    assert (device.name, found.outcome) == ("cpu", "converged")
    assert "too little free memory" in device.note


@pytest.mark.parametrize(
    ("fault", "reason"), [(OSError("libnvrtc.so.12: cannot open"), "libnvrtc"), (None, "test sum wrong")]
)
def test_a_gpu_that_fails_its_check_is_not_used(cupy, monkeypatch, fault, reason):
    from gradsweep.core.backends.cuda import card

    def broken(a, b):
        if fault:
            raise fault
        return cupy.zeros(2)

    monkeypatch.setattr(card, "dot", broken)
    monkeypatch.setattr(choice, "_driver_version", lambda: 12)
    monkeypatch.setattr(choice, "_obstacle", choice.functools.cache(choice._obstacle.__wrapped__))
    device = choice.choose("auto", choice.Workload(multiply_adds=1e18))
    assert not device.is_gpu
    assert reason in device.note and "uv sync --extra cuda12" in device.note
    with pytest.raises(InputError, match=reason):
        choice.choose("gpu", choice.Workload())
