"""The report's text and tables, as HTML in which every name from a table is escaped."""

import math
from collections.abc import Sequence
from html import escape

import numpy as np

from gradsweep.analysis.inference import contrasts
from gradsweep.analysis.study import Study
from gradsweep.core.fit import Fit
from gradsweep.portable.model import Model
from gradsweep.ranking import Board, varied
from gradsweep.records import Run
from gradsweep.report.text import number
from gradsweep.settings import CLASS_METRICS, REGRESSION_METRICS, short

EQUATION_TERMS = 12
TABLE_ROWS = 1000


def table(header: Sequence[str], rows: Sequence[Sequence[str]], name: str) -> str:
    def line(cells: Sequence[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    body = "".join(line(row, "td") for row in rows[:TABLE_ROWS])
    more = paragraph(f"The first {TABLE_ROWS:,} of {len(rows):,} rows.") * (len(rows) > TABLE_ROWS)
    head = f"<thead>{line(header, 'th')}</thead>"
    return f'<div class="scroll"><table id="{name}">{head}<tbody>{body}</tbody></table></div>{more}'


def paragraph(text: str, kind: str = "") -> str:
    return f'<p class="{kind}">{escape(text)}</p>'


def metrics(run: Run, has_classes: bool) -> str:
    parts = [part for part in ("train", "validation", "test") if f"{part}_cost" in run.metrics]
    known = CLASS_METRICS if has_classes else REGRESSION_METRICS
    names = [name for name in known[1:] if name != "rmsle" or "train_rmsle" in run.metrics]
    rows = [[part, *(number(run.metrics.get(f"{part}_{name}")) for name in names)] for part in parts]
    return table(["rows", *names], rows, "metrics") if parts else ""


def leaderboard(board: Board) -> str:
    keys = varied(run.params for run in board.runs)
    rows = [
        [str(place), run.id[:8], *(run.params.get(key, "") for key in keys), str(run.outcome)]
        + [number(run.metrics.get(name)) for name in (board.metric, "cost", "steps")]
        for place, run in enumerate(board.runs, 1)
    ]
    return table(["#", "run", *map(short, keys), "outcome", board.metric, "cost", "steps"], rows, "leaderboard")


def weights(model: Model, fit: Fit, study: Study | None) -> str:
    preparation, target = model.preparation, model.preparation.target
    names, classes = [*preparation.names, "intercept"], target.classes
    fitted = preparation.in_table_units(contrasts(model.weights))
    sizes = fitted[:, :-1] * preparation.deviations
    inference = study and study.inference
    errors = inference.error if inference else None

    html, rows = [], []
    for output, row in enumerate(fitted):
        order = np.argsort(-np.abs(sizes[output]), kind="stable").tolist()
        if output < 10:
            html.append(paragraph(_equation(model, output, row, order), "equation"))
        for i in [*order, len(order)]:
            is_weight = i < len(order)
            cells = [*[classes[output + 1] if classes else ""] * (len(fitted) > 1), names[i], f"{row[i]:.6g}"]
            cells.append(number(sizes[output, i] if is_weight else None))
            if classes:
                cells.append(number(math.exp(row[i]) if is_weight and row[i] < 700 else None))
            if inference:
                cells.append(f"{inference.estimate[output, i]:.6g}")
            if inference and errors is not None:
                error, centre = errors[output, i], inference.estimate[output, i]
                low, high = centre - inference.quantile * error, centre + inference.quantile * error
                cells += [f"{error:.5g}", f"{low:.5g} to {high:.5g}"] if np.isfinite(error) else ["-", "-"]
            rows.append(cells)
    header = [*["class"] * (len(fitted) > 1), "feature", "weight", "standardised", *["odds ratio"] * bool(classes)]
    header += ["exact"] * bool(inference) + ["standard error", "95% interval"] * (errors is not None)
    html.append(
        paragraph(
            "A weight is per unit of its feature, as in the table. The standardised one is per standard deviation, "
            "so it shows which features matter most."
            + " An odds ratio is what one more unit multiplies the odds by."
            * bool(classes)
        )
    )
    html.append(table(header, rows, "weights"))
    return "".join(html + [paragraph(note) for note in _notes(model, fit, study)])


def _equation(model: Model, output: int, row: np.ndarray, order: list[int]) -> str:
    preparation, target = model.preparation, model.preparation.target
    left = target.column.name
    if target.classes:
        left = f"log-odds of {target.classes[output + 1]} against {target.classes[0]}"
    elif target.log_shift is not None:
        left = f"log({left}{' + 1' * bool(target.log_shift)})"
    names = preparation.names
    terms = [f" {'−' if row[i] < 0 else '+'} {abs(row[i]):.6g} × {names[i]}" for i in order[:EQUATION_TERMS]]
    more = f" + {len(order) - EQUATION_TERMS:,} smaller terms" * (len(order) > EQUATION_TERMS)
    return f"{left} = {row[-1]:.6g}{''.join(terms)}{more}"


def _notes(model: Model, fit: Fit, study: Study | None) -> list[str]:
    preparation, notes = model.preparation, []
    references = [f"{c.name}: {next(iter(c.levels.values()))}" for c in preparation.columns if c.kind == "category"]
    if references:
        notes.append(f"Each level's weight is relative to its category's reference level. {'; '.join(references)}.")
    if preparation.constant:
        notes.append(f"Constant in the training rows, so with no weight: {', '.join(preparation.constant)}.")
    if study is None:
        return notes
    inference, names = study.inference, preparation.names
    for group in inference.tangled[:20]:
        listed = ", ".join(names[i] for i in group[:12]) + " …" * (len(group) > 12)
        notes.append(f"These can't be told apart, so only their joint effect is known: {listed}.")
    if inference.why_no_error:
        notes.append(f"There are no standard errors. {inference.why_no_error}")
    train = study.prepared.parts["train"].x[:10_000]
    apart = contrasts(model.weights - inference.optimum)
    reach = float(np.sqrt(np.mean((train @ apart[:, :-1].T + apart[:, -1]) ** 2)))
    gap = f", and the cost is {fit.gap:.2g} of the baseline's above the lowest" if fit.gap is not None else ""
    notes.append(
        f"Distance from the exact solution: {np.linalg.norm(apart):.3g} in scaled weights. "
        f"The {'log-odds' if preparation.target.classes else 'fitted values'} differ by {reach:.3g} "
        f"(root mean square){gap}."
    )
    return notes
