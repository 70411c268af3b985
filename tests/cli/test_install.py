"""As a new user meets it: a wheel, an install from git, and the documented commands."""

import re
import shlex
import shutil
import subprocess
import sysconfig

import pytest

import servers
from support import ROOT, SAMPLE, environment, shell

needs_uv = pytest.mark.skipif(not shutil.which("uv"), reason="uv is not on PATH")


@needs_uv
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_in_an_empty_folder(source, tmp_path):
    if source == "wheel":
        shell(ROOT, "uv", "build", "--out-dir", tmp_path)
        (wanted,) = tmp_path.glob("*.whl")
    elif (ROOT / ".git").exists():
        wanted = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("this is no git checkout")
    site, empty = tmp_path / "site", tmp_path / "empty"
    shell(tmp_path, "uv", "pip", "install", "--no-deps", "--target", site, wanted)
    empty.mkdir()
    # -S leaves out the development install, and keeps its dependencies on the path.
    code = f"import sys; sys.path += [{str(site)!r}, {sysconfig.get_path('purelib')!r}]; import gradsweep.__main__"
    assert "converged" in shell(empty, "python", "-S", "-c", code, "run").out
    assert "2 converged" in shell(empty, "python", "-S", "-c", code, "run", "-m", "train.l2=0,1").out
    shell(empty, "python", "-S", "-c", code, "report")
    shell(empty, "python", "-S", "-c", code, "init", "project")
    assert (empty / "project/conf/config.yaml").read_bytes() == (ROOT / "conf/config.yaml").read_bytes()


def test_neither_mlflow_nor_dvc_phones_home():
    code = (
        "import os, dvc.analytics as a, dvc.updater as u;"
        "print(os.environ['MLFLOW_DISABLE_TELEMETRY'], a.is_enabled(), u.Updater('.').is_enabled())"
    )
    bare = {name: value for name, value in environment().items() if not name.startswith(("MLFLOW", "DVC"))}
    done = subprocess.run(
        [shutil.which("python", path=bare["PATH"]), "-c", code], cwd=ROOT, env=bare, capture_output=True, check=True
    )
    assert done.stdout.split() == [b"true", b"False", b"False"]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not on PATH")
def test_the_tutorial_goes_from_a_csv_to_a_served_model(tmp_path):
    shutil.copy(SAMPLE, tmp_path)
    folder, port, outputs = tmp_path, str(servers.free_port()), []
    *steps, serve, request = (
        shlex.split(line.replace("5001", port), comments=True)
        for block in blocks("docs/tutorial.md", "sh")
        for line in block.replace("\\\n", "").splitlines()
    )
    for command in steps:
        if command[0] == "cd":
            folder = folder / command[1]
        elif command != ["mlflow", "ui"]:  # the browser tests open it
            outputs.append(shell(folder, *command))
    (predicted,) = (output.frame.prediction[0] for output in outputs if output.out.startswith("years_experience,"))
    with servers.running(serve, lambda: servers.answers(f"http://127.0.0.1:{port}/ping"), folder):
        assert shell(folder, *request).json["predictions"] == [{"prediction": pytest.approx(predicted)}]


@pytest.mark.parametrize(
    "page", ["README.md", "docs/sweeps.md", "docs/models.md", "docs/families.md", "docs/report.md"]
)
def test_the_documented_commands_run(page, cli):
    shutil.copy(SAMPLE, "new.csv")
    lines = [
        line.removeprefix("uv run ") for block in blocks(page, "sh") for line in block.replace("\\\n", "").splitlines()
    ]
    commands = [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("gradsweep ")]
    assert commands
    for command in commands:
        cli(*command)


def test_the_documented_python_runs(cli):
    scope = {}
    for block in blocks("docs/python.md", "python"):
        exec(block, scope)
    assert scope["search"].best_score_ > 0.95
    assert scope["runs"].outcome[0] == "converged"
