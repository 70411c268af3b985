"""Runs in order of merit, within the groups that can be compared."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import quote, urlencode

from gradsweep.core.outcome import Outcome
from gradsweep.errors import InputError
from gradsweep.records import LOSS, ROWS_DIGEST, Run, member_tag
from gradsweep.settings import HIGHER_IS_BETTER, REGRESSION_METRICS, RULES, text

T = TypeVar("T")

FREE_OF_THE_LOSS = REGRESSION_METRICS[1:]


@dataclass(frozen=True)
class Leaderboard:
    """Runs whose metric means the same for each, best first."""

    runs: list[Run]
    metric: str

    @property
    def best(self) -> Run | None:
        return self.runs[0] if self.runs[0].outcome != Outcome.DIVERGED else None


def rank(runs: Sequence[Run], metric: str | None = None) -> list[Leaderboard]:
    """By `metric`, else each group's `rank_by`: on the validation rows, or the training rows if it has none."""
    boards = []
    for group in _on_the_same_rows(runs):
        wanted = metric or group[-1].params["rank_by"]
        means_the_same = _metric_of(group, wanted).removesuffix("_std").partition("_")[2] in FREE_OF_THE_LOSS
        for alike in [group] if means_the_same else losses(group):
            name = _metric_of(alike, wanted)
            boards.append(Leaderboard(sorted(alike, key=functools.partial(_merit, metric=name)), name))
    known = {key for run in runs for key in run.metrics}
    if metric and "train_cost" in known and not any(board.metric in known for board in boards):
        names = sorted(key for key in known if "/" not in key)
        raise InputError(f"No run has the metric {metric!r}. They have {', '.join(names)}.")
    return boards


def sweep_page(sweep: str, metric: str) -> str:
    """The page of MLflow's UI that lists a sweep's runs, best first."""
    query = {
        "workflowType": "machine_learning",
        "searchFilter": f"tags.`{member_tag(sweep)}` = 'yes'",
        "orderByKey": f"metrics.`{metric}`",
        "orderByAsc": text(not is_higher_better(metric)),
    }
    return "runs?" + urlencode(query, quote_via=quote)


def metric_name(known: Iterable[str], wanted: str, by_logs: bool = False) -> str:
    """A bare name such as `rmse` means the validation rows' if there are any, and never the test rows'.

    Where those rows leave it undefined, it means their cost. `by_logs` makes the cost mean `rmsle`.
    """
    known = set(known)
    part = "validation" if "validation_cost" in known else "train"
    if wanted == "cost" and by_logs and f"{part}_rmsle" in known:
        return f"{part}_rmsle"
    if f"{part}_{wanted}" in known:
        return f"{part}_{wanted}"
    return f"{part}_cost" if f"train_{wanted}" in known else wanted


def is_judged_by_logs(run: Run) -> bool:
    """A run that fits logs is, unless it is a quantile, which `rmsle` would misjudge."""
    return run.params["encode.log_target"] == "true" and run.params["model"] != "quantile"


def is_higher_better(metric: str) -> bool:
    return metric.endswith(HIGHER_IS_BETTER)


def varied(runs: Iterable[Mapping[str, Any]]) -> list[str]:
    """The settings that are not the same in every run."""
    first, *others = runs
    changed = {key for run in others for key, value in run.items() if first.get(key, value) != value}
    return [key for key in RULES if key in changed]


def grouped(items: Iterable[T], key: Callable[[T], Any]) -> list[list[T]]:
    groups: dict[Any, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def losses(runs: Sequence[Run]) -> list[list[Run]]:
    """The runs that share each loss."""
    return grouped(runs, lambda run: (run.params["model"], run.tags.get(LOSS)))


def _metric_of(runs: Sequence[Run], wanted: str) -> str:
    return metric_name({key for run in runs for key in run.metrics}, wanted, all(map(is_judged_by_logs, runs)))


def _on_the_same_rows(runs: Sequence[Run]) -> list[list[Run]]:
    """A run that has lost its tag goes with those that picked their rows by the same settings."""
    if all(ROWS_DIGEST in run.tags for run in runs):
        return grouped(runs, lambda run: run.tags[ROWS_DIGEST])

    def rows(run: Run) -> str:
        return repr(sorted(item for item in run.params.items() if item[0].startswith(("data.", "split.", "model"))))

    tagged = {rows(run): run.tags[ROWS_DIGEST] for run in runs if ROWS_DIGEST in run.tags}
    return grouped(runs, lambda run: run.tags.get(ROWS_DIGEST) or tagged.get(rows(run), rows(run)))


def _merit(run: Run, metric: str) -> tuple:
    """Ties, to within rounding, go to the lower cost and then to the fewer steps."""

    def value(name: str) -> float:
        found = run.metrics.get(name)
        return float("inf") if found is None else float(f"{-found if is_higher_better(name) else found:.10g}")

    cost = metric_name(run.metrics, "cost")
    return run.outcome == Outcome.DIVERGED, value(metric), value(cost), run.metrics.get("steps", 0), run.name
