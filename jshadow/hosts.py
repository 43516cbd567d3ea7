"""Work that the hosts of one run share. Every host must make the same calls in the same order.

With a single host nothing is sent anywhere.
"""

import io
import itertools
import json
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax._src import distributed
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array, Shaped

from jshadow.parallel import Item

Arrays = Sequence[np.ndarray]

_LONGEST_WAIT_MS = 30 * 86_400_000  # A slow host is waited for. A dead one is noticed by its heartbeat.
_meetings = itertools.count()


def is_leader() -> bool:
    """Whether this is host 0, which writes what concerns the whole run."""
    return jax.process_index() == 0


def share(items: Sequence[Item]) -> Sequence[Item]:
    """This host's part of `items`, which are dealt out in turn."""
    return items[jax.process_index() :: jax.process_count()]


def coordination() -> Any:
    """The client of the coordinator's barriers and key-value store, for which JAX has no public name."""
    return distributed.global_state.client


def wait_for_all() -> None:
    """Return once every host has made this call."""
    if jax.process_count() > 1:
        coordination().wait_at_barrier(f"jshadow/meeting/{next(_meetings)}", _LONGEST_WAIT_MS)


def total(own: Shaped[np.ndarray, "*shape"]) -> Shaped[np.ndarray, "*shape"]:
    """The sum of every host's array."""
    return own if jax.process_count() == 1 else _combine(_sum, own)


def merge(own: Mapping[int, Arrays]) -> dict[int, Arrays]:
    """The union of every host's numbered arrays."""
    if jax.process_count() == 1:
        return dict(own)
    named = {f"{number}.{place}": array for number, arrays in own.items() for place, array in enumerate(arrays)}
    np.savez(packed := io.BytesIO(), allow_pickle=False, **named)
    merged = defaultdict(list)
    for message in _exchange(packed.getvalue()):
        for name, array in np.load(io.BytesIO(message)).items():
            merged[int(name.partition(".")[0])].append(array)
    return dict(merged)


def gather(own: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The results for all items, in the items' order, given those for this host's `share`."""
    merged = merge({jax.process_index() + turn * jax.process_count(): [array] for turn, array in enumerate(own)})
    return [merged[number][0] for number in range(len(merged))]


def gather_records(own: Sequence[Any]) -> list[Any]:
    """`gather` for results that JSON can hold. Tuples may come back as lists."""
    if jax.process_count() == 1:
        return list(own)
    shares = [json.loads(message) for message in _exchange(json.dumps(own).encode())]
    return [shares[index % len(shares)][index // len(shares)] for index in range(sum(map(len, shares)))]


def shared_map(function: Callable[[Item], np.ndarray], items: Sequence[Item]) -> list[np.ndarray]:
    """`map`, with each item done by one host and all results given to every host."""
    return gather([function(item) for item in share(items)])


def _exchange(message: bytes) -> list[bytes]:
    """Every host's message."""
    lengths = _combine(_stack, np.array(len(message)))
    padded_length = 1 << int(lengths.max()).bit_length()  # Few lengths, so few programs.
    rows = _combine(_stack, np.frombuffer(message.ljust(padded_length), np.uint8))
    return [row[:length].tobytes() for row, length in zip(rows, lengths, strict=True)]


def _stack(rows: Shaped[Array, "hosts *shape"]) -> Shaped[Array, "hosts *shape"]:
    return rows


_sum = partial(jnp.sum, axis=0, promote_integers=False)


def _combine(collective: Callable[[Array], Array], own: np.ndarray) -> np.ndarray:
    """`collective` of an array that has one row from each host, on the mesh of each host's first device."""
    wait_for_all()  # A collective's own timeout is too short for a host with more work left than the others.
    mesh = Mesh([jax.local_devices(host)[0] for host in range(jax.process_count())], "hosts")
    with jax.enable_x64():
        rows = jax.make_array_from_process_local_data(NamedSharding(mesh, PartitionSpec("hosts")), own[None])
        return np.asarray(jax.jit(collective, out_shardings=NamedSharding(mesh, PartitionSpec()))(rows))
