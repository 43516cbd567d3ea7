"""Label recovery for many clusters (section 4): padded to a few sizes, and solved a batch at a time."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from threading import Lock
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int, Shaped

from jshadow.cpu import WIDE_VECTORS
from jshadow.lssvm.kernels import chi2_distances
from jshadow.lssvm.linalg import as_float
from jshadow.lssvm.loo import system_matrix
from jshadow.lssvm.search import PATIENCE, flip_budgets, search
from jshadow.lssvm.selection import Grid, select_system
from jshadow.parallel import WORKERS, thread_map

Distance = Callable[[Array], Array]

SCALES = (1.0, 2.0, 4.0)  # γ times the cluster's mean distance.
REGS = (0.3,)
_MATRICES_AT_PEAK = 4.5  # Of n × n, by XLA's own count; a test holds this to it.


class ClusterRecovery(NamedTuple):
    """`Recovery`, with the γ and λ that were chosen."""

    labels: Shaped[Array | np.ndarray, " n"]
    objective: Float[ArrayLike, ""]
    ok: Bool[ArrayLike, ""]
    initial_objective: Float[ArrayLike, ""]
    held_back: Bool[Array | np.ndarray, " n"]
    gamma: Float[ArrayLike, ""]
    reg: Float[ArrayLike, ""]


def recover_cluster(
    features: Shaped[ArrayLike, "n d"],
    labels: Shaped[ArrayLike, " n"],
    alpha: ArrayLike = 0.99,
    beta: ArrayLike = 0.95,
    *,
    scales: Grid = SCALES,
    regs: Grid = REGS,
    distance: Distance = chi2_distances,
    weights: Shaped[ArrayLike, " n"] | None = None,
    valid: Shaped[ArrayLike, " n"] | None = None,
    frozen: Shaped[ArrayLike, " n"] | None = None,
) -> ClusterRecovery:
    """Distances, the choice of γ and λ, and Eq. 6, for one cluster. Unusable input gives `ok` false."""
    budgets = flip_budgets(alpha, beta, np.shape(labels)[0])
    return _solve_one(features, labels, weights, valid, frozen, budgets, scales, regs, distance)


def stream_clusters(
    features: Sequence[Shaped[ArrayLike, "_n d"]],
    labels: Sequence[Shaped[ArrayLike, " _n"]],
    alpha: float = 0.99,
    beta: float = 0.95,
    *,
    scales: Grid = SCALES,
    regs: Grid = REGS,
    distance: Distance = chi2_distances,
    weights: Sequence[Shaped[ArrayLike, " _n"]] | None = None,
    frozen: Sequence[Shaped[ArrayLike, " _n"]] | None = None,
    memory_budget: int | None = None,
) -> Iterator[tuple[int, ClusterRecovery]]:
    """`recover_cluster` for clusters of unequal size, vmapped over each bucket of like sizes.

    Batches go to the local devices in turn. A batch's matrices take at most `memory_budget` bytes:
    by default 5 GiB, or most of a GPU's memory.
    Yields each cluster's index and result, in NumPy arrays, as its batch finishes.
    """
    if not 0 <= alpha <= 1 or not 0 <= beta <= 1:
        raise ValueError(f"α and β must lie in [0, 1], not {alpha} and {beta}.")
    sizes = [np.shape(cluster)[0] for cluster in labels]
    for name, clusters in (("features", features), ("weights", weights), ("frozen", frozen)):
        if clusters is not None and [np.shape(cluster)[0] for cluster in clusters] != sizes:
            raise ValueError(f"`{name}` and `labels` must hold the same number of clusters and of points in each.")
    if not sizes:
        return
    itemsize = max(as_float(np.asarray(cluster)[:0]).dtype.itemsize for cluster in features)
    batches = _plan_batches(sizes, itemsize, np.shape(features[0])[1], memory_budget or _default_budget())

    devices = [(device, Lock()) for device in jax.local_devices()]

    def solve(number: int) -> tuple[np.ndarray, ...]:
        (size, members), (device, turn) = batches[number], devices[number % len(devices)]
        columns = (features, labels, weights, [np.ones(count, bool) for count in sizes], frozen)
        padded = [None if column is None else stack_padded(column, members, size) for column in columns]
        with jax.default_device(device), jax.enable_x64(is_x64):
            shared = flip_budgets(alpha, beta, size), scales, regs
            _solve_batch.lower(padded, shared, distance).compile()  # While the device solves another batch.
            with turn:
                return jax.device_get(_solve_batch(padded, shared, distance))

    is_x64 = jax.enable_x64.value  # The caller's setting may hold for its own thread only.
    solved = thread_map(solve, range(len(batches)), len(devices) + max(1, WORKERS // 2))
    for (_, members), found in zip(batches, solved, strict=True):
        for index, row in {index: row for row, index in enumerate(members)}.items():
            yield index, ClusterRecovery(*(a[row, : sizes[index]] if a.ndim > 1 else a[row] for a in found))


def recover_clusters(
    features: Sequence[Shaped[ArrayLike, "..."]],
    labels: Sequence[Shaped[ArrayLike, " _n"]],
    alpha: float = 0.99,
    beta: float = 0.95,
    **options: Any,
) -> list[ClusterRecovery]:
    """All of `stream_clusters`, whose options it takes, in the clusters' own order."""
    results = dict(stream_clusters(features, labels, alpha, beta, **options))
    return [results[index] for index in range(len(results))]


def bucket_size(size: int) -> int:
    """The padded size. Work grows with its cube, so buckets lie closer together as they grow."""
    octave = 1 << max(size - 1, 63).bit_length()
    step = octave if size <= 512 else octave // 4 if size <= 4096 else 1024 if size <= 8192 else 512
    return max(1, -(-size // step)) * step


def cluster_bytes(size: int, itemsize: int = 4, bins: int = 0) -> int:
    """Working memory for one cluster of `size` points."""
    padded = bucket_size(size)
    return int(itemsize * padded * (_MATRICES_AT_PEAK * padded + 8 * bins + 1024))


def _default_budget() -> int:
    statistics = jax.local_devices()[0].memory_stats()
    return int(0.8 * statistics["bytes_limit"]) if statistics else 5 << 30


def _plan_batches(sizes: Sequence[int], itemsize: int, bins: int, budget: int) -> list[tuple[int, list[int]]]:
    """Each batch's padded size and clusters. A bucket's batches are equally long, so it compiles once."""
    buckets = defaultdict(list)
    for index, size in enumerate(sizes):
        buckets[bucket_size(size)].append(index)
    batches = []
    for size, members in sorted(buckets.items()):
        needed = cluster_bytes(size, itemsize, bins)
        if needed > budget:
            raise ValueError(
                f"Cluster {members[0]} ({sizes[members[0]]} points) needs {needed / 2**30:.3g} GiB, over the "
                f"budget of {budget / 2**30:.3g} GiB. Split it, or raise `memory_budget`."
            )
        # One large cluster already fills a CPU; batching more would only spend memory.
        room = budget if jax.default_backend() != "cpu" else min(budget, 256 << 20)
        count = -(-len(members) // max(1, room // needed))
        length = -(-len(members) // count)
        members += members[-1:] * (count * length - len(members))
        batches += [(size, members[start : start + length]) for start in range(0, len(members), length)]
    return batches


def stack_padded(clusters: Sequence[ArrayLike], members: list[int], size: int) -> Shaped[np.ndarray, "batch size ..."]:
    arrays = [np.asarray(clusters[index]) for index in members]
    return np.stack([np.pad(array, [(0, size - len(array))] + [(0, 0)] * (array.ndim - 1)) for array in arrays])


def scaled_distances(
    features: Shaped[ArrayLike, "n d"], valid: Shaped[ArrayLike, " n"] | None, scales: Grid, distance: Distance
) -> tuple[Float[Array, "n n"], Float[Array, "..."]]:
    """A cluster's distances, and each scale as a γ: over their mean, so that one grid suits any features."""
    real = jnp.ones(len(jnp.asarray(features)), bool) if valid is None else jnp.asarray(valid, bool)
    distances = distance(jnp.where(real[:, None], features, 0))
    share = (real / real.sum()).astype(distances.dtype)
    mean = jnp.sum(share * jnp.sum(distances * share, axis=1))
    return distances, jnp.asarray(scales, distances.dtype) / jnp.where(mean > 0, mean, 1)


def _solve(
    features: Shaped[ArrayLike, "n d"],
    labels: Shaped[ArrayLike, " n"],
    weights: Shaped[ArrayLike, " n"] | None,
    valid: Shaped[ArrayLike, " n"] | None,
    frozen: Shaped[ArrayLike, " n"] | None,
    budgets: Int[Array, "2 counts"],
    scales: Grid,
    regs: Grid,
    distance: Distance,
) -> ClusterRecovery:
    distances, gammas = scaled_distances(features, valid, scales, distance)
    selection, system = select_system(distances, labels, gammas, regs, weights, valid)
    recovery = search(system_matrix(system), labels, budgets, valid, frozen, PATIENCE)
    return ClusterRecovery(**recovery._asdict(), gamma=selection.gamma, reg=selection.reg)


_solve_one = jax.jit(_solve, static_argnames="distance")


@partial(jax.jit, static_argnames="distance", compiler_options=WIDE_VECTORS)
def _solve_batch(
    columns: list[Shaped[ArrayLike, "batch n ..."] | None], shared: tuple[Array, Grid, Grid], distance: Distance
) -> ClusterRecovery:
    def solve(columns: list) -> ClusterRecovery:
        return _solve(*columns, *shared, distance)  # type: ignore[call-arg]

    # XLA's batched matrix product is a fifth slower on a CPU, which a batch of one need not pay.
    return jax.vmap(solve)(columns) if len(jnp.asarray(columns[0])) > 1 else jax.lax.map(solve, columns)
