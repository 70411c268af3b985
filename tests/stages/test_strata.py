import numpy as np
import pandas as pd
import pytest
from sklearn import model_selection

from gradsweep.settings import DEFAULTS, Split
from gradsweep.stages import strata
from gradsweep.stages.encode import encode
from gradsweep.stages.load import from_frame
from gradsweep.stages.split import split


@pytest.mark.filterwarnings("ignore:The least populated")
@pytest.mark.parametrize("seed", range(30))
def test_the_rows_are_those_that_scikit_learn_picks(seed):
    random = np.random.default_rng(seed)
    sizes = [40, 40, *random.choice([2, 3, 10, 40, 57], random.integers(0, 4))]
    y = random.permutation(np.repeat(np.arange(len(sizes)), sizes))
    rows, share, count = np.arange(len(y)), random.choice([0.1, 0.2, 0.35]), random.integers(2, 7)
    expected = model_selection.train_test_split(rows, test_size=share, random_state=seed, stratify=y)
    np.testing.assert_equal(strata.stratified(rows, y, share, seed), tuple(expected))

    encoded = encode(from_frame(pd.DataFrame({"t": rows, "y": y})), DEFAULTS.data, "logistic")
    for options, splitter in (
        ({}, model_selection.StratifiedKFold(count, shuffle=True, random_state=seed)),
        ({"stratify": False}, model_selection.KFold(count, shuffle=True, random_state=seed)),
    ):
        if options and min(sizes) < 10:  # a fold might lack a class
            continue
        folds = split(encoded, Split(0, 0, seed, folds=count, **options)).folds
        np.testing.assert_equal([tuple(fold.values()) for fold in folds], list(splitter.split(rows, y)))


@pytest.mark.parametrize("rows", [12, 50, 101])
def test_folds_by_time_are_scikit_learns(rows):
    encoded = encode(from_frame(pd.DataFrame({"t": range(rows), "y": np.cos(range(rows))})), DEFAULTS.data, "auto")
    folds = split(encoded, Split(0, 0, time="t", folds=4)).folds
    expected = model_selection.TimeSeriesSplit(4).split(range(rows))
    np.testing.assert_equal([tuple(fold.values()) for fold in folds], list(expected))
