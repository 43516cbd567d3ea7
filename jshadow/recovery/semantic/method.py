"""The semantic method's stages, in order.

    photos ─ describe ─▶ Regions ─ consult ─▶ Evidence ─ propose ─▶ Proposal ─ spend budgets ─▶ masks
             each photo            the set               each photo            the set

Annotation errors are correlated within a scene, so the set is consulted with the photo's whole scene left out.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from jshadow import devices, hosts, lssvm
from jshadow.data.fingerprints import THUMBNAIL, fingerprint
from jshadow.data.outputs import file_digest
from jshadow.errors import UserError
from jshadow.models import dinov2
from jshadow.models.layers import fastest_dtype
from jshadow.models.pretrained import weights_path
from jshadow.recovery.driver import Driver
from jshadow.recovery.placing import Given, Placed, place_photos
from jshadow.recovery.plan import Plan, Revision, members_of
from jshadow.recovery.semantic import budgets, consult, describe
from jshadow.recovery.semantic.budgets import Proposal
from jshadow.recovery.semantic.consult import Evidence
from jshadow.recovery.semantic.decision import load_rules
from jshadow.recovery.semantic.describe import Labels, Regions, Views
from jshadow.recovery.semantic.propose import Case, propose
from jshadow.recovery.semantic.scenes import find_scenes
from jshadow.recovery.settings import Settings
from jshadow.recovery.store import digest
from jshadow.regions.canvas import Canvas

# As one program with `describe`, XLA would repeat the last assignment of pixels for each use of it.
segment_batch = devices.batched(describe.segment, static=["canvas"])
describe_batch = devices.batched(describe.describe, static=["canvas"])
label_batch = devices.batched(describe.label, static=["canvas"])
moments_batch = devices.batched(consult.photo_moments, static=["canvas"])
predict_batch = devices.batched(consult.predict, static=["canvas"])
propose_batch = devices.batched(propose, static=["canvas"])


class Described(NamedTuple):
    """The readers of this host's described photos."""

    canvas: Canvas
    placed: Callable[[int], Placed]
    given: Callable[[int], Given]
    regions: Callable[[int], Regions]
    labels: Callable[[int], Labels]
    key: str  # Of the whole set, as it was described.


class Consulted(NamedTuple):
    case: Callable[[int], Case]
    scenes: Int[np.ndarray, " photos"]
    keys: list[str]  # Of each photo within this set.


def photo_bytes(settings: Settings) -> int:
    """The device memory that the hungriest stage needs for one photo. A test holds this to the compiler's count."""
    return (24 << 20) + 24 * settings.superpixels**2


def plan(driver: Driver, settings: Settings) -> Plan:
    described = describe_photos(driver, settings)
    consulted = consult_set(driver, described, settings)
    rules = load_rules()
    on_devices = devices.replicate(rules)
    rules_key = digest([rule.tolist() for rule in rules])
    proposals = driver.keep(
        "Weighing evidence",
        Proposal,
        [digest(key, rules_key) for key in consulted.keys],
        load=consulted.case,
        stage=lambda cases: propose_batch(cases, on_devices, canvas=described.canvas),
        finish=lambda index, margins: budgets.at_full_size(margins, driver.photos.read(index)),
    )

    # Budgets are shares of the whole set's pixels: one skipped photo may need far more than its own share.
    own_counts = (proposals(index).counts for index in driver.own if not driver.photos.trusted[index])
    unmarked, marked = hosts.total(sum(own_counts, np.zeros((2, budgets.LEVELS), np.int64)))
    lowest = budgets.lowest_affordable(unmarked, settings.beta), budgets.lowest_affordable(marked, settings.alpha)

    def revise(index: int) -> Revision:
        mask, ignored = described.given(index).unpack()
        if driver.photos.trusted[index]:
            return Revision(before=mask, after=mask, held_back=np.zeros_like(mask), ignored=ignored)
        return budgets.spend(proposals(index), mask, ignored, *lowest)

    scenes = members_of(consulted.scenes)
    return Plan(revise, described.placed, scenes, [{"scenes": 1}] * len(scenes))


def describe_photos(driver: Driver, settings: Settings) -> Described:
    canvas, precision = Canvas.for_superpixels(settings.superpixels), fastest_dtype()
    try:
        source = Path(settings.backbone) if settings.backbone else None
        backbone = devices.replicate(dinov2.load_dinov2(source, precision, depth=max(describe.LAYERS)))
    except UserError as error:
        raise UserError(f"{error}\nThe method 'paper' needs no backbone.") from error
    describer = digest(canvas, file_digest(weights_path(dinov2.REPOSITORY, source)), precision, devices.describe_kind())
    placed, given = place_photos(driver, canvas)

    def views(index: int) -> Views:
        photo = placed(index)
        return Views(photo.photo, photo.upright((describe.SIDE, describe.SIDE)), np.bool_(photo.is_tall))

    regions = driver.keep(
        "Running the backbone",
        Regions,
        [digest(describer, key) for key in driver.photos.photo_keys],
        load=views,
        stage=lambda batch: describe_batch((batch, segment_batch(batch.photo, canvas=canvas)), backbone, canvas=canvas),
    )
    label_keys = [digest(describer, key) for key in driver.photos.pair_keys]
    labels = driver.keep(
        "Labelling regions",
        Labels,
        label_keys,
        load=lambda index: (regions(index).choice, placed(index).marks),
        stage=partial(label_batch, canvas=canvas),
    )
    return Described(canvas, placed, given, regions, labels, digest(hosts.gather_records(hosts.share(label_keys))))


def consult_set(driver: Driver, described: Described, settings: Settings) -> Consulted:
    def identify(index: int) -> tuple[np.ndarray, str]:
        thumbnail = described.placed(index).upright((THUMBNAIL, THUMBNAIL))
        return np.array(described.regions(index).signature), fingerprint(thumbnail)

    identities = driver.each("Grouping scenes", identify, driver.own)
    signatures = np.stack(hosts.gather([signature for signature, _ in identities]))
    scenes = find_scenes(signatures, hosts.gather_records([mark for _, mark in identities]), settings.same_scene)

    keys = [digest(described.key, settings.same_scene, index) for index in driver.everything]
    missing = set(driver.missing(Evidence, keys))
    if hosts.total(np.array(len(missing))):
        for index, found in zip(driver.own, _leave_folds_out(driver, described, scenes), strict=True):
            if index in missing:
                driver.store.save(keys[index], found)
    evidence = driver.reader(Evidence, keys)

    def case(index: int) -> Case:
        return Case(described.placed(index), described.regions(index), described.labels(index), evidence(index))

    return Consulted(case, scenes, keys)


def _leave_folds_out(driver: Driver, described: Described, scenes: Int[np.ndarray, " photos"]) -> list[Evidence]:
    """The evidence about each of this host's photos."""
    folds = consult.deal_folds(scenes)

    def load(index: int) -> tuple[describe.Appearance, Labels]:
        return described.regions(index).appearance, described.labels(index)

    columns = describe.FEATURES + 2
    stage = partial(moments_batch, canvas=described.canvas)
    moments = driver.sums("Learning from the set", members_of(folds), load, stage, (columns, columns))
    total = moments.sum(axis=0)
    summary = consult.summarise(total)
    fitted = hosts.shared_map(lambda fold: np.append(*consult.fit_rest(total - fold, summary)), list(moments))
    models = [lssvm.Model(coefficients=row[:-1], bias=row[-1]) for row in fitted]  # type: ignore[arg-type]

    predictions = driver.run(
        "Leaving scenes out",
        driver.own,
        load=lambda index: (*load(index), models[folds[index]]),
        stage=partial(predict_batch, canvas=described.canvas),
        finish=lambda index, prediction: prediction,
    )
    figures = hosts.gather([np.array([found.misses, found.cuts, found.squared_error]) for found in predictions])
    misses, cuts, squared_errors = np.transpose(figures)
    of_the_set = {
        "laziness": np.float32(consult.laziness(misses, scenes.max() + 1)),
        "looseness": np.float32(consult.looseness(cuts)),
        "reliability": np.float32(consult.reliability(squared_errors, summary)),
    }
    return [Evidence(found.scores, found.misses, spread=summary.spread, **of_the_set) for found in predictions]
