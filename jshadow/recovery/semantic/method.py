"""The semantic method's stages, in order.

    photos ─ embed ─▶ features ─ cross-fit ─▶ scores ─ survey ─▶ states ─ refine ─▶ posterior ─ decide ─▶ labels
             each photo          the set               each photo, then the set     each photo

Annotation errors are correlated within a scene, so a photo's scores come from a model that never saw its scene.
"""

from functools import lru_cache

import numpy as np

from jshadow import devices
from jshadow.errors import note
from jshadow.io.images import resize
from jshadow.parallel import WORKERS
from jshadow.recovery.columns import Column, derive, listed, shared
from jshadow.recovery.driver import Driver
from jshadow.recovery.plan import Plan, members_of
from jshadow.recovery.semantic import budgets, crossfit, decision, revision, stages, weights
from jshadow.recovery.semantic.canvas import Marks, Pixels
from jshadow.recovery.semantic.evidence import Case
from jshadow.recovery.semantic.features import Features
from jshadow.recovery.semantic.judgement import judge
from jshadow.recovery.semantic.prior import Prior, find_priors
from jshadow.recovery.semantic.revision import Proposal
from jshadow.recovery.semantic.scores import Scores
from jshadow.recovery.semantic.stages import Refined, Survey
from jshadow.recovery.settings import Settings

survey_batch, refine_batch = devices.batched(stages.survey), devices.batched(stages.refine)


def photo_bytes(settings: Settings) -> int:
    """The device memory that the hungriest stage needs for one photo. A test holds this to the compiler's count."""
    return 24 << 20


def plan(driver: Driver, settings: Settings) -> Plan:
    """The default method."""
    backbone, refiner = crossfit.load_backbone(settings.backbone), shared(weights.load_refiner())
    priors = find_priors(driver, settings)
    photos, marks = crossfit.read_photos(driver)
    features = driver.map("Running the backbone", Features, crossfit.embed_batch, photos, backbone)
    scenes = driver.once(crossfit.Scenes, crossfit.group_scenes, photos, features).value
    scores = crossfit.cross_fit(driver, features, marks, scenes)

    cases = derive(_case, photos, marks, scores, features, priors)
    surveys = driver.collect(Survey, driver.map("Judging masks", Survey, survey_batch, cases, refiner))
    judgement = judge(surveys, driver.photos.trusted)
    if settings.prior is not None and (seen := sum(not each.has_prior for each in surveys)):
        note(f"The prior does not count on {seen} photo(s), since it was trained on them.")

    pairs = Column(driver.pairs.keys, lru_cache(2 * WORKERS)(driver.pairs.read))  # A preview follows each revision.
    if judgement.abstention:
        proposals = derive(revision.as_given, pairs)
    else:
        causes, trusted = listed(judgement.causes), listed(driver.photos.trusted)
        cases = derive(_case, photos, derive(revision.restore_marks, marks, causes), scores, features, priors)
        refined = driver.map("Refining masks", Refined, refine_batch, cases, refiner, shared(judgement.context))
        of_set = {"shares": judgement.shares, "limits": _limits(driver, refined)}
        proposals = derive(revision.propose, pairs, photos, refined, causes, trusted, **of_set)
    affordable = _affordable(driver, proposals, settings) if settings.alpha or settings.beta else None

    members = members_of(scenes.numbers)
    return Plan(
        revise=lambda index: revision.settle(proposals.read(index), affordable),
        preview=lambda index, shape: resize(pairs.read(index)[0], shape),
        clusters=members,
        details=[{"scenes": 1}] * len(members),
        abstention=judgement.abstention,
    )


def _case(photo: Pixels, marks: Marks, scores: Scores, features: Features, prior: Prior) -> Case:
    return Case(photo, marks, scores.levels, features.affinity, *prior)


def _limits(driver: Driver, refined: Column[Refined]) -> decision.Limits:
    rows = driver.collect(Refined, derive(lambda each: each._replace(log_odds=0), refined))
    errors = np.array([each.errors for each in rows])[~np.array(driver.photos.trusted), 0]
    return decision.set_limits(errors[~np.isnan(errors[:, 0])])


def _affordable(driver: Driver, proposals: Column[Proposal], settings: Settings) -> tuple[int, int]:
    """The least confidence for adding and for removing. One hurried photo may need far more than its own share."""
    counted = derive(lambda proposal: budgets.count_flips(proposal.revision), proposals)
    additions, removals = np.sum(driver.collect(budgets.Flips, counted, "Spending the budgets"), axis=0)
    return budgets.lowest_affordable(additions, settings.beta), budgets.lowest_affordable(removals, settings.alpha)
