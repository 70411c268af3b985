"""The peers of families.py. Each takes the work and a tolerance, and gives a row of weights for each fit.

Along a path, each starts from the solution before.
"""

from typing import Any

import numpy as np
from sklearn import linear_model


def weights_of(model: Any) -> np.ndarray:
    """Each output's, with its intercept last. A single output's are a vector."""
    return np.column_stack([np.atleast_2d(model.coef_), np.ravel(model.intercept_)]).squeeze()


def sklearn_lasso(work: Any, tolerance: float) -> np.ndarray:
    x, y = work.x, work.y
    if work.loss == "logistic":
        model = linear_model.LogisticRegression(
            l1_ratio=1, solver="saga", tol=tolerance, max_iter=1000, warm_start=True
        )
        return np.array([weights_of(model.set_params(C=1 / (l1 * len(y))).fit(x, y)) for l1 in work.l1])
    means, centred = np.ones(len(y)) @ x / len(y), y - y.mean()
    gram = x.T @ x - len(y) * np.outer(means, means)  # so that the rows are neither copied nor checked
    options = {"precompute": gram, "Xy": centred @ x, "check_input": False, "tol": tolerance, "max_iter": 100_000}
    slopes = linear_model.lasso_path(x, centred, alphas=work.l1, **options)[1].T
    return np.column_stack([slopes, y.mean() - slopes @ means])


def sklearn_lbfgs(work: Any, tolerance: float, solver: str = "lbfgs") -> np.ndarray:
    kind = linear_model.PoissonRegressor if work.loss == "poisson" else linear_model.GammaRegressor
    model = kind(solver=solver, tol=tolerance, max_iter=10_000, warm_start=True)
    return np.array([weights_of(model.set_params(alpha=l2).fit(work.x, work.y)) for l2 in work.l2])


def sklearn_newton(work: Any, tolerance: float) -> np.ndarray:
    return sklearn_lbfgs(work, tolerance, "newton-cholesky")


def glum(work: Any, tolerance: float) -> np.ndarray:
    from glum import GeneralizedLinearRegressor

    family = {"linear": "normal", "logistic": "binomial"}.get(work.loss, work.loss)
    options = {"family": family, "l1_ratio": float(work.l1.any()), "gradient_tol": tolerance}
    if len(work.l2) == 1:  # a penalty too small to matter lets it take collinear columns
        return weights_of(GeneralizedLinearRegressor(alpha=1e-12, **options).fit(work.x, work.y))[None]
    model = GeneralizedLinearRegressor(alpha=list(work.l1 + work.l2), alpha_search=True, **options).fit(work.x, work.y)
    return np.column_stack([model.coef_path_, model.intercept_path_])


def skglm(work: Any, tolerance: float) -> np.ndarray:
    from skglm import Lasso, SparseLogisticRegression

    x, kind = np.asfortranarray(work.x), SparseLogisticRegression if work.loss == "logistic" else Lasso
    model = kind(tol=tolerance, warm_start=True)
    return np.array([weights_of(model.set_params(alpha=l1).fit(x, work.y)) for l1 in work.l1])


def statsmodels_quantiles(work: Any, tolerance: float) -> np.ndarray:
    from statsmodels.api import QuantReg

    model = QuantReg(work.y, np.column_stack([work.x, np.ones(len(work.y))]))
    return np.array([model.fit(q, vcov="iid", max_iter=10_000, p_tol=tolerance).params for q in work.quantiles])


def sklearn_quantiles(work: Any, tolerance: float) -> np.ndarray:
    models = (linear_model.QuantileRegressor(quantile=q, alpha=0, solver="highs-ipm") for q in work.quantiles)
    return np.array([weights_of(model.fit(work.x, work.y)) for model in models])
