"""Fits to the optimum, from Python, against scikit-learn and glum.

Each peer gets its loosest tolerance that ends within GAP of the optimum, in units of the intercept-only cost.
"""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from joblib.externals.loky import get_reusable_executor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gradsweep
from family_peers import weights_of
from gradsweep.core import fit as core
from gradsweep.core.hyperparameters import Hyperparameters
from gradsweep.core.solvers.fastest import optimum
from measure import CLASSES, Peak, alone, best_of, objective_of, real_tables, show, table

GAP = 1e-7
L2 = np.geomspace(1, 1e-5, 64)
HEADER = ["table", "loss", "seconds", "peer", "its seconds", "ratio", "gap", "its gap", "peak MB, in that order"]


def our_path(x: np.ndarray, y: np.ndarray, classes: int, tolerance: float) -> Any:
    settings = [Hyperparameters("lbfgs" if classes else "exact", l2=l2, tolerance=GAP) for l2 in L2]
    return [each.weights for each in core.fit(objective_of(x, y, classes), settings)]


def sklearn_path(x: np.ndarray, y: np.ndarray, classes: int, tolerance: float, solver: str = "lbfgs") -> Any:
    if not classes:  # with a target for each penalty, they share one Gram matrix
        return weights_of(Ridge(L2 * len(y)).fit(x, np.broadcast_to(y[:, None], (len(y), len(L2)))))
    model = LogisticRegression(solver=solver, tol=tolerance, max_iter=10_000, warm_start=True)
    return [weights_of(model.set_params(C=1 / (l2 * len(y))).fit(x, y)) for l2 in L2]


def sklearn_newton_path(x: np.ndarray, y: np.ndarray, classes: int, tolerance: float) -> Any:
    return sklearn_path(x, y, classes, tolerance, "newton-cholesky")


def glum_path(x: np.ndarray, y: np.ndarray, classes: int, tolerance: float) -> Any:
    from glum import GeneralizedLinearRegressor

    family = "binomial" if classes else "normal"
    model = GeneralizedLinearRegressor(
        family=family, alpha=list(L2), alpha_search=True, l1_ratio=0, gradient_tol=tolerance
    )
    model.fit(x, y)
    return np.column_stack([model.coef_path_, model.intercept_path_])[:, None]


def our_fit(x: np.ndarray, y: np.ndarray, classes: int, tolerance: float) -> Any:
    kind = gradsweep.GradientDescentClassifier if classes else gradsweep.GradientDescentRegressor
    return [weights_of(kind(tolerance=GAP).fit(x, y))]


def sklearn_fit(x: np.ndarray, y: np.ndarray, classes: int, tolerance: float) -> Any:
    return [
        weights_of((LogisticRegression(tol=tolerance, max_iter=10_000) if classes else LinearRegression()).fit(x, y))
    ]


def _time(solve: Callable[..., Any], shape: str, loss: str) -> tuple[float, float, float]:
    warnings.simplefilter("ignore")
    (x, y), classes = table(shape, loss), CLASSES[loss]
    objective = objective_of(x, y, classes)
    l2 = L2 if solve.__name__.endswith("path") else np.array([bool(classes) / len(y)])
    lowest = optimum(objective, 0 * l2, l2)[1]
    solve(x[:300, :3], np.arange(len(y[:300])) % 2, min(classes, 2), 1e-3)  # imports
    for tolerance in 10.0 ** -np.arange(3, 11):
        with Peak() as peak:
            seconds, weights = best_of(lambda tolerance=tolerance: solve(x, y, classes, tolerance), 0.5)
        gap = ((objective.cost(np.reshape(weights, (len(l2), -1)), 0 * l2, l2) - lowest) / objective.baseline).max()
        if gap <= GAP:
            break
    return seconds, max(0.0, gap), peak.mb


def _compare(ours: Any, rivals: list[Any], shape: str, loss: str) -> list[Any]:
    seconds, gap, peak = alone(_time, ours, shape, loss)
    (theirs, their_gap, their_peak), name = min((alone(_time, rival, shape, loss), rival.__name__) for rival in rivals)
    gaps = f"{gap:.0e}", f"{their_gap:.0e}"
    return [shape, loss, seconds, name, theirs, f"{theirs / seconds:.1f}x", *gaps, f"{peak:,.0f} / {their_peak:,.0f}"]


def paths() -> None:
    rivals = {"logistic": [sklearn_path, sklearn_newton_path, glum_path], "linear": [sklearn_path, glum_path]}
    show(
        HEADER,
        (_compare(our_path, rivals[loss], shape, loss) for shape in ["medium", *real_tables()] for loss in rivals),
    )


def single_fits() -> None:
    cases = [(shape, loss) for shape in ["tall", "medium", "wide", "tiny", *real_tables()] for loss in CLASSES]
    show(HEADER, (_compare(our_fit, [sklearn_fit], *case) for case in cases if case != ("adult", "softmax")))


def _our_search(shape: str) -> tuple[float, float]:
    x, y = table(shape, "logistic")
    fixed = {"optimizer": "lbfgs", "tolerance": GAP, "split.folds": 5, "split.test_size": 0}
    gradsweep.grid_sweep(x[:500], y[:500], {"l2": [1], **fixed})
    seconds, found = best_of(lambda: gradsweep.grid_sweep(x, y, {"l2": L2, **fixed}))
    return seconds, found["validation_log_loss"].min()


def _their_search(shape: str) -> tuple[float, float]:
    x, y = table(shape, "logistic")
    model = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-5, max_iter=10_000))
    grid, folds = {"logisticregression__C": 1 / (L2 * len(y) * 0.8)}, StratifiedKFold(5, shuffle=True, random_state=87)
    seconds, search = best_of(lambda: GridSearchCV(model, grid, scoring="neg_log_loss", cv=folds, n_jobs=-1).fit(x, y))
    get_reusable_executor().shutdown()  # or its idle workers keep this process alive
    return seconds, -search.best_score_


def cross_validation() -> None:
    def row(shape: str) -> list[Any]:
        (ours, best), (theirs, their_best) = alone(_our_search, shape), alone(_their_search, shape)
        return [shape, ours, theirs, f"{theirs / ours:.1f}x", f"{best:.6f}", f"{their_best:.6f}"]

    show(
        ["table", "seconds", "GridSearchCV", "ratio", "best log loss", "its best"], map(row, ["medium", *real_tables()])
    )
