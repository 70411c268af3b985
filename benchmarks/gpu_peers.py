"""Plain gradient descent for a batch of rates on a GPU, as a skilled user of JAX or PyTorch would write it.

Each function returns another that takes the steps and gives each rate's cost before the last of them.
The gradient is written out, so that the compiler can fuse the loss and its slope, and least squares steps on the Gram
matrix. Products keep the precision asked for: neither library may round float32 to TF32.
"""

import os
from typing import Any

import numpy as np

from peers import Descent

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"


def sees_gpu(library: str) -> bool:
    if library == "jax":
        import jax

        return jax.default_backend() == "gpu"
    import torch

    return torch.cuda.is_available()


def jax_batched(x: np.ndarray, y: np.ndarray, classes: int, rates: np.ndarray, steps: int) -> Descent:
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_default_matmul_precision", "highest")
    outputs = classes if classes > 2 else 1

    def log_loss(rate: Any, x: Any, y: Any) -> Any:
        def step(state: Any, _: None) -> Any:
            w, b = state
            z = w @ x.T + b
            if classes > 2:
                log_p, truth = (
                    jax.nn.log_softmax(z.reshape(-1, classes, len(y)), axis=1),
                    y == jnp.arange(classes)[:, None],
                )
                cost, error = -(log_p * truth).sum(axis=1).mean(axis=1), (jnp.exp(log_p) - truth).reshape(z.shape)
            else:
                cost, error = (jax.nn.softplus(z) - y * z).mean(axis=1), jax.nn.sigmoid(z) - y
            return (w - rate / len(y) * (error @ x), b - rate * error.mean(axis=1, keepdims=True)), cost

        start = jnp.zeros((len(rate), x.shape[1]), x.dtype), jnp.zeros((len(rate), 1), x.dtype)
        return jax.lax.scan(step, start, length=steps)[1][-1]

    def least_squares(rate: Any, x: Any, y: Any) -> Any:
        rows = jnp.column_stack([jnp.ones_like(y), x])
        gram, moment, square = rows.T @ rows / len(y), y @ rows / len(y), y @ y / len(y)

        def step(w: Any, _: None) -> Any:
            gradient = w @ gram - moment
            return w - rate * gradient, ((w * (gradient - moment)).sum(axis=1) + square) / 2

        return jax.lax.scan(step, jnp.zeros((len(rate), len(gram)), x.dtype), length=steps)[1][-1]

    data = [jnp.asarray(each, x.dtype) for each in (np.repeat(rates, outputs)[:, None], x, y)]
    compiled = jax.jit(log_loss if classes else least_squares)
    return lambda: np.asarray(compiled(*data))


def torch_compiled(x: np.ndarray, y: np.ndarray, classes: int, rates: np.ndarray, steps: int) -> Descent:
    import torch

    torch.compiler.reset()
    torch.cuda.empty_cache()
    outputs = classes if classes > 2 else 1
    rate, rows, target = (
        torch.from_numpy(each.astype(x.dtype)).cuda() for each in (np.repeat(rates, outputs)[:, None], x, y)
    )

    @torch.compile(dynamic=False)
    def log_loss_step(w: Any, b: Any) -> Any:
        z = w @ rows.T + b
        if classes > 2:
            log_p = z.view(-1, classes, len(rows)).log_softmax(dim=1)
            truth = (target == torch.arange(classes, device="cuda")[:, None]).to(z.dtype)
            cost, error = -(log_p * truth).sum(dim=1).mean(dim=1), (log_p.exp() - truth).view(z.shape)
        else:
            cost, error = (torch.nn.functional.softplus(z) - target * z).mean(dim=1), z.sigmoid() - target
        return w - rate / len(rows) * (error @ rows), b - rate * error.mean(dim=1, keepdim=True), cost

    @torch.compile(dynamic=False)
    def gram_step(w: Any, gram: Any, moment: Any, square: Any) -> Any:
        gradient = w @ gram - moment
        return w - rate * gradient, ((w * (gradient - moment)).sum(dim=1) + square) / 2

    @torch.inference_mode()
    def log_loss() -> np.ndarray:
        w, b = rows.new_zeros((len(rate), rows.shape[1])), rows.new_zeros((len(rate), 1))
        for _ in range(steps):
            w, b, cost = log_loss_step(w, b)
        return cost.cpu().numpy()

    @torch.inference_mode()
    def least_squares() -> np.ndarray:
        inputs = torch.column_stack([torch.ones_like(target), rows])
        sums = inputs.T @ inputs / len(rows), target @ inputs / len(rows), target @ target / len(rows)
        w = rows.new_zeros((len(rate), inputs.shape[1]))
        for _ in range(steps):
            w, cost = gram_step(w, *sums)
        return cost.cpu().numpy()

    return log_loss if classes else least_squares
