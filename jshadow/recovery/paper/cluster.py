"""Clusters of similar photos (section 4), each small enough for the devices to solve."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jshadow import devices, hosts
from jshadow.clustering import descriptors
from jshadow.clustering.pgp import LARGEST, SMALLEST, cluster_photos
from jshadow.errors import UserError
from jshadow.fourier import REPEATABLE_TRANSFORMS
from jshadow.io.images import resize
from jshadow.lssvm.scheduling import cluster_bytes
from jshadow.recovery.driver import Driver
from jshadow.recovery.paper.describe import BINS
from jshadow.recovery.placing import Given
from jshadow.recovery.plan import Members, members_of
from jshadow.recovery.store import digest

MOST_REGIONS = 15_360  # In one cluster, on any device: the time grows with its cube.

gist_batch = devices.batched(descriptors.gist_and_lab, compiler_options=REPEATABLE_TRANSFORMS)


class Descriptor(NamedTuple):
    """The stored description of a photo, by which it is clustered."""

    values: Float[np.ndarray, " 572"]


class Clustering(NamedTuple):
    """The stored number of each photo's cluster."""

    numbers: Int[np.ndarray, " photos"]


def largest_cluster(superpixels: int) -> int:
    """The most photos in a cluster that fits on every device of every host."""
    memory = min(hosts.gather_records([devices.working_bytes()]))
    counts = range(1, min(LARGEST, MOST_REGIONS // superpixels) + 1)
    fitting = [count for count in counts if cluster_bytes(count * superpixels, bins=BINS) <= memory]
    if not fitting:
        raise UserError(
            f"The device has {memory / 2**30:.2f} GiB to work in, too little for {superpixels} superpixels a photo."
        )
    return fitting[-1]


def find_clusters(driver: Driver, given: Callable[[int], Given], largest: int) -> list[Members]:
    """Group like photos into clusters of at most `largest`."""
    transfers = devices.replicate(descriptors.gist_transfers())

    def finish(index: int, gist_and_lab: tuple[np.ndarray, np.ndarray]) -> Descriptor:
        mask, _ = given(index).unpack()
        return Descriptor(descriptors.descriptor(*gist_and_lab, mask))

    keys = [digest(key) for key in driver.photos.pair_keys]
    described = driver.keep(
        "Describing photos",
        Descriptor,
        keys,
        load=lambda index: resize(driver.photos.read(index).photo, (descriptors.SIDE, descriptors.SIDE)),
        stage=lambda squares: gist_batch(squares, *transfers),
        finish=finish,
    )

    def compute() -> Clustering:
        values = np.stack(hosts.gather([described(index).values.copy() for index in driver.own]))
        numbers = np.empty(len(values), int)
        clusters = cluster_photos(values, min(SMALLEST, (largest + 1) // 2), largest, hosts.shared_map)
        for number, members in enumerate(clusters):
            numbers[members] = number
        return Clustering(numbers)

    return members_of(driver.keep_for_set(Clustering, digest(keys, largest), compute).numbers)
