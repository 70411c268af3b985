import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

from gradsweep.core import fit as core
from gradsweep.core.batch import Batch
from gradsweep.core.fit import fit
from gradsweep.core.hyperparameters import Hyperparameters
from gradsweep.core.solvers.rated import Rated
from gradsweep.errors import InputError
from problems import objective_of, plain_cost, problem

OPTIMIZERS = ["gd", "momentum", "nesterov", "adam", "lbfgs", "newton"]


def reference(x, y, classes, l2):
    if classes:
        model = LogisticRegression(C=1 / (l2 * len(y)), solver="newton-cholesky", tol=1e-12).fit(x, y)
    else:
        model = Ridge(l2 * len(y)).fit(x, y)
    return np.column_stack([np.atleast_2d(model.coef_), model.intercept_])


@pytest.mark.parametrize(("classes", "optimizer"), [(c, o) for c in (0, 2, 3) for o in OPTIMIZERS] + [(0, "exact")])
def test_every_optimizer_reaches_scikit_learns_optimum(classes, optimizer):
    x, y = problem(classes)
    settings = [Hyperparameters(optimizer, 0.01 if optimizer == "adam" else None, l2) for l2 in (0.01, 0.3)]
    for setting, found in zip(settings, fit(objective_of(x, y, classes), settings), strict=True):
        expected = reference(x, y, classes, setting.l2)
        assert found.outcome == "converged"
        shift = found.weights.mean(axis=0) * (classes > 2)  # softmax is the same with any shift of every class
        np.testing.assert_allclose(found.weights - shift, expected, atol=1e-4)
        assert found.costs[-1] == pytest.approx(plain_cost(x, y, classes, found.weights, setting.l2), rel=1e-12)


def test_gd_momentum_and_adam_take_their_textbook_steps():
    objective = objective_of(np.array([[1.0], [-1.0]]), np.array([3.0, -3.0]), intercept=False)  # J = ½(w − 3)²

    def path(optimizer):
        return fit(objective, [Hyperparameters(optimizer, 0.1, iterations=2, tolerance=0)])[0].path[:, 0, 0]

    np.testing.assert_allclose(path("gd"), [0, 0.3, 0.57])
    np.testing.assert_allclose(path("momentum"), [0, 0.3, 0.3 + 0.1 * (0.9 * 3 + 2.7)])
    np.testing.assert_allclose(path("adam"), [0, 0.1, 0.1 + 0.1 * (0.56 / 0.19) / (0.017401 / 0.001999) ** 0.5])


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_a_run_in_a_mixed_batch_equals_that_run_alone(classes):
    objective = objective_of(*problem(classes), classes)
    settings = [
        Hyperparameters(optimizer, rate, l2, iterations, tolerance, init, seed=4)
        for optimizer in OPTIMIZERS
        for rate, l2, init in ((0.01, 0.0, "normal"), (0.1, 0.1, 2.0), (1e6, 0.1, "uniform"))
        for iterations, tolerance in ((0, 0), (7, 0), (130, 0), (130, 1e-3))
    ]
    for setting, together in zip(settings, fit(objective, settings), strict=True):
        (alone,) = fit(objective, [setting])
        assert together.outcome == alone.outcome
        if alone.outcome != "diverged":
            np.testing.assert_allclose(together.costs, alone.costs, rtol=1e-9)
            np.testing.assert_allclose(
                together.path, alone.path, rtol=1e-9, atol=1e-6 if setting.optimizer in ("lbfgs", "newton") else 1e-12
            )


def counting(objective):
    widths, loss = [], objective.loss
    objective.loss = lambda weights: (widths.append(len(weights)), loss(weights))[1]
    return widths


def test_runs_that_differ_only_in_iterations_share_a_trajectory_and_finished_ones_leave():
    objective = objective_of(*problem(0))
    widths = counting(objective)
    settings = [Hyperparameters("gd", rate, 0.0, n, 0) for rate, n in ((0.1, 10), (0.1, 50), (0.1, 1000), (0.2, 100))]
    assert [len(each.costs) - 1 for each in fit(objective, settings)] == [10, 50, 1000, 100]
    assert (max(widths), widths.count(2)) == (2, 101)


def test_a_short_run_that_is_plainly_not_at_the_optimum_does_not_search_for_it():
    objective = objective_of(*problem(2), 2)
    widths = counting(objective)
    (found,) = fit(objective, [Hyperparameters("gd", iterations=1)])
    assert (found.outcome, len(widths)) == ("stopped", 3)
    (found,) = fit(
        objective, [Hyperparameters("gd", l2=50.0, iterations=99, init=tuple(reference(*problem(2), 2, 50)[0]))]
    )
    assert (found.outcome, len(found.costs)) == ("converged", 1)


def test_any_field_of_a_batch_but_those_that_end_a_run_gives_it_a_trajectory_of_its_own():
    batch = Batch(np.zeros((1, 2)), *np.ones((len(Batch._fields) - 1, 1)))
    counts = {name: len(batch.twice(**{name: field + 1}).trajectories()[0]) for name, field in batch._asdict().items()}
    assert [name for name, count in counts.items() if count == 1] == ["budget", "tolerance"]


def test_batches_are_cut_to_fit_memory_without_changing_a_result(monkeypatch):
    objective, settings = objective_of(*problem(0)), [Hyperparameters("nesterov", l2=l2 / 10) for l2 in range(9)]
    whole = fit(objective, settings)
    monkeypatch.setattr(core, "BATCH_BYTES", 250_000)
    assert max(map(len, core.batches(settings, objective.parameters))) == 2
    for a, b in zip(whole, fit(objective, settings), strict=True):
        np.testing.assert_allclose(a.costs, b.costs, rtol=1e-12)


def test_the_length_of_a_block_changes_no_result(monkeypatch):
    objective, settings = (
        objective_of(*problem(0)),
        [Hyperparameters("nesterov", learning_rate=rate) for rate in (0.01, 0.1, 0.9, 1e200)],
    )
    usual = fit(objective, settings)
    monkeypatch.setattr(Rated, "block_length", lambda *_: 1)
    for a, b in zip(usual, fit(objective, settings), strict=True):
        assert a.outcome == b.outcome
        np.testing.assert_allclose(a.path, b.path, rtol=1e-9)


@pytest.mark.parametrize(("optimizer", "limit"), [("gd", 2), ("momentum", 3.8), ("nesterov", 4 / 3)])
def test_the_stated_limit_is_where_least_squares_diverges(optimizer, limit):
    x, y = problem(0)
    rows = np.column_stack([x, np.ones(len(x))])
    limit /= np.linalg.eigvalsh(rows.T @ rows / len(x))[-1]
    below, above = fit(objective_of(x, y), [Hyperparameters(optimizer, limit * f, tolerance=0) for f in (0.98, 1.02)])
    assert (below.outcome, above.outcome) == ("converged", "diverged")
    assert above.stable_rate == pytest.approx(limit)
    assert len(above.costs) < 2000


@pytest.mark.parametrize("classes", [0, 2])
@pytest.mark.parametrize("rate", [1e3, 1e150, 1e308])
def test_a_diverged_run_stops_early_and_keeps_its_finite_history(classes, rate):
    (found,) = fit(objective_of(*problem(classes), classes), [Hyperparameters("gd", rate)])
    assert found.outcome == "diverged"
    assert len(found.costs) < 1500
    assert np.isfinite(found.costs).all()
    assert np.isfinite(found.path).all()


def test_a_run_that_barely_moves_is_stopped_and_knows_its_gap():
    x, y = problem(0)
    (found,) = fit(objective_of(x, y), [Hyperparameters("nesterov", learning_rate=1e-12, iterations=100)])
    lowest = plain_cost(x, y, 0, reference(x, y, 0, 0))
    assert found.outcome == "stopped"
    assert found.gap == pytest.approx((found.costs[-1] - lowest) / (y.var() / 2))


def test_a_long_path_is_thinned_but_keeps_its_first_steps_and_its_last():
    (found,) = fit(objective_of(*problem(0)), [Hyperparameters("gd", 1e-5, iterations=100_000, tolerance=0)])
    assert len(found.costs) == 100_001
    assert (len(found.steps), list(found.steps[:50]), found.steps[-1]) == (200, list(range(50)), 100_000)
    x, y = problem(0)
    assert plain_cost(x, y, 0, found.path[150]) == pytest.approx(found.costs[found.steps[150]])


def test_starts_are_as_stated_and_seed_zero_is_a_seed():
    objective = objective_of(*problem(0, features=2))

    def start(init, seed=0):
        return fit(objective, [Hyperparameters("nesterov", init=init, seed=seed, iterations=0)])[0].path[0, 0].tolist()

    assert (start("zeros"), start(-2.0), start((1.0, 2.0, 3.0))) == ([0, 0, 0], [-2, -2, -2], [1, 2, 3])
    assert start("normal") == start("normal") != start("normal", 1)
    assert all(-1 <= weight <= 1 for weight in start("uniform"))
    with pytest.raises(InputError, match="needs 3"):
        start((1.0,))


@pytest.mark.parametrize("l2", [0.0, 1e-3])
def test_lbfgs_needs_no_scaling_and_survives_a_bad_start(l2):
    x, y = problem(2)
    stretched = objective_of(x * [1e-3, 1, 1e3, 1e6, 1] + [0, 0, 0, 0, 1e4], y, 2)
    near, far = fit(stretched, [Hyperparameters("lbfgs", l2=l2), Hyperparameters("lbfgs", l2=l2, init=1.0)])
    assert near.outcome == far.outcome == "converged"
    assert far.costs[-1] == pytest.approx(near.costs[-1], rel=1e-9)
    if not l2:
        assert near.costs[-1] == pytest.approx(plain_cost(x, y, 2, reference(x, y, 2, 1e-14)), rel=1e-9)
