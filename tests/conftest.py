import os

import pytest

from support import Command

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ.setdefault("OMP_NUM_THREADS", "2")
for inherited in ("MLFLOW_TRACKING_URI", "RAY_ADDRESS", "DVC_ROOT"):
    os.environ.pop(inherited, None)
for role in ("AUTHOR", "COMMITTER"):
    os.environ |= {f"GIT_{role}_NAME": "test", f"GIT_{role}_EMAIL": "test@example.invalid"}


def _fail_a_skip(report):
    """CI has every table and program, so there a skip is a failure. A GPU and scikit-learn's own skips are let be."""
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2]
        if not report.nodeid.startswith("tests/gpu") and "SCIPY_ARRAY_API" not in reason:
            report.outcome, report.longrepr = "failed", reason
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _fail_a_skip((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _fail_a_skip((yield))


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
