"""Runs checked against their rows, with numbers for the settings that the rows decide."""

import decimal
import functools
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from gradsweep.core import automatic
from gradsweep.core import fit as core
from gradsweep.core.choice import Workload, choose
from gradsweep.core.design.dataset import Dataset, Rows
from gradsweep.core.families import family_named
from gradsweep.core.families.base import Family
from gradsweep.core.objective import Objective
from gradsweep.errors import InputError
from gradsweep.scoring import metrics
from gradsweep.settings import DEFAULTS, Settings, Train
from gradsweep.stages import train
from gradsweep.stages.scale import Prepared


class Resolver:
    """Turns `train.delta=auto` and a percentage for `train.l1` into numbers, each worked out once."""

    def __init__(self, model: str, classes: int, fitted_rows: Callable[[Train], Rows]) -> None:
        self._kind, self._classes, self._fitted_rows = family_named(model), classes, fitted_rows
        self._delta, self._largest_l1 = functools.cache(self._find_delta), functools.cache(self._find_largest_l1)

    def numbers(self, options: Train) -> Train:
        fields = self._kind.field_names()
        if options.delta == "auto" and "delta" in fields:
            options = replace(options, delta=self._delta(options.intercept))
        if isinstance(options.l1, str):
            loss = Train(**{name: getattr(options, name) for name in ("intercept", "class_weight", *fields)})
            options = replace(options, l1=_rounded_up(float(options.l1[:-1]) / 100 * self._largest_l1(loss)))
        return options

    def _find_delta(self, intercept: bool) -> float:
        return automatic.huber_delta(self._fitted_rows(DEFAULTS.train), intercept)

    def _find_largest_l1(self, loss: Train) -> float:
        family = self._kind.of(vars(loss), self._classes)
        return automatic.largest_l1(Objective(self._fitted_rows(loss), family, loss.intercept))


def resolved(prepared: Prepared, runs: Sequence[Settings]) -> list[Settings]:
    """Refuse what can be known to fail before training. Folds get the numbers of all the training rows."""
    resolver = Resolver(prepared.target.family, prepared.classes, functools.partial(train.fitted_rows, prepared))
    for family in {train.family_of(prepared, run.train) for run in runs}:
        _check_targets(prepared, family)

    def one(run: Settings) -> Settings:
        _check_settings(prepared, run)
        options = resolver.numbers(run.train)
        family = train.family_of(prepared, options)
        for each in [prepared, *prepared.folds]:
            core.check(
                train.hyperparameters(options, family, 1), family, len(each.preparation.scales), options.intercept
            )
        return run if options is run.train else replace(run, train=options)

    return [one(run) for run in runs]


def _rounded_up(value: float) -> float:
    return float(decimal.Context(3, decimal.ROUND_UP).create_decimal(f"{value:.10g}"))


def _check_settings(prepared: Prepared, settings: Settings) -> None:
    classes, options, model = prepared.classes, settings.train, prepared.target.family
    if settings.rank_by not in (known := metrics.names(family_named(model))):
        raise InputError(f"rank_by={settings.rank_by} is no metric of model={model}, which has {', '.join(known)}.")
    if settings.rank_by == "rmsle" and any(part.sample.y.min() < 0 for part in prepared.parts.values()):
        raise InputError("rank_by=rmsle needs a target with no negative value.")
    if options.class_weight != "none" and not classes:
        raise InputError("train.class_weight needs classes, but this target holds numbers.")
    if options.threshold != 0.5 and classes != 2:
        raise InputError("train.threshold needs a target with two classes.")
    if options.threshold == "tuned" and not (prepared.folds or "validation" in prepared.parts):
        raise InputError("train.threshold=tuned needs validation rows. Set split.validation_size above 0.")
    if settings.device == "gpu" and settings.engine == "local":
        choose("gpu", Workload())


def _check_targets(prepared: Prepared, family: Family) -> None:
    name, model = prepared.target.column.name, prepared.target.family

    def first_wrong(part: Dataset) -> list[tuple[int, float]]:
        wrong = np.flatnonzero(~family.takes(part.y))
        first = wrong[part.lines[wrong].argsort()[:1]]
        return list(zip(part.lines[first].tolist(), part.y[first].tolist(), strict=True))

    if wrong := [found for rows in prepared.parts.values() for found in rows.sum(first_wrong)]:
        line, value = min(wrong)
        other = "model=tweedie, with train.power below 2" if min(value for _, value in wrong) == 0 else "model=linear"
        raise InputError(
            f"Line {line}, column {name!r} holds {value:g}, but model={model} needs {family.targets}. "
            f"Use {other}, or leave the row out with 'data.skip_lines=[{line}]'."
        )
    trained_on = [each.parts["train"] for each in (prepared, *prepared.folds)]
    if family.link == "log" and not all(rows.mean(lambda part: part.y) for rows in trained_on):
        raise InputError(f"{name!r} is 0 in every training row, so there is nothing to learn. Try another split.seed.")
