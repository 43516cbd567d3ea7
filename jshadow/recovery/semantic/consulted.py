"""The stages that look at the set: its scenes, what they predict of each other, and which masks are broken."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from jshadow import devices, hosts, lssvm
from jshadow.io.fingerprints import THUMBNAIL, fingerprint
from jshadow.recovery.driver import Driver
from jshadow.recovery.plan import members_of
from jshadow.recovery.semantic import consult, describe, diagnose
from jshadow.recovery.semantic.consult import Evidence, Summary
from jshadow.recovery.semantic.decision import Rule
from jshadow.recovery.semantic.described import Described, label_batch
from jshadow.recovery.semantic.diagnose import Fault
from jshadow.recovery.semantic.propose import Case
from jshadow.recovery.semantic.scenes import find_scenes
from jshadow.recovery.semantic.signs import Signs, agreement_of, typical
from jshadow.recovery.settings import Settings
from jshadow.recovery.store import digest

moments_batch = devices.batched(consult.photo_moments, static=["canvas"])
predict_batch = devices.batched(consult.predict, static=["canvas"])

USEFUL_PRIOR = 0.4  # The least correlation with the median mask at which a prior counts.
_COLUMNS = describe.FEATURES + 2

Flags = Bool[np.ndarray, " photos"]


class Consulted(NamedTuple):
    """The evidence about each photo, read by its index."""

    case: Callable[[int], Case]
    evidence: Callable[[int], Evidence]
    scenes: Int[np.ndarray, " photos"]
    keys: list[str]  # Of each photo within this set.


class _Round(NamedTuple):
    """Every photo's prediction by the other folds."""

    scores: dict[int, Float[np.ndarray, " regions"]]  # Of this host's photos.
    signs: Signs  # Of all photos.
    squared_errors: Float[np.ndarray, " photos"]
    summary: Summary


def consult_set(driver: Driver, described: Described, settings: Settings) -> Consulted:
    """Group the photos into scenes, and judge each by a model of all the other scenes."""

    def identify(index: int) -> tuple[np.ndarray, str]:
        thumbnail = described.placed(index).upright((THUMBNAIL, THUMBNAIL))
        return np.array(described.regions(index).signature), fingerprint(thumbnail)

    identities = driver.each("Grouping scenes", identify, driver.own)
    signatures = np.stack(hosts.gather([signature for signature, _ in identities]))
    scenes = find_scenes(signatures, hosts.gather_records([mark for _, mark in identities]), settings.same_scene)

    key = digest(described.key, settings.same_scene, np.flatnonzero(driver.photos.trusted).tolist())
    keys = [digest(key, index) for index in driver.everything]
    missing = set(driver.missing(Evidence, keys))
    if hosts.total(np.array(len(missing))):
        for index, found in zip(driver.own, _gather_evidence(driver, described, scenes), strict=True):
            if index in missing:
                driver.store.save(keys[index], found)
    evidence = driver.reader(Evidence, keys)

    def case(index: int) -> Case:
        parts = (described.placed, described.regions, described.labels, evidence, described.prior)
        return Case(*(read(index) for read in parts))  # type: ignore[arg-type]

    return Consulted(case, evidence, scenes, keys)


def _gather_evidence(driver: Driver, described: Described, scenes: Int[np.ndarray, " photos"]) -> list[Evidence]:
    """About each of this host's photos. Broken masks are found in a first round, and left out of a second."""
    folds = consult.deal_folds(scenes)
    is_labelled = np.array(driver.photos.labelled)
    moments = _sum_moments(driver, described, "Learning from the set", members_of(folds))
    found = _predict(driver, described, "Leaving scenes out", folds, moments)
    faults = _find_faults(driver, described, found, is_labelled)
    if (is_broken := faults > Fault.UNLABELLED).any():
        broken = [members[is_broken[members]] for members in members_of(folds)]
        moments = moments - _sum_moments(driver, described, "Unlearning broken masks", broken)
        found = _predict(driver, described, "Leaving scenes out again", folds, moments)

    teaches = faults == Fault.NONE
    is_marked = teaches & (np.asarray(found.signs.marked) > 0)
    has_prior = np.array(hosts.gather_records([bool(described.prior(index).is_given) for index in driver.own]))
    with_prior = typical(found.signs, is_marked & has_prior)._asdict()
    usual = typical(found.signs, is_marked)._replace(**{n: v for n, v in with_prior.items() if n.startswith("prior")})
    uses_prior = has_prior & (np.asarray(usual.prior_agreement) >= USEFUL_PRIOR)
    rules = np.where(uses_prior, Rule.MEND_WITH_PRIOR, Rule.MEND) + np.where(teaches, 0, Rule.FILL)
    of_the_set: dict[str, Any] = {
        "usual": np.array(usual, np.float32),
        "reliability": np.float32(consult.reliability(found.squared_errors[teaches], found.summary)),
        "scenes": np.float32(max(1, len(set(scenes[teaches].tolist())))),
        "empty_share": np.float32(1 - is_marked.sum() / max(1, teaches.sum())),
        "spread": found.summary.spread,
    }
    own = np.array(found.signs, np.float32).T
    return [
        Evidence(found.scores[i], own[i], fault=np.int32(faults[i]), rule=np.int32(rules[i]), **of_the_set)
        for i in driver.own
    ]


def _sum_moments(driver: Driver, described: Described, title: str, groups: Sequence[np.ndarray]) -> np.ndarray:
    def load(index: int) -> tuple[describe.Appearance, describe.Labels]:
        return described.regions(index).appearance, described.labels(index)

    return driver.sums(title, groups, load, partial(moments_batch, canvas=described.canvas), (_COLUMNS, _COLUMNS))


def _predict(driver: Driver, described: Described, title: str, folds: np.ndarray, moments: np.ndarray) -> _Round:
    total = moments.sum(axis=0)
    summary = consult.summarise(total)
    fitted = hosts.shared_map(lambda fold: np.append(*consult.fit_rest(total - fold, summary)), list(moments))
    models = [lssvm.Model(coefficients=row[:-1], bias=row[-1]) for row in fitted]  # type: ignore[arg-type]

    def load(index: int) -> tuple:
        appearance, labels = described.regions(index).appearance, described.labels(index)
        return appearance, labels, models[folds[index]], described.prior(index).shares

    stage = partial(predict_batch, canvas=described.canvas)
    predictions = driver.run(title, driver.own, load, stage, finish=lambda index, prediction: prediction)
    *signs, errors = np.transpose(hosts.gather([np.array([*each.signs, each.squared_error]) for each in predictions]))
    scores = {index: each.scores for index, each in zip(driver.own, predictions, strict=True)}
    return _Round(scores, Signs(*signs), errors, summary)


def _find_faults(driver: Driver, described: Described, found: _Round, is_labelled: Flags) -> Int[np.ndarray, " photos"]:
    is_marked = np.asarray(found.signs.marked) > 0
    suspects = diagnose.find_suspects(found.signs, is_labelled & ~np.array(driver.photos.trusted))
    turned = np.zeros((len(suspects), len(diagnose.TURNS)))
    own = [index for index in driver.own if suspects[index] and is_marked[index]]
    stage = partial(label_batch, canvas=described.canvas)
    for column, fault in enumerate(diagnose.TURNS):

        def load(index: int, fault: Fault = fault) -> tuple:
            placed = described.placed(index)
            return described.regions(index).choice, diagnose.undo(fault, np.asarray(placed.marks), placed.is_tall)

        def agreement(index: int, labels: describe.Labels) -> float:
            return agreement_of(labels, found.scores[index])

        turned[own, column] = driver.quietly().run("", own, load, stage, agreement)
    empty_share = np.mean(~is_marked[is_labelled])
    faults = diagnose.find_faults(found.signs, suspects, hosts.total(turned), float(empty_share))
    return np.where(is_labelled, faults, Fault.UNLABELLED)
