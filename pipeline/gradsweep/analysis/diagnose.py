"""What a user should know about a run, and what to try."""

import numpy as np
import pandas as pd

from gradsweep.analysis.sampling import evenly
from gradsweep.analysis.yardsticks import without_repeats
from gradsweep.core.families import FAMILIES, family_named
from gradsweep.core.fit import Fit
from gradsweep.core.outcome import Outcome
from gradsweep.core.solvers import SOLVERS, solver_named
from gradsweep.core.stopping import AT_OPTIMUM
from gradsweep.portable.preparation import Target
from gradsweep.settings import DEFAULTS, Settings, as_override
from gradsweep.stages.scale import Prepared
from gradsweep.stages.train import Trained

FEW_EVENTS = 10  # whole numbers that start above this are taken for amounts, not counts
FEW_VALUES = 20  # a target with no more whole numbers than this may hold classes


def divergence(fit: Fit, settings: Settings, target: Target) -> str:
    where = f"Run diverged at step {len(fit.costs) - 1:,}"
    rate, limit, optimizer = fit.learning_rate, fit.stable_rate, fit.optimizer
    if rate is None or limit is None:
        lower = f"learning rate {rate:.3g} is too high for {optimizer}" if rate else "its cost is not finite"
        return f"{where}: {lower}.\nUse train.learning_rate=auto, and train.init=zeros."
    if rate < limit:
        return (
            f"{where}: its cost ended above step 0's, although learning rate {rate:.3g} is below {optimizer}'s "
            f"limit of {limit:.3g}.\nRaise train.iterations, or use train.optimizer=nesterov train.init=zeros."
        )
    bound = "this table's limit" if family_named(target.family).is_quadratic else "this table's safe rate"
    scaling = ", or scale.method=standard to raise the limit" if settings.scale.method != "standard" else ""
    return (
        f"{where}: learning rate {rate:.4g} is above {bound} of {limit:.3g} for {optimizer}.\n"
        f"Use train.learning_rate=auto{scaling}."
    )


def shortfall(fit: Fit, settings: Settings) -> str:
    """Why a run that stopped is not at the optimum, and how to get there."""
    options, rate, limit = settings.train, fit.learning_rate, fit.stable_rate
    how_far = "" if fit.gap is None else f": the cost is {fit.gap:.2g} of the baseline's above the lowest possible"
    if fit.gap is not None and fit.gap <= AT_OPTIMUM:
        how_far = ": the cost is tiny beside the baseline's, but not yet near the lowest possible"
    remedies = []
    if not isinstance(options.learning_rate, str) and not (rate and limit and limit / 4 < rate < limit):
        remedies.append("train.learning_rate=auto" + (f" (rates up to {limit:.3g} are stable)" if limit else ""))
    if settings.scale.method != "standard":
        remedies.append("scale.method=standard")
    remedies.append(f"train.iterations={max(1000, 10 * options.iterations)}")
    if fit.optimizer in SOLVERS and (faster := solver_named(fit.optimizer).faster):
        remedies.append(f"train.optimizer={faster}")
    return f"Not at the optimum after {len(fit.costs) - 1:,} steps{how_far}. Try {', or '.join(remedies)}."


def advice(
    prepared: Prepared, settings: Settings, trained: Trained, metrics: dict[str, float], baseline: dict[str, float]
) -> list[str]:
    fit = trained.fit
    found = [shortfall(fit, settings)] if fit.outcome == Outcome.STOPPED else []
    left = {
        part: metrics[f"{part}_cost"] / baseline[f"{part}_cost"]  # the share of the baseline's cost that remains
        for part in prepared.parts
        if f"{part}_cost" in metrics and baseline.get(f"{part}_cost")
    }
    held = next((part for part in ("test", "validation") if part in left), "train")
    penalty = f"train.l2={max(0.1, 10 * fit.l2):.1g}"
    if held != "train" and "train" in left and left[held] > max(1.5 * left["train"], left["train"] + 0.15):
        found.append(
            f"The model overfits: its {held} cost is {metrics[f'{held}_cost']:.4g}, against "
            f"{metrics['train_cost']:.4g} in training. Try {penalty}, fewer features or more rows."
        )
    if left.get(held, 0) >= 0.99 and settings.train.class_weight == "none":
        remedy = (
            "Reach the optimum first" if fit.outcome == Outcome.STOPPED else "Check data.target, or try encode.degree=2"
        )
        found.append(f"The model does no better than the baseline on the {held} rows. {remedy}.")
    elif prepared.classes == 2 and metrics.get(f"{held}_recall") == 0:
        found.append(f"The model finds no positive {held} row. Try train.threshold=tuned.")
    if leaks := _leaks(prepared, fit, left.get("train", 1), metrics):
        dropped = as_override("data.drop", [*settings.data.drop, *leaks])
        found.append(
            f"{' and '.join(map(repr, leaks))} {'give' if leaks[1:] else 'gives'} the target away. "
            f"If that won't be known when you predict, set {dropped}."
        )
    if metrics.get("train_accuracy") == 1 and fit.l1 == fit.l2 == 0:
        found.append(
            "The classes are separable, so with no penalty the weights grow without end and the probabilities "
            "are too sure. Use train.l2=auto."
        )
    return (
        found
        + _on_target(prepared, settings)
        + _on_negatives(prepared, fit)
        + _on_unused(prepared, settings)
        + _on_repeats(prepared, trained)
    )


def _on_target(prepared: Prepared, settings: Settings) -> list[str]:
    target, y = prepared.target, prepared.parts["train"].sample.y
    if target.log_shift is not None and family_named(target.family).is_quadratic:
        return ["A model of the logarithm predicts a typical value, like a median, and not the mean, which is higher."]
    if target.classes or settings.model != "auto" or (y % 1).any():
        return []
    values = np.unique(y)
    if len(values) > min(FEW_VALUES, len(y) / 3) or np.ptp(values) >= 2 * FEW_VALUES:
        return []
    return [f"The target holds {len(values)} whole numbers, taken as amounts. If they are classes, set model=logistic."]


def _on_negatives(prepared: Prepared, fit: Fit) -> list[str]:
    """Where a straight line predicts counts or amounts below 0."""
    target, parts = prepared.target, [part.sample for part in prepared.parts.values()]
    y = np.concatenate([part.y for part in parts])
    if not family_named(target.family).is_quadratic or target.log_shift is not None or y.min() < 0:
        return []
    negatives = sum(int((part.predictor(fit.weights) < -1e-6 * y.max()).sum()) for part in parts)
    if not negatives:
        return []
    if not (y % 1).any() and y[y > 0].min() <= FEW_EVENTS:
        offer = "For counts, try model=poisson"
    else:
        offer = "For amounts, try model=gamma" if y.min() > 0 else "For amounts that can be 0, try model=tweedie"
    where = f"{negatives:,} of {len(y):,} rows"
    return [f"The prediction is negative in {where}, though {target.column.name} never is. {offer}."]


def _on_unused(prepared: Prepared, settings: Settings) -> list[str]:
    """A sweep of `model` needs one family's settings to be harmless to the others, so they can't be refused."""
    model = prepared.target.family
    return [
        f"train.{name} has no effect on model={model}. It is for model={other}."
        for other in FAMILIES
        for name in family_named(other).field_names()
        if name not in family_named(model).field_names()
        and getattr(settings.train, name) != getattr(DEFAULTS.train, name)
    ]


def _on_repeats(prepared: Prepared, trained: Trained) -> list[str]:
    repeats, metrics = without_repeats(prepared, trained)
    if not repeats:
        return []
    others = prepared.sizes["test"] - repeats
    verb = "is" if repeats == 1 else "are"
    note = f"{repeats:,} of the {prepared.sizes['test']:,} test rows {verb} also among the training rows."
    scores = [
        f"{name} {metrics[name]:.4g}"
        for name in ("accuracy", "roc_auc", "rmse", "r2", "deviance", "pinball_loss")
        if name in metrics
    ]
    return [f"{note} On the other {others:,}: {', '.join(scores)}." if scores else note]


def _leaks(prepared: Prepared, fit: Fit, left: float, metrics: dict[str, float]) -> list[str]:
    """The few columns that carry an all but perfect fit."""
    preparation, train = prepared.preparation, prepared.parts["train"].sample
    is_perfect = metrics.get("train_accuracy", 0) >= 0.995 if prepared.classes else left < 0.005
    if not is_perfect or len(train.y) < max(20, 2 * train.features) or len(preparation.columns) < 2:
        return []
    some = train.take(evenly(train.count, 10_000))
    chosen, effects = (some.predictor(fit.weights).argmax(axis=0), np.arange(some.count)), pd.Series(dtype=float)
    for name, span in preparation.spans.items():
        each = some.design.only(np.arange(span.start, span.stop)).product(fit.weights[:, span])
        effects[name] = np.mean((each - each.mean(axis=1, keepdims=True))[chosen] ** 2)
    shares = (effects / effects.sum()).sort_values(ascending=False)
    carriers = shares.index[shares > 1e-4].tolist()
    if left < 1e-9 and not prepared.classes:  # the target is a formula of these
        return carriers if len(carriers) <= min(3, len(shares) - 1) else []
    return carriers[:1] if shares.iloc[0] > (0.6 if prepared.classes else 0.95) else []
