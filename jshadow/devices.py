"""This host's devices: what they are, how much they hold, and how a batch is spread over them."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial, wraps
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jshadow.cpu import WIDE_VECTORS

Tree = Any  # Arrays, possibly within tuples and other containers.

_CPU_WORKING_BYTES = 6 << 30
_USABLE_SHARE = 0.8  # Of an accelerator's memory. The rest is left for inputs, libraries and fragmentation.


def describe_devices() -> str:
    """For people: "2 × NVIDIA H100", say."""
    return describe_kind() if jax.local_device_count() == 1 else f"{jax.local_device_count()} × {describe_kind()}"


def describe_kind() -> str:
    """The string "CPU", or the name of the accelerator."""
    return "CPU" if is_cpu() else jax.local_devices()[0].device_kind


def is_cpu() -> bool:
    """Whether JAX computes on the CPU by default."""
    return jax.default_backend() == "cpu"


def working_bytes() -> int:
    """How much memory one program may use on each local device."""
    statistics = [device.memory_stats() for device in jax.local_devices()]
    return min(int(_USABLE_SHARE * found["bytes_limit"]) if found else _CPU_WORKING_BYTES for found in statistics)


def ladder_length(wanted: int, most: int) -> int:
    """The shortest of 1, 4, 16, … that holds `wanted` items, or else the longest within `most`.

    Each length of batch is a program of its own, so a new dataset must not bring new lengths.
    """
    length = 1
    while length < wanted and 4 * length <= most:
        length *= 4
    return length


@cache
def local_mesh() -> Mesh:
    """This host's devices, along one axis named "items"."""
    return Mesh(jax.local_devices(), "items")


def replicate(arrays: Tree) -> Tree:
    """A copy on every local device, to be made once and used for all batches."""
    return for_threads(jax.device_put(arrays, NamedSharding(local_mesh(), PartitionSpec())))


def for_threads(network: Tree) -> Tree:
    """The same network, now safe to call from several threads.

    Flax flattens a module with `vars`, and Python 3.11 builds an object's `__dict__` only when it is first asked for.
    If a garbage collection switches threads just then, two dictionaries own one array, and a later collection crashes.
    """
    jax.tree.flatten(network)
    return network


def shard(items: Sequence[Tree], length: int) -> Tree:
    """The items as one batch, split over the local devices. The last item is repeated to fill `length`."""
    padded = [*items, *[items[-1]] * (length - len(items))]
    batch = jax.tree.map(lambda *rows: np.stack(rows), *padded)
    return jax.device_put(batch, NamedSharding(local_mesh(), PartitionSpec("items")))


def map_batch(function: Callable[[Tree], Tree], batch: Tree) -> Tree:
    """`jax.vmap(function)(batch)`. One item runs as it is, since a CPU's batched matrix product is slower.

    With `vmap` alone, `recover --method paper` takes 32 s for 120 photos, not 26.
    """
    if len(jax.tree.leaves(batch)[0]) > 1:
        return jax.vmap(function)(batch)
    return jax.tree.map(lambda result: result[None], function(jax.tree.map(lambda rows: rows[0], batch)))


def batched(
    function: Callable[..., Tree], static: Sequence[str] = (), compiler_options: Mapping[str, Any] = {}
) -> jax.stages.Wrapped:
    """Compile `function(item, *shared, **static)` for a batch of items, of which each local device takes its part."""

    @wraps(function)
    def run(batch: Tree, *shared: Tree, **options: Any) -> Tree:
        def on_one_device(part: Tree, shared: tuple[Tree, ...]) -> Tree:
            return map_batch(lambda item: function(item, *shared, **options), part)

        split, whole = PartitionSpec("items"), PartitionSpec()
        spread = partial(jax.shard_map, mesh=local_mesh(), in_specs=(split, whole), out_specs=split, check_vma=False)
        return spread(on_one_device)(batch, shared)

    del run.__wrapped__  # Or `jit` would check its arguments against those for one item.
    return jax.jit(run, static_argnames=static, compiler_options={**WIDE_VECTORS, **compiler_options})
