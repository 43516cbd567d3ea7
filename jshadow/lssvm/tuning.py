"""Choose a scaling, a kernel, γ and λ by leave-one-out error, on samples that grow as the candidates thin out."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy
from jaxtyping import Array, Float, Int, Real

from jshadow import devices
from jshadow.lssvm.kernels import chi2_distances, exponential_kernel, squared_distances
from jshadow.lssvm.loo import system_errors, system_group_errors
from jshadow.lssvm.precision import PrecisionError
from jshadow.lssvm.scaling import Scaler, Scaling
from jshadow.lssvm.system import System, centre, factorise

Kernel = Literal["rbf", "exponential", "chi2"]
Loss = Callable[[Float[np.ndarray, "n k"], Float[np.ndarray, "n k"]], Float[np.ndarray, " n"]]  # Of errors and targets.

# Each kernel is exp(−γ distance).
DISTANCES: dict[str, Callable[..., Array]] = {
    "rbf": squared_distances,
    "exponential": lambda x, y=None: jnp.sqrt(squared_distances(x, y)),
    "chi2": chi2_distances,
}
SAMPLE_GROWTH = 3  # From one round to the next.
_THINNING, _FINALISTS = 4, 2
_STEEPNESS = 8.0  # Of the step that counts a mistake.
_TYPICAL_ROWS = 128
_PADDING = 64  # Sizes are rounded up to this, so that the folds of a cross-validation share one compiled program.
_CPU_EXACT_LIMIT = 12288  # About 2.5 GiB and five seconds on two cores.
_EXACT_BYTES = 32  # For each entry of the kernel, on an accelerator.


class Setting(NamedTuple):
    """A choice of model: the kernel is exp(−γ distance) on the scaled features, and `reg` is λ."""

    scaling: Scaling
    kernel: Kernel
    gamma: float
    reg: float


class Table(NamedTuple):
    """The points to learn from, on the host."""

    features: Real[np.ndarray, "n d"]
    targets: Float[np.ndarray, "n k"]
    weights: Float[np.ndarray, " n"]
    groups: Int[np.ndarray, " n"] | None = None

    def take(self, rows: np.ndarray | slice) -> "Table":
        """The same columns, for only those rows."""
        return Table(*(None if column is None else column[rows] for column in self))  # type: ignore[arg-type]


class Trial(NamedTuple):
    """How one setting did on a sample of the table."""

    setting: Setting
    loss: float
    errors: Float[np.ndarray, "m k"]  # Of the table's first m points.
    system: System  # Of those points, and padding.


def exact_limit() -> int:
    """The most points for which the whole kernel is factorised."""
    return _CPU_EXACT_LIMIT if devices.is_cpu() else int((devices.working_bytes() / _EXACT_BYTES) ** 0.5)


def shuffled_rows(count: int) -> Int[np.ndarray, " count"]:
    """A fixed order in which any first rows are a fair sample."""
    return np.random.default_rng(0).permutation(count)


def typical_distance(points: Float[np.ndarray, "n d"], kernel: Kernel) -> float:
    """The median distance between unequal points among the first rows."""
    _, firsts = np.unique(points[: 8 * _TYPICAL_ROWS], axis=0, return_index=True)
    sample = np.resize(np.sort(firsts), _TYPICAL_ROWS)
    distances = np.asarray(DISTANCES[kernel](points[sample]))[sample[:, None] != sample]
    return float(np.median(distances) or 1) if distances.size else 1.0


def tune(
    table: Table, scalers: Mapping[Scaling, Scaler], settings: Sequence[Setting], sizes: Sequence[int], loss: Loss
) -> Trial:
    """Try all settings on the first `sizes[0]` points, the best quarter of them on `sizes[1]`, and so on."""
    candidates = settings
    for size in sizes:
        losses, best = {}, None
        for trial in _trials(table.take(slice(size)), scalers, candidates, loss):
            losses[trial.setting] = trial.loss
            best = trial if best is None or trial.loss < best.loss else best
            del trial  # Or its factor would stay while the next is computed.
        if best is None or not np.isfinite(best.loss):
            raise PrecisionError("No setting could be solved accurately in float32. Try larger values of `reg`.")
        ranked = [best.setting, *_narrower(best.setting, settings), *sorted(losses, key=losses.__getitem__)]
        candidates = list(dict.fromkeys(ranked))[: max(_FINALISTS, len(losses) // _THINNING)]
    assert best is not None
    return best


def _narrower(winner: Setting, settings: Sequence[Setting]) -> list[Setting]:
    """The winner with the next larger γ, if there is one. More points favour it, so it always goes on."""
    return sorted(other for other in settings if other._replace(gamma=winner.gamma) == winner and other > winner)[:1]


def _trials(
    table: Table, scalers: Mapping[Scaling, Scaler], settings: Sequence[Setting], loss: Loss
) -> Iterator[Trial]:
    size = len(table.targets)

    def padded(column: np.ndarray, mode: Literal["constant", "edge"] = "constant") -> Array:
        return jax.device_put(np.pad(column, [(0, -size % _PADDING)] + [(0, 0)] * (column.ndim - 1), mode))

    targets, weights = padded(table.targets.astype(np.float32)), padded(table.weights.astype(np.float32))
    groups = None if table.groups is None else padded(table.groups.astype(np.int32) + 1)
    for (scaling, kernel), alike in groupby(sorted(settings), lambda setting: setting[:2]):
        distances = DISTANCES[kernel](padded(scalers[scaling](table.features), "edge"))
        for setting in alike:
            errors, system = _solve(distances, targets, weights, groups, setting.gamma, setting.reg)
            errors = np.asarray(errors)[:, :size].T
            mean = np.average(loss(errors, table.targets), weights=table.weights)
            yield Trial(setting, float(np.nan_to_num(mean, nan=np.inf, posinf=np.inf)), errors, system)
            del system


@jax.jit
def _solve(
    distances: Array, targets: Array, weights: Array, groups: Array | None, gamma: Array, reg: Array
) -> tuple[Float[Array, "k n"], System]:
    """Padding has no weight, so it teaches nothing."""
    system = factorise(centre(exponential_kernel(distances, gamma), targets, weights, None), reg)
    if groups is None:
        return system_errors(system), system
    return system_group_errors(system._replace(valid=weights > 0), groups)[0], system


def squared_loss(errors: Float[np.ndarray, "n k"], targets: Float[np.ndarray, "n k"]) -> Float[np.ndarray, " n"]:
    """Each point's squared error, summed over the columns of labels."""
    return np.square(errors).sum(axis=1)


def class_loss(errors: Float[np.ndarray, "n k"], targets: Float[np.ndarray, "n k"]) -> Float[np.ndarray, " n"]:
    """For one-hot targets: a smooth count of mistakes, by how far the right class's score leads the others."""
    scores = targets + errors
    lead = (scores * targets).sum(axis=1) - np.where(targets > 0, -np.inf, scores).max(axis=1)
    return scipy.special.expit(-_STEEPNESS * lead)
