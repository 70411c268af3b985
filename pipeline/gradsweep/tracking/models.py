"""MLflow's pyfunc model of a run, and its place in the registry."""

import json
import re

from gradsweep.errors import InputError
from gradsweep.portable.model import Model
from gradsweep.records import MODEL, Run
from gradsweep.tracking.client import Store
from gradsweep.tracking.pyfunc import pyfunc_files

READABLE_WEIGHTS = 20_000  # beyond this nobody reads the files, and indenting them is slow
MODEL_FILES = ("model/MLmodel", "model/data/model.json", "model/code", "weights.json", "preparation.json")


def save_model(store: Store, run: Run, model: Model) -> None:
    if MODEL not in run.tags or not all(store.has(run.artifact_uri, name) for name in MODEL_FILES):
        store.put(run.artifact_uri, _model_files(model))
        store.tag([run], {MODEL: "model"})


def _model_files(model: Model) -> dict[str, bytes]:
    """The pyfunc model, and its weights in the table's units."""
    files = {f"model/{name}": content for name, content in pyfunc_files(model).items()}
    preparation = model.preparation
    outputs = preparation.target.classes[-len(model.weights) :] or [preparation.target.column.name]
    weights = {
        output: {
            "intercept": row[-1],
            "weights": dict(zip(preparation.names, row, strict=False)) | dict.fromkeys(preparation.constant, 0.0),
        }
        for output, row in zip(outputs, preparation.in_table_units(model.weights).tolist(), strict=True)
    }
    readable = {"weights.json": weights, "preparation.json": preparation.to_dict()}
    indent = 1 if model.weights.size <= READABLE_WEIGHTS else None
    return files | {
        name: json.dumps(value, indent=indent, ensure_ascii=False).encode() for name, value in readable.items()
    }


def register(store: Store, run: Run, name: str, alias: str | None) -> str:
    """The version that the run's model has under this name."""
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise InputError(f"A model's name takes letters, digits, '_', '-' and '.', so {name!r} can't be one.")
    if alias is not None and not re.fullmatch(r"(?!(latest|v\d+)$)[\w-]+", alias, re.ASCII | re.IGNORECASE):
        raise InputError(
            f"An alias takes letters, digits, '_' and '-', and is not 'latest' or like 'v1'; got {alias!r}."
        )
    client = store.client
    with store.errors():
        if not client.search_registered_models(f"name = '{name}'"):
            client.create_registered_model(name)
        known = client.search_model_versions(f"name = '{name}' AND run_id = '{run.id}'")
        version = (
            known[0] if known else client.create_model_version(name, f"{run.artifact_uri}/model", run.id)
        ).version
        if alias is not None:
            client.set_registered_model_alias(name, alias, version)
    return str(version)


def registered_run(store: Store, reference: str) -> str:
    """The ID of the run behind NAME@ALIAS or NAME/VERSION."""
    reference = reference.removeprefix("models:/")
    with store.errors():
        if "@" in reference:
            return store.client.get_model_version_by_alias(*reference.rsplit("@", 1)).run_id
        return store.client.get_model_version(*reference.rsplit("/", 1)).run_id
