"""scikit-learn estimators that tune themselves by leave-one-out error. They need the `sklearn` extra."""

from typing import Any

import jax
import numpy as np
from jaxtyping import Float
from scipy.special import softmax

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data
except ImportError as error:
    raise ImportError('These estimators need scikit-learn 1.6 or later: pip install "jshadow[sklearn]"') from error

from jshadow.lssvm import nystroem
from jshadow.lssvm.arguments import group_numbers
from jshadow.lssvm.calibration import even_noise, fit_sharpness
from jshadow.lssvm.model import Model
from jshadow.lssvm.scaling import SCALINGS, Scaler, Scaling, fit_scaler
from jshadow.lssvm.tuning import (
    DISTANCES,
    SAMPLE_GROWTH,
    Loss,
    Setting,
    Table,
    class_loss,
    exact_limit,
    shuffled_rows,
    squared_loss,
    tune,
    typical_distance,
)

__all__ = ["LSSVMClassifier", "LSSVMRegressor"]

_GAMMAS = (1 / 64, 1 / 16, 1 / 4, 1.0, 4.0, 16.0)  # Times the typical distance.
_REGS = (0.001, 0.01, 0.1, 1.0, 10.0)
_FIRST_SAMPLE = 384


class _LSSVM(BaseEstimator):
    # scikit-learn wants any value accepted here, and checked in `fit`.
    def __init__(
        self, kernel: Any = "rbf", gamma: Any = None, reg: Any = None, scaling: Any = "auto", max_exact: Any = None
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.reg = reg
        self.scaling = scaling
        self.max_exact = max_exact

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = self.kernel == "chi2"
        return tags

    def _fit(self, table: Table, loss: Loss) -> tuple[Table, Float[np.ndarray, "m k"]]:
        """Sets the fitted attributes. Returns the points of the last round of tuning, and their errors."""
        if self.kernel not in DISTANCES:
            raise ValueError(f"`kernel` must be one of {', '.join(DISTANCES)}, not {self.kernel!r}.")
        if self.kernel == "chi2":
            check_non_negative(table.features, "the chi2 kernel")
        count = len(table.targets)
        scalers = {name: fit_scaler(table.features, name, self.kernel != "chi2") for name in self._scalings()}
        last = min(count, exact_limit() if self.max_exact is None else self.max_exact)
        sizes = [_FIRST_SAMPLE]
        while SAMPLE_GROWTH * sizes[-1] < last / 2:
            sizes.append(SAMPLE_GROWTH * sizes[-1])
        settings = self._settings(table, scalers)
        best = tune(table, scalers, settings, [*sizes, last] if last > sizes[0] and len(settings) > 1 else [last], loss)

        self.scaling_, _, self.gamma_, self.reg_ = self._setting = best.setting
        self.loo_loss_ = best.loss
        self._scaler = scalers[self.scaling_]
        self._landmarks = self._scaler(table.features)
        if last == count:
            model = Model(np.asarray(best.system.coefficients).T[:count], best.system.bias)  # type: ignore[arg-type]
        else:
            problem = nystroem.sketch(self._landmarks, table.weights, best.setting)
            model, self._landmarks = nystroem.fit_sketch(problem, table.targets), problem.landmarks.copy()
        self._model = jax.device_get(model)
        return table.take(slice(last)), best.errors

    def _scalings(self) -> tuple[Scaling, ...]:
        if self.scaling == "auto":
            return SCALINGS if self.gamma is None and self.kernel != "chi2" else ("none",)
        if self.scaling not in (("none",) if self.kernel == "chi2" else SCALINGS):
            raise ValueError(f"`scaling` must be auto, {', '.join(SCALINGS)} (chi2 takes none), not {self.scaling!r}.")
        return (self.scaling,)

    def _settings(self, table: Table, scalers: dict[Scaling, Scaler]) -> list[Setting]:
        settings = []
        for scaling, scaler in scalers.items():
            if self.gamma is None:
                gammas = np.divide(_GAMMAS, typical_distance(scaler(table.features[:_FIRST_SAMPLE]), self.kernel))
            else:
                gammas = _positive(self.gamma, "gamma")
            regs = _positive(_REGS if self.reg is None else self.reg, "reg")
            settings += [Setting(scaling, self.kernel, float(gamma), float(reg)) for gamma in gammas for reg in regs]
        return settings

    def _scores(self, X: Any) -> Float[np.ndarray, "n k"]:
        check_is_fitted(self)
        features = validate_data(self, X, reset=False, dtype=[np.float64, np.float32])
        if self._setting.kernel == "chi2":
            check_non_negative(features, "the chi2 kernel")
        with jax.enable_x64():  # So that a point's prediction does not depend on which others are asked for.
            points, landmarks = self._scaler(features).astype(float), self._landmarks.astype(float)
            return nystroem.predict_blocks(self._model, points, landmarks, self._setting)


class LSSVMRegressor(MultiOutputMixin, RegressorMixin, _LSSVM):
    """Kernel ridge regression with a free bias, which chooses γ, λ and the features' scaling by leave-one-out error.

    Every setting is tried on up to 384 points, the best quarter on three times as many, and so on until two remain for
    all points. Equal rows count as one heavier row, so that they cannot vouch for each other.

    Args:
        kernel: `rbf` for exp(−γ ‖x − y‖²), `exponential` for exp(−γ ‖x − y‖), or `chi2` for histograms.
        gamma: γ, or a list of values to try. By default, six values that suit the data.
        reg: λ, or a list of values to try. By default, 0.001 to 10. It plays the part of 1 / C in an SVM.
        scaling: `none`, `standard` or `rank`. `auto` tries all three, unless `gamma` is given.
        max_exact: beyond this many points, the model uses Nyström features. See `find_label_issues`.

    Attributes:
        gamma_, reg_, scaling_: what was chosen.
        loo_loss_: that choice's mean squared leave-one-out error, on targets of unit variance.

    Example:
        >>> from jshadow.lssvm.estimators import LSSVMRegressor
        >>> x = np.linspace(0, 6, 40)[:, None]
        >>> LSSVMRegressor().fit(x, np.sin(x[:, 0])).predict([[np.pi / 2]]).round(1).tolist()
        [1.0]
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> "_LSSVM":
        """Tune and fit. Points that share a value of `groups` are left out together."""
        features, y = validate_data(
            self, X, y, dtype=[np.float64, np.float32], multi_output=True, y_numeric=True, ensure_min_samples=2
        )
        targets = np.asarray(y, float).reshape(len(y), -1)
        table = _distinct_points(_table(features, targets, sample_weight, groups))
        self._target_scaler, self._target_shape = fit_scaler(table.targets, "standard"), y.shape[1:]
        self._fit(table._replace(targets=self._target_scaler(table.targets)), squared_loss)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predictions, with the columns of `y`."""
        scores = self._scores(X)
        return (scores * self._target_scaler.spreads + self._target_scaler.centres).reshape(-1, *self._target_shape)


class LSSVMClassifier(ClassifierMixin, _LSSVM):
    """A least-squares SVM for any number of classes, which tunes itself by leave-one-out error.

    It regresses on one-hot labels, all from one factorisation. Its arguments and attributes are those of
    `LSSVMRegressor`, and `classes_`. Its `loo_loss_` is a smoothed share of leave-one-out mistakes.

    Example:
        >>> from jshadow.lssvm.estimators import LSSVMClassifier
        >>> x = np.linspace(0, 6, 40)[:, None]
        >>> LSSVMClassifier().fit(x, np.where(x[:, 0] < 3, "low", "high")).predict([[1.0], [5.0]]).tolist()
        ['low', 'high']
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> "_LSSVM":
        """Tune and fit. Points that share a value of `groups` are left out together."""
        features, y = validate_data(self, X, y, dtype=[np.float64, np.float32], ensure_min_samples=2)
        check_classification_targets(y)
        self.classes_, numbers = np.unique(y, return_inverse=True)
        table = _distinct_points(_table(features, numbers[:, None].astype(float), sample_weight, groups))
        if np.ptp(table.targets) == 0:
            raise ValueError("The points with a positive weight hold only one class.")
        one_hot = np.eye(len(self.classes_), dtype=np.float32)[table.targets[:, 0].astype(int)]
        tuned, errors = self._fit(table._replace(targets=one_hot), class_loss)
        noise = even_noise(len(self.classes_), 1 / (len(errors) + 2))  # So that no label is impossible.
        self._sharpness = fit_sharpness(tuned.targets + errors, tuned.targets.argmax(axis=1), noise, tuned.weights)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """A score for each class. For two classes, the second's less the first's."""
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> np.ndarray:
        """The class with the highest score."""
        best = self._scores(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: Any) -> Float[np.ndarray, "n k"]:
        """The softmax of the scores, at the temperature that fits the leave-one-out scores best."""
        scores = self._scores(X)
        return softmax(self._sharpness * scores, axis=1)


def _table(features: np.ndarray, targets: np.ndarray, sample_weight: Any, groups: Any) -> Table:
    count = len(features)
    weights = np.asarray(1 if sample_weight is None else sample_weight, float)
    if weights.shape not in ((), (count,)) or not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError(f"`sample_weight` must hold {count} finite numbers, none of them negative.")
    if not weights.any():
        raise ValueError("`sample_weight` is zero for all points.")
    if groups is not None and np.shape(groups) != (count,):
        raise ValueError(f"`groups` must have shape ({count},), not {np.shape(groups)}.")
    numbers = None if groups is None else np.asarray(group_numbers(groups))
    return Table(features, targets, np.broadcast_to(weights, count), numbers)


def _distinct_points(table: Table) -> Table:
    """Equal rows as one, with the sum of their weights, in an order that looks random and follows from the rows."""
    table = table.take(table.weights > 0)
    columns = [table.features, table.targets] + ([] if table.groups is None else [table.groups])
    rows = np.ascontiguousarray(np.column_stack(columns))
    as_bytes = rows.view(np.dtype((np.void, rows.strides[0])))[:, 0]
    _, firsts, places = np.unique(as_bytes, return_index=True, return_inverse=True)
    if len(firsts if table.groups is None else np.unique(table.groups)) < 2:
        raise ValueError("Leaving points out needs two distinct points, or groups, with a positive weight.")
    distinct = table.take(firsts)._replace(weights=np.bincount(places, table.weights))
    return distinct.take(shuffled_rows(len(firsts)))


def _positive(values: Any, name: str) -> Float[np.ndarray, " values"]:
    array = np.unique(np.asarray(values))
    if array.dtype.kind not in "iuf" or not array.size or not (np.isfinite(array) & (array > 0)).all():
        raise ValueError(f"`{name}` must be a positive number or a list of them, not {values!r}.")
    return array.astype(float)
