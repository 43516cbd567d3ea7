"""The one driver of recovery's stages. It alone knows of batches, of the store and of other hosts.

Each host owns every n-th photo, from reading it to writing its mask. Hosts exchange only what concerns the set, so
all of them must make the same calls in the same order.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, islice
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from jshadow import devices, hosts
from jshadow.devices import Tree
from jshadow.io.images import Photo
from jshadow.labels import LabelMap
from jshadow.parallel import Item, Result, Tracker, thread_map, untracked
from jshadow.recovery.columns import Column, Shared, digest
from jshadow.recovery.plan import Members
from jshadow.recovery.store import Record, Store

Stage = Callable[..., Tree]  # From a batch of photos' arrays to a batch of results, as `devices.batched` makes it.
Labelled = tuple[Photo, LabelMap | None]

# On one accelerator. A CPU takes one photo at a time: that stays in its cache, and two batched LAPACK calls at once
# can deadlock XLA's pool of threads.
_LONGEST_BATCH = 64
_BATCHES_AT_ONCE = 2  # One is copied while another is computed.
_PHOTOS_OF_GROUPS_AT_ONCE = 4096  # Whose rows are in memory together.


class Photos(NamedTuple):
    """A set of photos, wherever they come from. Keys change whenever the content does."""

    names: Sequence[str]
    read: Callable[[int], Labelled]
    trusted: Sequence[bool]
    photo_keys: Sequence[str]
    pair_keys: Sequence[str]  # Of the photo and its mask.
    predictions: Callable[[int], Float[np.ndarray, "height width"]] | None = None  # Someone's probabilities.


@dataclass(frozen=True)
class Driver:
    """Runs the steps of a method over columns, and keeps their results under the columns' keys."""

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

    @cached_property
    def working_bytes(self) -> int:
        """How much memory one program may use on every device of every host."""
        return min(hosts.gather_records([devices.working_bytes()]))

    @property
    def pairs(self) -> Column[Labelled]:
        """Each photo with its labels, decoded whenever it is read."""
        return Column(self.photos.pair_keys, self.photos.read)

    def photo_of(self, column: Column, **settings: Any) -> Column[Photo]:
        """The first field of a column that was made from `pairs`. Work on it outlives a change of the mask."""
        keys = [digest(key, settings) for key in self.photos.photo_keys]
        return Column(keys, lambda index: column.read(index)[0])

    def by_content(self, title: str, read: Callable[[int], np.ndarray]) -> Column[np.ndarray]:
        """A column from outside, whose keys only its values can tell."""
        return Column(hosts.gather_records(self._each(title, lambda index: digest(read(index)), self.own)), read)

    def _each(self, title: str, work: Callable[[int], Result], indices: Sequence[int]) -> list[Result]:
        """`work(index)` on the host's threads."""
        return list(self.track(thread_map(work, indices), title, len(indices))) if indices else []

    def keep(self, title: str, kind: type[Record], column: Column[Record]) -> Column[Record]:
        """The same column, worked out once on the host's threads."""
        self._each(title, lambda i: self.store.save(column.keys[i], column.read(i)), self._missing(kind, column.keys))
        return self._stored(kind, column.keys)

    def map(
        self,
        title: str,
        kind: type[Record],
        stage: Stage,
        items: Column,
        *shared: Shared,
        finish: Callable[..., Record] | None = None,
        beside: Sequence[Column] = (),
        **static: Any,
    ) -> Column[Record]:
        """`stage(item, *shared, **static)` on the devices, and then `finish(result, *beside)` on the host."""
        recipe = digest(stage, finish, self._device_kinds, *shared, static)
        keys = [digest(recipe, *row) for row in zip(items.keys, *(column.keys for column in beside), strict=True)]

        def save(index: int, result: Tree) -> None:
            self.store.save(keys[index], finish(result, *(each.read(index) for each in beside)) if finish else result)

        if missing := self._missing(kind, keys):
            values = devices.replicate([each.value for each in shared])
            self._run(title, missing, items, lambda batch: stage(batch, *values, **static), save)
        return self._stored(kind, keys)

    def sample(self, title: str, stage: Stage, items: Column, indices: Sequence[int]) -> list[np.ndarray]:
        """The stage's array for each of these photos, on every host. Nothing is kept."""
        own = [index for index in indices if index in self.own]
        merged = hosts.merge(dict(self._run(title, own, items, stage, lambda index, result: (index, [result]))))
        return [merged[index][0] for index in indices]

    def sum(
        self, title: str, stage: Stage, items: Column, groups: Sequence[Members], shape: tuple[int, ...]
    ) -> Float[np.ndarray, "groups ..."]:
        """The sum of the stage's results over each group of photos, whichever hosts own them.

        The sums are in float64, so that their order, which follows the devices, does not reach the masks.
        """
        owned = [[index for index in group.tolist() if index in self.own] for group in groups]
        batches = [(number, batch) for number, group in enumerate(owned) for batch in _in_batches(group, self.batch)]

        def compute(numbered: tuple[int, list[int]]) -> tuple[int, Array, np.ndarray]:
            number, indices = numbered
            results = stage(devices.shard([items.read(index) for index in indices], self.batch))
            return number, results, np.arange(self.batch) < len(indices)

        with jax.enable_x64():
            totals = [devices.replicate(np.zeros(shape)) for _ in groups]
        for number, results, is_real in self.track(thread_map(compute, batches, _BATCHES_AT_ONCE), title, len(batches)):
            with jax.enable_x64():
                totals[number] = _add_batch(totals[number], results, is_real).block_until_ready()
        return hosts.total(np.stack(jax.device_get(totals)))

    def collect(self, kind: type[Record], column: Column[Record], title: str | None = None) -> list[Record]:
        """Every photo's record, on every host."""
        rows = self._fetch(kind, column, self.everything, title)
        return [rows[index] for index in self.everything]

    def collect_groups(
        self, kind: type[Record], column: Column[Record], groups: Sequence[Members]
    ) -> list[list[Record]]:
        """The records of these groups' photos, on every host."""
        rows = self._fetch(kind, column, [index for group in groups for index in group.tolist()])
        return [[rows[index] for index in group.tolist()] for group in groups]

    def map_groups(
        self,
        title: str,
        kinds: tuple[type, type[Record]],
        solve: Callable[..., Iterator[tuple[int, Record]]],
        column: Column,
        groups: Sequence[Members],
        **settings: Any,
    ) -> list[Record]:
        """A record for each group, on every host. `kinds` are those of the column's records and of the results.

        `solve` takes some groups' lists of records, and yields each group's place and result as it ends.
        """
        row_kind, kind = kinds
        keys = [digest(solve, *settings, *settings.values(), *(column.keys[i] for i in group)) for group in groups]
        # Like sizes go together, to share batches; and dealing them out in this order gives the hosts equal work.
        by_size = sorted(range(len(groups)), key=lambda number: len(groups[number]))
        own = hosts.share(by_size)
        own_missing = {number for number in own if not self.store.holds(kind, keys[number])}
        missing = {number for numbers in hosts.gather_records([list(own_missing)]) for number in numbers}

        def solve_missing() -> Iterator[int]:
            rounds = -(-len(self.everything) // _PHOTOS_OF_GROUPS_AT_ONCE)
            for numbers in np.array_split([number for number in by_size if number in missing], rounds):
                rows = self.collect_groups(row_kind, column, [groups[number] for number in numbers])
                places = [place for place, number in enumerate(numbers) if number in own_missing]
                for turn, result in solve([rows[place] for place in places], **settings):
                    self.store.save(keys[numbers[places[turn]]], result)
                    yield turn

        if missing:
            list(self.track(solve_missing(), title, len(own_missing)))
        solved = hosts.merge({number: [*map(np.array, self.store.load(kind, keys[number]))] for number in own})
        return [kind(*solved[number]) for number in range(len(groups))]

    def once(self, kind: type[Record], compute: Callable[..., Record], *inputs: Any) -> Shared[Record]:
        """`compute(driver, *inputs)`, for a record that concerns the whole set. Host 0 stores it."""
        key = digest(compute, *inputs)
        if not hosts.total(np.array(int(hosts.is_leader() and self.store.holds(kind, key)))):
            record = compute(self, *inputs)
            if hosts.is_leader():
                self.store.save(key, record)
        return Shared(key, kind(*hosts.merge({0: self.store.load(kind, key)} if hosts.is_leader() else {})[0]))

    def spread(
        self, function: Callable[[Item], np.ndarray], items: Sequence[Item], title: str = ""
    ) -> list[np.ndarray]:
        """`map`, with each item done by one host and all results given to every host."""
        own = hosts.share(items)
        return hosts.gather([function(item) for item in (self.track(own, title, len(own)) if title else own)])

    def finish(self, title: str, work: Callable[[int], Any]) -> list[Any]:
        """`work(index)` for every photo, in results that JSON can hold. The store then drops all unused work."""
        results = hosts.gather_records(self._each(title, work, self.own))
        wanted = hosts.gather_records([sorted(self.store.wanted)])
        if hosts.is_leader():
            self.store.prune(name for names in wanted for name in names)
        return results

    @cached_property
    def _device_kinds(self) -> list[str]:
        return sorted(set(hosts.gather_records([devices.describe_kind()])))

    def _missing(self, kind: type[Record], keys: Sequence[str]) -> list[int]:
        is_stored = thread_map(lambda index: self.store.holds(kind, keys[index]), self.own)
        return [index for index, found in zip(self.own, is_stored, strict=True) if not found]

    def _stored(self, kind: type[Record], keys: Sequence[str]) -> Column[Record]:
        return Column(keys, lambda index: self.store.load(kind, keys[index]))

    def _fetch(
        self, kind: type[Record], column: Column[Record], indices: Iterable[int], title: str | None = None
    ) -> dict[int, Record]:
        def copy(index: int) -> list[np.ndarray]:  # Each memory map would hold a file open.
            return [*map(np.array, column.read(index))]

        own = [index for index in indices if index in self.own]
        merged = hosts.merge(dict(zip(own, self._each(title, copy, own) if title else map(copy, own), strict=True)))
        return {index: kind(*arrays) for index, arrays in merged.items()}

    def _run(
        self, title: str, indices: Sequence[int], items: Column, stage: Stage, finish: Callable[[int, Any], Result]
    ) -> list[Result]:
        """`finish(index, result)` of each photo's result. Threads load and finish photos while the devices work."""

        def compute(rows: list[Tree]) -> list[Tree]:
            leaves, structure = jax.tree.flatten(jax.device_get(stage(devices.shard(rows, self.batch))))
            return [jax.tree.unflatten(structure, [leaf[row] for leaf in leaves]) for row in range(len(rows))]

        batches = _in_batches(thread_map(items.read, indices), self.batch)
        results = zip(indices, chain.from_iterable(thread_map(compute, batches, _BATCHES_AT_ONCE)), strict=True)
        finished = thread_map(lambda pair: finish(*pair), results)
        return list(self.track(finished, title, len(indices))) if indices else []


def map_on_hosts(function: Callable[[Item], Any], items: Sequence[Item]) -> list[Any]:
    """`map` on all hosts' threads, for results that JSON can hold."""
    return hosts.gather_records(list(thread_map(function, hosts.share(items))))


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
