"""The end of a single run: its model and plots are saved, and it is summed up."""

import textwrap
from collections.abc import Mapping

from gradsweep.cli.terminal import say
from gradsweep.errors import TrainingError
from gradsweep.ranking import grouped
from gradsweep.records import Run
from gradsweep.report import curves, pictures
from gradsweep.report.text import count, number, printable, table
from gradsweep.settings import CLASS_METRICS, REGRESSION_METRICS, Settings
from gradsweep.stages import diagnose
from gradsweep.stages.evaluate import baseline
from gradsweep.stages.scale import Prepared
from gradsweep.stages.train import Trained
from gradsweep.sweep.showcase import feature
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
    plots: Mapping[str, bytes] | None = None,
) -> None:
    feature(store, run, prepared, trained, plots)
    sections = [_setup(prepared, settings, trained)]
    notes = [*prepared.notes, device_note]
    if run.outcome != "diverged":
        plain = baseline(prepared)
        sections += [
            _scores(prepared, run.metrics, plain, settings.rank_by),
            table(curves.examples(prepared, trained.model(prepared), EXAMPLES)),
        ]
        notes += diagnose.advice(prepared, settings, trained, run.metrics, plain)
    target = prepared.preparation.target
    if not pictures.fonts_for("".join([target.column.name, *target.classes]))[1]:
        notes.append("No installed font has the labels' characters, so the plots lack them. Install Noto Sans CJK.")
    sections.append("\n".join(f"Note: {note}" for note in notes if note))
    page = f"runs/{run.id}?workflowType=machine_learning"
    logged = f"Run {run.id}{' (already logged, so reused)' * reused}"
    sections.append(f"{logged}\n{opening(store, run.experiment, page)}")
    print(printable("\n\n".join(filter(None, sections))), flush=True)
    if run.outcome == "diverged":
        say()
        raise TrainingError(diagnose.divergence(trained.fit, settings, not prepared.classes))


def opening(store: Store, experiment: str, page: str) -> str:
    command = store.ui_command()
    return f"To see it, {f'run `{command}` and ' * bool(command)}open {store.link(experiment, page)}"


def _setup(prepared: Prepared, settings: Settings, trained: Trained) -> str:
    target, fit = prepared.preparation.target, trained.fit
    if len(target.classes) == 2:
        negative, positive = target.classes
        model = f"logistic regression: {positive} (positive) or {negative}, threshold {trained.threshold:.3g}"
    elif target.classes:
        model = f"softmax regression on {len(target.classes)} classes: {_some(target.classes)}"
    else:
        model = "linear regression" + " on its logarithm" * (target.log_shift is not None)
    rows = ", ".join(f"{size:,} {name}" for name, size in prepared.sizes.items())
    rate = f" at rate {fit.learning_rate:.3g}" if fit.learning_rate else ""
    lines = [
        ["Target", f"{target.column.name}, by {model}"],
        ["Rows", rows + f"; validated on {len(prepared.folds)} folds" * bool(prepared.folds)],
        [
            "Features",
            f"{len(prepared.preparation.scales):,} from {count(len(prepared.preparation.columns), 'column')}",
        ],
        *(["", line] for line in _columns(prepared.treatment)),
        ["Device", f"{trained.device}, {settings.precision if target.classes else 'float64'}"],
        [
            "Outcome",
            f"{fit.outcome} after {count(len(fit.costs) - 1, 'step')} of {fit.optimizer}{rate}",
        ],
    ]
    return table(lines, left=2, indent="")


def _columns(treatment: dict[str, str]) -> list[str]:
    """A line for each column. In a wide table, plain categories share one."""

    def kind(name: str) -> str:
        is_plain_category = ", reference " in treatment[name] and not treatment[name].endswith("pooled")
        return "one-hot" if is_plain_category and len(treatment) > 12 else treatment[name]

    lines = (f"{_some(names, 60)}: {kind(names[0])}" for names in grouped(treatment, kind))
    return [piece for line in lines for piece in textwrap.wrap(line, 100, subsequent_indent="  ")]


def _scores(prepared: Prepared, metrics: dict[str, float], plain: dict[str, float], rank_by: str) -> str:
    parts = [part for part in ("train", "validation", "test") if f"{part}_cost" in metrics] or ["train"]
    judged = next(part for part in ("test", "validation", "train") if part in prepared.parts)
    guess = "commonest class" if prepared.classes else "mean"
    rows = [["", *parts, f"baseline ({guess}, {judged})"]]
    for name in (CLASS_METRICS if prepared.classes else REGRESSION_METRICS)[1:]:
        values = [*(metrics.get(f"{part}_{name}") for part in parts), plain.get(f"{judged}_{name}")]
        if name != "rmsle" or prepared.preparation.target.log_shift is not None or rank_by == name:
            rows.append([name, *(number(value and (value if name != "r2" else round(value, 10))) for value in values)])
    return table(rows)


def _some(names: list[str], most: int = 12) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)
