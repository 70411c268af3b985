import ast
import sys

import pytest

from gradsweep.fingerprint import STAGES, computing_code, fingerprint, sources
from support import ROOT, shell

PACKAGE = ROOT / "pipeline/gradsweep"
# A package may import those before it.
LAYERS = [
    ["core", "portable"],
    ["tables"],
    ["features", "scoring"],
    ["stages"],
    ["training"],
    ["analysis", "cluster"],
    ["tracking", "report"],
    ["workspace"],
    ["sweep"],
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


def test_the_hydra_plugin_does_not_import_the_command_line():
    assert not [name for name in used_by("../hydra_plugins") if name.startswith("gradsweep.cli")]


@pytest.mark.parametrize("stage", STAGES)
def test_a_stages_fingerprint_covers_all_that_its_code_imports(stage):
    covered = sources(stage)
    assert PACKAGE / f"stages/{stage}.py" in covered
    for path in covered:
        names = imports(path) if path.suffix == ".py" and path.name != "__init__.py" else ()
        for parts in (name.split(".")[1:] for name in names if name.startswith("gradsweep.")):
            files = [
                PACKAGE.joinpath(*each).with_suffix(".py") for each in (parts, parts[:-1], [*parts[:-1], "__init__"])
            ]
            assert next(file for file in files if file.exists()) in covered, (path, parts)


@pytest.mark.parametrize(
    ("edited", "first_changed"),
    [("cells.py", 0), ("poisson.py", 1), ("levels.py", 3), ("one_pass.cu", 4), ("page.py", 5)],
)
def test_an_edit_changes_the_fingerprints_from_the_stage_that_uses_it(monkeypatch, edited, first_changed):
    before, read = list(map(fingerprint, STAGES)), type(PACKAGE).read_text
    monkeypatch.setattr(type(PACKAGE), "read_text", lambda p, **k: read(p, **k) + "#" * (p.name == edited))
    assert [fingerprint(stage) != old for stage, old in zip(STAGES, before, strict=True)] == [
        position >= first_changed for position in range(6)
    ]


def test_a_runs_identity_covers_all_the_code_that_computes_it(monkeypatch):
    read, seen = type(PACKAGE).read_text, set()
    monkeypatch.setattr(type(PACKAGE), "read_text", lambda path, **options: (seen.add(path), read(path, **options))[1])
    computing_code.__wrapped__()
    packages = {name for layer in LAYERS[:5] for name in layer} | {"cluster"}
    files = {path for name in packages for path in (PACKAGE / name).rglob("*.*") if "__pycache__" not in path.parts}
    assert files | {PACKAGE / "settings.py", PACKAGE / "sweep/batches.py"} <= seen
