"""What a training run stores, and reading it back."""

import dataclasses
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
from gradsweep.errors import InputError
from gradsweep.portable.model import Model
from gradsweep.portable.preparation import Preparation
from gradsweep.records import CONTEST, IDENTITY, PREPARATION, TABLE, WRITER, Dataset, Entry, Job, Run, redact
from gradsweep.settings import Settings, parse, text, to_tree, update
from gradsweep.stages.scale import Prepared
from gradsweep.stages.train import Trained
from gradsweep.tracking.client import Store

FORMAT = 1
DESCENT = "descent.npz"
LOGGED_WEIGHTS = 36


class Recorder:
    """Makes the entries of the runs that share a preparation, which it stores once, beside the experiment's runs."""

    def __init__(self, prepared: Prepared, tags: Mapping[str, str], store: Store, experiment: str) -> None:
        self.prepared = prepared
        shared = json.dumps(prepared.preparation.to_dict(), ensure_ascii=False).encode()
        file = f"preparations/{hashlib.sha256(shared).hexdigest()[:16]}.json"
        store.put(store.experiment(experiment)[1], {file: shared})
        self.tags = {**tags, CONTEST: prepared.contest, PREPARATION: file}
        classes, names = prepared.preparation.target.classes, prepared.preparation.names
        suffixes = [f"/{_legal(label)}" for label in classes] if len(classes) > 2 else [""]
        self.shown = min(len(names), max(1, LOGGED_WEIGHTS // len(suffixes)))
        stems = [f"weight/{_legal(name)}" for name in names[: self.shown]] + ["intercept"]
        constant = [f"weight/{_legal(name)}" for name in prepared.preparation.constant[: self.shown]]
        self.keys = _distinct([stem + suffix for each in (stems, constant) for suffix in suffixes for stem in each])

    def entry(self, job: Job, trained: Trained, scores: dict[str, float]) -> Entry:
        settings = job.settings
        fit = trained.fit
        costs = zip(fit.steps.tolist(), fit.costs[fit.steps].tolist(), strict=True)
        curve = [(step, cost) for step, cost in costs if math.isfinite(cost)]
        metrics = {**scores, "steps": float(len(fit.costs) - 1), "l2": fit.l2}
        metrics |= {"cost": curve[-1][1]} if curve else {}
        metrics |= {"learning_rate": fit.learning_rate} if fit.learning_rate else {}
        if fit.outcome != "diverged":
            weights = self.prepared.preparation.in_table_units(fit.weights)
            values = weights[:, [*range(self.shown), -1]].ravel().tolist()
            metrics |= dict(zip(self.keys, values + [0.0] * (len(self.keys) - len(values)), strict=True))
            metrics |= {"threshold": trained.threshold} if self.prepared.classes == 2 else {}
        params = {key: text(value)[:6000] for key, value in job.resolved.items()}
        tags = {**self.tags, IDENTITY: job.identity, "outcome": fit.outcome, "gradsweep.device": trained.device}
        tags[TABLE] = settings.data.path
        finite = {key: value for key, value in metrics.items() if math.isfinite(value)}
        run = Run(settings.tracking.experiment, job.name[:250], params, finite, tags)
        path = settings.data.path
        dataset = Dataset(PurePosixPath(path).name[:250], self.prepared.digest, json.dumps({"uri": path}))
        return Entry(run, curve, {DESCENT: pack(settings, trained, self.prepared.digest, scores)}, dataset)


@dataclasses.dataclass(frozen=True)
class Stored:
    settings: Settings
    trained: Trained
    digest: str  # of its table
    scores: dict[str, float]


def restore(store: Store, run: Run) -> Stored:
    stored = unpack(store.fetch(run.artifact_uri, DESCENT))
    return dataclasses.replace(stored, settings=update(stored.settings, {"data.path": run.tags[TABLE]}))


def unpack(packed: bytes) -> Stored:
    with np.load(io.BytesIO(packed)) as arrays:
        about = json.loads(arrays["about"].tobytes())
        if about["format"] != FORMAT:
            raise InputError(f"That run has format {about['format']}, which needs a newer gradsweep.")
        fit = Fit(costs=arrays["costs"], steps=arrays["steps"], path=arrays["path"], **about["fit"])
    if about["settings"]["device"] == "gpu_fused":  # format 1 allowed this name
        about["settings"]["device"] = "gpu"
    trained = Trained(fit, about["threshold"], about["device"], "", [])
    return Stored(parse(about["settings"]), trained, about["digest"], about["scores"])


def restore_model(store: Store, run: Run, stored: Stored) -> Model:
    shared = store.fetch(run.artifact_uri.rsplit("/", 2)[0], run.tags[PREPARATION])
    return Model(Preparation.from_dict(json.loads(shared)), stored.trained.fit.weights, stored.trained.threshold)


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


def pack(settings: Settings, trained: Trained, digest: str, scores: dict[str, float]) -> bytes:
    fit = trained.fit
    about = {
        "format": FORMAT,
        "settings": to_tree(settings),
        "digest": digest,
        "scores": scores,
        "threshold": trained.threshold,
        "device": trained.device,
        "fit": {key: value for key, value in vars(fit).items() if not isinstance(value, np.ndarray)},
    }
    buffer = io.BytesIO()
    np.savez(buffer, costs=fit.costs, steps=fit.steps, path=fit.path, about=np.bytes_(json.dumps(about).encode()))
    return buffer.getvalue()


def _legal(name: str) -> str:
    """As part of a metric's name, on any platform."""
    return re.sub(r"^\.+$|[^\w.\- ]+", "_", name)[:110].strip() or "_"


def _distinct(keys: list[str]) -> list[str]:
    seen: dict[str, None] = {}
    for i, key in enumerate(keys):
        seen[f"{key}_{i}" if key in seen else key] = None
    return list(seen)
