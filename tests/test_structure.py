import ast
import sys

import pytest

from gradsweep.fingerprint import computing_code, fingerprint
from support import ROOT, shell

PACKAGE = ROOT / "pipeline/gradsweep"
# A package may import those before it.
LAYERS = [
    ["core", "portable"],
    ["tables"],
    ["features"],
    ["stages"],
    ["analysis"],
    ["tracking", "report"],
    ["workspace"],
    ["sweep", "cluster"],
    ["cli", "api"],
]
ONLY_IN = {
    "mlflow": {"tracking"},
    "matplotlib": {"report"},
    "ray": {"cluster"},
    "hydra": {"cli", "sweep", "workspace"},
    "dvc": set(),
}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def used_by(package):
    return {name for path in (PACKAGE / package).rglob("*.py") for name in imports(path)}


@pytest.mark.parametrize(("level", "package"), [(i, name) for i, layer in enumerate(LAYERS) for name in layer])
def test_imports_point_one_way(level, package):
    forbidden = {name for layer in LAYERS[level:] for name in layer} - {package}
    forbidden -= {"sweep", "cluster"} if package in ("sweep", "cluster") else set()  # an engine runs sweep's batches
    assert not {name.split(".")[1] for name in used_by(package) if name.startswith("gradsweep.")} & forbidden
    libraries = {name.partition(".")[0] for name in used_by(package)}
    assert not {library for library, homes in ONLY_IN.items() if package not in homes} & libraries


def test_every_package_has_a_layer():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == {name for layer in LAYERS for name in layer}


@pytest.mark.parametrize(
    ("package", "allowed"),
    [
        ("core", {"gradsweep", "numpy", "numba", "scipy", "threadpoolctl", "cupy"}),
        ("portable", {"numpy", "pandas", "pyarrow"}),
    ],
)
def test_the_core_and_the_portable_model_need_little(package, allowed):
    assert {name.partition(".")[0] for name in used_by(package)} - sys.stdlib_module_names <= allowed


def test_the_python_interface_imports_no_mlflow_hydra_dvc_or_ray(tmp_path):
    code = (
        "import sys, gradsweep as g; g.GradientDescentClassifier().fit([[0], [1]], [0, 1]);"
        "g.grid_sweep([[i] for i in range(9)], range(9), {'l2': [0, 1]}); print(*sys.modules)"
    )
    assert not {"mlflow", "hydra", "omegaconf", "dvc", "ray"} & set(shell(tmp_path, "python", "-c", code).out.split())


def test_a_fingerprint_covers_what_a_module_imports_and_no_more(monkeypatch):
    def fingerprints():
        fingerprint.cache_clear()
        return [fingerprint(f"stages.{stage}") for stage in ("load", "scale", "train")]

    before, read = fingerprints(), type(PACKAGE).read_text
    for edited, changed in {
        "cells.py": [1, 1, 1],
        "totals.py": [0, 1, 1],
        "cpu_kernel.py": [0, 0, 1],
        "one_pass.cu": [0, 0, 1],
        "page.py": [0, 0, 0],
    }.items():
        with monkeypatch.context() as patch:
            patch.setattr(
                type(PACKAGE), "read_text", lambda p, edited=edited, **k: read(p, **k) + "#" * (p.name == edited)
            )
            assert [a != b for a, b in zip(before, fingerprints(), strict=True)] == changed
    fingerprint.cache_clear()


def test_a_runs_identity_covers_all_the_code_that_computes_it(monkeypatch):
    read, seen = type(PACKAGE).read_text, set()
    monkeypatch.setattr(type(PACKAGE), "read_text", lambda path, **options: (seen.add(path), read(path, **options))[1])
    computing_code.__wrapped__()
    packages = {name for layer in LAYERS[:4] for name in layer} | {"cluster"}
    sources = {path for name in packages for path in (PACKAGE / name).rglob("*.*") if "__pycache__" not in path.parts}
    assert sources | {PACKAGE / "settings.py", PACKAGE / "sweep/batches.py"} <= seen
