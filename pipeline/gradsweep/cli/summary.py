"""A single run, summed up in the terminal."""

import textwrap

from gradsweep.analysis import diagnose
from gradsweep.analysis.yardsticks import baseline
from gradsweep.cli.terminal import say
from gradsweep.core.families.base import Family
from gradsweep.core.outcome import Outcome
from gradsweep.errors import TrainingError
from gradsweep.features.treatment import Treatment
from gradsweep.ranking import grouped
from gradsweep.records import Run
from gradsweep.report import curves, pictures
from gradsweep.report.text import count, number, printable, some, table
from gradsweep.report.wording import model_name, sparsity
from gradsweep.scoring.metrics import names as metric_names
from gradsweep.settings import HIGHER_IS_BETTER, Settings
from gradsweep.stages.scale import Prepared
from gradsweep.stages.train import Trained
from gradsweep.tracking.client import Store

EXAMPLES = 5


def conclude(
    store: Store,
    run: Run,
    prepared: Prepared,
    settings: Settings,
    trained: Trained,
    device_note: str,
    reused: bool,
) -> None:
    sections = [_setup(prepared, settings, trained)]
    notes = [*prepared.notes, device_note]
    if run.outcome != Outcome.DIVERGED:
        plain = baseline(prepared, trained)
        sections += [
            _scores(prepared, trained.family(prepared), run.metrics, plain, settings.rank_by),
            table(curves.examples(prepared, trained.model(prepared), EXAMPLES)),
        ]
        notes += diagnose.advice(prepared, settings, trained, run.metrics, plain)
    target = prepared.preparation.target
    if not pictures.fonts_for("".join([target.column.name, *target.classes]))[1]:
        notes.append("No installed font has the labels' characters, so the plots lack them. Install Noto Sans CJK.")
    sections.append("\n".join(f"Note: {note}" for note in notes if note))
    page = f"runs/{run.id}?workflowType=machine_learning"
    logged = f"Run {run.id} (already logged, so reused)" if reused else f"Run {run.id}"
    sections.append(f"{logged}\n{opening(store, run.experiment, page)}")
    print(printable("\n\n".join(filter(None, sections))), flush=True)
    if run.outcome == Outcome.DIVERGED:
        say()
        raise TrainingError(diagnose.divergence(trained.fit, settings, prepared.target))


def opening(store: Store, experiment: str, page: str) -> str:
    command = store.ui_command()
    link = store.link(experiment, page)
    return f"To see it, run `{command}` and open {link}" if command else f"To see it, open {link}"


def _setup(prepared: Prepared, settings: Settings, trained: Trained) -> str:
    target, fit, model = prepared.target, trained.fit, trained.model(prepared)
    kind = model_name(model)
    if len(target.classes) == 2:
        negative, positive = target.classes
        kind += f": {positive} (positive) or {negative}, threshold {trained.threshold:.3g}"
    elif target.classes:
        kind += f" on {len(target.classes)} classes: {some(target.classes)}"
    rows = ", ".join(f"{size:,} {name}" for name, size in prepared.sizes.items())
    rate = f" at rate {fit.learning_rate:.3g}" if fit.learning_rate else ""
    is_coded = trained.device == "cpu" and prepared.parts["train"].sample.design.has_entries
    precision = "float64" if is_coded or trained.family(prepared).is_quadratic else settings.precision
    lines = [
        ["Target", f"{target.column.name}, by {kind}"],
        ["Rows", f"{rows}; validated on {len(prepared.folds)} folds" if prepared.folds else rows],
        ["Features", f"{len(prepared.preparation.scales):,} from {count(len(prepared.preparation.columns), 'column')}"],
        *(["", line] for line in _columns(prepared.treatment)),
        ["Device", f"{trained.device}, {precision}"],
        ["Outcome", f"{fit.outcome} after {count(len(fit.costs) - 1, 'step')} of {fit.optimizer}{rate}"],
    ]
    if fit.l1 and fit.outcome != Outcome.DIVERGED:
        first, *more = _wrapped(f"l1 = {fit.l1:g} {sparsity(model)}")
        lines += [["Penalty", first], *(["", line] for line in more)]
    return table(lines, left=2, indent="")


def _columns(treatment: dict[str, Treatment]) -> list[str]:
    """A line for each column. In a wide table, plain categories share one."""

    def kind(name: str) -> str:
        return "one-hot" if treatment[name].is_plain_category and len(treatment) > 12 else treatment[name].text

    return [line for names in grouped(treatment, kind) for line in _wrapped(f"{some(names, 60)}: {kind(names[0])}")]


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(text, 100, subsequent_indent="  ")


def _scores(
    prepared: Prepared, family: Family, metrics: dict[str, float], plain: dict[str, float], rank_by: str
) -> str:
    parts = [part for part in ("train", "validation", "test") if f"{part}_cost" in metrics] or ["train"]
    judged = next(part for part in ("test", "validation", "train") if part in prepared.parts)
    rows = [["", *parts, f"baseline ({family.baseline_name}, {judged})"]]
    for name in metric_names(family)[1:]:
        values = [*(metrics.get(f"{part}_{name}") for part in parts), plain.get(f"{judged}_{name}")]
        if name != "rmsle" or prepared.preparation.target.log_shift is not None or rank_by == name:
            rows.append(
                [
                    name,
                    *(number(value and (round(value, 10) if name in HIGHER_IS_BETTER else value)) for value in values),
                ]
            )
    return table(rows)
