import os

import pytest

from support import Command

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ.setdefault("OMP_NUM_THREADS", "2")
for inherited in ("MLFLOW_TRACKING_URI", "RAY_ADDRESS", "DVC_ROOT"):
    os.environ.pop(inherited, None)
for role in ("AUTHOR", "COMMITTER"):
    os.environ |= {f"GIT_{role}_NAME": "test", f"GIT_{role}_EMAIL": "test@example.invalid"}


@pytest.fixture
def cli(tmp_path, monkeypatch, capfd):
    """The `gradsweep` command, run in this process in an empty folder."""
    (tmp_path / ".git").mkdir()  # so that no project above it is found
    monkeypatch.chdir(tmp_path)
    return Command(capfd)


@pytest.fixture
def client(cli, tmp_path):
    """A function that gives MLflow's own client of that folder's store."""
    from mlflow import MlflowClient

    return lambda: MlflowClient(f"sqlite:///{tmp_path.as_posix()}/mlflow.db")


@pytest.fixture(scope="session")
def browser():
    import shutil

    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if program is None:
        pytest.skip("Chromium is not on PATH")
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[*offline, "--enable-unsafe-swiftshader"])
