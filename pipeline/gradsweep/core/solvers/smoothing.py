"""A loss with a corner, solved as a series of smooth ones. Each step solves one, with a narrower curve for the corner.

The lowest smoothed cost V(h) is convex in the width h. So the line through two of its values, followed to h = 0, gives
a lower bound on J*, and with it a certain gap. The weights are followed to h = 0 likewise, which in the end is exact.
"""

import numpy as np

from gradsweep.core.batch import Batch, Progress, unwatched
from gradsweep.core.history import Trace
from gradsweep.core.objective import Objective
from gradsweep.core.outcome import Outcome
from gradsweep.core.solvers.base import Solve

NARROWING = 4
FINEST = 1e-7  # the smallest gap that is sought, as a share of the run's own cost
MOST_WIDTHS = 30
INNER_STEPS = 3000


def solve(objective: Objective, batch: Batch, solve_smooth: Solve, progress: Progress) -> list[Trace]:
    unit = objective.baseline or 1.0
    tolerance = np.maximum(batch.tolerance, max(FINEST, 100 * objective.noise))
    best, cost = batch.start.copy(), objective.cost(batch.start, batch.l1, batch.l2)
    guess = np.tile(objective.baseline_weights, (batch.runs, 1))
    solution, value, lowest = guess.copy(), np.full(batch.runs, np.inf), np.zeros(batch.runs)
    costs, paths, steps = [cost.copy()], [best.copy()], np.zeros(batch.runs, int)

    def goal() -> np.ndarray:
        return tolerance * np.maximum(cost, 1e-6 * unit)

    for step in range(MOST_WIDTHS):
        live = np.flatnonzero(~(cost - lowest <= goal()) & (step < batch.budget))
        if not live.size:
            break
        accuracy = np.maximum(goal() / 2, np.fmin(cost - lowest, unit) / 100)[live]
        runs = batch.take(live)._replace(start=guess[live], budget=np.full(len(live), INNER_STEPS))
        smooth = objective.smoothed(unit / NARROWING**step)
        traces = solve_smooth(smooth, runs._replace(tolerance=accuracy / unit / 10), unwatched)
        found, found_value = np.array([t.path[-1] for t in traces]), np.array([t.costs[-1] for t in traces])

        bound = found_value - (value[live] - found_value) / (NARROWING - 1) - accuracy / 2
        is_solved = np.array([trace.outcome == Outcome.CONVERGED for trace in traces])
        lowest[live] = np.fmax(lowest[live], np.where(is_solved, bound, 0))
        trend = (found - solution[live]) * (found != 0) if step else 0.0
        candidates = np.stack([found, found + trend / (NARROWING - 1)])
        both = runs.twice()
        their_costs = objective.cost(np.concatenate(candidates), both.l1, both.l2).reshape(2, -1)
        for weights, candidate_cost in zip(candidates, their_costs, strict=True):
            is_better = ~(cost[live] <= candidate_cost)
            best[live[is_better]], cost[live[is_better]] = weights[is_better], candidate_cost[is_better]

        solution[live], value[live], guess[live] = found, found_value, found + trend / NARROWING
        steps[live] += 1
        costs.append(cost.copy())
        paths.append(best.copy())
        progress(1 - len(live) / batch.runs)

    outcomes = [Outcome.CONVERGED if there else Outcome.STOPPED for there in cost - lowest <= goal()]
    all_costs, all_paths = np.array(costs), np.array(paths)
    return [
        Trace.of("smoothing", outcomes[run], all_costs[: end + 1, run], all_paths[: end + 1, run], lowest[run])
        for run, end in enumerate(steps)
    ]
