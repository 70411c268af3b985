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


def plain_loss(x, y, classes, weights, intercept=True, balanced=False):
    """The log loss and its gradient, for a batch of weights in the core's layout."""
    x = np.column_stack([np.ones(len(x)), x]) if intercept else x
    z = weights.reshape(len(weights), -1, x.shape[1]) @ x.T
    z = np.concatenate([np.zeros_like(z), z], axis=1) if classes == 2 else z
    log_p, truth = z - np.logaddexp.reduce(z, axis=1, keepdims=True), y == np.arange(classes)[:, None]
    share = 1 / np.bincount(y)[y] if balanced else np.ones(len(y))
    share /= share.sum()
    slope = (np.exp(log_p) - truth)[:, int(classes == 2) :] * share
    return -(log_p * truth).sum(axis=1) @ share, (slope @ x).reshape(weights.shape)
