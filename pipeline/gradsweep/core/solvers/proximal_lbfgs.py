"""L-BFGS with an l1 penalty: each move is to the lowest point of its quadratic model plus that penalty."""

from typing import NamedTuple

import numpy as np

from gradsweep.core.device import Array, like, to_host
from gradsweep.core.landscape import Landscape, Point
from gradsweep.core.solvers.pairs import PAIRS
from gradsweep.core.solvers.second_order import RETREAT, Stepping, tried


class Memory(NamedTuple):
    """On the host, and as for centred features. Each array but the first is (runs, pairs, parameters)."""

    scale: np.ndarray  # of the Gram matrix in the model's Hessian
    moves: np.ndarray
    changes: np.ndarray  # in the gradient; 0 where the move was not taken
    gram_moves: np.ndarray  # the Gram matrix times each move, less for softmax what all classes share


class State(NamedTuple):
    move: Array  # to try next
    memory: Memory


class ProximalLbfgs(Stepping):
    name = "lbfgs"

    def start(self, at: Point, on: Landscape) -> State:
        runs, parameters = at.weights.shape
        memory = Memory(np.full(runs, on.objective.typical_curvature), *np.zeros((3, runs, 0, parameters)))
        return State(_move(at, memory, on), memory)

    def step(self, at: Point, state: State, on: Landscape) -> tuple[Point, State]:
        trial = on.visit(at.weights + state.move)
        point, taken = tried(at, trial, state.move, on.penalty, on.objective.noise)
        memory = _remembered(state.memory, to_host(state.move), to_host(point.gradient - at.gradient), on)
        return point, State(np.where(taken[:, None], _move(point, memory, on), RETREAT * state.move), memory)


def _remembered(memory: Memory, move: np.ndarray, change: np.ndarray, on: Landscape) -> Memory:
    factor, outputs = on.objective.factor, on.objective.outputs
    move, change = factor.centred_move(move), factor.centred_gradient(change)
    by_output = move.reshape(len(move), outputs, -1)
    apart = by_output - by_output.mean(axis=1, keepdims=True) if outputs > 1 else by_output
    gram_move = (apart.reshape(-1, len(factor.gram)) @ factor.gram).reshape(move.shape)
    of_loss = np.vecdot(move, change) - on.batch.l2 * (move**2 @ on.objective.is_penalised)
    seen = of_loss / np.vecdot(move, gram_move)
    is_taken = change.any(axis=1)
    scale = np.where(is_taken & np.isfinite(seen), np.maximum(seen, RETREAT**2 * memory.scale), memory.scale)
    newest = zip(memory[1:], (move, change, gram_move), strict=True)
    return Memory(scale, *(np.concatenate([old[:, 1 - PAIRS :], new[:, None]], axis=1) for old, new in newest))


def _move(at: Point, memory: Memory, on: Landscape) -> Array:
    from gradsweep.core.solvers.subproblem.search import lowest_points  # Numba is slow to import

    factor, weights = on.objective.factor, to_host(at.weights)
    gradient = factor.centred_gradient(to_host(at.gradient))
    l1, l2 = (np.outer(each, on.objective.is_penalised) for each in (on.batch.l1, on.batch.l2))
    move = lowest_points(weights, gradient, l1, l2, factor.gram, *memory) - weights
    return like(at.weights, factor.centred_move(move, -1))
