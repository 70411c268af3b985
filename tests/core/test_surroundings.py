"""Threads, read-only installs and limits on memory."""

import os
import resource
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from gradsweep.core.fit import fit
from gradsweep.core.hyperparameters import Hyperparameters
from problems import objective_of, problem
from support import BIN, shell


def test_fits_from_several_threads_leave_blas_as_it_was():
    x, y = problem(2, rows=60_000, features=20)

    def train(_=None):
        return list(fit(objective_of(x, y, 2), [Hyperparameters("gd", 0.1, 0.1, 30, 0)])[0].costs)

    train()  # loads every library
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(4) as pool:
        alone, together = train(), list(pool.map(train, range(12)))
        assert {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"} == {2}
    assert together == [pytest.approx(alone, rel=1e-12)] * 12


def test_a_classifier_compiles_with_nowhere_to_keep_a_cache(tmp_path):
    code = """
import numba.core.caching as caching
def read_only(self): raise PermissionError
caching._CacheLocator.ensure_cache_path = read_only
import gradsweep
print(gradsweep.GradientDescentClassifier().fit([[0], [1]], [0, 1]).outcome_)
"""
    assert shell(tmp_path, "python", "-c", code).out == "converged\n"


@pytest.mark.parametrize("kilobytes", [1_000_000, 2_000_000, 3_000_000])
def test_under_a_limit_on_address_space_a_run_finishes_or_fails_at_once(tmp_path, kilobytes):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (1024 * kilobytes, 1024 * kilobytes))

    (tmp_path / ".git").mkdir()
    done = subprocess.run(
        [BIN / "gradsweep", "run", "data=wine"],
        cwd=tmp_path,
        preexec_fn=limit,
        capture_output=True,
        timeout=90,
        env=os.environ,
    )
    assert b"converged" in done.stdout or (done.returncode == 2 and b"ulimit -v" in done.stderr), done.stderr[-2000:]
