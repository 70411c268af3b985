"""scikit-learn estimators on the batched core."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, check_X_y, validate_data

from gradsweep.api import frames
from gradsweep.core import fit as core
from gradsweep.core.choice import Workload, attempt, choose
from gradsweep.core.design.base import Design
from gradsweep.core.design.coded import Coded
from gradsweep.core.design.dataset import Dataset
from gradsweep.core.design.dense import Dense
from gradsweep.core.device import Array, Device, is_on_gpu, like, to_host
from gradsweep.core.families import FAMILIES, family_named
from gradsweep.core.families.base import Family
from gradsweep.core.objective import Objective
from gradsweep.core.outcome import Outcome
from gradsweep.errors import InputError, TrainingError
from gradsweep.features.limits import check_features
from gradsweep.portable.model import log_probabilities
from gradsweep.settings import DEFAULTS, RULES, Settings, convert, update
from gradsweep.stages.train import hyperparameters
from gradsweep.training.resolution import Resolver

MEDIAN_ROWS = 1000  # of a DataFrame that has no gaps, from which its medians are taken

_TRAIN = DEFAULTS.train
_ARRAYS = {"dtype": [np.float64, np.float32], "accept_sparse": "csr"}


@dataclass(eq=False, repr=False)
class _GradientDescent(BaseEstimator):
    """The parameters are the pipeline's `train.*` settings, `model`, `device` and `precision`.

    `optimizer="auto"` is the fastest, or `nesterov` where a learning rate is given.
    Features are used as they are: for a penalty, or an optimizer with a learning rate, scale them first.

    X is an array, a sparse matrix or a DataFrame. A DataFrame's gaps get the median, and its text and categories a
    weight for each level. Levels with fewer rows than `min_count` share one; `"auto"` is 1 if there is a penalty.

    After `fit`: `coef_`, `coef_names_`, `intercept_`, `cost_history_` (from step 0), `n_iter_`, `learning_rate_`
    and `outcome_`. CuPy input stays on the GPU, and gives CuPy output.
    """

    optimizer: str = _TRAIN.optimizer
    learning_rate: float | str = _TRAIN.learning_rate
    iterations: int = _TRAIN.iterations
    tolerance: float = _TRAIN.tolerance
    init: Any = _TRAIN.init
    seed: int = _TRAIN.seed
    intercept: bool = _TRAIN.intercept
    l2: float | str = _TRAIN.l2
    device: str = DEFAULTS.device
    precision: str = DEFAULTS.precision
    l1: float | str = _TRAIN.l1
    min_count: int | str = field(default="auto", kw_only=True)

    @property
    def coef_names_(self) -> list[str]:
        """What each weight of `coef_` belongs to."""
        check_is_fitted(self)
        if self.preparation_:
            return self.preparation_.names
        return list(getattr(self, "feature_names_in_", (f"x{i}" for i in range(self.n_features_in_))))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _settings(self, has_classes: bool) -> Settings:
        own = "class_weight", "min_count"
        given = {key: np.asarray(value).tolist() for key, value in self.get_params().items() if key not in own}
        if given["model"] == "auto":
            given["model"] = "logistic" if has_classes else "linear"
        settings = update(DEFAULTS, {key if key in RULES else f"train.{key}": value for key, value in given.items()})
        kind = family_named(settings.model)
        if kind.has_classes != has_classes:
            other = "GradientDescentClassifier" if kind.has_classes else "GradientDescentRegressor"
            raise InputError(f"model={settings.model!r} is for {other}.")
        if self.optimizer != "auto":
            return settings
        without_rate = "lbfgs" if kind.is_quadratic else "fastest"
        return update(settings, {"train.optimizer": without_rate if self.learning_rate == "auto" else "nesterov"})

    def _fit(self, rows: Dataset, settings: Settings, classes: int) -> np.ndarray:
        options = Resolver(settings.model, classes, lambda _: rows).numbers(settings.train)
        self.family_: Family = family_named(settings.model).of(vars(options), classes)
        run = hyperparameters(options, self.family_, rows.total_weight)
        core.check(run, self.family_, rows.features, options.intercept)

        design = rows.design
        as_given = rows.x.dtype.name if isinstance(design, Dense) else "float64"
        precision = as_given if self.family_.is_quadratic else settings.precision

        def train(device: Device) -> list[core.Fit]:
            placed = rows.on(device, precision)
            return core.fit(Objective(placed, self.family_, options.intercept, settings.precision), [run])

        requested = "gpu" if design.device.is_gpu else settings.device
        workload = Workload.of(*design.shape, self.family_, [run], design.cells / rows.count)
        (fit,) = attempt(requested, choose(requested, workload), train)
        steps = len(fit.costs) - 1
        if fit.outcome == Outcome.DIVERGED:
            stable = f" Rates below {fit.stable_rate:.3g} are stable." if fit.stable_rate else ""
            raise TrainingError(f"Diverged at step {steps}.{stable} Use learning_rate='auto', or scale the features.")
        if fit.outcome == Outcome.STOPPED and run.tolerance:
            message = f"Not at the optimum after {steps:,} steps. Scale the features, or raise iterations."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        self.cost_history_, self.n_iter_, self.outcome_ = fit.costs, steps, str(fit.outcome)
        self.learning_rate_ = fit.learning_rate
        return fit.weights

    def _learn(self, x: Any, y: Any, sample_weight: Any, has_classes: bool) -> tuple[Design, np.ndarray]:
        """The checked design and targets."""
        self.preparation_, self.medians_ = None, None
        if not (is_on_gpu(x) or frames.needs_preparing(x)):
            checked, y = validate_data(self, x, y, y_numeric=not has_classes, **_ARRAYS)
            if isinstance(x, pd.DataFrame):  # for the gaps that new rows may have
                self.medians_ = np.median(checked[:: -(-len(checked) // MEDIAN_ROWS)], axis=0)
            return _design(checked), y
        validate_data(self, x, skip_check_array=True)
        y = check_X_y(np.zeros((len(x), 1)), to_host(y), y_numeric=not has_classes)[1]
        if is_on_gpu(x):
            return _design(x), y
        weights = None if sample_weight is None else _sizes(sample_weight, len(y), "sample_weight")
        is_penalised = self.l1 != 0 or (has_classes if self.l2 == "auto" else self.l2 != 0)
        usual = 1 if is_penalised else DEFAULTS.encode.min_count
        least = convert("encode.min_count", usual if self.min_count == "auto" else self.min_count)
        self.preparation_, design = frames.learn(x, weights, least)
        return design, y

    def _logits(self, x: Any) -> Array:
        check_is_fitted(self)
        if self.preparation_:
            x = pd.DataFrame(x)
            validate_data(self, x, reset=False, skip_check_array=True)
            design = frames.prepared(self.preparation_, x)
        elif is_on_gpu(x):
            design = _design(validate_data(self, x, reset=False, skip_check_array=True))
        elif self.medians_ is None:
            design = _design(validate_data(self, x, reset=False, **_ARRAYS))
        else:
            x = validate_data(self, x, reset=False, ensure_all_finite="allow-nan", dtype=_ARRAYS["dtype"])
            design = Dense(np.where(gaps, self.medians_, x) if (gaps := np.isnan(x)).any() else x)
        z = design.product(np.atleast_2d(self.coef_))
        return z + like(z, np.reshape(self.intercept_, (-1, 1)))


@dataclass(eq=False, repr=False)
class GradientDescentRegressor(RegressorMixin, _GradientDescent):
    __doc__ = f"Linear, Poisson, gamma, Tweedie, Huber or quantile regression.\n\n    {_GradientDescent.__doc__}"

    model: str = "linear"
    power: float = _TRAIN.power
    delta: float | str = _TRAIN.delta
    quantile: float = _TRAIN.quantile

    def fit(self, X: Any, y: Any, sample_weight: Any = None, exposure: Any = None) -> Self:
        x, y = self._learn(X, y, sample_weight, has_classes=False)
        settings = self._settings(has_classes=False)
        kind, y = family_named(settings.model), y.astype(float)
        _check_exposure(exposure, kind.link)
        rows = _counting(x, y, sample_weight, exposure)
        if kind.link == "log":
            family = kind.of(vars(settings.train))
            if (wrong := rows.y[~family.takes(rows.y)]).size or not rows.y.any():
                holds = f"{wrong[0]:g}" if wrong.size else "only 0"
                raise InputError(f"y holds {holds}, but model={settings.model!r} needs {family.targets}, not all 0.")
        (weights,) = self._fit(rows, settings, 0)
        self.coef_, self.intercept_, self.has_exposure_ = weights[:-1], float(weights[-1]), exposure is not None
        return self

    def predict(self, X: Any, exposure: Any = None) -> Array:
        """With an exposure, the expected total. One of 1 gives the expected amount per unit."""
        z = self._logits(X)[0]
        if self.has_exposure_ and exposure is None:
            raise InputError("This model was fitted with an exposure, so it needs one. For rates, pass exposure=1.")
        _check_exposure(exposure, self.family_.link)
        mean = self.family_.mean(z)
        return mean if exposure is None else mean * like(z, _sizes(exposure, len(z), "exposure"))

    def score(self, X: Any, y: Any, sample_weight: Any = None, exposure: Any = None) -> float:
        """R² or, with a log link, the share of the deviance that is explained."""
        predicted, y, family = to_host(self.predict(X, exposure)), to_host(y), self.family_
        if family.link != "log":
            return r2_score(y, predicted, sample_weight=to_host(sample_weight))
        rows = _counting(Dense(predicted[:, None]), np.asarray(y, float).ravel(), sample_weight, exposure)
        cost = rows.mean(lambda part: family.terms(np.log(part.x[:, 0]), part.y).loss)
        return family.explained(cost, rows)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.model in FAMILIES and family_named(self.model).link == "log"
        return tags


@dataclass(eq=False, repr=False)
class GradientDescentClassifier(ClassifierMixin, _GradientDescent):
    __doc__ = f"Logistic or softmax regression.\n\n    {_GradientDescent.__doc__}"

    model: str = "logistic"
    class_weight: str | Mapping[Any, float] | None = None  # "balanced", or a weight for each label

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        x, y = self._learn(X, y, sample_weight, has_classes=True)
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        rows = _counting(x, np.searchsorted(self.classes_, y), sample_weight, None)
        if (factors := self._class_factors(rows)) is not None:
            rows = _counting(rows.design, rows.y, rows.weighted(factors[rows.y]), None)
        if np.ptp(rows.y) == 0:
            raise InputError(f"y has one class, {self.classes_[rows.y[0]]}, so there is nothing to learn.")
        weights = self._fit(rows, self._settings(has_classes=True), len(self.classes_))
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

    def _class_factors(self, rows: Dataset) -> np.ndarray | None:
        labels, given = self.classes_.tolist(), self.class_weight
        if given is None or given == "none":
            return None
        if given == "balanced":
            return rows.balancing_factors(len(labels))
        # A fold may lack a class, but a weight that no class gets, beside a class that gets none, is a slip.
        if not isinstance(given, Mapping) or (set(given) - set(labels) and set(labels) - set(given)):
            raise InputError(f"class_weight can't be {given!r}. It takes None, 'balanced' or weights for {labels}.")
        return _sizes([given.get(label, 1) for label in labels], len(labels), "class_weight")


def _design(x: Any) -> Design:
    if is_on_gpu(x) and (x.ndim != 2 or not np.isfinite(x).all()):
        raise InputError("X must have two dimensions, and finite values.")
    if not hasattr(x, "tocsr"):
        return Dense(x)
    check_features(x.shape[1])
    return Coded.of_sparse(x)


def _check_exposure(exposure: Any, link: str) -> None:
    if exposure is not None and link != "log":
        raise InputError("exposure needs a model with a log link: poisson, gamma or tweedie.")


def _counting(x: Design, y: np.ndarray, sample_weight: Any, exposure: Any) -> Dataset:
    """The rows that have some weight and exposure."""
    rows, counts = Dataset(x, y), np.ones(len(y), bool)
    if sample_weight is not None:
        rows = replace(rows, weights=_sizes(sample_weight, len(y), "sample_weight"))
        counts &= rows.weights > 0
    if exposure is not None:
        exposure = _sizes(exposure, len(y), "exposure")
        if (y[counts & (exposure == 0)] != 0).any():
            raise InputError("A row whose exposure is 0 must have a y of 0.")
        counts &= exposure > 0
        rows = replace(rows, offset=np.log(np.where(counts, exposure, 1)))
    if not counts.any():
        raise InputError("Every row's weight or exposure is zero.")
    return rows if counts.all() else rows.take(np.flatnonzero(counts))


def _sizes(given: Any, count: int, name: str) -> np.ndarray:
    values = np.asarray(to_host(given), float)
    if values.shape not in ((), (count,)) or not (np.isfinite(values) & (values >= 0)).all():
        raise InputError(f"{name} must be {count:,} finite numbers from 0 up.")
    return np.full(count, values)
