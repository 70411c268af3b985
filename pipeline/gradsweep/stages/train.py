"""Stage 5: fit every run that shares a preparation and a loss, as one batch."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from gradsweep.core import fit as core
from gradsweep.core.batch import Progress, unwatched
from gradsweep.core.design.dataset import Dataset, Rows
from gradsweep.core.device import Device, to_host
from gradsweep.core.families import family_named
from gradsweep.core.families.base import Family
from gradsweep.core.hyperparameters import Hyperparameters
from gradsweep.core.objective import Objective
from gradsweep.core.outcome import Outcome
from gradsweep.portable.model import Model
from gradsweep.scoring import thresholds
from gradsweep.scoring.losses import family_for
from gradsweep.scoring.sums import logits_of
from gradsweep.settings import Settings, Train, chosen_optimizer, update
from gradsweep.stages.scale import Prepared


@dataclass(frozen=True)
class Trained:
    fit: core.Fit
    parameters: dict[str, float]  # the settings that shape its loss
    threshold: float
    device: str
    device_note: str = ""
    fold_weights: list[np.ndarray] = field(default_factory=list)  # empty if a fold diverged
    fair_thresholds: list[float] = field(default_factory=list)  # if it was tuned: see `thresholds.tuned`

    def model(self, prepared: Prepared) -> Model:
        return Model(prepared.preparation, self.fit.weights, self.threshold, self.parameters)

    def family(self, prepared: Prepared) -> Family:
        return family_for(prepared.target, self.parameters)

    def resolving(self, settings: Settings) -> Settings:
        """Its settings, with the numbers that the rows decided."""
        numbers = {"l1": self.fit.l1, **self.parameters}
        return update(settings, {f"train.{name}": value for name, value in numbers.items()})


def train(
    prepared: Prepared, device: Device, runs: Sequence[Settings], progress: Progress = unwatched
) -> list[Trained]:
    """The runs must have one objective, and numbers for the settings that `training.resolution` takes from the rows."""
    problems = [prepared, *prepared.folds]
    fits = []
    for done, problem in enumerate(problems):

        def advance(share: float, done: int = done) -> None:
            progress((done + share) / len(problems))

        target = objective(problem, runs[0])
        chosen = [hyperparameters(run.train, target.family, problem.parts["train"].total_weight) for run in runs]
        fits.append(core.fit(target, chosen, advance))
    return [_finished(prepared, run, fit, folds, device) for run, fit, *folds in zip(runs, *fits, strict=True)]


def family_of(prepared: Prepared, options: Train) -> Family:
    return family_for(prepared.target, vars(options))


def objective(prepared: Prepared, settings: Settings) -> Objective:
    options = settings.train
    return Objective(
        fitted_rows(prepared, options), family_of(prepared, options), options.intercept, settings.precision
    )


def fitted_rows(prepared: Prepared, options: Train) -> Rows:
    """The training rows, with the targets and weights that they have in the cost."""
    rows, target = prepared.parts["train"], prepared.target
    if options.class_weight == "balanced":
        factors = rows.balancing_factors(prepared.classes)
        return rows.changed(lambda part: replace(part, weights=part.weighted(factors[part.y])))
    return rows if target.log_shift is None else rows.changed(lambda part: replace(part, y=target.fitted(part.y)))


def hyperparameters(options: Train, family: Family, total_weight: float) -> Hyperparameters:
    return Hyperparameters(
        optimizer=chosen_optimizer(options),
        learning_rate=None if isinstance(options.learning_rate, str) else options.learning_rate,
        l1=float(options.l1),
        l2=float(options.l2) if options.l2 != "auto" else 1 / total_weight if family.has_classes else 0.0,
        iterations=options.iterations,
        tolerance=options.tolerance,
        init=options.init,
        seed=options.seed,
    )


def _finished(prepared: Prepared, run: Settings, fit: core.Fit, folds: Sequence[core.Fit], device: Device) -> Trained:
    fold_weights = [] if any(each.outcome == Outcome.DIVERGED for each in folds) else [each.weights for each in folds]
    threshold, fair = 0.5 if isinstance(run.train.threshold, str) else run.train.threshold, list[float]()
    held_out = list(zip(prepared.folds, fold_weights, strict=False)) if folds else [(prepared, fit.weights)]
    if run.train.threshold == "tuned" and fit.outcome != Outcome.DIVERGED and held_out:
        rows: list[Dataset] = [each.parts["validation"].sample for each, _ in held_out]
        scores = [to_host(logits_of(weights, part)[0]) for part, (_, weights) in zip(rows, held_out, strict=True)]
        threshold, fair = thresholds.tuned(scores, rows)
    parameters = {name: getattr(run.train, name) for name in family_named(prepared.target.family).field_names()}
    return Trained(fit, parameters, threshold, device.name, device.note, fold_weights, fair)
