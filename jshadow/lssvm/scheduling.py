"""Many clusters of unequal size: padded to a few sizes, and solved a batch at a time on all local devices."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from threading import Lock
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import ArrayLike, Shaped

from jshadow import devices
from jshadow.lssvm.arguments import as_float
from jshadow.lssvm.clusters import REGS, SCALES, Cluster, ClusterRecovery, Distance, solve_cluster
from jshadow.lssvm.kernels import chi2_distances
from jshadow.lssvm.search import flip_budgets
from jshadow.lssvm.selection import Grid
from jshadow.parallel import WORKERS, thread_map

_CPU_MATRICES, _ACCELERATOR_MATRICES = 5.3, 6.1  # Of n × n at the peak. Tests hold these to XLA's own count.
# A batch this large already keeps a device busy, and a longer one would only be padded more.
_CPU_BATCH_BYTES, _ACCELERATOR_BATCH_BYTES = 256 << 20, 8 << 30

solve_batch = devices.batched(solve_cluster, static=["distance"])


class Batch(NamedTuple):
    """Clusters that are padded to one size, and solved in one call."""

    size: int  # The points of each cluster, once padded.
    length: int  # The clusters on all local devices together, once padded.
    members: list[int]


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
    """`recover_cluster` for clusters of unequal size, yielded as each batch of them ends.

    Clusters are padded to a few sizes, vmapped, and sharded over the local devices. The batches are planned on the
    host, so this cannot be called under `jit`.

    Args:
        features, labels, weights, frozen: one array for each cluster.
        alpha, beta, scales, regs, distance: as for `recover_cluster`.
        memory_budget: bytes for a batch on each device, by default 6 GiB, or 80% of a GPU. A cluster needs about
            21 n² in float32, or 25 n² on a GPU. One that does not fit raises `ValueError` before any work.

    Yields:
        Each cluster's index and its `ClusterRecovery`, in NumPy arrays. An unusable cluster has `ok` false.

    Example:
        >>> histograms, labels = np.array([[0.9, 0.1]] * 5 + [[0.1, 0.9]] * 5), np.array([0] * 5 + [1] * 4 + [0])
        >>> found = dict(lssvm.stream_clusters([histograms, histograms[1:]], [labels, labels[1:]], beta=0.8))
        >>> found[1].labels.tolist()
        [0, 0, 0, 0, 1, 1, 1, 1, 1]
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
    batches = plan_batches(sizes, itemsize, np.shape(features[0])[1], memory_budget or devices.working_bytes())
    is_x64 = jax.enable_x64.value  # The caller's setting may hold for its own thread only.
    turn = Lock()

    def cluster(index: int, size: int) -> Cluster:
        own_weights, own_frozen = (None if column is None else column[index] for column in (weights, frozen))
        return pad(Cluster(features[index], labels[index], own_weights, np.ones(sizes[index], bool), own_frozen), size)

    def solve(batch: Batch) -> tuple[np.ndarray, ...]:
        with jax.enable_x64(is_x64):
            clusters = devices.shard([cluster(index, batch.size) for index in batch.members], batch.length)
            shared = devices.replicate((flip_budgets(alpha, beta, batch.size), np.asarray(scales), np.asarray(regs)))
            solve_batch.lower(clusters, *shared, distance=distance).compile()  # While the devices solve another batch.
            with turn:
                return jax.device_get(solve_batch(clusters, *shared, distance=distance))

    for batch, found in zip(batches, thread_map(solve, batches, 1 + max(1, WORKERS // 2)), strict=True):
        for row, index in enumerate(batch.members):
            yield index, ClusterRecovery(*(a[row, : sizes[index]] if a.ndim > 1 else a[row] for a in found))


def recover_clusters(
    features: Sequence[Shaped[ArrayLike, "..."]],
    labels: Sequence[Shaped[ArrayLike, " _n"]],
    alpha: float = 0.99,
    beta: float = 0.95,
    **options: Any,
) -> list[ClusterRecovery]:
    """`recover_cluster` for clusters of unequal size.

    Args:
        features, labels, alpha, beta, options: as for `stream_clusters`.

    Returns:
        A `ClusterRecovery` for each cluster, in their order.

    Example:
        >>> histograms, labels = np.array([[0.9, 0.1]] * 5 + [[0.1, 0.9]] * 5), np.array([0] * 5 + [1] * 4 + [0])
        >>> results = lssvm.recover_clusters([histograms, histograms[1:]], [labels, labels[1:]], beta=0.8)
        >>> [int(result.labels.sum()) for result in results]
        [5, 5]
    """
    results = dict(stream_clusters(features, labels, alpha, beta, **options))
    return [results[index] for index in range(len(results))]


def bucket_size(size: int) -> int:
    """The padded size. Work grows with its cube, so buckets lie closer together as they grow.

    An accelerator has fewer large ones, since it compiles for longer than it solves.
    """
    octave = 1 << max(size - 1, 63).bit_length()
    if size <= 512:
        step = octave
    elif size <= 4096:
        step = octave // 4
    else:
        step = 1024 if size <= 8192 else 512 if devices.is_cpu() else octave // 8
    return max(1, -(-size // step)) * step


def cluster_bytes(size: int, itemsize: int = 4, bins: int = 0) -> int:
    """Working memory for one cluster of `size` points."""
    padded = bucket_size(size)
    matrices = _CPU_MATRICES if devices.is_cpu() else _ACCELERATOR_MATRICES
    return int(itemsize * padded * (matrices * padded + 8 * bins + 1024))


def plan_batches(sizes: Sequence[int], itemsize: int, bins: int, budget: int) -> list[Batch]:
    """A bucket's batches are equally long, so it compiles once."""
    buckets = defaultdict(list)
    for index, size in enumerate(sizes):
        buckets[bucket_size(size)].append(index)
    room = min(budget, _CPU_BATCH_BYTES if devices.is_cpu() else _ACCELERATOR_BATCH_BYTES)
    count = jax.local_device_count()
    if devices.is_cpu() and count > 1:
        room = 0  # Batched LAPACK calls wait on XLA's one pool of threads, and several at once can deadlock it.
    batches = []
    for size, members in sorted(buckets.items()):
        needed = cluster_bytes(size, itemsize, bins)
        if needed > budget:
            raise ValueError(
                f"Cluster {members[0]} ({sizes[members[0]]} points) needs {needed / 2**30:.3g} GiB, over the "
                f"budget of {budget / 2**30:.3g} GiB. Split it, or raise `memory_budget`."
            )
        length = count * devices.ladder_length(-(-len(members) // count), room // needed)
        batches += [Batch(size, length, members[start : start + length]) for start in range(0, len(members), length)]
    return batches


def pad(cluster: Cluster, size: int) -> Cluster:
    """The cluster with zeros after its points, which `valid` marks as padding."""

    def pad_column(column: ArrayLike) -> Shaped[np.ndarray, "size ..."]:
        column = np.asarray(column)
        return np.pad(column, [(0, size - len(column))] + [(0, 0)] * (column.ndim - 1))

    return Cluster(*(None if column is None else pad_column(column) for column in cluster))  # type: ignore[arg-type]
