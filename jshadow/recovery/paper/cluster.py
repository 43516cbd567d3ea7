"""Clusters of similar photos (section 4), each small enough for the devices to solve."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jshadow import devices
from jshadow.clustering import descriptors
from jshadow.clustering.pgp import LARGEST, SMALLEST, cluster_photos
from jshadow.errors import UserError
from jshadow.fourier import REPEATABLE_TRANSFORMS
from jshadow.io.images import resize
from jshadow.labels import SHADOW
from jshadow.lssvm.scheduling import cluster_bytes
from jshadow.recovery.columns import Column, derive, shared
from jshadow.recovery.driver import Driver, Labelled
from jshadow.recovery.paper.canvas import Pixels, Placed
from jshadow.recovery.paper.describe import BINS
from jshadow.recovery.plan import Members, members_of

MOST_REGIONS = 15_360  # In one cluster, on any device: the time grows with its cube.

gist_batch = devices.batched(descriptors.gist_and_lab, compiler_options=REPEATABLE_TRANSFORMS)


class Descriptor(NamedTuple):
    """The stored description of a photo, by which it is clustered."""

    values: Float[np.ndarray, " 572"]


class Clustering(NamedTuple):
    """The stored number of each photo's cluster."""

    numbers: Int[np.ndarray, " photos"]


def largest_cluster(memory: int, superpixels: int) -> int:
    """The most photos in a cluster that fits in so many bytes."""
    counts = range(1, min(LARGEST, MOST_REGIONS // superpixels) + 1)
    fitting = [count for count in counts if cluster_bytes(count * superpixels, bins=BINS) <= memory]
    if not fitting:
        raise UserError(
            f"The device has {memory / 2**30:.2f} GiB to work in, too little for {superpixels} superpixels a photo."
        )
    return fitting[-1]


def find_clusters(driver: Driver, placed: Column[Placed], largest: int) -> list[Members]:
    """Group like photos into clusters of at most `largest`."""
    squares, transfers = derive(_square, driver.pairs), map(shared, descriptors.gist_transfers())
    described = driver.map(
        "Describing photos", Descriptor, gist_batch, squares, *transfers, finish=_descriptor, beside=[placed]
    )
    return members_of(driver.once(Clustering, _cluster, described, largest).value.numbers)


def _square(pair: Labelled) -> Pixels:
    return resize(pair[0], (descriptors.SIDE, descriptors.SIDE))


def _descriptor(gist_and_lab: tuple[np.ndarray, np.ndarray], placed: Placed) -> Descriptor:
    return Descriptor(descriptors.descriptor(*gist_and_lab, placed.given() == SHADOW))


def _cluster(driver: Driver, described: Column[Descriptor], largest: int) -> Clustering:
    values = np.stack([each.values for each in driver.collect(Descriptor, described)])
    numbers = np.empty(len(values), int)
    for number, members in enumerate(cluster_photos(values, min(SMALLEST, (largest + 1) // 2), largest, driver.spread)):
        numbers[members] = number
    return Clustering(numbers)
