"""The PNG plots of a run and of a sweep."""

import contextlib
import functools
import io
import math
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib import font_manager, ticker
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from gradsweep.analysis.sampling import evenly
from gradsweep.core.design.dataset import Dataset
from gradsweep.core.fit import Fit
from gradsweep.core.outcome import Outcome
from gradsweep.portable.model import Model
from gradsweep.records import Run
from gradsweep.report import curves
from gradsweep.report.text import number
from gradsweep.settings import short
from gradsweep.stages.scale import Prepared
from gradsweep.stages.train import Trained

BLUE, RED, GREY = "#1f6fb2", "#d1352b", "#777777"
GUIDE = {"color": GREY, "lw": 1, "ls": "--"}


def of_run(prepared: Prepared, trained: Trained) -> dict[str, bytes]:
    target, fit = prepared.preparation.target, trained.fit
    images: dict[str, bytes] = {}
    with _style([target.column.name, *target.classes]):
        with _picture(images, "cost.png", f"Cost by step ({fit.outcome})", "step", "cost") as axes:
            axes.plot(
                *fit.curve,
                color=RED if fit.outcome == Outcome.DIVERGED else BLUE,
                marker="." if len(fit.costs) < 40 else "",
            )
            axes.xaxis.set_major_locator(ticker.MaxNLocator("auto", integer=True))
            if 0 < fit.costs.min() < fit.costs.max() / 20:
                _log_axis(axes, "y")
        if fit.outcome == Outcome.DIVERGED:
            return images
        name, part = curves.shown_part(prepared)
        z, rows = part.predictor(fit.weights), f"{name} rows"
        if not target.classes:
            _of_numbers(images, trained.model(prepared), part, rows)
            return images
        labels = [_clip(label, 18) for label in target.classes]
        with _picture(images, "confusion_matrix.png", f"Confusion matrix, {rows}", "predicted", "actual") as axes:
            _confusion(axes, curves.confusion_matrix(z, part, trained.threshold), labels)
        with _picture(
            images, "roc_curve.png", f"ROC curve, {rows}", "false positive rate", "true positive rate"
        ) as axes:
            lines = []
            for curve in curves.class_curves(z, part, trained.threshold)[:10]:
                (line,) = axes.plot(curve.false_rate, curve.recall)
                axes.plot(*curve.chosen, "o", color=line.get_color())
                lines.append((line, f"{labels[curve.label]} (AUC {curve.auc:.3f})"))
            axes.plot([0, 1], [0, 1], **GUIDE)
            if lines:
                dot = f"● threshold {trained.threshold:.3g}" if len(labels) == 2 else "● as predicted"
                axes.legend(*zip(*lines, strict=True), loc="lower right", title=dot)
    return images


def of_sweep(
    runs: Sequence[Run], shown: Sequence[tuple[Run, Fit]], keys: Sequence[str], names: list[str]
) -> dict[str, bytes]:
    """`runs` are ranked, and `shown` are those of them whose curves are drawn. An l1 path needs the features' names."""
    images: dict[str, bytes] = {}
    with _style([*names, *(run.name for run, _ in shown)]):
        some = f", {len(shown)} of {len(runs):,} runs" if len(shown) < len(runs) else ""
        with _picture(images, "cost_curves.png", f"Cost by step{some}", "step", "cost", wide=True) as axes:
            _overlay(axes, shown, keys)
        path = [fit for _, fit in shown if fit.l1 and fit.outcome != Outcome.DIVERGED]
        if names and len(path) > 1:
            with _picture(images, "l1_path.png", "Weights by penalty", "l1", "weight, in scaled units", True) as axes:
                _l1_path(axes, path, names, shown[0][1].l1)
        elif any("learning_rate" in run.metrics for run in runs):
            with _picture(
                images,
                "final_cost.png",
                "Lowest final cost (× diverged)",
                "learning rate",
                "iterations",
                wide=True,
            ) as axes:
                _final_costs(axes, [run for run in runs if "learning_rate" in run.metrics])
    return images


def _of_numbers(images: dict[str, bytes], model: Model, part: Dataset, rows: str) -> None:
    shown, label = part.take(evenly(part.count, curves.POINTS)), _clip(model.preparation.target.column.name, 60)
    title, labels = f"Predicted against actual, {rows}", (f"actual {label}", f"predicted {label}")
    with _picture(images, "predicted_vs_actual.png", title, *labels) as axes:
        axes.plot(shown.y, curves.predictions(model, shown), "o", color=BLUE, ms=4, mew=0, alpha=0.6)
        axes.axline((shown.y[0], shown.y[0]), slope=1, **GUIDE)
    if check := curves.check(model, part):
        labels = _clip(check.x_label, 60), _clip(check.y_label, 50)
        with _picture(images, f"{check.name}.png", f"{check.title}, {rows}", *labels) as axes:
            axes.plot(check.x, check.y, "o", color=BLUE, ms=4 if len(check.x) > 10 else 7, mew=0, alpha=0.7)
            for level in check.levels:
                axes.axhline(level, **GUIDE)
            if not check.levels:
                axes.axline((check.x[0], check.x[0]), slope=1, **GUIDE)


def _overlay(axes: Any, shown: Sequence[tuple[Run, Fit]], keys: Sequence[str]) -> None:
    """Coloured by the learning rate if that varies, else by the first key that changes a curve."""
    key = next((key for key in ["train.learning_rate", *keys] if key in keys and key != "train.iterations"), None)
    values = sorted({run.params[key] if key else "" for run, _ in shown}, key=_by_number)
    colours = dict(zip(values, matplotlib.colormaps["viridis"](np.linspace(0, 0.9, len(values))), strict=True))
    handles = {}
    for run, fit in reversed(shown):
        value, style = run.params[key] if key else "", "--" if fit.outcome == Outcome.DIVERGED else "-"
        (handles[value],) = axes.plot(*fit.curve, style, color=colours[value], lw=1.2)
    best, fit = shown[0]
    listed = values[:: math.ceil(len(values) / 10)] if key else []
    entries = [(handles[value], _clip(value, 20)) for value in listed]
    if best.outcome != Outcome.DIVERGED:
        entries.append((axes.plot(fit.steps[-1], fit.costs[-1], "*", color=RED, ms=12)[0], "best"))
    if any(run.outcome == Outcome.DIVERGED for run, _ in shown):
        entries.append((axes.plot([], [], "--", color=GREY)[0], "diverged"))
    axes.legend(
        *zip(*entries, strict=True),
        title=key and short(key),
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
    )
    _log_axis(axes, "y")
    axes.set_xscale("symlog", linthresh=1, linscale=0.3)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_xlim(left=0)
    costs = np.concatenate([fit.curve[1] for _, fit in shown])
    top = max(fit.costs[0] for _, fit in shown)
    if 0 < top < math.inf:
        axes.set_ylim(max(costs[costs > 0].min(), top * 1e-16) / 1.3, min(costs.max() * 1.3, top * 30))


def _l1_path(axes: Any, fits: Sequence[Fit], names: list[str], best: float) -> None:
    """The ten features that last longest are named. Of a feature's weights for each class, the largest is drawn."""
    fits = sorted(fits, key=lambda fit: fit.l1)
    weights = np.array([fit.weights[:, :-1] for fit in fits])
    paths = np.take_along_axis(weights, np.abs(weights[:1]).argmax(axis=1, keepdims=True), axis=1)[:, 0].T
    order, l1 = np.lexsort([-np.abs(paths[:, 0]), -np.count_nonzero(paths, axis=1)]), [fit.l1 for fit in fits]
    axes.plot(l1, paths[order[10:200]].T, color="#cccccc", lw=0.8)
    entries = [(axes.plot(l1, paths[i], marker=".")[0], _clip(names[i], 24)) for i in order[:10]]
    if best:
        entries.append((axes.axvline(best, **GUIDE), "best run"))
    axes.legend(*zip(*entries, strict=True), loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    _log_axis(axes, "x")


def _final_costs(axes: Any, runs: Sequence[Run]) -> None:
    cells: dict[tuple[float, int], list[Run]] = {}
    for run in runs:
        cells.setdefault((run.metrics["learning_rate"], int(run.params["train.iterations"])), []).append(run)
    rates, budgets = (sorted(set(values)) for values in zip(*cells, strict=True))
    lowest, crosses = np.full((len(budgets), len(rates)), np.nan), []
    for (rate, budget), members in cells.items():
        row, column = budgets.index(budget), rates.index(rate)
        costs = [max(run.metrics["cost"], 1e-300) for run in members if run.outcome != Outcome.DIVERGED]
        lowest[row, column] = min(costs, default=np.nan)
        if len(costs) < len(members):
            crosses.append((column, row))
    if np.isfinite(lowest).any():
        limits = np.nanmin(lowest), max(np.nanmax(lowest), 1.01 * np.nanmin(lowest))
        norm = LogNorm(*limits)
        mesh = axes.imshow(lowest, cmap="viridis_r", norm=norm, origin="lower", aspect="auto")
        bar = axes.figure.colorbar(mesh, ticks=np.geomspace(*limits, 5), format="{x:.4g}", label="cost")
        bar.minorticks_off()
        for (row, column), cost in np.ndenumerate(lowest if max(lowest.shape) <= 10 else []):
            if np.isfinite(cost):
                axes.text(
                    column,
                    row,
                    f"{cost:.4g}",
                    ha="center",
                    va="center",
                    size=8,
                    color="white" if norm(cost) > 0.5 else "black",
                )
    if crosses:
        axes.plot(*zip(*crosses, strict=True), "x", color=RED, ms=min(10, max(3, 300 / len(rates))), mew=1.5)
    for axis, values in ((axes.xaxis, rates), (axes.yaxis, budgets)):
        places = range(0, len(values), math.ceil(len(values) / 10))
        axis.set_ticks(places, [f"{values[i]:.3g}" if values is rates else f"{values[i]:,}" for i in places])
    axes.set(xlim=(-0.5, len(rates) - 0.5), ylim=(-0.5, len(budgets) - 0.5))
    axes.grid(False)


def _confusion(axes: Any, counts: np.ndarray, labels: list[str]) -> None:
    axes.imshow(counts, cmap="Blues", vmin=0, aspect="auto")
    axes.grid(False)
    if len(labels) <= 20:
        axes.set_xticks(range(len(labels)), labels, rotation=30 if sum(map(len, labels)) > 50 else 0)
        axes.set_yticks(range(len(labels)), labels)
        for (row, column), count in np.ndenumerate(counts):
            axes.text(
                column,
                row,
                number(count) if count % 1 else f"{count:,.0f}",
                ha="center",
                va="center",
                color="white" if count > counts.max() / 2 else "black",
            )


@contextlib.contextmanager
def _picture(images: dict[str, bytes], name: str, title: str, x: str, y: str, wide: bool = False) -> Iterator[Any]:
    figure = Figure((8 if wide else 6.4, 4.4), layout="tight")
    yield figure.add_subplot(title=title, xlabel=x, ylabel=y)
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=100, metadata={"Software": None}, pil_kwargs={"compress_level": 3})
    images[name] = buffer.getvalue()


@contextlib.contextmanager
def _style(texts: Sequence[str]) -> Iterator[None]:
    style = {
        "font.family": ["DejaVu Sans", *fonts_for("".join(texts))[0]],
        "text.parse_math": False,  # a dollar sign is a dollar sign
        "axes.grid": True,
        "axes.axisbelow": True,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "grid.alpha": 0.3,
    }
    with matplotlib.rc_context(style), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.simplefilter("ignore")
        yield


@functools.cache
def fonts_for(text: str) -> tuple[list[str], bool]:
    """Installed fonts with the characters that Matplotlib's own lacks, and whether they have them all."""
    own = font_manager.get_font(font_manager.findfont("DejaVu Sans"))
    lacking, families = (
        {mark for mark in text if mark.isprintable() and not own.get_char_index(ord(mark))},
        [],
    )
    paths = font_manager.findSystemFonts() if lacking else []
    for path in sorted(paths, key=lambda each: ("bold" in each.lower(), "serif" in each.lower(), each)):
        with contextlib.suppress(RuntimeError, OSError):  # not every font can be read
            font = font_manager.get_font(path)
            if has := {mark for mark in lacking if font.get_char_index(ord(mark))}:
                font_manager.fontManager.addfont(path)
                families.append(font.family_name)
                lacking -= has
        if not lacking:
            break
    return families, not lacking


def _log_axis(axes: Any, which: str) -> None:
    axes.set(**{f"{which}scale": "log"})
    axis = getattr(axes, f"{which}axis")
    low, high = axis.get_data_interval()
    axis.set_major_locator(
        ticker.LogLocator(subs=(1, 2, 3, 5, 7) if 0 < high < 30 * low else (1, 3) if 0 < high < 1000 * low else (1,))
    )
    axis.set_major_formatter("{x:g}")
    axis.set_minor_locator(ticker.NullLocator())


def _by_number(value: str) -> tuple[float, str]:
    try:
        return float(value), value
    except ValueError:
        return math.inf, value


def _clip(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"
