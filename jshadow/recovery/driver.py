"""The one driver of recovery's stages. It shares out, batches, shards and caches the work, and shows progress.

Each host owns every n-th photo, from reading it to writing its mask. Hosts exchange only what concerns the set.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from jshadow import devices, hosts
from jshadow.datasets.examples import Annotated
from jshadow.devices import Tree
from jshadow.parallel import Item, Result, Tracker, thread_map, untracked
from jshadow.recovery.store import Record, Store

Stage = Callable[[Tree], Tree]  # From a batch of photos' arrays to a batch of results.
Load = Callable[[int], Tree]  # A photo's arrays, given its index.

# On one accelerator. A CPU takes one photo at a time: that stays in its cache, and two batched LAPACK calls at once
# can deadlock XLA's pool of threads.
_LONGEST_BATCH = 64
_BATCHES_AT_ONCE = 2  # One is copied while another is computed.


class Photos(NamedTuple):
    """A set of photos, wherever they come from. Keys change whenever the content does."""

    names: Sequence[str]
    read: Callable[[int], Annotated]
    trusted: Sequence[bool]
    labelled: Sequence[bool]  # A photo without a mask is read with every pixel ignored.
    photo_keys: Sequence[str]
    pair_keys: Sequence[str]  # Of the photo and its mask.


@dataclass(frozen=True)
class Driver:
    """Runs the steps of a method over the photos, in batches, and keeps their results in a store."""

    photos: Photos
    store: Store
    track: Tracker = untracked
    batch: int = 1  # Photos in a batch, on all local devices together.

    @property
    def everything(self) -> range:
        """The indices of all photos, on whichever host."""
        return range(len(self.photos.names))

    @property
    def own(self) -> Sequence[int]:
        """The indices of this host's photos."""
        return hosts.share(self.everything)

    def quietly(self) -> "Driver":
        """For work that is too little to show."""
        return replace(self, track=untracked)

    def each(self, description: str, work: Callable[[int], Result], indices: Sequence[int]) -> list[Result]:
        """`work(index)` on the host's threads."""
        return list(self.track(thread_map(work, indices), description, len(indices))) if indices else []

    def missing(self, kind: type[Record], keys: Sequence[str]) -> list[int]:
        """This host's photos for which the store has no such record."""
        is_stored = thread_map(lambda index: self.store.holds(kind, keys[index]), self.own)
        return [index for index, found in zip(self.own, is_stored, strict=True) if not found]

    def run(
        self,
        description: str,
        indices: Sequence[int],
        load: Load,
        stage: Stage,
        finish: Callable[[int, Any], Result],
    ) -> list[Result]:
        """`finish(index, result)` of each photo's result. Threads load and finish photos while the devices work."""

        def compute(items: list[Tree]) -> list[Tree]:
            leaves, structure = jax.tree.flatten(jax.device_get(stage(devices.shard(items, self.batch))))
            return [jax.tree.unflatten(structure, [leaf[row] for leaf in leaves]) for row in range(len(items))]

        batches = _in_batches(thread_map(load, indices), self.batch)
        results = zip(indices, chain.from_iterable(thread_map(compute, batches, _BATCHES_AT_ONCE)), strict=True)
        finished = thread_map(lambda pair: finish(*pair), results)
        return list(self.track(finished, description, len(indices))) if indices else []

    def keep(
        self,
        description: str,
        kind: type[Record],
        keys: Sequence[str],
        load: Load,
        stage: Stage,
        finish: Callable[[int, Any], Record] = lambda index, result: result,
    ) -> Callable[[int], Record]:
        """`run`, for those of this host's photos that the store lacks. Returns the reader of a photo's record."""

        def save(index: int, result: Tree) -> None:
            self.store.save(keys[index], finish(index, result))

        self.run(description, self.missing(kind, keys), load, stage, save)
        return self.reader(kind, keys)

    def keep_for_set(self, kind: type[Record], key: str, compute: Callable[[], Record]) -> Record:
        """A record that concerns the whole set. Host 0 stores it, and all hosts call `compute` if it has none."""
        if not hosts.total(np.array(int(hosts.is_leader() and self.store.holds(kind, key)))):
            record = compute()
            if hosts.is_leader():
                self.store.save(key, record)
        return kind(*hosts.merge({0: self.store.load(kind, key)} if hosts.is_leader() else {})[0])

    def reader(self, kind: type[Record], keys: Sequence[str]) -> Callable[[int], Record]:
        """A function from a photo's index to its stored record."""
        return lambda index: self.store.load(kind, keys[index])

    def sums(
        self, description: str, groups: Sequence[Iterable[int]], load: Load, stage: Stage, shape: tuple[int, ...]
    ) -> Float[np.ndarray, "groups ..."]:
        """The sum of the stage's results over each group of photos, whichever hosts own them.

        The sums are in float64, so that their order, which follows the devices, does not reach the masks.
        """
        own = set(self.own)
        owned = [[index for index in group if index in own] for group in groups]
        batches = [(number, batch) for number, group in enumerate(owned) for batch in _in_batches(group, self.batch)]

        def compute(numbered: tuple[int, list[int]]) -> tuple[int, Array, np.ndarray]:
            number, indices = numbered
            results = stage(devices.shard([load(index) for index in indices], self.batch))
            return number, results, np.arange(self.batch) < len(indices)

        with jax.enable_x64():
            totals = [devices.replicate(np.zeros(shape)) for _ in groups]
        computed = thread_map(compute, batches, _BATCHES_AT_ONCE)
        for number, results, is_real in self.track(computed, description, len(batches)):
            with jax.enable_x64():
                totals[number] = _add_batch(totals[number], results, is_real).block_until_ready()
        return hosts.total(np.stack(jax.device_get(totals)))


def batch_length(photos: int, photo_bytes: int) -> int:
    """How many photos go into a batch, on all local devices together, if a stage needs `photo_bytes` for each."""
    most = 1 if devices.is_cpu() else min(_LONGEST_BATCH, devices.working_bytes() // (_BATCHES_AT_ONCE * photo_bytes))
    return jax.local_device_count() * devices.ladder_length(-(-photos // jax.device_count()), most)


@partial(jax.jit, donate_argnums=0)
def _add_batch(
    total: Float[Array, "*shape"], results: Float[Array, "batch *shape"], is_real: Bool[Array, " batch"]
) -> Float[Array, "*shape"]:
    is_real = jnp.expand_dims(is_real, range(1, results.ndim))
    return total + jnp.sum(results, axis=0, where=is_real, dtype=total.dtype)


def _in_batches(items: Iterable[Item], length: int) -> Iterator[list[Item]]:
    remaining = iter(items)
    while batch := list(islice(remaining, length)):
        yield batch
