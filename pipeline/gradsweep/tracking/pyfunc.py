"""The folder of an MLflow pyfunc model that loads without gradsweep.

Importing MLflow takes longer than most runs, so the files are written here. A test compares them with MLflow's own.
"""

import datetime
import hashlib
import importlib.metadata
import platform
import uuid
from pathlib import Path

import yaml

from gradsweep import portable
from gradsweep.portable.model import Model

DATA = "data/model.json"


def pyfunc_files(model: Model) -> dict[str, bytes]:
    sources = {path.name: path.read_bytes() for path in sorted(Path(portable.__file__).parent.glob("*.py"))}
    # Models of different releases can share a process, since each one's code has its own name.
    package = "gradsweep_model_" + hashlib.sha256(b"".join(sources.values())).hexdigest()[:8]
    files = {DATA: model.to_json().encode()} | {f"code/{package}/{name}": text for name, text in sources.items()}
    python, versions = platform.python_version(), importlib.metadata.version
    needs = [f"{name}=={versions(name)}" for name in ("mlflow", "numpy", "pandas", "pyarrow")]
    flavor = {
        "loader_module": package,
        "code": "code",
        "data": DATA,
        "env": {"conda": "conda.yaml", "virtualenv": "python_env.yaml"},
        "python_version": python,
        "streamable": False,
    }
    # It has no signature: MLflow would refuse blanks in integer columns and absent, unused columns.
    documents = {
        "MLmodel": {
            "flavors": {"python_function": flavor},
            "mlflow_version": versions("mlflow"),
            "model_size_bytes": len(files[DATA]),
            "model_uuid": uuid.uuid4().hex,
            "utc_time_created": datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%d %H:%M:%S.%f"),
        },
        "conda.yaml": {
            "name": "mlflow-env",
            "channels": ["conda-forge"],
            "dependencies": [f"python={python}", "pip", {"pip": needs}],
        },
        "python_env.yaml": {
            "python": python,
            "build_dependencies": ["pip", "setuptools", "wheel"],
            "dependencies": ["-r requirements.txt"],
        },
    }
    files |= {name: yaml.safe_dump(document).encode() for name, document in documents.items()}
    return files | {"requirements.txt": "\n".join(needs).encode()}
