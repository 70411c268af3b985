"""The rows that scikit-learn's splitters pick for a seed, without the second that importing it takes."""

import math

import numpy as np


def shuffled(rows: np.ndarray, share: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows kept and held out, as by `train_test_split`."""
    order, held = np.random.RandomState(seed).permutation(len(rows)), math.ceil(share * len(rows))
    return rows[order[held:]], rows[order[:held]]


def stratified(rows: np.ndarray, y: np.ndarray, share: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The same with `stratify=y`."""
    random, members = np.random.RandomState(seed), [rows[y == label] for label in np.flatnonzero(np.bincount(y))]
    sizes, held = np.array(list(map(len, members))), math.ceil(share * len(rows))
    kept = _apportioned(sizes, len(rows) - held, random)
    _apportioned(sizes - kept, held, random)  # the rest are held out, but it draws for them too
    halves = [np.split(each[random.permutation(len(each))], [count]) for each, count in zip(members, kept, strict=True)]
    first, second = (random.permutation(np.concatenate(each)) for each in zip(*halves, strict=True))
    return first, second


def folds(count: int, size: int, seed: int) -> np.ndarray:
    """The fold of each of that many things, as by `KFold` with shuffling."""
    found = np.empty(size, int)
    found[np.random.RandomState(seed).permutation(size)] = np.sort(np.arange(size) % count)
    return found


def stratified_folds(count: int, y: np.ndarray, seed: int) -> np.ndarray:
    """The same, as by `StratifiedKFold`. The classes, in the order that they first occur, are dealt round the folds."""
    random, found, dealt = np.random.RandomState(seed), np.empty(len(y), int), 0
    for label in y[np.sort(np.unique(y, return_index=True)[1])]:
        members = np.flatnonzero(y == label)
        found[members] = random.permutation(np.sort(np.arange(dealt, dealt + len(members)) % count))
        dealt += len(members)
    return found


def _apportioned(sizes: np.ndarray, total: int, random: np.random.RandomState) -> np.ndarray:
    """By the largest remainders, with ties drawn by lot."""
    exact = sizes / sizes.sum() * total
    whole, remainders = exact.astype(int), exact % 1
    for remainder in np.unique(remainders)[::-1]:
        if lacking := total - whole.sum():
            tied = np.flatnonzero(remainders == remainder)
            whole[random.choice(tied, min(len(tied), lacking), replace=False)] += 1
    return whole
