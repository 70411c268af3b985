"""scikit-learn estimators on the batched core."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from gradsweep.core import fit as core
from gradsweep.core.choice import Workload, attempt, choose
from gradsweep.core.device import Array, Device, is_on_gpu, like, to_host
from gradsweep.core.objectives import from_rows
from gradsweep.errors import InputError, TrainingError
from gradsweep.portable.model import log_probabilities, logits
from gradsweep.settings import DEFAULTS, update
from gradsweep.stages.train import to_core


class _GradientDescent(BaseEstimator):
    """The parameters are the pipeline's `train.*` settings, `device` and `precision`.

    `optimizer="auto"` is `lbfgs`, the fastest, or `nesterov` where a learning rate is given.
    Features are used as they are: for an optimizer with a learning rate, scale them first.

    After `fit`: `coef_`, `intercept_`, `cost_history_` (from step 0), `n_iter_`, `learning_rate_` and
    `outcome_`. CuPy input stays on the GPU, and gives CuPy output.
    """

    def __init__(
        self,
        optimizer: str = "auto",
        learning_rate: float | str = "auto",
        iterations: int = 10_000,
        tolerance: float = core.TOLERANCE,
        init: Any = "zeros",
        seed: int = 0,
        intercept: bool = True,
        l2: float | str = "auto",
        device: str = "auto",
        precision: str = "float64",
    ) -> None:
        self.optimizer = optimizer
        self.learning_rate = learning_rate
        self.iterations = iterations
        self.tolerance = tolerance
        self.init = init
        self.seed = seed
        self.intercept = intercept
        self.l2 = l2
        self.device = device
        self.precision = precision

    def _fit(self, x: Array, y: np.ndarray, classes: int) -> np.ndarray:
        given = {key: np.asarray(value).tolist() for key, value in self.get_params().items()}
        if self.optimizer == "auto":
            given["optimizer"] = "lbfgs" if self.learning_rate == "auto" else "nesterov"
        top = {key: given.pop(key) for key in ("device", "precision")}
        settings = update(DEFAULTS, top | {f"train.{key}": value for key, value in given.items()})
        setting = to_core(settings.train, classes, len(y))
        core.check(setting, classes, x.shape[1], settings.train.intercept)

        def train(device: Device) -> list[core.Fit]:
            intercept, precision = settings.train.intercept, settings.precision
            return core.fit(
                from_rows(x, y, classes, intercept=intercept, precision=precision, device=device), [setting]
            )

        requested = "gpu" if is_on_gpu(x) else settings.device
        (fit,) = attempt(requested, choose(requested, Workload.of(len(x), x.shape[1], classes, [setting])), train)
        steps = len(fit.costs) - 1
        if fit.outcome == "diverged":
            stable = f" Rates below {fit.stable_rate:.3g} are stable." if fit.stable_rate else ""
            raise TrainingError(f"Diverged at step {steps}.{stable} Use learning_rate='auto', or scale the features.")
        if fit.outcome == "stopped" and setting.tolerance:
            message = f"Not at the optimum after {steps:,} steps. Scale the features, or raise iterations."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        self.cost_history_, self.n_iter_, self.outcome_ = fit.costs, steps, fit.outcome
        self.learning_rate_ = fit.learning_rate
        return fit.weights

    def _checked(self, x: Any, y: Any = "no_validation", reset: bool = False, **checks: Any) -> Any:
        if not is_on_gpu(x):
            return validate_data(self, x, y, reset=reset, dtype=[np.float64, np.float32], **checks)
        if x.ndim != 2 or not np.isfinite(x).all():
            raise InputError("X must have two dimensions, and finite values.")
        validate_data(self, x, reset=reset, skip_check_array=True)
        if not reset:
            return x
        y = validate_data(self, y=to_host(y), reset=False, **checks)
        if len(y) != len(x):
            raise InputError(f"X has {len(x)} rows, but y has {len(y)}.")
        return x, y

    def _logits(self, x: Any) -> Array:
        check_is_fitted(self)
        x = self._checked(x)
        return logits(like(x, np.column_stack([np.atleast_2d(self.coef_), self.intercept_])), x)


class GradientDescentRegressor(RegressorMixin, _GradientDescent):
    __doc__ = f"Linear regression, which minimises ½·MSE + ½·l2·‖w‖².\n\n    {_GradientDescent.__doc__}"

    def fit(self, X: Any, y: Any) -> Self:
        x, y = self._checked(X, y, reset=True, y_numeric=True)
        (weights,) = self._fit(x, y.astype(float), classes=0)
        self.coef_, self.intercept_ = weights[:-1], float(weights[-1])
        return self

    def predict(self, X: Any) -> Array:
        return self._logits(X)[0]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R²."""
        return r2_score(to_host(y), to_host(self.predict(X)), sample_weight=to_host(sample_weight))


class GradientDescentClassifier(ClassifierMixin, _GradientDescent):
    __doc__ = f"Logistic or softmax regression: mean log loss + ½·l2·‖w‖².\n\n    {_GradientDescent.__doc__}"

    def fit(self, X: Any, y: Any) -> Self:
        x, y = self._checked(X, y, reset=True)
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        if len(self.classes_) < 2:
            raise InputError(f"y has one class, {self.classes_[0]}, so there is nothing to learn.")
        weights = self._fit(x, np.searchsorted(self.classes_, y), len(self.classes_))
        self.coef_, self.intercept_ = weights[:, :-1], weights[:, -1]
        return self

    def decision_function(self, X: Any) -> Array:
        z = self._logits(X)
        return z[0] if len(z) == 1 else z.T

    def predict_log_proba(self, X: Any) -> Array:
        return log_probabilities(self._logits(X)).T

    def predict_proba(self, X: Any) -> Array:
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Any) -> Array:
        codes = self.predict_log_proba(X).argmax(axis=1)
        if self.classes_.dtype.kind in "biuf":
            return like(codes, self.classes_)[codes]
        return self.classes_[to_host(codes)]  # CuPy holds no text

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy."""
        return accuracy_score(to_host(y), to_host(self.predict(X)), sample_weight=to_host(sample_weight))
