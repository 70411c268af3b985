"""Real servers on loopback, for the tests and the benchmarks: MLflow, PostgreSQL and a Ray cluster."""

import contextlib
import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

import psutil

BIN = Path(sys.executable).parent
PASSWORD = "s3cret-word"


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def kill_tree(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        for process in [parent, *parent.children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()


@contextlib.contextmanager
def running(command, is_ready, cwd=None, env=None, **options):
    environment = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"} | (env or {})
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(command, cwd=cwd, env=environment, stdout=log, stderr=log, **options)
        try:
            deadline = time.monotonic() + 120
            while not is_ready():
                if process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise RuntimeError(f"{command} did not start: {log.read().decode()[-3000:]}")
                time.sleep(0.2)
            yield process
        finally:
            kill_tree(process.pid)
            process.wait()


def answers(url):
    try:
        with urllib.request.urlopen(url, timeout=5):
            return True
    except OSError:
        return False


@contextlib.contextmanager
def mlflow(folder, *arguments, port=None, health="health", workers=1):
    """`mlflow ARGUMENTS`, as its address and its process."""
    port = port or free_port()
    url, command = (
        f"http://127.0.0.1:{port}",
        [str(BIN / "mlflow"), *arguments, "--port", str(port), f"--workers={workers}"],
    )
    quiet = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_DISABLE_TELEMETRY": "true"}
    with running(command, lambda: answers(f"{url}/{health}"), folder, quiet) as process:
        yield url, process


def postgres_programs():
    """The folder with initdb, if PostgreSQL is installed."""
    found = [*filter(None, [shutil.which("initdb")]), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))]
    return Path(found[0]).resolve().parent if found else None


@contextlib.contextmanager
def postgres():
    """A new database's URI, which has a password."""
    programs, port = postgres_programs(), free_port()
    user = {"user": "nobody"} if hasattr(os, "geteuid") and os.geteuid() == 0 else {}  # it refuses to run as root
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        Path(folder, "password").write_text(PASSWORD, encoding="utf-8")
        if user:
            shutil.chown(folder, "nobody")
        create = [
            programs / "initdb",
            "-D",
            "data",
            "-U",
            "team",
            "--pwfile=password",
            "-A",
            "scram-sha-256",
            "-E",
            "UTF8",
            "-N",
        ]
        subprocess.run(create, cwd=folder, check=True, capture_output=True, **user)
        ready = [programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(port)]
        start = [programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", folder]
        with running(start, lambda: subprocess.run(ready, check=False).returncode == 0, folder, **user):
            yield f"postgresql://team:{PASSWORD}@127.0.0.1:{port}/postgres"


START_CLUSTER = """
import json, pathlib, sys, time
from ray.cluster_utils import Cluster

workers, store_bytes, path = int(sys.argv[1]), int(sys.argv[2]), pathlib.Path(sys.argv[3])
cluster = Cluster()
cluster.add_node(num_cpus=0, object_store_memory=store_bytes, include_dashboard=False)
nodes = [cluster.add_node(num_cpus=1, object_store_memory=store_bytes) for _ in range(workers)]
raylets = [node.all_processes["raylet"][0].process.pid for node in nodes]
path.with_suffix(".partial").write_text(json.dumps([cluster.address, raylets]))
path.with_suffix(".partial").replace(path)
time.sleep(3600)
"""


@contextlib.contextmanager
def ray_cluster(workers, store_bytes=300 * 2**20):
    """A head that runs no task, and one-core worker nodes: a driver's environment, and each node's process ID."""
    from gradsweep.cluster.connection import loopback_environment

    common = {
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(16),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    }
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        ready, env = Path(home, "ready.json"), loopback_environment(Path(home)) | common | {"RAY_TMPDIR": home}
        command = [sys.executable, "-c", START_CLUSTER, str(workers), str(store_bytes), str(ready)]
        with running(command, ready.exists, env=env | {"OMP_NUM_THREADS": "1"}):
            address, nodes = json.loads(ready.read_bytes())
            yield common | {"RAY_ADDRESS": address}, nodes
