"""Plain gradient descent from zeros for several rates, as a skilled user of each library would write it.

Each function returns another that takes the steps and gives each rate's cost before the last of them.
JAX differentiates automatically, which it does faster than it runs the gradient written out.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

Descent = Callable[[], np.ndarray]


def numpy_loop(x: np.ndarray, y: np.ndarray, classes: int, rates: np.ndarray, steps: int) -> Descent:
    from scipy.special import expit

    truth = np.eye(classes, dtype=x.dtype)[y] if classes > 2 else y.astype(x.dtype)

    def one(rate: Any) -> float:
        w, b = np.zeros(x.shape[1:] + truth.shape[1:], x.dtype), np.zeros(truth.shape[1:], x.dtype)
        for _ in range(steps):
            z = x @ w + b
            if classes > 2:
                z -= z.max(axis=1, keepdims=True)
                odds = np.exp(z)
                total = odds.sum(axis=1, keepdims=True)
                cost, error = np.log(total).mean() - np.vdot(z, truth) / len(y), odds / total - truth
            elif classes:
                cost = (np.maximum(z, 0) + np.log1p(np.exp(-np.abs(z)))).mean() - z @ truth / len(y)
                error = expit(z) - truth
            else:
                error = z - truth
                cost = error @ error / (2 * len(y))
            w, b = w - rate / len(y) * (x.T @ error), b - rate * error.mean(axis=0)
        return cost

    return lambda: np.array([one(rate) for rate in rates.astype(x.dtype)])


def jax_vmap(x: np.ndarray, y: np.ndarray, classes: int, rates: np.ndarray, steps: int) -> Descent:
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_default_matmul_precision", "highest")
    jax.config.update("jax_platforms", "cpu")

    def cost(w: Any, b: Any, x: Any, truth: Any) -> Any:
        z = x @ w + b
        if classes > 2:
            return -(jax.nn.log_softmax(z) * truth).sum(axis=1).mean()
        return (jax.nn.softplus(z) - truth * z).mean() if classes else 0.5 * ((z - truth) ** 2).mean()

    def one(rate: Any, x: Any, truth: Any) -> Any:
        def step(state: Any, _: None) -> Any:
            value, (dw, db) = jax.value_and_grad(cost, (0, 1))(*state, x, truth)
            return (state[0] - rate * dw, state[1] - rate * db), value

        start = jnp.zeros(x.shape[1:] + truth.shape[1:], x.dtype), jnp.zeros(truth.shape[1:], x.dtype)
        return jax.lax.scan(step, start, length=steps)[1][-1]

    data = jnp.asarray(x), jnp.asarray(_truth(y, classes).T.squeeze(), x.dtype)
    batch = jnp.asarray(rates, x.dtype)
    compiled = jax.jit(jax.vmap(one, (0, None, None))).lower(batch, *data).compile()
    return lambda: np.asarray(compiled(batch, *data))


def torch_batched(x: np.ndarray, y: np.ndarray, classes: int, rates: np.ndarray, steps: int) -> Descent:
    import torch

    outputs = classes if classes > 2 else 1
    rows, truth = torch.from_numpy(x), torch.from_numpy(_truth(y, classes).astype(x.dtype))
    flat_truth = truth.reshape(-1)

    def step(w: Any, b: Any, rate: Any) -> Any:
        z = torch.addmm(b, w, rows.T).view(-1, outputs, len(y))
        if classes > 2:
            log_p = z.log_softmax(dim=1)
            cost = -(log_p.flatten(1) @ flat_truth) / len(y)
            error = log_p.exp_().sub_(truth)
        elif classes:
            cost = torch.nn.functional.softplus(z).mean(dim=(1, 2)) - z[:, 0] @ flat_truth / len(y)
            error = z.sigmoid_().sub_(truth)
        else:
            error = z.sub_(truth)
            cost = torch.linalg.vector_norm(error, dim=(1, 2)) ** 2 / (2 * len(y))
        error = error.view(len(w), -1)
        return w - rate / len(y) * (error @ rows), b - rate * error.mean(dim=1, keepdim=True), cost

    @torch.inference_mode()
    def descent() -> np.ndarray:
        rate = rows.new_tensor(rates).repeat_interleave(outputs)[:, None]
        w, b = rows.new_zeros((len(rate), x.shape[1])), rows.new_zeros((len(rate), 1))
        for _ in range(steps):
            w, b, cost = step(w, b, rate)
        return cost.numpy()

    return descent


def _truth(y: np.ndarray, classes: int) -> np.ndarray:
    return y == np.arange(classes)[:, None] if classes > 2 else y[None]
