"""The report's text and tables, as HTML in which every name from a table is escaped."""

import math
from collections.abc import Sequence
from html import escape

import numpy as np

from gradsweep.analysis.inference import contrasts
from gradsweep.analysis.sampling import evenly
from gradsweep.analysis.study import Study
from gradsweep.core.families.base import Family
from gradsweep.core.fit import Fit
from gradsweep.portable.column import Kind
from gradsweep.portable.model import Model
from gradsweep.ranking import Leaderboard
from gradsweep.records import Run
from gradsweep.report import leaderboard as ranked
from gradsweep.report.text import number, some
from gradsweep.report.wording import sparsity
from gradsweep.scoring.metrics import names as metric_names

EQUATION_TERMS = 12
TABLE_ROWS = 1000


def table(header: Sequence[str], rows: Sequence[Sequence[str]], name: str) -> str:
    def line(cells: Sequence[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    body = "".join(line(row, "td") for row in rows[:TABLE_ROWS])
    more = paragraph(f"The first {TABLE_ROWS:,} of {len(rows):,} rows.") if len(rows) > TABLE_ROWS else ""
    head = f"<thead>{line(header, 'th')}</thead>"
    return f'<div class="scroll"><table id="{name}">{head}<tbody>{body}</tbody></table></div>{more}'


def paragraph(text: str, kind: str = "") -> str:
    return f'<p class="{kind}">{escape(text)}</p>'


def metrics(run: Run, family: type[Family]) -> str:
    parts = [part for part in ("train", "validation", "test") if f"{part}_cost" in run.metrics]
    names = [name for name in metric_names(family)[1:] if name != "rmsle" or "train_rmsle" in run.metrics]
    rows = [[part, *(number(run.metrics.get(f"{part}_{name}")) for name in names)] for part in parts]
    return table(["rows", *names], rows, "metrics") if parts else ""


def leaderboard(board: Leaderboard) -> str:
    header, *rows = ranked.rows(board, [board.metric, "cost", "steps"], len(board.runs))
    return table(header, rows, "leaderboard")


def weights(model: Model, fit: Fit, study: Study | None) -> str:
    preparation, target = model.preparation, model.preparation.target
    names, classes = [*preparation.names, "intercept"], target.classes
    fitted = preparation.in_table_units(contrasts(model.weights))
    sizes = fitted[:, :-1] * preparation.deviations
    inference = study and study.inference
    errors = inference.errors.values if inference else None
    ratio = "odds ratio" if classes else "ratio" if target.link == "log" else ""
    by_class = classes[1:] if len(fitted) > 1 else []

    html, rows, most = [], [], TABLE_ROWS // len(fitted) - 1
    for output, row in enumerate(fitted):
        order = np.argsort(-np.abs(sizes[output]), kind="stable").tolist()
        if output < 10:
            html.append(paragraph(_equation(model, output, row, order), "equation"))
        for i in [*order[:most], len(order)]:
            is_weight = i < len(order)
            cells = [*by_class[output : output + 1], names[i], f"{row[i]:.6g}"]
            cells.append(number(sizes[output, i] if is_weight else None))
            if ratio:
                cells.append(number(math.exp(row[i]) if is_weight and row[i] < 700 else None))
            if inference:
                cells.append(f"{inference.estimate[output, i]:.6g}")
            if inference and errors is not None:
                error, centre = errors[output, i], inference.estimate[output, i]
                low, high = centre - inference.errors.quantile * error, centre + inference.errors.quantile * error
                cells += [f"{error:.5g}", f"{low:.5g} to {high:.5g}"] if np.isfinite(error) else ["-", "-"]
            rows.append(cells)
    columns = {
        "class": by_class,
        "feature": True,
        "weight": True,
        "standardised": True,
        ratio: ratio,
        "exact": inference,
    }
    header = [name for name, is_shown in columns.items() if is_shown]
    header += [] if errors is None else ["standard error", "95% interval"]
    about = (
        "A weight is per unit of its feature, as in the table. The standardised one is per standard deviation, "
        "so it shows which features matter most."
    )
    if ratio:
        about += f" The {ratio} is what one more unit multiplies the {'odds' if classes else 'prediction'} by."
    if len(names) - 1 > most:
        about += f" The table has the largest {most:,} of {len(names) - 1:,} weights. weights.json has them all."
    html.append(paragraph(about))
    html.append(table(header, rows, "weights"))
    return "".join(html + [paragraph(note) for note in _notes(model, fit, study)])


def _equation(model: Model, output: int, row: np.ndarray, order: list[int]) -> str:
    preparation, target = model.preparation, model.preparation.target
    left = target.column.name
    if target.classes:
        left = f"log-odds of {target.classes[output + 1]} against {target.classes[0]}"
    elif target.log_shift is not None:
        left = f"log({left} + 1)" if target.log_shift else f"log({left})"
    elif target.link == "log":
        left = f"log(expected {left} / {target.exposure.name})" if target.exposure else f"log(expected {left})"
    if "quantile" in model.parameters:
        left = f"the {model.parameters['quantile']:g} quantile of {left}"
    order = [i for i in order if row[i]]
    names = preparation.names
    terms = [f" {'−' if row[i] < 0 else '+'} {abs(row[i]):.6g} × {names[i]}" for i in order[:EQUATION_TERMS]]
    more = f" + {len(order) - EQUATION_TERMS:,} smaller terms" if len(order) > EQUATION_TERMS else ""
    return f"{left} = {row[-1]:.6g}{''.join(terms)}{more}"


def _notes(model: Model, fit: Fit, study: Study | None) -> list[str]:
    preparation, notes = model.preparation, []
    references = [f"{c.name}: {next(iter(c.levels.values()))}" for c in preparation.columns if c.kind == Kind.CATEGORY]
    if references:
        notes.append(f"Each level's weight is relative to its category's reference level. {'; '.join(references)}.")
    if preparation.constant:
        notes.append(f"Constant in the training rows, so with no weight: {', '.join(preparation.constant)}.")
    if fit.l1:
        notes.append(f"The l1 penalty {sparsity(model)}.")
    if study is None:
        return notes
    inference, names = study.inference, preparation.names
    for group in inference.collinear[:20]:
        listed = some([names[i] for i in group])
        notes.append(f"These can't be told apart, so only their joint effect is known: {listed}.")
    notes += inference.errors.notes
    train = study.prepared.parts["train"].sample
    some_rows, apart = (
        train.design.take(evenly(train.count, 10_000)),
        contrasts(model.weights - inference.optimum),
    )
    reach = float(np.sqrt(np.mean((some_rows.product(apart[:, :-1]) + apart[:, -1:]) ** 2)))
    gap = f", and the cost is {fit.gap:.2g} of the baseline's above the lowest" if fit.gap is not None else ""
    target = preparation.target
    linear = "log-odds" if target.classes else "fitted logs" if target.link == "log" else "fitted values"
    notes.append(
        f"Distance from the exact solution: {np.linalg.norm(apart):.3g} in scaled weights. "
        f"The {linear} differ by {reach:.3g} "
        f"(root mean square){gap}."
    )
    return notes
