"""Small seeded problems for the core, and each cost written the plain way."""

import numpy as np

from gradsweep.core.design.dataset import Dataset
from gradsweep.core.design.dense import Dense
from gradsweep.core.device import CPU
from gradsweep.core.families import FAMILIES, family_named
from gradsweep.core.objective import Objective

MODELS = [*FAMILIES, "softmax"]
SHAPES = {"power": 1.3, "delta": 0.7, "quantile": 0.8}


def problem(classes, rows=700, features=5, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, features)) + 0.5
    if not classes:
        return x, x @ random.normal(size=features) + 3 + random.normal(size=rows)
    return x, (x @ random.normal(size=(features, classes)) + random.gumbel(size=(rows, classes)) * 2).argmax(axis=1)


def family(model):
    return family_named(model.replace("softmax", "logistic")).of(SHAPES, 3 if model == "softmax" else 2)


def rows_for(model, rows=300, features=4, weighted=False, seed=0):
    """A dataset that suits the model. A weighted one has offsets too, if the link is the log."""
    x, y = problem({"logistic": 2, "softmax": 3}.get(model, 0), rows, features, seed)
    random = np.random.default_rng(seed + 1)
    weights, offset = random.integers(1, 5, rows) * 1.0 if weighted else None, None
    if family(model).link == "log":
        offset = random.uniform(-1, 1, rows) if weighted else None
        mean = np.exp(1 + (y - y.mean()) / 2 / (y.std() or 1) + (0 if offset is None else offset))
        y = random.gamma(2, mean / 2) if model == "gamma" else random.poisson(mean) * 1.0
    return Dataset(Dense(x), y, weights, offset)


def objective_of(x, y, classes=0, intercept=True, balanced=False, precision="float64", device=CPU):
    """Of least squares, or of the log loss."""
    rows = Dataset(Dense(x), y, 1 / np.bincount(y)[y] if balanced else None).on(device, precision)
    return Objective(rows, family_named("logistic" if classes else "linear").of({}, classes), intercept, precision)


def plain_losses(model, z, y):
    """Of each row, from z (rows, outputs)."""
    if model in ("logistic", "softmax"):
        z = np.column_stack([np.zeros(len(z)), z]) if z.shape[1] == 1 else z
        return np.logaddexp.reduce(z, axis=1) - z[np.arange(len(y)), y]
    error, (p, delta, tau) = y - z[:, 0], SHAPES.values()
    if model in ("poisson", "gamma", "tweedie"):
        mean = np.exp(z[:, 0])
    return {
        "linear": lambda: error**2 / 2,
        "poisson": lambda: y * np.log(np.where(y > 0, y, 1) / mean) - y + mean,
        "gamma": lambda: np.log(mean / y) + y / mean - 1,
        "tweedie": lambda: y ** (2 - p) / (1 - p) / (2 - p) - y * mean ** (1 - p) / (1 - p) + mean ** (2 - p) / (2 - p),
        "huber": lambda: np.where(abs(error) < delta, error**2 / 2, delta * (abs(error) - delta / 2)),
        "quantile": lambda: np.where(error > 0, tau * error, (tau - 1) * error),
    }[model]()


def model_cost(model, rows, weights, l1=0.0, l2=0.0):
    """Of weights (outputs, features + 1)."""
    z, slopes = rows.x @ weights[:, :-1].T + weights[:, -1], weights[:, :-1]
    losses = plain_losses(model, z if rows.offset is None else z + rows.offset[:, None], rows.y)
    return np.average(losses, weights=rows.weights) + l1 * abs(slopes).sum() + l2 / 2 * (slopes**2).sum()


def plain_cost(x, y, classes, weights, l2=0.0):
    return model_cost("logistic" if classes else "linear", Dataset(Dense(x), y), weights, l2=l2)


def plain_loss(x, y, classes, weights, intercept=True, balanced=False):
    """The log loss and its gradient, for a batch of weights in the core's layout."""
    x = np.column_stack([x, np.ones(len(x))]) if intercept else x
    z = weights.reshape(len(weights), -1, x.shape[1]) @ x.T
    z = np.concatenate([np.zeros_like(z), z], axis=1) if classes == 2 else z
    log_p, truth = z - np.logaddexp.reduce(z, axis=1, keepdims=True), y == np.arange(classes)[:, None]
    share = 1 / np.bincount(y)[y] if balanced else np.ones(len(y))
    share /= share.sum()
    slope = (np.exp(log_p) - truth)[:, int(classes == 2) :] * share
    return -(log_p * truth).sum(axis=1) @ share, (slope @ x).reshape(weights.shape)
