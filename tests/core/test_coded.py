"""A coded design against the same matrix written out."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from scipy import sparse

from gradsweep.core.design import coded
from gradsweep.core.design.coded import Coded
from gradsweep.core.design.compressed import Compressed
from gradsweep.core.design.dataset import Dataset
from gradsweep.core.design.dense import Dense
from gradsweep.core.fit import check, fit
from gradsweep.core.history import PATH_NUMBERS
from gradsweep.core.hyperparameters import Hyperparameters
from gradsweep.core.objective import Objective
from gradsweep.errors import InputError
from problems import MODELS, family, rows_for


def designs(rows=900, levels=(12, 5), seed=0):
    """Three correlated numbers, then categories that each lack their reference level."""
    random, starts = np.random.default_rng(seed), np.cumsum([0, *levels])
    numbers = random.normal(size=(rows, 3)) + random.normal(size=(rows, 1))
    codes = np.column_stack([random.permutation(rows) % (count + 1) - 1 for count in levels])
    entries = Compressed.of_codes(np.where(codes < 0, -1, codes + starts[:-1]).astype(np.int32), starts[-1])
    size = 3 + starts[-1]
    spans = 3 + np.column_stack([starts[:-1], starts[1:]])
    return Coded(numbers, entries, Compressed.of(sparse.eye_array(size)), np.zeros(size), spans), codes


def pair(model, weighted=False, rows=900, **options):
    design, codes = designs(rows, **options)
    x = np.hstack([design.numbers, *(np.eye(each.max() + 2)[each + 1, 1:] for each in codes.T)])
    dense = rows_for(model, rows, 3, weighted)
    scaling = x.mean(axis=0), x.std(axis=0)
    return replace(dense, design=design.scaled(*scaling)), replace(dense, design=Dense(x).scaled(*scaling))


@pytest.fixture(params=["narrow", "wide"])
def width(request, monkeypatch):
    monkeypatch.setattr(coded, "NARROW", 500 if request.param == "narrow" else 0)


@pytest.mark.parametrize("chosen", [None, np.arange(2999, 0, -1)])
def test_its_linear_algebra_is_that_of_the_matrix(chosen, monkeypatch):
    monkeypatch.setattr(coded, "CELLS_AT_ONCE", 5000)
    ours, dense = (each if chosen is None else each.take(chosen) for each in pair("linear", True, 3000))
    random = np.random.default_rng(0)
    w, centre, some = random.normal(size=(2, 3, 20)), random.normal(size=20), np.array([1, 7, 19])
    for result in (
        lambda design: design.dense(),
        lambda design: design.product(w),
        lambda design: design.transposed(dense.y),
        lambda design: design.squares(dense.weights, centre),
        lambda design: design.gram(True, dense.weights, centre),
        lambda design: design.only(some).gram(False, dense.weights, centre[some]),
        lambda design: np.abs(design.triangle(True, dense.weights, dense.y)),
    ):
        np.testing.assert_allclose(result(ours.design), result(dense.design), rtol=1e-10, atol=1e-9)


def test_nearly_dependent_columns_keep_their_digits():
    random = np.random.default_rng(0)
    t = 2000 + random.uniform(size=5000)
    x = np.column_stack([t, t + 1e-6 * random.normal(size=5000), 2 * t])
    y = 3 * x[:, 1] + 1e-4 * random.normal(size=5000)
    (found,) = fit(Objective(Dataset(Dense(x), y), family("linear")), [Hyperparameters("exact")])
    plain = np.column_stack([np.ones(5000), t - 2000, (x[:, 1] - t) * 1e6])
    assert found.costs[-1] == approx(np.linalg.lstsq(plain, y)[1][0] / 10_000, rel=1e-5)


@pytest.mark.parametrize("runs", [1, 3, 69])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("model", MODELS)
def test_fixed_steps_give_the_dense_result(model, weighted, runs, width):
    settings = [Hyperparameters("nesterov", None, l2, 12, 0, l1=l2 / 9) for l2 in np.geomspace(0.01, 1, runs)]
    ours, dense = (fit(Objective(rows, family(model), runs != 3), settings) for rows in pair(model, weighted))
    for a, b in zip(ours, dense, strict=True):
        assert a.learning_rate == approx(b.learning_rate, rel=1e-9)
        np.testing.assert_allclose(a.costs, b.costs, rtol=1e-9)
        np.testing.assert_allclose(a.weights, b.weights, atol=1e-9)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("model", MODELS)
def test_a_wide_design_reaches_the_dense_optimum_with_no_square_array(model, intercept, monkeypatch):
    monkeypatch.setattr(coded, "NARROW", 0)
    penalties = [(0, 0), (0, 0.1), (0.02, 0), (0.01, 0.01)]
    runs = [Hyperparameters("lbfgs", l1=l1, l2=l2, init="normal") for l1, l2 in penalties]
    wide, dense = (Objective(rows, family(model), intercept) for rows in pair(model, True))
    for ours, best in zip(
        fit(wide, runs), fit(dense, [run._replace(optimizer="fastest") for run in runs]), strict=True
    ):
        assert ours.outcome == "converged"
        assert ours.costs[-1] == approx(best.costs[-1], rel=1e-6 if model == "quantile" else 1e-9)
        if model not in ("quantile", "softmax"):  # whose optima need not be single points
            assert ((ours.weights == 0) == (best.weights == 0)).all()
    assert not {"factor", "least_squares"} & vars(wide).keys()


def test_a_run_does_not_depend_on_its_batch(width):
    objective, runs = (
        Objective(pair("logistic")[0], family("logistic")),
        [Hyperparameters("fastest", l2=0.1**i) for i in range(9)],
    )
    np.testing.assert_allclose(fit(objective, runs)[4].costs, fit(objective, runs[4:5])[0].costs, rtol=1e-11)


def test_rare_levels_are_fitted_in_fewer_steps_with_the_hessian_near_the_optimum():
    random = np.random.default_rng(0)
    codes = np.minimum(random.zipf(1.5, 4000), 80)
    y = (random.logistic(size=4000) < 4 * np.sin(codes)).astype(int)
    x = sparse.csr_array(np.eye(81)[codes])
    objective = Objective(Dataset(Coded.of_sparse(x), y), family("logistic"))
    ours, plain = fit(objective, [Hyperparameters(name, l2=1e-6) for name in ("fastest", "lbfgs")])
    assert (ours.optimizer, ours.outcome) == ("lbfgs", "converged") and ours.costs[-1] == approx(plain.costs[-1])
    assert len(ours.costs) < 0.75 * len(plain.costs)


def test_collinear_levels_stay_put_however_long_the_run(monkeypatch):
    monkeypatch.setattr(coded, "NARROW", 0)
    codes = np.arange(600) % 20
    x = sparse.csr_array(np.hstack([np.eye(20)[codes], np.eye(4)[codes % 4]]))
    y = codes + np.cos(np.arange(600))
    (found,) = fit(
        Objective(Dataset(Coded.of_sparse(x), y), family("linear")), [Hyperparameters("lbfgs", None, 0, 500, 0)]
    )
    fitted = x @ found.weights[0, :-1] + found.weights[0, -1]
    assert fitted[:20] == approx(np.bincount(codes, y) / 30) and np.abs(found.weights).max() < 20


@pytest.mark.parametrize("model", ["linear", "logistic"])
def test_memory_and_the_path_follow_the_cells_and_not_the_levels(model):
    rows = replace(rows_for(model, 100_000, 3), design=designs(100_000, (20_000, 10_000))[0])
    runs = [Hyperparameters("auto", l2=1e-4), Hyperparameters("gd", None, 1e-4, 300, 0)]
    fit(Objective(pair(model)[0], family(model)), [Hyperparameters("gd", 0.1, 0, 1, 0)])  # compiles
    tracemalloc.start()
    solved, slow = fit(Objective(rows, family(model)), runs)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (solved.outcome, slow.outcome) == ("converged", "stopped") and peak < 150e6
    assert slow.path.size <= PATH_NUMBERS and list(slow.steps) == [0, 300]
    assert len(slow.curve[0]) > 100 and slow.curve[0][-1] == 300


@pytest.mark.parametrize("optimizer", ["exact", "newton"])
def test_the_solvers_that_need_a_square_array_refuse_too_many_features(optimizer):
    with pytest.raises(InputError, match="at most 5,000"):
        check(Hyperparameters(optimizer), family("linear"), 5001, True)


@pytest.mark.parametrize("l1", [0, 0.003])
@pytest.mark.parametrize("model", ["logistic", "tweedie", "huber", "quantile"])
def test_nested_levels_pure_levels_and_twin_numbers_do_not_stall_a_wide_design(model, l1, monkeypatch):
    random = np.random.default_rng(0)
    shop, t = random.permutation(1500) % 60, random.normal(size=1500)
    numbers = np.column_stack([t, t + 1e-3 * random.normal(size=1500), random.lognormal(0, 2, 1500)])
    entries = Compressed.of_codes(np.column_stack([shop, 60 + shop // 6]).astype(np.int32), 70)
    design = Coded(numbers, entries, Compressed.of(sparse.eye_array(73)), np.zeros(73), np.array([[3, 63], [63, 73]]))
    y = random.poisson(np.exp(np.sin(shop) + t / 3)) * (shop > 5)
    rows = Dataset(
        design.scaled(design.dense().mean(axis=0), design.dense().std(axis=0)), y > 0 if model == "logistic" else y
    )
    rows = replace(rows, y=rows.y.astype(int if model == "logistic" else float))
    (best,) = fit(Objective(rows, family(model)), [Hyperparameters("fastest", l1=l1)])
    monkeypatch.setattr(coded, "NARROW", 0)
    (ours,) = fit(Objective(rows, family(model)), [Hyperparameters("lbfgs", l1=l1)])
    assert ours.outcome == "converged" and ours.costs[-1] <= best.costs[-1] * (
        1 + (1e-5 if model == "quantile" else 1e-9)
    )
    assert np.abs(rows.predictor(ours.weights)).max() < 500
