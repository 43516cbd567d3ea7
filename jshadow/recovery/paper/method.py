"""The paper's stages, in order.

photos ─ describe ─▶ Tables ─ solve ─▶ Solutions ─ revise ─▶ masks
   │     each photo           each cluster         each photo
   └──── cluster ─────────────────▲
"""

import numpy as np

from jshadow.errors import note
from jshadow.labels import VOID
from jshadow.recovery.columns import derive
from jshadow.recovery.driver import Driver
from jshadow.recovery.paper.canvas import Placed, place
from jshadow.recovery.paper.cluster import find_clusters, largest_cluster
from jshadow.recovery.paper.describe import describe_regions
from jshadow.recovery.paper.solve import solve_clusters
from jshadow.recovery.plan import Plan, Revision
from jshadow.recovery.settings import Settings
from jshadow.regions.canvas import Canvas, restore

_FIGURES = ("regions", "gamma", "initial_objective", "objective")


def photo_bytes(settings: Settings) -> int:
    """The device memory that the hungriest stage needs for one photo. A test holds this to the compiler's count."""
    return 48 << 20


def plan(driver: Driver, settings: Settings) -> Plan:
    """The paper's method: cluster the photos, describe their regions, and search each cluster's labels."""
    note("The paper's method has no safeguards: it changes careful masks too, and cannot tell how noisy a set is.")
    superpixels = settings.superpixels
    assert superpixels is not None
    largest, canvas = largest_cluster(driver.working_bytes, superpixels), Canvas.for_superpixels(superpixels)
    placed = driver.keep("Reading photos", Placed, derive(place, driver.pairs, canvas=canvas))
    clusters = find_clusters(driver, placed, largest)
    segments, tables = describe_regions(driver, placed, canvas, superpixels, settings.seed)
    solutions = solve_clusters(driver, tables, clusters, settings)
    outcomes = {
        index: (solution.flips[row], solution.held_back[row])
        for members, solution in zip(clusters, solutions, strict=True)
        for row, index in enumerate(members.tolist())
    }

    def revise(index: int) -> Revision:
        before = placed.read(index).given()
        regions = restore(segments.read(index).regions, before.shape)
        flips, held_back = (by_region.take(regions) for by_region in outcomes[index])
        after = np.where((flips == 0) | (before == VOID), before, flips > 0)
        return Revision(before, after, held_back & (before != VOID))

    details = [{name: getattr(solution, name).item() for name in _FIGURES} for solution in solutions]
    return Plan(revise, lambda index, shape: placed.read(index).upright(shape), clusters, details)
