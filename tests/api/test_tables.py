"""Sparse matrices, and DataFrames with text, categories and gaps."""

import pickle

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from gradsweep import GradientDescentClassifier, GradientDescentRegressor, grid_sweep
from gradsweep.errors import InputError

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def shops(rows=6000, levels=700):
    random = np.random.default_rng(0)
    shop, size = random.integers(0, levels, rows), random.integers(0, 4, rows)
    table = pd.DataFrame({"shop": [f"s{each:03}" for each in shop], "size": pd.Categorical(size)})
    return table, np.sin(shop) + size + random.normal(size=rows)


@pytest.mark.parametrize("levels", [20, 700])
def test_a_frame_and_its_one_hot_matrix_give_scikit_learns_fit(levels):
    table, y = shops(levels=levels)
    ridge = make_pipeline(OneHotEncoder(), Ridge(6.0, tol=1e-12)).fit(table, y)
    ours = GradientDescentRegressor(l2=1e-3).fit(table, y)
    assert ours.coef_ == approx(ridge[-1].coef_, abs=1e-5) and ours.coef_names_[-2:] == ["size=2", "size=3"]
    assert pickle.loads(pickle.dumps(ours)).predict(table) == approx(ridge.predict(table), abs=1e-5)

    expected = make_pipeline(OneHotEncoder(), LogisticRegression(tol=1e-10, max_iter=9999)).fit(table, y > 1)
    for model in (GradientDescentClassifier(), make_pipeline(OneHotEncoder(), GradientDescentClassifier())):
        assert model.fit(table, y > 1).predict_proba(table) == approx(expected.predict_proba(table), abs=1e-4)


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
@pytest.mark.parametrize("features", [30, 600])
def test_a_sparse_matrix_gives_the_dense_fit(kind, features):
    random = np.random.default_rng(0)
    x = random.normal(size=(3000, features)) * (random.random((3000, features)) < 0.05)
    y, weights = random.poisson(np.exp(x[:, :20].sum(axis=1) / 2)), random.integers(0, 3, 3000)
    ours, dense = (
        GradientDescentRegressor(model="poisson", l1=1e-3, l2=1e-3).fit(each, y, weights) for each in (kind(x), x)
    )
    assert ours.predict(kind(x)) == approx(dense.predict(x), rel=1e-4)


def test_unscaled_numbers_beside_one_hot_levels_in_one_sparse_matrix():
    table, y = shops()
    year = 2000 + np.cos(np.arange(6000))
    table, y = table.assign(year=year, loss=-3e5 * year + np.sin(np.arange(6000) / 3) * 1e4), y + year - 2000 > 1
    features = make_column_transformer((OneHotEncoder(), ["shop", "size"]), remainder="passthrough")
    ours, plain = (
        make_pipeline(features, GradientDescentClassifier()).fit(table, y),
        GradientDescentClassifier().fit(table, y),
    )
    assert ours[-1].n_iter_ < 100 and ours.predict_proba(table) == approx(plain.predict_proba(table), abs=1e-4)


def test_gaps_get_the_median_and_an_unseen_level_the_average():
    table = pd.DataFrame({"x": pd.array([1, 2, None, 9, 4, 5], "Int64"), "c": ["a", "b", "a", None, "b", "a"]})
    model = GradientDescentRegressor().fit(table, [1, 5, 2, 9, 7, 3])
    assert model.coef_names_ == ["x", "c=(missing)", "c=a", "c=b"]
    gap, median, unseen = model.predict(pd.DataFrame({"x": [np.nan, 4, 4], "c": ["b", "b", "new"]}))
    assert gap == approx(median) and unseen == approx(model.predict(table.assign(x=4)).mean())


def test_a_frame_that_had_no_gaps_takes_them_later():
    model = GradientDescentRegressor().fit(pd.DataFrame({"x": [1.0, 2, 9]}), [2, 4, 18])
    assert model.predict(pd.DataFrame({"x": [np.nan, 3]})) == approx([4, 6])


def test_without_a_penalty_an_identifier_does_not_soak_up_the_fit():
    x = np.arange(200.0)
    table = pd.DataFrame({"id": [f"n{i}" for i in range(200)], "x": x})
    assert cross_val_score(GradientDescentRegressor(), table, 2 * x + np.cos(x)).min() > 0.99
    assert len(GradientDescentRegressor(min_count=1).fit(table, x).coef_) == 201


def test_a_frame_that_cannot_be_used_is_refused():
    table, y = shops(50, 3)
    with pytest.raises(InputError, match="Column 'day' holds datetime"):
        GradientDescentRegressor().fit(table.assign(day=pd.Timestamp(0)), y)
    with pytest.raises(ValueError, match="'x' holds 'inf'"):
        GradientDescentRegressor().fit(table.assign(x=np.inf), y)
    with pytest.raises(ValueError, match="inconsistent numbers"):
        GradientDescentRegressor().fit(table, y[1:])
    with pytest.raises(ValueError, match="feature names"):
        GradientDescentRegressor().fit(table, y).predict(table[["size", "shop"]])


@pytest.mark.parametrize("method", ["standard", "minmax"])
def test_a_grid_takes_a_sparse_matrix(method):
    random = np.random.default_rng(0)
    x = random.normal(size=(400, 12)) * (random.random((400, 12)) < 0.3)
    y, grid = x[:, 0] + random.normal(size=400), {"l2": [0.01, 1], "scale.method": method, "split.folds": 3}
    ours, dense = grid_sweep(sparse.csc_matrix(x), y, grid), grid_sweep(x, y, grid)
    assert list(ours.validation_mse) == approx(list(dense.validation_mse))
    assert list(ours.model[0].predict(sparse.csr_array(x)).prediction) == approx(
        list(dense.model[0].predict(x).prediction)
    )


def test_a_tracked_grid_tells_sparse_matrices_apart(cli):
    x, y = sparse.csr_array(np.eye(5)[np.arange(60) % 5]), np.cos(np.arange(60))
    first, again, other = (grid_sweep(each, y, {"l2": [1]}, track=True).run_id[0] for each in (x, x, 2 * x))
    assert first == again != other
