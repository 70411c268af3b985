"""What a single run, the best of a sweep and the sweep itself get beyond their numbers."""

import hashlib
import re
from collections.abc import Mapping, Sequence

from gradsweep.analysis.sampling import evenly
from gradsweep.core.outcome import Outcome
from gradsweep.ranking import Leaderboard, sweep_page, varied
from gradsweep.records import PLOTS, RANK_BY, SWEEP, Entry, Run
from gradsweep.report import leaderboard, pictures
from gradsweep.settings import short
from gradsweep.stages.scale import Prepared
from gradsweep.stages.train import Trained
from gradsweep.tracking.client import Store
from gradsweep.tracking.entries import restore, restore_model
from gradsweep.tracking.models import save_model
from gradsweep.training.batches import Group

CURVES = 60  # that one picture can show
DESCRIPTION = "mlflow.note.content"
# Any other description holds someone's own words.
WRITTEN_HERE = re.compile(r"(\[Compare its [\d,]+ runs\]\(\S+\)\. Best: (none|(\[\w{8}\]\(\S+\)(, )?)+)\.)?")


def add_plots_and_model(
    store: Store, run: Run, prepared: Prepared, trained: Trained, plots: Mapping[str, bytes] | None = None
) -> None:
    """Give a run its plots and, unless it diverged, its model."""
    if PLOTS not in run.tags or not store.has(run.artifact_uri, "plots"):
        plots = plots or pictures.of_run(prepared, trained)
        store.put(run.artifact_uri, {f"plots/{name}": image for name, image in plots.items()})
        store.tag([run], {PLOTS: "plots"})
    if run.outcome != Outcome.DIVERGED:
        save_model(store, run, trained.model(prepared))


def drawn(board: Leaderboard) -> list[Run]:
    """The runs whose curves one picture shows: from the best to the worst, evenly."""
    return [board.runs[i] for i in evenly(len(board.runs), CURVES)]


def sweep_name(groups: Sequence[Group], keys: Sequence[str]) -> str:
    """What varies, and a hash of the runs: the same sweep always has the same name."""
    identities = sorted({job.settings.tracking.experiment + job.identity for group in groups for job in group.jobs})
    words = [short(key).replace(".", "_") for key in keys[:3]]
    return "-".join([*words, hashlib.sha256("".join(identities).encode()).hexdigest()[:6]])


def log_sweep(store: Store, name: str, boards: Sequence[Leaderboard], rank_by: str, tags: Mapping[str, str]) -> None:
    """The run that stands for a sweep: its pictures, its leaderboard and a link to its runs."""
    runs = [run for board in boards for run in board.runs]
    experiment = runs[0].experiment
    link = "#" + store.link(experiment, sweep_page(name, boards[0].metric)).partition("#")[2]
    best = ", ".join(f"[{b.best.id[:8]}]({link.partition('runs?')[0]}runs/{b.best.id})" for b in boards[:20] if b.best)
    about = {DESCRIPTION: f"[Compare its {len(runs):,} runs]({link}). Best: {best or 'none'}.", RANK_BY: rank_by}
    known = store.search(SWEEP, name)
    if not known:
        own = {key: value for key, value in tags.items() if not key.startswith("sweep")}
        run = Run(experiment, f"sweep {name}", {}, {"runs": len(runs)}, own | about | {SWEEP: name})
        store.write([Entry(run, files=_sweep_files(store, boards))], resume=False)
        return
    run = known[-1]
    store.tag([run], about if WRITTEN_HERE.fullmatch(run.tags.get(DESCRIPTION, "")) else {RANK_BY: rank_by})
    if not store.has(run.artifact_uri, "leaderboard.csv"):
        store.put(run.artifact_uri, _sweep_files(store, boards))


def _sweep_files(store: Store, boards: Sequence[Leaderboard]) -> dict[str, bytes]:
    files = {"leaderboard.csv": leaderboard.to_csv(boards).encode()}
    for number, board in enumerate(boards[:10], 1):
        stored, keys = [(run, restore(store, run)) for run in drawn(board)], varied(run.params for run in board.runs)
        names = restore_model(store, *stored[0]).preparation.names if keys == ["train.l1"] else []
        curves = [(run, each.trained.fit) for run, each in stored]
        for file, image in pictures.of_sweep(board.runs, curves, keys, names).items():
            files[file if len(boards) == 1 else f"group_{number}/{file}"] = image
    return files
