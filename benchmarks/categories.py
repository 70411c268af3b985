"""Tables of categories, from Python: against scikit-learn's sparse ridge, glum, and gradsweep's own dense kernel."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.preprocessing import OneHotEncoder

import gradsweep
from gradsweep.api import frames
from gradsweep.core.design.dataset import Dataset
from gradsweep.core.design.dense import Dense
from gradsweep.core.families import family_named
from gradsweep.core.fit import fit
from gradsweep.core.hyperparameters import Hyperparameters
from gradsweep.core.objective import Objective
from gradsweep.core.solvers.fastest import optimum
from gradsweep.report.text import count
from measure import SHARED, alone, best_of, plain_steps, real_rows, show

GAP = 1e-7  # of the intercept-only model's cost
ALPHAS = {"one": np.array([10.0]), "path": np.geomspace(1000, 0.1, 64)}  # l2 times the rows

Solve = Callable[[pd.DataFrame, Dataset, np.ndarray, float], np.ndarray]  # gives each fit's weights and intercept


def generated(rows: int, numbers: int, levels: list[int]) -> tuple[pd.DataFrame, np.ndarray]:
    """A table whose levels are unevenly filled, and a score with a standard deviation of about 1."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(rows, numbers)).round(4)).add_prefix("x")
    score = table.to_numpy() @ random.normal(size=numbers) / (2 * numbers) ** 0.5
    for i, size in enumerate(levels):
        shares = 1 / np.sqrt(np.arange(1, size + 1))
        codes = random.choice(size, rows, p=shares / shares.sum())
        table[f"c{i}"] = pd.Categorical.from_codes(codes, [f"v{level:06}" for level in range(size)])
        score += random.normal(size=size)[codes] / (2 * len(levels)) ** 0.5
    return table, score


def _work(name: str) -> tuple[pd.DataFrame, Dataset, str, np.ndarray]:
    """The table, the rows that judge each fit's weights, the model, and each fit's l2."""
    if name == "poisson":
        (table, score), random = generated(700_000, 4, [500, 250, 120, 60, 40, 15, 10, 5]), np.random.default_rng(1)
        exposure = random.uniform(0.1, 1, len(table))
        y = random.poisson(exposure * np.exp(score / 2 - 1)) * 1.0
        return table, Dataset(frames.learn(table, None, 1)[1], y, offset=np.log(exposure)), name, np.array([1e-6])
    table = pd.read_csv(SHARED / "data/real/InstEval.csv")
    y, table = table.pop("y").to_numpy(float), table.map("{:04}".format).astype("category")  # which all sort alike
    return table, Dataset(frames.learn(table, None, 1)[1], y), "linear", ALPHAS[name] / len(y)


def estimator(table: pd.DataFrame, rows: Dataset, l2: np.ndarray, tolerance: float) -> np.ndarray:
    model, exposure = ("linear", None) if rows.offset is None else ("poisson", np.exp(rows.offset))
    found = gradsweep.GradientDescentRegressor(model=model, l2=l2[0], tolerance=tolerance)
    found.fit(table, rows.y, exposure=exposure)
    return np.append(found.coef_, found.intercept_)[None]


def batch(table: pd.DataFrame, rows: Dataset, l2: np.ndarray, tolerance: float) -> np.ndarray:
    objective = Objective(Dataset(frames.learn(table, None, 1)[1], rows.y), family_named("linear")())
    runs = [Hyperparameters("fastest", l2=each, tolerance=tolerance) for each in l2]
    return np.array([each.weights[0] for each in fit(objective, runs)])


def sklearn_ridge(
    table: pd.DataFrame, rows: Dataset, l2: np.ndarray, tolerance: float, solver: str = "sparse_cg"
) -> np.ndarray:
    x = OneHotEncoder().fit_transform(table)
    models = (Ridge(each * rows.count, tol=tolerance, solver=solver).fit(x, rows.y) for each in l2)
    return np.array([np.append(model.coef_, model.intercept_) for model in models])


def sklearn_lsqr(*arguments: Any) -> np.ndarray:
    return sklearn_ridge(*arguments, solver="lsqr")


def glum(table: pd.DataFrame, rows: Dataset, l2: np.ndarray, tolerance: float) -> np.ndarray:
    from glum import GeneralizedLinearRegressor

    model = GeneralizedLinearRegressor(family="poisson", alpha=l2[0], l1_ratio=0, gradient_tol=tolerance)
    model.fit(table, rows.y, offset=rows.offset)
    return np.append(model.coef_, model.intercept_)[None]


def _seconds(solve: Solve, name: str) -> float:
    """At the loosest tolerance that ends within the gap."""
    warnings.simplefilter("ignore")
    table, rows, model, l2 = _work(name)
    objective = Objective(rows, family_named(model)())
    lowest = optimum(objective, 0 * l2, l2)[1]
    solve(table, rows, l2[:4], 1e-2)
    for tolerance in 10.0 ** -np.arange(2, 12, 0.5):
        if (objective.cost(solve(table, rows, l2, tolerance), 0 * l2, l2) - lowest).max() <= GAP * objective.baseline:
            return best_of(lambda tolerance=tolerance: solve(table, rows, l2, tolerance), 3)[0]
    return np.inf


def _steps(runs: int) -> list[Any]:
    """The two kernels take turns, so that both meet the same machine."""
    coded, rates = real_rows("adult", "logistic"), np.geomspace(0.001, 0.01, runs)
    both = [Objective(rows, family_named("logistic")()) for rows in (coded, Dataset(Dense(coded.x), coded.y))]
    descents = [plain_steps(objective, rates, 20) for objective in both]
    np.testing.assert_allclose(*(descent() for descent in descents), rtol=1e-9)
    ours, dense = np.min([[best_of(descent, 0.2)[0] / 20 for descent in descents] for _ in range(8)], axis=0)
    return [f"adult, a step of {count(runs, 'logistic run')}", ours, "the dense kernel", dense, f"{dense / ours:.1f}x"]


def fits() -> None:
    def row(what: str, name: str, ours: Solve, rivals: list[Solve]) -> list[Any]:
        seconds = alone(_seconds, ours, name)
        theirs, peer = min((alone(_seconds, rival, name), rival.__name__) for rival in rivals)
        return [what, seconds, peer, theirs, f"{theirs / seconds:.1f}x"]

    def rows() -> Any:
        yield row("Poisson with exposure, 700,000 rows, 1,000 levels", "poisson", estimator, [glum])
        if SHARED.is_dir():
            yield row("InstEval, one ridge fit", "one", estimator, [sklearn_ridge, sklearn_lsqr])
            yield row("InstEval, 64 values of l2", "path", batch, [sklearn_ridge, sklearn_lsqr])
            yield from (alone(_steps, runs) for runs in (1, 16, 64))

    show(["work", "seconds", "peer", "its seconds", "ratio"], rows())
