"""The paper's stages, in order.

photos ─ describe ─▶ Tables ─ solve ─▶ Solutions ─ revise ─▶ masks
   │     each photo           each cluster         each photo
   └──── cluster ─────────────────▲
"""

import numpy as np

from jshadow.labels import label_map
from jshadow.recovery.driver import Driver
from jshadow.recovery.paper.cluster import find_clusters, largest_cluster
from jshadow.recovery.paper.describe import describe_regions
from jshadow.recovery.paper.solve import solve_clusters
from jshadow.recovery.placing import place_photos
from jshadow.recovery.plan import Plan, Revision
from jshadow.recovery.settings import Settings
from jshadow.regions.canvas import Canvas, restore

_FIGURES = ("regions", "gamma", "initial_objective", "objective")


def photo_bytes(settings: Settings) -> int:
    """The device memory that the hungriest stage needs for one photo. A test holds this to the compiler's count."""
    return 48 << 20


def plan(driver: Driver, settings: Settings) -> Plan:
    """The paper's method: cluster the photos, describe their regions, and search each cluster's labels."""
    largest = largest_cluster(settings.superpixels)
    canvas = Canvas.for_superpixels(settings.superpixels)
    placed, given = place_photos(driver, canvas)
    clusters = find_clusters(driver, given, largest)
    described = describe_regions(driver, placed, canvas, settings)
    solutions = solve_clusters(driver, described, clusters, settings)
    outcomes = {
        index: (solution.flips[row], solution.held_back[row])
        for members, solution in zip(clusters, solutions, strict=True)
        for row, index in enumerate(members.tolist())
    }

    def revise(index: int) -> Revision:
        before, ignored = given(index).unpack()
        regions = restore(described.segments(index).regions, before.shape)
        flips, held_back = (by_region.take(regions) for by_region in outcomes[index])
        after = np.where((flips == 0) | ignored, before, flips > 0)
        return Revision(label_map(before, ignored), label_map(after, ignored), held_back & ~ignored)

    details = [{name: getattr(solution, name).item() for name in _FIGURES} for solution in solutions]
    return Plan(revise, lambda index, shape: placed(index).upright(shape), clusters, details)
