"""MLflow's pyfunc model of a run, and its place in the registry."""

import hashlib
import importlib.metadata
import json
import re
import shutil
import tempfile
from pathlib import Path

from gradsweep import portable
from gradsweep.errors import InputError
from gradsweep.portable.model import Model
from gradsweep.records import MODEL, Run
from gradsweep.tracking.client import Store

MODEL_FILES = ("model/MLmodel", "model/data/model.json", "model/code", "weights.json", "preparation.json")


def save_model(store: Store, run: Run, model: Model) -> None:
    if MODEL not in run.tags or not all(store.has(run.artifact_uri, name) for name in MODEL_FILES):
        store.put(run.artifact_uri, _model_files(model))
        store.tag([run], {MODEL: "model"})


def _model_files(model: Model) -> dict[str, bytes]:
    """The artifacts of a model that loads without gradsweep, and its weights in the table's units."""
    import mlflow.pyfunc

    sources = sorted(Path(portable.__file__).parent.glob("*.py"))
    # Models of different releases can share a process, since each one's code has its own name.
    package = "gradsweep_model_" + hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:8]
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        (scratch / package).mkdir()
        for path in sources:
            shutil.copyfile(path, scratch / package / path.name)
        (scratch / "model.json").write_bytes(model.to_json().encode())
        # It has no signature: MLflow would refuse blanks in integer columns and absent, unused columns.
        mlflow.pyfunc.save_model(
            scratch / "model",
            loader_module=package,
            data_path=str(scratch / "model.json"),
            code_paths=[str(scratch / package)],
            pip_requirements=[f"{name}=={importlib.metadata.version(name)}" for name in ("numpy", "pandas", "pyarrow")],
        )
        saved = (path for path in (scratch / "model").rglob("*") if path.is_file())
        files = {path.relative_to(scratch).as_posix(): path.read_bytes() for path in saved}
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
    return files | {name: json.dumps(value, indent=1, ensure_ascii=False).encode() for name, value in readable.items()}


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
