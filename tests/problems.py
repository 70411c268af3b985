"""Small seeded problems for the core, and the cost written the plain way."""

import numpy as np


def problem(classes, rows=700, features=5, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, features)) + 0.5
    if not classes:
        return x, x @ random.normal(size=features) + 3 + random.normal(size=rows)
    return x, (x @ random.normal(size=(features, classes)) + random.gumbel(size=(rows, classes)) * 2).argmax(axis=1)


def plain_cost(x, y, classes, weights, l2=0.0, balanced=False):
    """Of weights (outputs, features + 1), with the intercept last."""
    z, penalty = x @ weights[:, :-1].T + weights[:, -1], l2 / 2 * (weights[:, :-1] ** 2).sum()
    if not classes:
        return ((z[:, 0] - y) ** 2).mean() / 2 + penalty
    z = np.column_stack([np.zeros(len(z)), z]) if classes == 2 else z
    each = np.logaddexp.reduce(z, axis=1) - z[np.arange(len(y)), y]
    return np.average(each, weights=1 / np.bincount(y)[y] if balanced else None) + penalty
