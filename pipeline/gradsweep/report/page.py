"""One self-contained HTML page: the numbers as JSON, the script that draws them, and Plotly."""

import importlib.util
import json
import re
from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gradsweep.analysis import landscape
from gradsweep.analysis.sampling import evenly
from gradsweep.analysis.study import Study
from gradsweep.core.families import family_named
from gradsweep.core.fit import Fit
from gradsweep.core.outcome import Outcome
from gradsweep.portable.model import Model, log_probabilities
from gradsweep.ranking import Leaderboard
from gradsweep.records import Run
from gradsweep.report import curves, tables
from gradsweep.report.text import count
from gradsweep.report.wording import model_name
from gradsweep.stages.scale import Prepared

HERE = Path(__file__).parent
TRACED_WEIGHTS = 12
STEEP = 15


class SweepRun(NamedTuple):
    """A run of the sweep."""

    run: Run
    fit: Fit
    shares_landscape: bool


def render(
    title: str,
    run: Run,
    model: Model,
    fit: Fit,
    study: Study | None,
    notes: Sequence[str],
    board: Leaderboard | None = None,
    others: Sequence[SweepRun] = (),
) -> str:
    target = model.preparation.target
    data: dict[str, Any] = {"target": target.column.name, "classes": target.classes, "run": _descent(model, fit)}
    data["sweep"] = [_sweep_run(other, study) for other in others]
    if study:
        data["landscape"] = _landscape(study, fit, model)
        data["scaling"] = [_scaling(descent, study.axes) for descent in study.scaling]
        if fit.outcome != Outcome.DIVERGED:
            data["predictions"] = _predictions(study.prepared, model)
    rate = f" at rate {fit.learning_rate:.3g}" if fit.learning_rate else ""
    kind = model_name(model)
    lead = (
        f"{kind[0].upper()}{kind[1:]}, of {target.column.name} in {run.params['data.path']}: {fit.outcome} after "
        f"{count(len(fit.costs) - 1, 'step')} of {fit.optimizer}{rate}. Run {run.id} ({run.name})."
    )
    plotly = Path(str(importlib.util.find_spec("plotly").origin)).parent / "package_data/plotly.min.js"  # type: ignore[union-attr]
    parts = {
        "title": escape(title),
        "summary": tables.paragraph(lead)
        + "".join(tables.paragraph(note, "note") for note in notes)
        + tables.metrics(run, family_named(target.family)),
        "leaderboard": tables.leaderboard(board) if board else "",
        "weights": tables.weights(model, fit, study) if fit.outcome != Outcome.DIVERGED else "",
        "examples": _examples(study.prepared, model) if "predictions" in data and study else "",
        "data": json.dumps(_plain(data), separators=(",", ":")).replace("<", "\\u003c"),
        "plotly": plotly.read_text(encoding="utf-8"),
        "script": (HERE / "page.js").read_text(encoding="utf-8"),
    }
    return re.sub(r"\{\{(\w+)\}\}", lambda slot: parts[slot[1]], (HERE / "page.html").read_text(encoding="utf-8"))


def _descent(model: Model, fit: Fit) -> dict[str, Any]:
    names, classes = [*model.preparation.names, "intercept"], model.preparation.target.classes
    largest = np.argsort(-np.abs(fit.weights[:, :-1]), axis=None)[:TRACED_WEIGHTS]
    chosen = [divmod(int(i), len(names) - 1) for i in largest] + [(c, -1) for c in range(min(3, len(fit.weights)))]
    traces = [
        {
            "name": names[i] + (f" ({classes[c]})" if len(fit.weights) > 1 else ""),
            "values": fit.path[:, c, i],
            "isIntercept": i < 0,
        }
        for c, i in chosen
    ]
    return {
        "outcome": fit.outcome,
        "steps": fit.steps,
        "costs": fit.costs[fit.steps],
        "curve": fit.curve,
        "weights": traces,
    }


def _path(fit: Fit, axes: list[landscape.Axis]) -> list[np.ndarray]:
    return [fit.path[:, axis.output, axis.feature] for axis in axes]


def _sweep_run(other: SweepRun, study: Study | None) -> dict[str, Any]:
    fit = other.fit
    steps, costs = fit.curve
    path = _path(fit, study.axes) if study and other.shares_landscape else None
    return {
        "name": other.run.name,
        "outcome": fit.outcome,
        "steps": steps,
        "costs": costs,
        "path": path,
    }


def _grid(grid: landscape.Grid) -> dict[str, Any]:
    row, column = np.unravel_index(np.nanargmin(grid.cost), grid.cost.shape)
    lowest = {"x": grid.x[column], "y": grid.y[row], "cost": grid.cost[row, column]}
    # Where the cost shoots up, as an exponential's does, the plots stop here, or the valley would be lost.
    ceiling = lowest["cost"] + STEEP * (np.nanmedian(grid.cost) - lowest["cost"])
    ceiling = ceiling if np.nanmax(grid.cost) > ceiling else None
    return {"x": grid.x, "y": grid.y, "cost": grid.cost, "lowest": lowest, "ceiling": ceiling, "rows": grid.rows}


def _landscape(study: Study, fit: Fit, model: Model) -> dict[str, Any]:
    view, target = study.view, model.preparation.target

    def reduced(weights: np.ndarray) -> np.ndarray:
        """The free weights, then what all the held features add."""
        return np.concatenate([weights[..., view.free], (weights @ view.held)[..., None]], axis=-1)

    return {
        "axes": [{"name": a.name, "output": a.output, "index": view.free.index(a.feature)} for a in study.axes],
        "grid": _grid(study.grid),
        "trainRows": study.prepared.sizes["train"],
        "holdsOthers": study.anchor.size > 2,
        "isHalfMse": family_named(target.family).is_quadratic and fit.l1 == fit.l2 == 0 and target.log_shift is None,
        "dimensions": [dimension._asdict() for dimension in view.dimensions],
        "y": view.y,
        "isPartial": view.is_partial,
        "mesh": view.mesh,
        "anchor": reduced(study.anchor),
        "path": reduced(fit.path),
        "logShift": 0 if target.link == "log" else target.log_shift,
        "unit": f" per unit of {target.exposure.name}" if target.exposure else "",
        "threshold": model.threshold,
    }


def _scaling(descent: landscape.Descent, axes: list[landscape.Axis]) -> dict[str, Any]:
    fit = descent.fit
    steps = {"steps": len(fit.costs) - 1, "arrived": fit.outcome == Outcome.CONVERGED, "rate": fit.learning_rate}
    return {"grid": _grid(descent.grid), "path": _path(fit, axes), **steps}


def _predictions(prepared: Prepared, model: Model) -> dict[str, Any]:
    name, part = curves.shown_part(prepared)
    kept = evenly(part.count, curves.POINTS)
    if not prepared.classes:
        check, predicted = curves.check(model, part), curves.predictions(model, part.take(kept))
        return {"rows": name, "actual": part.y[kept], "predicted": predicted, "check": check and check._asdict()}
    z = part.predictor(model.weights)
    p = np.exp(log_probabilities(z))
    # Two classes: the positive one's probability. More: that of the class predicted.
    claimed, came_true = (p[1], part.y == 1) if len(z) == 1 else (p.max(axis=0), p.argmax(axis=0) == part.y)
    return {
        "rows": name,
        "confusion": curves.confusion_matrix(z, part, model.threshold),
        "curves": [curve._asdict() for curve in curves.class_curves(z, part, model.threshold)[:10]],
        "calibration": curves.group_means(claimed, part, claimed, came_true),
        "residuals": (1 - p[part.y, np.arange(len(part.y))])[kept],
    }


def _examples(prepared: Prepared, model: Model) -> str:
    header, *rows = curves.examples(prepared, model, 12)
    return tables.table(header, rows, "examples")


def _plain(value: Any) -> Any:
    """For JSON: nine digits, and null for what is not finite."""
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if isinstance(value, float):
        return float(f"{value:.9g}") if abs(value) < 1e300 else None
    return value
