"""Find the wrong labels in a table of any number of classes."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, Shaped

from jshadow.lssvm import nystroem
from jshadow.lssvm.arguments import number_values
from jshadow.lssvm.calibration import Scores, estimate_noise, true_classes
from jshadow.lssvm.linalg import matmul
from jshadow.lssvm.scaling import SCALINGS, Scaler, fit_scaler
from jshadow.lssvm.system import System
from jshadow.lssvm.tuning import (
    Kernel,
    Setting,
    Table,
    exact_limit,
    shuffled_rows,
    squared_loss,
    tune,
    typical_distance,
)

MAX_CLASSES = 5000
ISSUE_PROBABILITY = 0.4  # Below a half, since a missed error costs more than a second look.

# The kernels to try, each with its values of γ times the typical distance, and its λ.
_GRIDS: dict[Kernel, list[tuple[float, float]]] = {
    "rbf": [(1, 0.1), (1, 0.5), (1, 2.5), (4, 0.1), (4, 0.5), (4, 2.5), (16, 0.5)],
    "exponential": [(0.25, 0.1), (0.25, 0.5), (1, 0.1), (1, 0.5), (1, 2.5), (4, 0.5), (4, 2.5)],
}
_SAMPLE_SIZES = (384, 1024)


class LabelIssues(NamedTuple):
    """What `find_label_issues` found.

    Attributes:
        is_issue: whether each label is probably wrong.
        suggested: the likeliest other class for an issue, and the given label elsewhere.
        score: the estimated probability that each label is wrong.
        ranking: the points' indices, from the most suspect to the least.
        setting: the `scaling`, `kernel`, `gamma` and `reg` that were chosen.

    Example:
        >>> sizes = np.concatenate([np.linspace(1, 2, 30), np.linspace(5, 6, 30)])[:, None]
        >>> int(lssvm.find_label_issues(sizes, [0] * 30 + [1] * 29 + [0]).ranking[0])
        59
    """

    is_issue: Bool[np.ndarray, " n"]
    suggested: Shaped[np.ndarray, " n"] | np.ndarray
    score: Float[np.ndarray, " n"]
    ranking: Int[np.ndarray, " n"]
    setting: Setting


def find_label_issues(features: Any, labels: Any, *, max_exact: int | None = None) -> LabelIssues:
    """Find the labels that the other points contradict, and suggest better ones.

    It chooses a scaling of the columns, a kernel, γ and λ by leave-one-out error. It then predicts each point from all
    the others, estimates how often each class is mislabelled, and weighs prediction against label by Bayes' rule.
    A second round learns from the labels as the first has mended them. The same input gives the same result.

    This function plans its work on the host, so it cannot be called under `jit`.

    Args:
        features: raw measurements or embeddings, as an n × d array or a data frame of numbers.
        labels: n classes, as integers or strings.
        max_exact: beyond this many points, Nyström features replace the kernel, and time and memory grow linearly.
            By default it is 12,288 on a CPU, and what fits on an accelerator.

    Returns:
        `LabelIssues`, in NumPy arrays.

    Example:
        >>> sizes = np.concatenate([np.linspace(1, 2, 30), np.linspace(5, 6, 30)])[:, None]
        >>> kinds = np.repeat(["cat", "dog"], 30)
        >>> kinds[7] = "dog"
        >>> issues = lssvm.find_label_issues(sizes, kinds)
        >>> np.flatnonzero(issues.is_issue).tolist(), str(issues.suggested[7])
        ([7], 'cat')
    """
    features, classes, numbers = _checked(features, labels)
    order = shuffled_rows(len(numbers))
    given = numbers[order]
    targets = np.eye(len(classes), dtype=np.float32)[given]
    setting, leave_out = _choose_model(features, order, targets, exact_limit() if max_exact is None else max_exact)

    scores = leave_out(targets)
    noise = estimate_noise(scores, given)
    first = true_classes(scores, given, noise)
    # The second round is sharper, but each label now reaches its own score through its neighbours. The mean is best.
    beliefs = (first + true_classes(leave_out(first), given, noise)) / 2

    beliefs[np.arange(len(given)), given] = 0
    back = np.argsort(order)
    score, likeliest = beliefs.sum(axis=1, dtype=float).clip(0, 1)[back], beliefs.argmax(axis=1)[back]
    is_issue = score > ISSUE_PROBABILITY
    suggested = classes[np.where(is_issue, likeliest, numbers)]
    return LabelIssues(is_issue, suggested, score, np.argsort(-score, kind="stable"), setting)


def _choose_model(
    features: np.ndarray, order: Int[np.ndarray, " n"], targets: Scores, max_exact: int
) -> tuple[Setting, Callable[[Scores], Scores]]:
    """The best setting, and its function from targets to leave-one-out predictions, both in the shuffled `order`."""
    count = len(order)
    is_exact = count <= max_exact
    rows = order if is_exact else order[: _SAMPLE_SIZES[-1]]
    table = Table(features[rows], targets[: len(rows)], np.ones(len(rows)))
    scalers: dict[Any, Scaler] = {scaling: fit_scaler(features, scaling) for scaling in SCALINGS}
    settings = []
    for scaling, scaler in scalers.items():
        sample = scaler(table.features[: _SAMPLE_SIZES[0]])
        for kernel, grid in _GRIDS.items():
            unit = typical_distance(sample, kernel)
            settings += [Setting(scaling, kernel, gamma / unit, reg) for gamma, reg in grid]
    best = tune(table, scalers, settings, sorted({min(size, count) for size in _SAMPLE_SIZES}), squared_loss)
    setting = best.setting

    if is_exact:
        system = (
            best.system if len(best.errors) == count else tune(table, scalers, [setting], [count], squared_loss).system
        )
        return setting, lambda targets: targets + np.asarray(_errors(system, targets))
    problem = nystroem.sketch(scalers[setting.scaling](features)[order], np.ones(count), setting)
    from_others = (1 - nystroem.leverages(problem)).astype(np.float32)[:, None]

    def leave_out(targets: Scores) -> Scores:
        model = nystroem.fit_sketch(problem, targets)
        fitted = nystroem.predict_blocks(model, problem.points, problem.landmarks, setting)
        return targets + (fitted - targets) / from_others

    return setting, leave_out


@jax.jit
def _errors(system: System, targets: Float[Array, "n k"]) -> Float[Array, "n k"]:
    """−(B y)ᵢ / Bᵢᵢ for other labels than those that the padded system was solved for."""
    padded = jnp.pad(targets, ((0, len(system.factor) - len(targets)), (0, 0)))
    solutions = matmul(matmul(system.factor, padded).T, system.factor)
    coefficients = solutions - solutions.sum(axis=1, keepdims=True) * system.from_ones / system.from_ones.sum()
    return (-coefficients / system.diagonal).T[: len(targets)]


def _checked(features: Any, labels: Any) -> tuple[np.ndarray, np.ndarray, Int[np.ndarray, " n"]]:
    """The features as an array, the distinct labels, and each label's number."""
    features, labels = np.asarray(features), np.asarray(labels)
    try:
        features = features if features.dtype in (np.float32, np.float64) else features.astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"`features` must be a dense table of numbers ({error}). Encode other columns.") from error
    if features.ndim != 2 or labels.shape != features.shape[:1] or not features.size:
        raise ValueError(f"Expected n × d features and n labels, not shapes {features.shape} and {labels.shape}.")
    if len(bad := np.flatnonzero(~np.isfinite(features).all(axis=1))):
        raise ValueError(f"`features` has NaN or infinity in {len(bad)} rows, such as row {bad[0]}. Fill or drop them.")
    classes, numbers = number_values(labels, "labels")
    if not 2 <= len(classes) <= min(MAX_CLASSES, len(labels) // 2):
        raise ValueError(
            f"`labels` has {len(classes)} distinct values for {len(labels)} points. It must hold from 2 to "
            f"{MAX_CLASSES} classes, with two points a class on average."
        )
    return features, classes, numbers
