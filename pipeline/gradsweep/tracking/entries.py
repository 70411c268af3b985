"""What a training run stores, and reading it back."""

import dataclasses
import functools
import getpass
import hashlib
import io
import json
import math
import os
import re
import shlex
import socket
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

import numpy as np

from gradsweep import __version__
from gradsweep.core.fit import Fit
from gradsweep.core.outcome import Outcome
from gradsweep.errors import InputError, MissingArtifact
from gradsweep.portable import formats
from gradsweep.portable.model import Model
from gradsweep.portable.preparation import Preparation
from gradsweep.records import IDENTITY, PREPARATION, ROWS_DIGEST, TABLE, WRITER, Dataset, Entry, Job, Run, redact
from gradsweep.settings import DEFAULTS, RULES, Settings, parse, text, to_tree, update
from gradsweep.stages.scale import Prepared
from gradsweep.stages.train import Trained
from gradsweep.tables.reader import told_form
from gradsweep.tracking.client import Store
from gradsweep.training.batches import loss_tags

DESCENT = "descent.npz"
LOGGED_WEIGHTS = 36
FIT_FIELDS = ("optimizer", "outcome", "learning_rate", "l1", "l2", "gap", "stable_rate")


class Recorder:
    """Makes the entries of the runs that share a preparation, which it stores once, beside the experiment's runs."""

    def __init__(self, prepared: Prepared, tags: Mapping[str, str], store: Store, experiment: str) -> None:
        self.prepared = prepared
        shared = json.dumps(prepared.preparation.to_dict(), ensure_ascii=False).encode()
        file = f"preparations/{hashlib.sha256(shared).hexdigest()[:16]}.json"
        store.put(store.experiment(experiment)[1], {file: shared})
        self.tags = {**tags, ROWS_DIGEST: prepared.rows_digest, PREPARATION: file}
        classes, names = prepared.preparation.target.classes, prepared.preparation.names
        suffixes = [f"/{_legal(label)}" for label in classes] if len(classes) > 2 else [""]
        self.shown = min(len(names), max(1, LOGGED_WEIGHTS // len(suffixes)))
        stems = [f"weight/{_legal(name)}" for name in names[: self.shown]] + ["intercept"]
        constant = [f"weight/{_legal(name)}" for name in prepared.preparation.constant[: self.shown]]
        self.keys = _distinct([stem + suffix for each in (stems, constant) for suffix in suffixes for stem in each])

    def entry(self, job: Job, trained: Trained, scores: dict[str, float]) -> Entry:
        settings = job.settings
        fit = trained.fit
        costs = zip(*(each.tolist() for each in fit.curve), strict=True)
        curve = [(step, cost) for step, cost in costs if math.isfinite(cost)]
        metrics = {**scores, "steps": float(len(fit.costs) - 1), "l2": fit.l2, **trained.parameters}
        metrics |= {"l1": fit.l1, "nonzero_weights": float(np.count_nonzero(fit.weights[:, :-1]))} if fit.l1 else {}
        metrics |= {"cost": curve[-1][1]} if curve else {}
        metrics |= {"learning_rate": fit.learning_rate} if fit.learning_rate else {}
        if fit.outcome != Outcome.DIVERGED:
            weights = self.prepared.preparation.in_table_units(fit.weights)
            values = weights[:, [*range(self.shown), -1]].ravel().tolist()
            metrics |= dict(zip(self.keys, values + [0.0] * (len(self.keys) - len(values)), strict=True))
            metrics |= {"threshold": trained.threshold} if self.prepared.classes == 2 else {}
        params = {key: text(value)[:6000] for key, value in job.params.items()}
        tags = {**self.tags, IDENTITY: job.identity, "outcome": fit.outcome, "gradsweep.device": trained.device}
        tags["optimizer"] = fit.optimizer
        tags |= loss_tags(self.prepared, trained)
        tags[TABLE] = settings.data.path
        finite = {key: value for key, value in metrics.items() if math.isfinite(value)}
        run = Run(settings.tracking.experiment, job.name[:250], params, finite, tags)
        path = settings.data.path
        dataset = Dataset(PurePosixPath(path).name[:250], self.prepared.digest, json.dumps({"uri": path}))
        stored = Stored(settings, trained, self.prepared.digest, scores, tags[PREPARATION])
        return Entry(run, curve, {DESCENT: pack(stored)}, dataset)


@dataclasses.dataclass(frozen=True)
class Stored:
    settings: Settings
    trained: Trained
    digest: str  # of its table
    scores: dict[str, float]
    preparation: str  # its file, in the experiment's folder


def restore(store: Store, run: Run) -> Stored:
    stored = unpack(store.fetch(run.artifact_uri, DESCENT))
    settings = update(stored.settings, {"data.path": run.tags.get(TABLE, stored.settings.data.path)})
    return dataclasses.replace(
        stored, settings=settings, preparation=stored.preparation or run.tags.get(PREPARATION, "")
    )


def restore_model(store: Store, run: Run, stored: Stored) -> Model:
    if not stored.preparation:
        raise MissingArtifact(f"Run {run.id} has lost its tag {PREPARATION}.")
    found = json.loads(store.fetch(_experiment_folder(run), stored.preparation))
    steps = formats.PREPARATION | {1: functools.partial(_preparation_1, stored.settings)}
    preparation = Preparation.from_dict(formats.upgraded(found, steps))
    return Model(preparation, stored.trained.fit.weights, stored.trained.threshold, stored.trained.parameters)


def is_whole(store: Store, run: Run) -> bool:
    """Whether a run still has the tags and files that it was logged with."""
    if not {ROWS_DIGEST, PREPARATION, "outcome"} <= run.tags.keys():
        return False
    return store.has(run.artifact_uri, DESCENT) and store.has(_experiment_folder(run), run.tags[PREPARATION])


def logged_settings(run: Run) -> Settings:
    """From its params, which outlast its files."""

    def value(key: str, param: str) -> object:
        try:
            return param if key in ("data.path", "data.target") else json.loads(param)
        except ValueError:
            return param

    params = run.params | {"data.path": run.tags.get(TABLE, run.params["data.path"]), "device": "auto"}
    return update(DEFAULTS, {key: value(key, param) for key, param in params.items() if key in RULES})


def _experiment_folder(run: Run) -> str:
    return run.artifact_uri.rsplit("/", 2)[0]


def context_tags(root: Path) -> dict[str, str]:
    """Who ran what, at which commit."""
    command = "dvc repro" if "DVC_ROOT" in os.environ else f"{Path(sys.argv[0]).name} {shlex.join(sys.argv[1:])}"
    tags = {
        "mlflow.source.name": "gradsweep",
        "mlflow.source.type": "LOCAL",
        "gradsweep.version": __version__,
    }
    try:
        tags["mlflow.user"] = getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        tags["mlflow.user"] = "unknown"
    if experiment := os.environ.get("DVC_EXP_NAME"):
        tags["dvc.experiment"], command = experiment, "dvc exp run"
    if commit := os.environ.get("DVC_EXP_BASELINE_REV") or _git(root, "rev-parse", "--verify", "HEAD"):
        outputs = [f":!{name}" for name in ("dvc.lock", "metrics.json", "plots")]
        changes = _git(root, "--no-optional-locks", "status", "--porcelain", "-uno", "--", ".", *outputs)
        tags |= {
            "mlflow.source.git.commit": commit,
            "mlflow.source.git.dirty": text(bool(changes or experiment)),
        }
    return tags | {"gradsweep.command": redact(command)[:500], WRITER: f"{socket.gethostname()}:{os.getpid()}"}


def _git(root: Path, *arguments: str) -> str:
    try:
        done = subprocess.run(["git", *arguments], cwd=root, capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return ""
    return done.stdout.decode(errors="replace").strip()


def pack(stored: Stored) -> bytes:
    fit = stored.trained.fit
    about = {
        "format": formats.FORMAT,
        "settings": to_tree(stored.settings),
        "digest": stored.digest,
        "scores": stored.scores,
        "preparation": stored.preparation,
        "parameters": stored.trained.parameters,
        "threshold": stored.trained.threshold,
        "device": stored.trained.device,
        "fit": {key: getattr(fit, key) for key in FIT_FIELDS},
    }
    buffer = io.BytesIO()
    np.savez(buffer, costs=fit.costs, steps=fit.steps, path=fit.path, about=np.bytes_(json.dumps(about).encode()))
    return buffer.getvalue()


def unpack(packed: bytes) -> Stored:
    with np.load(io.BytesIO(packed)) as arrays:
        try:
            about = formats.upgraded(json.loads(arrays["about"].tobytes()), {1: _about_1})
        except ValueError as error:
            raise InputError(f"That run can't be read. {error}") from None
        fit = Fit(costs=arrays["costs"], steps=arrays["steps"], path=arrays["path"], **about["fit"])
    trained = Trained(fit, about["parameters"], about["threshold"], about["device"])
    return Stored(parse(about["settings"]), trained, about["digest"], about["scores"], about["preparation"])


def _about_1(about: formats.Stored) -> formats.Stored:
    """Format 1 named the preparation in a tag alone, had no optimizer `auto`, and had a device `gpu_fused`."""
    settings = about["settings"] | {"device": about["settings"]["device"].removesuffix("_fused")}
    settings["encode"] = settings["encode"] | {"trend": "extend"}
    fit = about["fit"] | {"optimizer": settings["train"]["optimizer"], "l1": 0.0}
    return about | {"settings": settings, "fit": fit, "preparation": "", "parameters": {}}


def _preparation_1(settings: Settings, stored: formats.Stored) -> formats.Stored:
    """Format 1 kept what it was told of the file's form among the run's settings alone."""
    return formats.PREPARATION[1](stored) | {"form": dataclasses.asdict(told_form(settings.data))}


def _legal(name: str) -> str:
    """As part of a metric's name, on any platform."""
    return re.sub(r"^\.+$|[^\w.\- ]+", "_", name)[:110].strip() or "_"


def _distinct(keys: list[str]) -> list[str]:
    seen: dict[str, None] = {}
    for i, key in enumerate(keys):
        seen[f"{key}_{i}" if key in seen else key] = None
    return list(seen)
