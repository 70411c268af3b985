"""What a user should know about a run, and what to try."""

import numpy as np

from gradsweep.core.fit import AT_OPTIMUM, Fit
from gradsweep.portable.model import Model
from gradsweep.settings import Settings, spell
from gradsweep.stages.evaluate import without_repeats
from gradsweep.stages.scale import Prepared
from gradsweep.stages.train import Trained

FEW_VALUES = 20  # a target with no more whole numbers than this may hold classes


def divergence(fit: Fit, settings: Settings, is_linear: bool) -> str:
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
    bound = "this table's limit" if is_linear else "this table's safe rate"
    scaling = ", or scale.method=standard to raise the limit" * (settings.scale.method != "standard")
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
    if fit.optimizer != "lbfgs":
        remedies.append("train.optimizer=" + ("lbfgs" if fit.optimizer == "nesterov" else "nesterov"))
    return f"Not at the optimum after {len(fit.costs) - 1:,} steps{how_far}. Try {', or '.join(remedies)}."


def advice(
    prepared: Prepared, settings: Settings, trained: Trained, metrics: dict[str, float], baseline: dict[str, float]
) -> list[str]:
    fit = trained.fit
    found = [shortfall(fit, settings)] if fit.outcome == "stopped" else []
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
        remedy = "Reach the optimum first" if fit.outcome == "stopped" else "Check data.target, or try encode.degree=2"
        found.append(f"The model does no better than the baseline on the {held} rows. {remedy}.")
    elif prepared.classes == 2 and metrics.get(f"{held}_recall") == 0:
        found.append(f"The model finds no positive {held} row. Try train.threshold=tuned.")
    if leaks := _leaks(prepared, fit, left.get("train", 1), metrics):
        dropped = spell("data.drop", [*settings.data.drop, *leaks])
        found.append(
            f"{' and '.join(map(repr, leaks))} {'give' if leaks[1:] else 'gives'} the target away. "
            f"If that won't be known when you predict, set {dropped}."
        )
    if metrics.get("train_accuracy") == 1 and fit.l2 == 0:
        found.append(
            "The classes are separable, so with no penalty the weights grow without end and the probabilities "
            "are too sure. Use train.l2=auto."
        )
    return found + _on_target(prepared, settings) + _on_repeats(prepared, trained)


def _on_target(prepared: Prepared, settings: Settings) -> list[str]:
    target, y = prepared.preparation.target, prepared.parts["train"].y
    if target.log_shift is not None:
        return ["A model of the logarithm predicts a typical value, like a median, and not the mean, which is higher."]
    if target.classes or settings.model != "auto" or (y % 1).any():
        return []
    values = np.unique(y)
    if len(values) > min(FEW_VALUES, len(y) / 3) or np.ptp(values) >= 2 * FEW_VALUES:
        return []
    return [f"The target holds {len(values)} whole numbers, taken as amounts. If they are classes, set model=logistic."]


def _on_repeats(prepared: Prepared, trained: Trained) -> list[str]:
    repeats, metrics = without_repeats(prepared, trained)
    if not repeats:
        return []
    others = prepared.sizes["test"] - repeats
    verb = "is" if repeats == 1 else "are"
    note = f"{repeats:,} of the {prepared.sizes['test']:,} test rows {verb} also among the training rows."
    scores = [f"{name} {metrics[name]:.4g}" for name in ("accuracy", "roc_auc", "rmse", "r2") if name in metrics]
    return [f"{note} On the other {others:,}: {', '.join(scores)}." if scores else note]


def _leaks(prepared: Prepared, fit: Fit, left: float, metrics: dict[str, float]) -> list[str]:
    """The few columns that carry an all but perfect fit."""
    preparation, train = prepared.preparation, prepared.parts["train"]
    is_perfect = metrics.get("train_accuracy", 0) >= 0.995 if prepared.classes else left < 0.005
    if not is_perfect or len(train.y) < max(20, 2 * train.x.shape[1]) or len(preparation.columns) < 2:
        return []
    effects = Model(preparation, fit.weights).contributions(train.x[:10_000]).pow(2).mean()
    shares = (effects / effects.sum()).sort_values(ascending=False)
    carriers = shares.index[shares > 1e-4].tolist()
    if left < 1e-9 and not prepared.classes:  # the target is a formula of these
        return carriers if len(carriers) <= min(3, len(shares) - 1) else []
    return carriers[:1] if shares.iloc[0] > (0.6 if prepared.classes else 0.95) else []
