"""The semantic method: other photos say what is shadow, and the photo itself says where its colours recur.

Annotation errors are correlated within a photo, so the semantic evidence leaves the whole scene out.
"""

from functools import cached_property

import numpy as np
from jaxtyping import Float, UInt8

from jshadow.data.datasets import Annotated
from jshadow.recovery import decision
from jshadow.recovery.across import Regions, leave_scenes_out
from jshadow.recovery.collection import Collection, Plan, Revision
from jshadow.recovery.duplicates import scene_groups, signature
from jshadow.recovery.embedding import LAYERS, Embeddings
from jshadow.recovery.settings import Settings
from jshadow.recovery.store import Arrays, digest
from jshadow.recovery.within import pixel_evidence, region_evidence

_SEMANTIC_REG, _COLOUR_REG = 8000.0, 300.0
_USELESS, _RELIABLE = 0.15, 0.65  # The share of the labels' variance that other photos explain.


class Witness:
    """The evidence about each photo of one set."""

    def __init__(self, photos: Collection, settings: Settings) -> None:
        self.photos, self.embeddings = photos, Embeddings(photos, settings)
        self.key = digest(self.embeddings.key, photos.pair_keys)
        self.across = photos.store.fetch("across", self.key, self._consult_other_photos)

    @cached_property
    def clusters(self) -> list[np.ndarray]:
        return self.photos.cluster()

    def evidence(
        self, index: int, annotated: Annotated
    ) -> tuple[decision.Evidence, UInt8[np.ndarray, "rows columns 3"]]:
        """Every term of the decision, on the canvas, and the photo there."""
        photo, labels = self.embeddings.photo(index), self.embeddings.labels(index)
        placed, mask, ignored = map(self.embeddings.canvas.place, annotated[:3])
        deep = slice(-len(photo["scales"]) // 2, None)  # The later layers tell materials apart.
        appearance = np.asarray(self.embeddings.features(index))[:, deep] / self.across["spread"][deep]
        by_region = region_evidence(photo["centres"], appearance, labels["labels"], labels["weights"])
        by_region["cluster_colour"] = self.across["cluster_colour"][index]
        return {
            **{name: np.asarray(values)[photo["regions"]] for name, values in by_region.items()},
            **pixel_evidence(placed, mask, ~ignored, photo["regions"], self.across["semantic"][index]),
            "photo_misses": self.across["misses"][index],
            "laziness": np.float32(_laziness(self.across["misses"], len(set(self.across["scenes"])))),
            "constant": np.float32(1),
        }, placed

    def _consult_other_photos(self) -> Arrays:
        photos, embeddings = self.photos, self.embeddings

        def identify(index: int) -> tuple[np.ndarray, str, np.ndarray, np.ndarray]:
            photo, labels = embeddings.photo(index), embeddings.labels(index)
            width = len(photo["scales"]) // len(LAYERS)
            return signature(photo, width), str(photo["fingerprint"]), labels["labels"], labels["weights"]

        signatures, fingerprints, *columns = zip(*photos.each("Running the backbone", identify), strict=True)
        labels, weights = map(np.stack, columns)
        scenes = scene_groups(np.stack(signatures), fingerprints)

        def backbone_regions(index: int) -> Regions:
            return embeddings.features(index), labels[index], weights[index]

        def colour_regions(index: int) -> Regions:
            return embeddings.photo(index)["histograms"], labels[index], weights[index]

        semantic, spread = leave_scenes_out(backbone_regions, range(len(photos)), scenes, _SEMANTIC_REG, photos.track)
        colour = np.empty_like(semantic)
        for members in photos.track(self.clusters, "Comparing colours", len(self.clusters)):
            colour[members] = leave_scenes_out(colour_regions, members.tolist(), scenes[members], _COLOUR_REG).scores

        sure = weights * semantic**4  # How much of what others call shadow does each mask leave out?
        misses = (sure * (1 - labels)).sum(axis=1) / (sure.sum(axis=1) + 0.5)
        return {
            "semantic": semantic,
            "cluster_colour": colour,
            "spread": spread,
            "scenes": scenes,
            "misses": misses,
            "reliability": np.float32(_reliability(semantic, labels, weights + 1e-9)),
        }


def plan(photos: Collection, settings: Settings) -> Plan:
    witness, rules = Witness(photos, settings), decision.load_rules()

    def proposal(index: int) -> Arrays:
        def compute() -> Arrays:
            annotated = photos.examples[index].read_all()
            evidence, placed = witness.evidence(index, annotated)
            maps = decision.margin_maps(evidence, rules, witness.across["reliability"], placed)
            levels = decision.confidence(np.asarray(maps), annotated)
            classes = (~annotated.mask & ~annotated.ignored, annotated.mask)
            return {"levels": levels, "counts": [np.bincount(levels[c], minlength=decision.LEVELS) for c in classes]}

        return photos.store.fetch("proposals", digest(witness.key, rules, index), compute, compress=True)

    # Budgets are shares of the whole set's pixels: one skipped photo may need far more than its own share.
    nothing = np.zeros((2, decision.LEVELS), int)
    counts = photos.each("Weighing evidence", lambda i: nothing if photos.trusted[i] else proposal(i)["counts"])
    lowest = list(map(decision.lowest_affordable, np.sum(counts, axis=0), (settings.beta, settings.alpha)))

    def revise(index: int, annotated: Annotated) -> Revision:
        if photos.trusted[index]:
            return Revision(annotated.mask, np.zeros_like(annotated.mask))
        levels = proposal(index)["levels"]
        flips = np.where(annotated.mask, levels >= lowest[1], levels >= lowest[0])
        return Revision(annotated.mask ^ flips, (levels > 0) & ~flips)

    scenes = witness.across["scenes"]
    return Plan(revise, witness.clusters, [{"scenes": len(set(scenes[members]))} for members in witness.clusters])


def _laziness(misses: Float[np.ndarray, " photos"], scenes: int) -> float:
    """From 0 for a set of careful masks, which is then changed little, to 1 for one that misses much."""
    careful = 0.03 + 0.45 / scenes  # What careful masks seem to miss: more, when there is less to learn from.
    return float(np.log(np.clip(np.median(misses) / careful, 1, 1.6)) / np.log(1.6))


def _reliability(
    scores: Float[np.ndarray, "photos regions"],
    labels: Float[np.ndarray, "photos regions"],
    weights: Float[np.ndarray, "photos regions"],
) -> float:
    """From 0, where other photos predict nothing (one photo, say), to 1."""
    variance = np.average((labels - np.average(labels, weights=weights)) ** 2, weights=weights)
    explained = 1 - (np.average((labels - scores) ** 2, weights=weights) + 1e-9) / (variance + 1e-9)
    return float(np.clip((explained - _USELESS) / (_RELIABLE - _USELESS), 0, 1))
