"""Stage 5: fit every setting that shares a preparation, as one batch."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from gradsweep.core import fit as core
from gradsweep.core.choice import Workload, choose
from gradsweep.core.device import CPU, Device, to_host
from gradsweep.core.loop import Progress, unwatched
from gradsweep.core.objectives import Objective, from_rows
from gradsweep.errors import InputError
from gradsweep.portable.model import Model
from gradsweep.settings import CLASS_METRICS, REGRESSION_METRICS, Settings, Train, chosen_optimizer
from gradsweep.stages import thresholds
from gradsweep.stages.metrics import logits_of
from gradsweep.stages.scale import Prepared


@dataclass(frozen=True)
class Trained:
    fit: core.Fit
    threshold: float
    device: str
    device_note: str
    fold_weights: list[np.ndarray]  # empty if a fold diverged
    fair_thresholds: list[float] = field(default_factory=list)  # if it was tuned: see `thresholds.tuned`

    def model(self, prepared: Prepared) -> Model:
        return Model(prepared.preparation, self.fit.weights, self.threshold)


def shared(settings: Settings) -> tuple:
    """What runs on one preparation must also share, to have one objective."""
    return settings.train.class_weight, settings.precision, settings.device


def check(prepared: Prepared, settings: Settings) -> None:
    """Refuse what can be known to fail before training."""
    classes, options = prepared.classes, settings.train
    for each in [prepared, *prepared.folds]:
        core.check(to_core(options, classes, 1), classes, len(each.preparation.scales), options.intercept)
    if settings.rank_by not in (known := CLASS_METRICS if classes else REGRESSION_METRICS):
        raise InputError(f"rank_by={settings.rank_by} is no metric of this model, which has {', '.join(known)}.")
    if settings.rank_by == "rmsle" and any(part.y.min() < 0 for part in prepared.parts.values()):
        raise InputError("rank_by=rmsle needs a target with no negative value.")
    if options.class_weight != "none" and not classes:
        raise InputError("train.class_weight needs classes, but this target holds numbers.")
    if options.threshold != 0.5 and classes != 2:
        raise InputError("train.threshold needs a target with two classes.")
    if options.threshold == "tuned" and not (prepared.folds or "validation" in prepared.parts):
        raise InputError("train.threshold=tuned needs validation rows. Set split.validation_size above 0.")
    if settings.device == "gpu" and settings.engine == "local":
        choose("gpu", Workload())


def train(
    prepared: Prepared, device: Device, runs: Sequence[Settings], progress: Progress = unwatched
) -> list[Trained]:
    """The runs must agree in `shared`."""
    problems = [prepared, *prepared.folds]
    fits = []
    for done, problem in enumerate(problems):

        def advance(share: float, done: int = done) -> None:
            progress((done + share) / len(problems))

        settings = [to_core(run.train, problem.classes, problem.sizes["train"]) for run in runs]
        fits.append(core.fit(objective(problem, runs[0], device), settings, advance))
    return [finish(prepared, run, fit, folds, device) for run, fit, *folds in zip(runs, *fits, strict=True)]


def finish(prepared: Prepared, run: Settings, fit: core.Fit, folds: Sequence[core.Fit], device: Device) -> Trained:
    fold_weights = [] if any(each.outcome == "diverged" for each in folds) else [each.weights for each in folds]
    threshold, fair = 0.5 if isinstance(run.train.threshold, str) else run.train.threshold, list[float]()
    held_out = list(zip(prepared.folds, fold_weights, strict=False)) if folds else [(prepared, fit.weights)]
    if run.train.threshold == "tuned" and fit.outcome != "diverged" and held_out:
        scores = [to_host(logits_of(weights, each.parts["validation"].x)[0]) for each, weights in held_out]
        threshold, fair = thresholds.tuned(scores, [each.parts["validation"].y for each, _ in held_out])
    return Trained(fit, threshold, device.name, device.note, fold_weights, fair)


def objective(prepared: Prepared, settings: Settings, device: Device = CPU) -> Objective:
    part = prepared.parts["train"]
    if part.shards:
        return part.shards.objective(settings, part.x.shape[1])
    return from_rows(
        part.x,
        prepared.preparation.target.fitted(part.y),
        prepared.classes,
        intercept=settings.train.intercept,
        balanced=settings.train.class_weight == "balanced",
        precision=settings.precision,
        device=device,
    )


def to_core(options: Train, classes: int, rows: int) -> core.Setting:
    rate = None if isinstance(options.learning_rate, str) else options.learning_rate
    l2 = bool(classes) / rows if isinstance(options.l2, str) else options.l2
    optimizer = chosen_optimizer(options)
    return core.Setting(optimizer, rate, l2, options.iterations, options.tolerance, options.init, options.seed)
