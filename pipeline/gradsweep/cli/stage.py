"""`gradsweep stage NAME`: one stage of dvc.yaml, from files to files. Each imports only what it needs."""

import argparse
import json
import os
from pathlib import Path

from gradsweep.errors import InputError
from gradsweep.files import write
from gradsweep.settings import Settings
from gradsweep.workspace.composition import PARAMS, read_settings
from gradsweep.workspace.project import MODEL_FILE, RAW, Project


def main(options: argparse.Namespace) -> None:
    if options.name == "configure":
        from gradsweep.workspace.configure import configure

        configure(Path())
        return
    from gradsweep.workspace import stage_files

    settings = read_settings(Path(PARAMS))
    if options.name == "evaluate":
        _evaluate(settings)
    else:
        stage_files.save(options.name, _compute(options.name, settings))


def _compute(stage: str, settings: Settings) -> object:
    from gradsweep.workspace.stage_files import read

    if stage == "load":
        from gradsweep.stages.load import BUNDLED, load

        path = Project(Path.cwd()).table(settings.data.path)
        if not settings.data.path.startswith(BUNDLED) and not path.is_relative_to(Path(RAW).absolute()):
            raise InputError(
                f"DVC watches the tables in {RAW}/, so it would miss a change to {settings.data.path}. "
                "Copy the file there and set data.path, or use `gradsweep run`."
            )
        if path.is_dir() and settings.engine == "ray":
            raise InputError("DVC's stages would gather this folder on one machine. Use `gradsweep run engine=ray`.")
        return load(path, settings.data)
    if stage == "encode":
        from gradsweep.stages.encode import encode

        return encode(read("load"), settings.data, settings.model)
    if stage == "split":
        from gradsweep.stages.split import split

        return split(read("encode"), settings.split)
    if stage == "scale":
        from gradsweep.stages.scale import scale

        return scale(read("encode"), read("split"), settings.encode, settings.scale, settings.train.intercept)
    from gradsweep.cli.terminal import progress_bar
    from gradsweep.training.placement import train_alone
    from gradsweep.training.resolution import resolved

    prepared = read("scale")
    (settings,) = resolved(prepared, [settings])
    if settings.engine == "ray":
        from gradsweep.cluster.engine import train_on_cluster

        return train_on_cluster(prepared, settings)
    with progress_bar("Training") as progress:
        return train_alone(prepared, settings, progress)


def _evaluate(settings: Settings) -> None:
    """The one stage that writes to MLflow. A diverged run is logged, and then the stage fails."""
    from gradsweep.cli.summary import conclude
    from gradsweep.core.batch import unwatched
    from gradsweep.records import sweep_tags
    from gradsweep.report import pictures
    from gradsweep.stages.evaluate import evaluate
    from gradsweep.sweep.artifacts import add_plots_and_model
    from gradsweep.sweep.plan import job
    from gradsweep.sweep.runner import run_plan
    from gradsweep.tracking import open_store
    from gradsweep.tracking.entries import context_tags
    from gradsweep.training.batches import Group, Result
    from gradsweep.training.resolution import resolved
    from gradsweep.workspace import memory
    from gradsweep.workspace.stage_files import FOLDER, read

    project = Project(Path(os.environ.get("DVC_ROOT", ".")).resolve())  # a queued experiment runs in a copy
    prepared, trained = read("scale"), read("train")
    (scores,) = evaluate(prepared, [trained])
    store = open_store(project.root)
    baseline = os.environ.get("DVC_EXP_BASELINE_REV")
    sweep = f"dvc-{baseline[:7]}" if baseline else None  # the experiments on one commit
    (with_numbers,) = resolved(prepared, [trained.resolving(settings)])  # this stage alone tracks rank_by
    mine, tags = job(prepared, settings, with_numbers), context_tags(project.root) | sweep_tags(sweep)
    group = Group([mine], lambda: prepared, prepared.rows_digest)
    done = run_plan([group], store, project.state(), tags, unwatched, [Result(mine, trained, scores)])
    (run,) = done.runs
    if baseline:
        store.tag([run], {"dvc.experiment": tags.get("dvc.experiment", "")})
    memory.remember_one(project, run.id, settings, sweep, is_last=sweep is None or project.root == Path.cwd().resolve())

    plots, fit = pictures.of_run(prepared, trained), trained.fit
    add_plots_and_model(store, run, prepared, trained, plots)
    conclude(store, run, prepared, settings, trained, trained.device_note, bool(done.reused))
    for name, image in plots.items():
        write(Path("plots/images", name), image)
    write(
        Path("plots/cost.json"),
        json.dumps([{"step": int(step), "cost": cost} for step, cost in zip(*fit.curve, strict=True)]),
    )
    write(
        Path("metrics.json"),
        json.dumps(scores | {"cost": fit.costs[-1], "steps": len(fit.costs) - 1}, indent=2) + "\n",
    )
    write(Path(MODEL_FILE), trained.model(prepared).to_json())
    write(FOLDER / "logged.txt", mine.identity + "\n")
