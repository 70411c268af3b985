"""A stage's value as a folder of JSON, NumPy and Parquet files: the same bytes for the same value."""

import dataclasses
import functools
import importlib
import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np

from gradsweep.errors import InputError

FOLDER = Path("data/stages")


def save(stage: str, value: Any) -> None:
    """The folder appears only once it is whole."""
    partial, count = FOLDER / f"{stage}.partial", iter(range(10**6))
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)

    saved: dict[int, str] = {}  # folds share their arrays

    def plain(item: Any) -> Any:
        if dataclasses.is_dataclass(item):
            fields = {field.name: plain(getattr(item, field.name)) for field in dataclasses.fields(item)}
            return {"class": f"{type(item).__module__}:{type(item).__name__}", "fields": fields}
        if isinstance(item, dict):
            return {"dict": {key: plain(each) for key, each in item.items()}}
        if isinstance(item, list):
            return [plain(each) for each in item]
        if isinstance(item, np.ndarray):
            if id(item) not in saved:
                saved[id(item)] = f"{next(count)}.npy"
                np.save(partial / saved[id(item)], item, allow_pickle=False)
            return {"array": saved[id(item)]}
        if hasattr(item, "to_parquet"):
            item.to_parquet(partial / (name := f"{next(count)}.parquet"))
            return {"frame": name}
        return item

    (partial / "value.json").write_bytes(json.dumps(plain(value)).encode())
    shutil.rmtree(FOLDER / stage, ignore_errors=True)
    partial.replace(FOLDER / stage)


def read(stage: str) -> Any:
    folder = FOLDER / stage
    if not folder.is_dir():
        raise InputError(f"The stage {stage} has not run. Use `dvc repro`.")

    array = functools.cache(lambda name: np.load(folder / name))

    def rich(item: Any) -> Any:
        match item:
            case {"class": str(path), "fields": fields} if path.startswith("gradsweep."):
                module, _, name = path.partition(":")
                if dataclasses.is_dataclass(kind := getattr(importlib.import_module(module), name)):
                    return kind(**{key: rich(each) for key, each in fields.items()})  # type: ignore[operator]
            case {"dict": entries}:
                return {key: rich(each) for key, each in entries.items()}
            case {"array": name}:
                return array(name)
            case {"frame": name}:
                import pandas as pd

                return pd.read_parquet(folder / name)
            case list():
                return [rich(each) for each in item]
        return item

    return rich(json.loads((folder / "value.json").read_bytes()))
