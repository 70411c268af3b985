import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gradsweep.core.design.dense import Dense
from gradsweep.core.fit import fit
from gradsweep.core.hyperparameters import Hyperparameters
from problems import objective_of, plain_loss, problem


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.integers(1, 3000), st.integers(1, 9), st.sampled_from([2, 3, 40, 100]), st.integers(1, 70))
def test_the_kernel_agrees_with_the_plain_loss_at_any_shape(rows, features, classes, runs):
    x, y = problem(classes, rows, features)
    kernel = objective_of(x, y, classes)
    weights = np.random.default_rng(2).normal(size=(runs, kernel.parameters)) * (np.arange(runs) % 3)[:, None]
    for found, expected in zip(kernel.loss(weights), plain_loss(x, y, classes, weights), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-11, atol=1e-13)


@pytest.mark.parametrize("precision", ["float64", "float32"])
@pytest.mark.parametrize(
    ("classes", "weights", "expected"), [(2, [1000, 0], 500), (3, [1000, 0, 0, 0, -1000, 0], 1000)]
)
def test_logits_of_a_thousand_give_finite_costs(classes, weights, expected, precision):
    x, y = np.array([[1.0], [-1], [1], [-1]]), np.array([1, 1, 0, 0])
    cost, gradient = objective_of(x, y, classes, precision=precision).loss(np.array([weights], float))
    assert cost[0] == pytest.approx(expected)
    assert np.isfinite(gradient).all()


def test_the_least_squares_cost_does_not_cancel_near_a_perfect_fit():
    x, _ = problem(0, rows=20_000)
    y = 1e6 * x.sum(axis=1) + 1e-4 * np.random.default_rng(3).normal(size=len(x))
    cost, _ = objective_of(x, y, intercept=False).loss(np.full((1, 5), 1e6))
    assert cost[0] == pytest.approx(((y - 1e6 * x.sum(axis=1)) ** 2).mean() / 2, rel=1e-4)


@pytest.mark.parametrize("extra", ["independent", "duplicate", "nearly", "zero"])
def test_the_triangle_has_the_gram_matrix_of_the_rows(extra):
    x, y = problem(0, rows=9000)
    x[:, 0] = {"independent": x[:, 0], "duplicate": x[:, 1], "nearly": x[:, 1] + 1e-9 * x[:, 0], "zero": 0}[extra]
    upper, rows = Dense(x).triangle(True, None, y), np.column_stack([np.ones(len(x)), x, y])
    np.testing.assert_allclose(upper.T @ upper, rows.T @ rows, rtol=1e-10, atol=1e-8)
    assert not np.tril(upper, -1).any()
    smallest = np.linalg.svd(rows, compute_uv=False)[-1]
    assert np.linalg.svd(upper, compute_uv=False)[-1] == pytest.approx(smallest, rel=1e-4, abs=1e-11)


@pytest.mark.parametrize("seed", range(5))
def test_a_constant_or_repeated_column_of_a_long_table_changes_no_prediction(seed):
    x, y = problem(0, rows=9000, seed=seed)
    x[:, 1] = x[:, 0] + 0.02 * x[:, 1]
    wider = np.column_stack([x, np.full(9000, 0.7), x[:, 2] - x[:, 3]])
    plain, found = (fit(objective_of(each, y), [Hyperparameters("exact")])[0].weights[0] for each in (x, wider))
    assert found[5] == 0
    np.testing.assert_allclose(wider @ found[:-1] + found[-1], x @ plain[:-1] + plain[-1], atol=1e-8)


def test_memory_does_not_grow_with_rows_times_runs():
    x, y = problem(2, rows=100_000)
    objective = objective_of(x, y, 2)
    objective.loss(np.zeros((1, 6)))
    tracemalloc.start()
    objective.loss(np.zeros((512, 6)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100_000 * 512 * 8 / 200
