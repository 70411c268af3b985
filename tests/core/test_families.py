"""What every family must do, in NumPy and in the compiled kernel. tests/gpu holds the kernels there to the same."""

from dataclasses import replace

import numpy as np
import pytest
from numba import njit
from pytest import approx
from scipy.optimize import minimize

from gradsweep.core.elementary import exp, log
from gradsweep.core.families.quantile import Quantile
from gradsweep.core.fit import as_weights, fit
from gradsweep.core.hyperparameters import Hyperparameters
from gradsweep.core.objective import Objective
from problems import MODELS, family, model_cost, plain_losses, rows_for

SCALAR = [model for model in MODELS if model != "softmax"]


@pytest.mark.parametrize("model", [*SCALAR, "smoothed"])
def test_the_slope_and_the_curvature_are_the_finite_differences_of_the_loss(model):
    chosen = Quantile(0.8).smoothed(0.5) if model == "smoothed" else family(model)
    y, z = rows_for(model.replace("smoothed", "linear")).y, np.random.default_rng(0).normal(size=300) * 2
    at, above, below = (chosen.terms(z + nudge, y) for nudge in (0, 1e-6, -1e-6))
    np.testing.assert_allclose(at.slope, (above.loss - below.loss) / 2e-6, rtol=1e-6, atol=1e-7)
    np.testing.assert_allclose(at.curvature, (above.slope - below.slope) / 2e-6, rtol=1e-6, atol=1e-7)
    assert np.all(at.curvature <= (chosen.curvature_bound or np.inf))
    if model != "smoothed":
        np.testing.assert_allclose(at.loss, plain_losses(model, z[:, None], y), rtol=1e-10, atol=1e-13)


@pytest.mark.parametrize(("weighted", "intercept"), [(False, True), (True, True), (True, False)])
@pytest.mark.parametrize("model", MODELS)
def test_the_kernel_gives_the_plain_cost_and_its_finite_differences(model, weighted, intercept):
    rows = rows_for(model, weighted=weighted)
    objective = Objective(rows, family(model), intercept)
    at, nudges = (
        np.random.default_rng(1).normal(size=(1, objective.parameters)) / 2,
        1e-7 * np.eye(objective.parameters),
    )

    def plain(points):
        return np.array([model_cost(model, rows, weights) for weights in as_weights(points, objective)])

    cost, gradient = objective.loss(at)
    np.testing.assert_allclose(cost, plain(at), rtol=1e-12)
    np.testing.assert_allclose(gradient[0], (plain(at + nudges) - plain(at - nudges)) / 2e-7, atol=1e-6)
    differences = (objective.loss(at + nudges)[1] - objective.loss(at - nudges)[1]) / 2e-7
    np.testing.assert_allclose(objective.hessian(at[0], np.zeros(4)), differences, atol=1e-6)
    assert objective.baseline == approx(plain(objective.baseline_weights[None])[0])


@pytest.mark.parametrize("model", MODELS)
def test_float32_reaches_nearly_the_same_cost(model):
    rows = rows_for(model, weighted=True)
    double, single = (
        fit(Objective(rows, family(model), True, each), [Hyperparameters()])[0] for each in ("float64", "float32")
    )
    assert (single.outcome, single.costs[-1]) == ("converged", approx(double.costs[-1], rel=1e-4))


@pytest.mark.parametrize("model", [model for model in MODELS if model != "huber"])
def test_the_baseline_is_the_best_intercept(model):
    rows = rows_for(model, weighted=True)
    objective = Objective(rows, family(model))

    def cost(intercepts):
        return model_cost(model, rows, np.column_stack([np.zeros((objective.outputs, 4)), intercepts]))

    assert objective.baseline <= minimize(cost, np.ones(objective.outputs), method="Nelder-Mead").fun + 1e-12


@pytest.mark.parametrize("optimizer", ["auto", "nesterov"])
@pytest.mark.parametrize("model", MODELS)
def test_a_whole_weight_gives_the_fit_of_that_many_copies(model, optimizer):
    rows = rows_for(model, weighted=True)
    copies = replace(rows.take(np.repeat(np.arange(300), rows.weights.astype(int))), weights=None)
    run = Hyperparameters(optimizer, l1=0.01, l2=0.1, iterations=10_000 if optimizer == "auto" else 30)
    weighted, copied = (fit(Objective(each, family(model)), [run])[0] for each in (rows, copies))
    assert weighted.costs[-1] == approx(copied.costs[-1], rel=1e-7 if model == "quantile" else 1e-11)
    np.testing.assert_allclose(weighted.weights, copied.weights, atol=1e-3 if model == "quantile" else 1e-6)


@pytest.mark.parametrize(("precision", "reach"), [(np.float64, 700), (np.float32, 85)])
def test_the_compiled_exp_and_log_are_numpys(precision, reach):
    import gradsweep.core.backends.cpu.compiling  # noqa: F401

    both = njit(lambda values: [(exp(x), log(exp(x))) for x in values])
    x = np.linspace(-reach, reach, 10_001).astype(precision)
    powers, logs = np.array(both(x), precision).T
    np.testing.assert_allclose(powers, np.exp(x), rtol=2 * reach * np.finfo(precision).eps)
    np.testing.assert_allclose(logs, np.log(powers), rtol=4 * np.finfo(precision).eps, atol=np.finfo(precision).eps)
