"""Every solver on every family, against independent solvers and the conditions for an optimum."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from sklearn.linear_model import ElasticNet, LogisticRegression, QuantileRegressor, TweedieRegressor

from gradsweep.core import automatic
from gradsweep.core.design.dataset import Dataset
from gradsweep.core.design.dense import Dense
from gradsweep.core.fit import check, fit
from gradsweep.core.hyperparameters import Hyperparameters
from gradsweep.core.objective import Objective
from gradsweep.errors import InputError
from problems import MODELS, SHAPES, family, model_cost, rows_for

SMOOTH = [model for model in MODELS if model != "quantile"]


def peer_cost(model, rows, peer, l1=0.0, l2=0.0):
    peer.fit(rows.x, rows.y, sample_weight=rows.weights)
    return model_cost(model, rows, np.column_stack([np.atleast_2d(peer.coef_), peer.intercept_]), l1, l2)


@pytest.mark.parametrize("optimizer", ["auto", "lbfgs", "newton", "nesterov", "momentum", "gd"])
@pytest.mark.parametrize("model", SMOOTH)
def test_the_elastic_net_ends_where_no_weight_can_gain_and_has_exact_zeros(model, optimizer):
    objective = Objective(rows_for(model, features=8, weighted=True), family(model))
    l1, l2 = 0.7 * automatic.largest_l1(objective), 0.01
    (found,) = fit(objective, [Hyperparameters(optimizer, l1=l1, l2=l2, iterations=30_000)])
    weights, gradient = found.weights[:, :-1], objective.loss(found.weights.reshape(1, -1))[1].reshape(-1, 9)
    assert found.outcome == "converged"
    assert 0 < np.count_nonzero(weights) < weights.size
    pull = -gradient[:, :-1] - l2 * weights
    np.testing.assert_allclose(pull[weights != 0], l1 * np.sign(weights[weights != 0]), atol=1e-5)
    assert abs(pull[weights == 0]).max() <= l1 and abs(gradient[:, -1]).max() < 1e-5
    assert found.costs[-1] == approx(model_cost(model, objective.rows, found.weights, l1, l2), rel=1e-12)


@pytest.mark.parametrize("model", [model for model in SMOOTH if model != "huber"])
def test_the_largest_l1_is_where_the_last_weight_goes(model):
    objective = Objective(rows_for(model, weighted=True), family(model))
    top = automatic.largest_l1(objective)
    below, above = fit(objective, [Hyperparameters("fastest", l1=top * share) for share in (0.99, 1.001)])
    assert below.weights[:, :-1].any() and not above.weights[:, :-1].any()


@pytest.mark.parametrize("optimizer", ["gd", "momentum", "nesterov", "adam"])
@pytest.mark.parametrize("model", MODELS)
def test_the_automatic_rate_descends_on_every_family_from_any_start(model, optimizer):
    objective = Objective(rows_for(model, weighted=True), family(model))
    runs = [Hyperparameters(optimizer, l1=0.01, iterations=300, init=init) for init in ("zeros", "normal", -3.0)]
    for found in fit(objective, runs):
        assert found.outcome != "diverged" and found.costs[-1] < found.costs[0]


@pytest.mark.parametrize("model", MODELS)
def test_a_run_among_other_penalties_equals_that_run_alone(model):
    objective = Objective(rows_for(model), family(model))
    runs = [
        Hyperparameters(optimizer, l1=l1, l2=l2, iterations=iterations)
        for optimizer, iterations in (("fastest", 10_000), ("nesterov", 20), ("adam", 20))
        for l1, l2 in ((0, 0), (0.05, 0), (0.1, 0), (0.05, 0.1))
    ]
    together = fit(objective, runs)
    assert len({found.costs[-1] for found in together}) == len(runs)
    for run, found in zip(runs, together, strict=True):
        np.testing.assert_allclose(
            found.costs, fit(objective, [run])[0].costs, rtol=1e-7 if model == "quantile" else 1e-10
        )


awkward = given(
    st.integers(0, 10**6),
    st.sampled_from([(25, 40), (60, 3), (400, 12)]),
    st.booleans(),
    st.sampled_from([0, 0.001, 0.1]),
)
quick = settings(max_examples=12, deadline=None, derandomize=True, database=None)


def awkward_rows(model, seed, shape, is_collinear):
    """With unlike scales and centres, and perhaps a column that repeats another and one that is constant."""
    rows, random = rows_for(model, *shape, weighted=True, seed=seed), np.random.default_rng(seed)
    x = rows.x * 10.0 ** random.uniform(-1, 2, shape[1]) + 10 * random.normal(size=shape[1])
    return replace(
        rows, design=Dense(np.column_stack([x, x[:, 0], np.ones(len(x))]) if is_collinear else x), offset=None
    )


@quick
@awkward
def test_a_quantile_fit_has_the_cost_of_a_linear_programs(seed, shape, is_collinear, l1):
    rows = awkward_rows("quantile", seed, shape, is_collinear)
    rows = replace(rows, y=rows.y.round()) if seed % 2 else rows  # ties
    objective = Objective(rows, family("quantile"))
    (found,) = fit(objective, [Hyperparameters(l1=l1)])
    lowest = peer_cost("quantile", rows, QuantileRegressor(quantile=SHAPES["quantile"], alpha=l1), l1)
    assert (found.outcome, found.costs[-1]) == ("converged", approx(lowest, rel=1e-6, abs=1e-9 * objective.baseline))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@quick
@awkward
def test_a_lasso_is_no_worse_than_scikit_learns(seed, shape, is_collinear, l1):
    l1 += 1e-4
    for model in ("linear", "softmax"):
        rows = awkward_rows(model, seed, shape, is_collinear)
        peer = ElasticNet(l1, l1_ratio=1, tol=1e-12, max_iter=20_000)
        if model == "softmax":
            peer = LogisticRegression(
                C=1 / (l1 * rows.total_weight), l1_ratio=1, solver="saga", max_iter=300, random_state=0
            )
        if model == "linear" or len(set(rows.y)) == 3:
            (found,) = fit(Objective(rows, family(model)), [Hyperparameters(l1=l1)])
            assert found.outcome == "converged" and found.costs[-1] <= peer_cost(model, rows, peer, l1) * (1 + 1e-8)


@pytest.mark.parametrize("size", [1e-9, 1, 1e9])
@pytest.mark.parametrize(("model", "power"), [("poisson", 1), ("gamma", 2), ("tweedie", SHAPES["power"])])
def test_a_log_link_reaches_scikit_learns_weights_whatever_the_targets_size(model, power, size):
    rows = rows_for(model)
    peer = TweedieRegressor(power=power, link="log", alpha=0, solver="newton-cholesky", tol=1e-12).fit(rows.x, rows.y)
    objective = Objective(replace(rows, y=rows.y * size), family(model))
    for found in fit(objective, [Hyperparameters(), Hyperparameters("lbfgs", init=3.0), Hyperparameters("newton")]):
        assert found.outcome == "converged"
        np.testing.assert_allclose(found.weights[0], [*peer.coef_, peer.intercept_ + np.log(size)], atol=1e-5)


def test_hubers_delta_follows_the_noise_and_not_the_signal_or_the_outliers():
    random = np.random.default_rng(0)
    x = random.normal(size=(2000, 2))
    y = x @ [500, -300] + 2 * random.normal(size=2000) + 1e5 * (np.arange(2000) < 40)
    assert automatic.huber_delta(Dataset(Dense(x), y), True) == approx(1.345 * 2, rel=0.1)


@pytest.mark.parametrize(("model", "l1", "why"), [("linear", 1, "train.l1"), ("poisson", 0, "least squares only")])
def test_an_impossible_pair_is_refused(model, l1, why):
    with pytest.raises(InputError, match=f"train.optimizer=exact .*{why}"):
        check(Hyperparameters("exact", l1=l1), family(model), 4, True)
