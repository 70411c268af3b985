"""Joining the cluster in RAY_ADDRESS, or starting one on loopback."""

import atexit
import contextlib
import functools
import logging
import os
import secrets
import shutil
import site
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from gradsweep.errors import GradsweepError, InputError
from gradsweep.fingerprint import computing_code
from gradsweep.network import why_unreachable

QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # it would upload the project folder, tables and all
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",
    "RAY_gcs_server_request_timeout_seconds": "10",
    "RAY_py_gcs_connect_timeout_s": "10",
    "RAY_NUM_REDIS_GET_RETRIES": "1",
}
RETRIES = 10


def loopback_environment(home: Path) -> dict[str, str]:
    """For Ray's own processes, so that they contact no other host.

    Unless its home folder holds a cluster file, a head node asks the cloud providers' metadata addresses
    where it is, even with usage statistics off.
    """
    (home / "ray_bootstrap_config.yaml").write_bytes(b"{}")
    return QUIET | {
        "HOME": str(home),
        "USERPROFILE": str(home),
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any platform, this keeps every address on loopback
    }


@functools.cache
def connect() -> Any:
    """The `ray` module, connected."""
    for name, value in QUIET.items():
        os.environ.setdefault(name, value)
    address, changes = os.environ.get("RAY_ADDRESS") or "local", {}
    if address == "local":
        home = Path(tempfile.mkdtemp())
        atexit.register(shutil.rmtree, home, ignore_errors=True)
        changes = loopback_environment(home) | {"RAY_AUTH_TOKEN": secrets.token_hex(16)}
    elif address != "auto" and (why := why_unreachable(address, 6379)):
        raise InputError(f"The Ray cluster at {address} can't be reached ({why}). Check RAY_ADDRESS.")
    with _environment(changes):
        try:
            import ray
        except ImportError:
            raise InputError("engine=ray needs Ray. Install it with `uv sync --extra ray`.") from None
        options: dict[str, Any] = {"include_dashboard": False} if address == "local" else {}
        try:
            if not ray.is_initialized():
                ray.init(address, logging_level=logging.CRITICAL, log_to_driver=False, **options)
        except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
            raise InputError(f"The Ray cluster at {address} can't be used: {str(error).splitlines()[0]}") from None
    if not ray.cluster_resources().get("CPU"):
        raise InputError(f"The Ray cluster at {address} has no worker with a CPU.")
    return ray


def submit(function: Callable[..., Any], *arguments: Any, **resources: float) -> Any:
    """Start a task, and return a reference to its result."""
    return _task(**resources).remote(computing_code(), function, *arguments)


def gather(references: list[Any]) -> Iterator[Any]:
    """The results in order, each dropped by the driver before the next is fetched."""
    ray = connect()
    references.reverse()
    with faults():
        while references:
            yield ray.get(references.pop())


@contextlib.contextmanager
def faults() -> Iterator[None]:
    """A worker's message stays that message, and the cluster's own faults become one line."""
    try:
        yield
    except connect().exceptions.RayError as error:
        cause: Any = error
        while (inner := getattr(cause, "cause", None) or cause.__cause__) and not isinstance(cause, GradsweepError):
            cause = inner
        if isinstance(cause := getattr(cause, "cause", cause), GradsweepError):
            raise cause from None
        last = str(error).strip().splitlines()[-1][:300]
        raise InputError(f"The Ray cluster failed: {last} The same command will do what is missing.") from None


@functools.cache
def _task(**resources: float) -> Any:
    """Ray ends a worker after a task that claimed a GPU, which gives all of the card's memory back."""
    return connect().remote(max_retries=RETRIES, **resources)(_checked)


def _checked(code: str, function: Callable[..., Any], *arguments: Any) -> Any:
    if code != computing_code():
        raise InputError("A Ray worker has another version of gradsweep. Install the same one on every node.")
    return function(*arguments)


@contextlib.contextmanager
def _environment(changes: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in changes}
    os.environ.update(changes)
    try:
        yield
    finally:
        for name, value in before.items():
            os.environ.pop(name) if value is None else os.environ.update({name: value})
