"""Batches for the refiner: a few photos of one set, with fresh masks, faults, priors and augmentation."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import jax
import numpy as np
from scipy.special import expit, logit

from benchmarks.weights.refiner.sets import FAULTS, KNOWN, Annotated, break_mask, draw_mask
from jshadow.recovery.semantic.canvas import SIDE, TOKENS, Marks
from jshadow.recovery.semantic.evidence import Case
from jshadow.recovery.semantic.mixture import State

PHOTOS = 4
_GROUP_SHARES = {"shadows": 0.7, "clothes": 0.12, "people": 0.04, "cells": 0.04, "spots": 0.05, "lines": 0.05}
_FAULT_SHARE, _PRIOR_SHARE = 0.11, 0.15
# The pixels' loss is for noisy masks. Exact ones keep it gentle where the mixture errs, and the kinds with the
# largest errors must not drown the others.
_PIXEL_WEIGHTS = {State.NOISY: 1.0, State.EXACT: 0.35, State.SKIPPED: 0.35, State.BLANK: 0.35}
_THRESHOLDED_WEIGHT = 0.4
_HANDS = (  # The kinds of mask whose outlines look alike.
    *("exact missed confused", "strokes overrun", "wobbly all", "lazy", "polygons", "spilled", "shrunk", "blobs"),
    *("thresholded", "crowd", "inverted", "unrelated"),
)
_LOGITS = logit((np.arange(256, dtype=np.float32) + 2) / 259)


class Row(NamedTuple):
    """One photo of a batch."""

    case: Case
    marked: np.ndarray  # The given label at each pixel's centre,
    truth: np.ndarray  # and the right one.
    state: np.ndarray
    hand: np.ndarray
    pixel_weight: np.ndarray
    statistics: np.ndarray


def draw_batches(sets: list[Annotated], random: np.random.Generator) -> Iterator[Row]:
    """Without end."""
    groups = defaultdict(list)
    for annotated in sets:
        groups[annotated.group].append(annotated)
    # A large set holds more to learn from, though not in proportion.
    odds = {group: np.sqrt([len(each.views) for each in members]) for group, members in groups.items()}
    while True:
        group = random.choice(list(_GROUP_SHARES), p=list(_GROUP_SHARES.values()))
        annotated = groups[group][random.choice(len(odds[group]), p=odds[group] / odds[group].sum())]
        has_prior = random.random() < (0.65 if annotated.kind == "thresholded" else _PRIOR_SHARE)
        prior_quality = random.choice([-1, *random.uniform(0.1, 0.9, 7)]) if has_prior else None
        chosen = np.resize(random.permutation(len(annotated.views)), PHOTOS)
        rows = [_augment(_row(annotated, index, prior_quality, random), random) for index in chosen]
        yield jax.tree.map(lambda *leaves: np.stack(leaves), *rows)


def _row(annotated: Annotated, index: int, prior_quality: float | None, random: np.random.Generator) -> Row:
    view, label = annotated.views[index], annotated.label
    truth = view.masks[f"{label}/exact/0"]
    mask = draw_mask(view, label, annotated.kind if annotated.is_noisy[index] else "exact", random)
    state = State.NOISY if np.count_nonzero((mask ^ truth) & 1) > 40 else State.EXACT
    hand = annotated.kind if state == State.NOISY else "exact"
    if random.random() < _FAULT_SHARE:
        another = draw_mask(annotated.views[random.integers(len(annotated.views))], label, annotated.kind, random)
        broken = break_mask(mask, fault := FAULTS[random.integers(len(FAULTS))], another)
        if np.count_nonzero(broken & truth & 1) < 0.75 * np.count_nonzero((broken | truth) & 1):
            mask, state, hand = broken, fault, "inverted" if fault == State.INVERTED else "unrelated"
    known = KNOWN
    if random.random() < 0.06:
        corners = np.sort(random.integers(-SIDE // 3, SIDE * 4 // 3, (2, 2)), axis=0).tolist()
        known = cv2.rectangle(KNOWN.copy(), *corners, 0, cv2.FILLED)
        mask = mask & known
    if not mask.any():
        state = State.SKIPPED if np.count_nonzero(truth & 1) > 40 else State.BLANK
    weight = _PIXEL_WEIGHTS.get(state, 0) * (_THRESHOLDED_WEIGHT if annotated.kind == "thresholded" else 1)
    shares = mask & 254 | mask >> 7
    prior = 0 * KNOWN if prior_quality is None else _prior(annotated, index, prior_quality, random)
    has_prior = np.bool_(prior_quality is not None)
    case = Case(view.photo, Marks(shares, known), annotated.scores[index], view.features.affinity, prior, has_prior)
    hand = np.int32(next(number for number, kinds in enumerate(_HANDS) if hand in kinds.split()))
    return Row(case, mask & 1, truth & 1, np.int32(state), hand, np.float32(weight), annotated.statistics)


def _prior(annotated: Annotated, index: int, quality: float, random: np.random.Generator) -> np.ndarray:
    """The shipped detector has seen these photos, so it is blended with a weak one that has not.

    Under a quality of 0 the prior is another photo's, and of no use.
    """
    index = index if quality >= 0 else random.integers(len(annotated.views))
    view = annotated.views[index]
    if annotated.group == "shadows":
        strong = view.detected
    else:
        strong = cv2.blur(draw_mask(view, annotated.label, "wobbly", random), (5, 5))
    weak = cv2.resize(annotated.careful_scores[index], (SIDE, SIDE)) * np.float32(14 / 255) - 6.5
    logits = abs(quality) * _LOGITS[strong] + (1 - abs(quality)) * weak
    # Some tools write masks, not probabilities.
    return cv2.convertScaleAbs(expit(logits * (50 if int(1000 * quality) % 5 == 0 else 1.2)), alpha=255)


def _augment(row: Row, random: np.random.Generator) -> Row:
    """Flips, which leave each state what it is, and a change of exposure and tint."""
    axes = [axis for axis in (0, 1) if random.random() < 0.5]
    transposes = random.random() < 0.5
    swapped = {State.MIRRORED: State.UPSIDE_DOWN, State.UPSIDE_DOWN: State.MIRRORED} if transposes else {}

    def move(plane: np.ndarray, first: int = 0) -> np.ndarray:
        plane = np.flip(plane, [first + axis for axis in axes])
        return plane.swapaxes(first, first + 1) if transposes else plane

    photo, marks, scores, affinity, prior, has_prior = row.case
    curves = (np.arange(256)[:, None] / 255) ** np.exp(random.normal(0, 0.2))
    curves = curves * np.exp(random.normal(0, 0.12) + random.normal(0, 0.05, 3))
    photo = cv2.LUT(photo, np.uint8(255 * curves.clip(0, 1))[:, None])
    if random.random() < 0.05:
        photo = cv2.cvtColor(cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    affinity = move(move(affinity.reshape((TOKENS,) * 4)), 2).reshape(affinity.shape)
    case = Case(move(photo), Marks(*map(move, marks)), move(scores), affinity, move(prior), has_prior)
    state = np.int32(swapped.get(int(row.state), row.state))
    return row._replace(case=case, marked=move(row.marked), truth=move(row.truth), state=state)
