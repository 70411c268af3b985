"""Both ways of passing over the rows, against the cost and gradient written plainly."""

import sys

import numpy as np
import pytest

from gradsweep.core.device import GPU
from gradsweep.core.objective import Objective
from problems import MODELS, family, objective_of, plain_loss, problem, rows_for

TOLERANCE = {"float64": 1e-12, "float32": 2e-5}


@pytest.fixture
def kernels(monkeypatch):
    """The module that picks a way, made to try one pass on any table, with its verdicts forgotten."""
    from gradsweep.core.backends.cuda import loss

    monkeypatch.setattr(loss, "ONE_PASS_ROWS", 0)
    monkeypatch.setattr(loss, "_verdicts", {})
    return loss


def way(x, y, classes, **options):
    objective = objective_of(x, y, classes, device=GPU, **options)
    return objective._passes.way(objective.family)


@pytest.fixture(params=["General", "OnePass"])
def build(request, kernels, monkeypatch):
    def log_loss(x, y, classes, **options):
        loss = way(x, y, classes, **options)
        assert type(loss).__name__ == request.param
        return loss

    if request.param == "OnePass" and kernels.one_pass.card.capability() < 80:
        pytest.skip("one pass needs compute capability 8.0")
    monkeypatch.setattr(kernels, "_passes_trial", lambda rows, layout: request.param == "OnePass")
    return log_loss


def check(loss, x, y, classes, runs, intercept=True, balanced=False, precision="float64"):
    outputs = 1 if classes == 2 else classes
    weights = np.random.default_rng(1).normal(size=(runs, outputs * (intercept + x.shape[1]))) / x.shape[1] ** 0.5
    found = [each.get() for each in loss(GPU.put(weights))]
    for a, b in zip(found, plain_loss(x, y, classes, weights, intercept, balanced), strict=True):
        np.testing.assert_allclose(a, b, rtol=0, atol=TOLERANCE[precision] * np.abs(b).max())
    return found


@pytest.mark.parametrize("precision", ["float64", "float32"])
@pytest.mark.parametrize(
    ("rows", "features", "classes", "runs", "intercept", "balanced"),
    [
        (301, 128, 2, 70, True, False),
        (1, 1, 2, 1, True, False),
        (130, 67, 3, 23, False, True),
        (97, 22, 10, 7, True, False),
        (150, 5, 2, 3, False, True),
        (64, 96, 40, 2, True, False),
    ],
)
def test_the_cost_and_gradient_are_right_at_any_shape(
    build, rows, features, classes, runs, intercept, balanced, precision
):
    x, y = problem(classes, rows, features)
    options = {"intercept": intercept, "balanced": balanced, "precision": precision}
    check(build(x, y, classes, **options), x, y, classes, runs, **options)


@pytest.mark.parametrize(("weighted", "precision"), [(True, "float64"), (False, "float32")])
@pytest.mark.parametrize("model", [each for each in MODELS if each != "linear"])
def test_every_family_has_the_cpus_cost_and_gradient(build, model, weighted, precision):
    rows = rows_for(model, rows=70, weighted=weighted)
    found, expected = Objective(rows.on(GPU, precision), family(model), True, precision), Objective(rows, family(model))
    weights = np.random.default_rng(1).normal(size=(3, expected.parameters)) / 2
    for a, b in zip(found.loss(GPU.put(weights)), expected.loss(weights), strict=True):
        np.testing.assert_allclose(a.get(), b, rtol=0, atol=TOLERANCE[precision] * np.abs(b).max())


@pytest.mark.parametrize("classes", [2, 3])
def test_blocks_that_take_many_tiles_give_the_same_bits_every_time(build, classes, monkeypatch):
    from gradsweep.core.backends.cuda import card

    monkeypatch.setattr(card, "multiprocessors", lambda: 1)
    x, y = problem(classes, 2500, 9)
    loss = build(x, y, classes)
    first = check(loss, x, y, classes, runs=5)
    if emulation := sys.modules.get("cuda_on_cpu"):
        monkeypatch.setattr(emulation, "REVERSE", 1)  # a missing barrier shows in another order of warps
    for a, b in zip(first, check(loss, x, y, classes, runs=5), strict=True):
        np.testing.assert_array_equal(a, b)


@pytest.mark.parametrize("precision", ["float64", "float32"])
@pytest.mark.parametrize(("classes", "weights", "cost"), [(2, [1000, 0], 500), (3, [1000, 0, 0, 0, -1000, 0], 1000)])
def test_huge_logits_give_finite_costs_and_a_failed_run_spoils_no_other(build, classes, weights, cost, precision):
    x, y = np.array([[1.0], [-1], [1], [-1]]), np.array([1, 1, 0, 0])
    batch = np.array([weights, np.full(len(weights), np.nan), weights])
    costs, gradient = (each.get() for each in build(x, y, classes, precision=precision)(GPU.put(batch)))
    np.testing.assert_allclose(costs, [cost, np.nan, cost], rtol=1e-6)
    assert np.isfinite(gradient[[0, 2]]).all()


def test_rows_that_start_off_a_vectors_boundary_are_read_rightly(build):
    x, y = problem(2, 70, 8)
    shifted = GPU.put(np.append(0, x))[1:].reshape(x.shape)
    check(build(shifted, y, 2), x, y, 2, runs=2)


@pytest.mark.parametrize(("classes", "features", "layout"), [(2, 129, "C"), (130, 3, "C"), (3, 4, "F"), (2, 4, "gaps")])
def test_tables_that_one_pass_cannot_take_go_the_general_way_in_tiles(kernels, classes, features, layout):
    x, y = problem(classes, 700, features)
    held = GPU.put(np.repeat(x, 2, axis=1))[:, ::2] if layout == "gaps" else GPU.put(x).copy(layout)
    loss = way(held, y, classes)
    assert isinstance(loss, kernels.General)
    loss.tile_bytes = 8 * 300 * classes
    check(loss, x, y, classes, runs=3)


@pytest.mark.parametrize("verdict", ["faster", "slower", "wrong"])
def test_one_pass_is_taken_only_if_it_is_right_and_faster(kernels, monkeypatch, verdict):
    single, call = kernels.one_pass.OnePass, kernels.one_pass.OnePass.__call__
    monkeypatch.setattr(kernels, "_seconds", lambda loss, weights: isinstance(loss, single) == (verdict == "slower"))
    if verdict == "wrong":
        monkeypatch.setattr(single, "__call__", lambda self, weights: call(self, weights * (1 + 1e-7)))
    x, y = problem(2, 100)
    assert isinstance(way(x, y, 2), single) == (verdict == "faster")


@pytest.mark.parametrize("kilobytes", [99, 163, 227])  # of GeForce cards, the A100 and the H100
def test_one_pass_fits_the_cards_shared_memory(kernels, monkeypatch, kilobytes):
    from gradsweep.core.backends.cuda import card

    if kilobytes * 1024 > card.shared_bytes():
        pytest.skip("this card has less")
    monkeypatch.setattr(card, "shared_bytes", lambda: kilobytes * 1024)
    monkeypatch.setattr(kernels, "_passes_trial", lambda rows, layout: True)
    x, y = problem(3, 70, 128)
    loss = way(x, y, 3)
    assert loss.shared_bytes * loss.layout.resident < kilobytes * 1024
    check(loss, x, y, 3, runs=2)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("precision", ["float64", "float32"])
def test_a_table_arrives_by_rows_in_the_precision_asked_for(order, precision):
    x = np.asarray(problem(0, 103, 11)[0], order=order)
    held = GPU.table(x, precision)
    assert held.flags.c_contiguous and GPU.table(held, precision) is held
    np.testing.assert_array_equal(held.get(), x.astype(precision), strict=True)
