# /// script
# requires-python = "==3.11.*"
# dependencies = ["adelie==1.1.52", "numpy<2"]
# ///
"""adelie's lasso path, in an environment of its own, since it needs NumPy 1.

It takes a file with x, y and l1, the loss and a tolerance. It writes the file again, with its weights and its seconds.
"""

import sys
import time

import adelie
import numpy as np

file, loss, tolerance = sys.argv[1], sys.argv[2], float(sys.argv[3])
with np.load(file) as arrays:
    x, y, l1 = np.asfortranarray(arrays["x"]), arrays["y"].astype(float), arrays["l1"]
options = {"lmda_path": l1, "tol": tolerance, "early_exit": False, "progress_bar": False}


def by_rows(threads: int) -> np.ndarray:
    state = adelie.grpnet(x, adelie.glm.binomial(y), irls_tol=max(tolerance, 1e-7), n_threads=threads, **options)
    return np.column_stack([state.betas.toarray(), state.intercepts])


def by_covariance(threads: int) -> np.ndarray:
    means, mean = x.mean(axis=0), y.mean()
    gram = np.asfortranarray(x.T @ x / len(y) - np.outer(means, means))
    slopes = adelie.gaussian_cov(gram, x.T @ (y - mean) / len(y), n_threads=threads, **options).betas.toarray()
    return np.column_stack([slopes, mean - slopes @ means])


def timed(solve, threads: int) -> tuple[float, np.ndarray]:
    start = time.perf_counter()
    weights = solve(threads)
    return time.perf_counter() - start, weights


way = by_rows if loss == "logistic" else by_covariance
timings = [timed(way, threads) for threads in (1, 2)]
while sum(seconds for seconds, _ in timings) < 0.5:
    timings += [timed(way, threads) for threads in (1, 2)]
seconds, weights = min(timings, key=lambda timing: timing[0])
np.savez(file, seconds=seconds, weights=weights)
