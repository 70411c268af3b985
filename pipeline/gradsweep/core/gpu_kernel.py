"""The logistic loss as one GPU kernel, compiled from the formula in `losses`."""

from types import FunctionType

import cupy
from cupyx import jit

from gradsweep.core import losses
from gradsweep.core.device import Array

THREADS = 256

_logistic = jit.rawkernel(device=True)(FunctionType(losses.logistic.__code__, {"np": cupy}))


@jit.rawkernel()
def kernel(margin: Array, loss: Array, slope: Array, size: int) -> None:
    i = jit.grid(1)
    if i < size:
        excess, total, derivative = _logistic(margin[i], cupy.exp(-cupy.abs(margin[i])))
        loss[i] = excess + cupy.log(total)
        slope[i] = derivative


def logistic_loss(margin: Array) -> tuple[Array, Array]:
    loss, slope = cupy.empty(margin.shape, margin.dtype), cupy.empty(margin.shape, margin.dtype)
    blocks = -(-margin.size // THREADS)
    kernel((blocks,), (THREADS,), (margin.ravel(), loss.ravel(), slope.ravel(), cupy.uint32(margin.size)))
    return loss, slope
