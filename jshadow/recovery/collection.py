"""The photos of one run, with the per-photo work that the recovery methods share."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Int

from jshadow.clustering.descriptors import describe
from jshadow.clustering.pgp import LARGEST, SMALLEST, cluster_photos
from jshadow.data.datasets import Annotated, Example
from jshadow.data.masks import Mask
from jshadow.data.outputs import file_digest
from jshadow.parallel import Result, Tracker, thread_map
from jshadow.recovery.store import Arrays, Store, digest

Members = Int[np.ndarray, " _members"]


class Revision(NamedTuple):
    mask: Mask
    held_back: Mask  # Pixels that would have changed too, but for a budget.


class Plan(NamedTuple):
    """What a method has worked out, ready to apply to one photo at a time."""

    revise: Callable[[int, Annotated], Revision]
    clusters: list[Members]
    details: list[dict[str, float]]  # Each cluster's figures, for the summary.


def share_out(items: Sequence[int]) -> tuple[list[int], list[int]]:
    """This host's items, and the other hosts'.

    A host does its own first, and then finds the others' in the shared store, or else does them too.
    So no host ever waits for another, and it does not matter which of them were killed.
    """
    own = list(items[jax.process_index() :: jax.process_count()])
    taken = set(own)
    return own, [item for item in items if item not in taken]


class Collection:
    def __init__(self, examples: Sequence[Example], trusted: Sequence[bool], store: Store, track: Tracker) -> None:
        self.examples, self.trusted, self.store, self.track = examples, trusted, store, track
        self.photo_keys = list(thread_map(lambda example: file_digest(example.photo), examples))
        self.pair_keys = [
            digest(photo, file_digest(example.mask), example.shadow_value, example.ignore_value)
            for photo, example in zip(self.photo_keys, examples, strict=True)
        ]

    def __len__(self) -> int:
        return len(self.examples)

    def each(self, description: str, work: Callable[[int], Result]) -> list[Result]:
        """`work(index)` for every photo, on threads and all local devices, as one stage of the progress display."""
        devices = jax.local_devices()

        def on_a_device(index: int) -> tuple[int, Result]:
            with jax.default_device(devices[index // jax.process_count() % len(devices)]):
                return index, work(index)

        own, others = share_out(range(len(self)))
        results = dict(self.track(thread_map(on_a_device, own + others), description, len(self)))
        return [results[index] for index in range(len(self))]

    def cluster(self, largest: int = LARGEST) -> list[Members]:
        def descriptor(index: int) -> np.ndarray:
            def compute() -> Arrays:
                return {"descriptor": describe(*self.examples[index].read())}

            return self.store.fetch("descriptors", self.pair_keys[index], compute)["descriptor"]

        def compute() -> Arrays:
            descriptors = np.stack(self.each("Describing photos", descriptor))
            clusters = cluster_photos(descriptors, min(SMALLEST, (largest + 1) // 2), largest)
            return {str(number): members for number, members in enumerate(clusters)}

        return list(self.store.fetch("clusters", digest(self.pair_keys, largest), compute).values())
