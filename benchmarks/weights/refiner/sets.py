"""Simulated sets: some photos of one family, an annotator, and the out-of-fold scores that their masks give."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import jax
import numpy as np

from benchmarks.weights.refiner.views import View
from jshadow.cpu import WIDE_VECTORS
from jshadow.recovery.plan import members_of
from jshadow.recovery.semantic import scores
from jshadow.recovery.semantic.canvas import SIDE, Marks, on_grid
from jshadow.recovery.semantic.mixture import TURNS, State
from jshadow.recovery.semantic.refiner import set_statistics
from jshadow.recovery.semantic.scenes import find_scenes
from jshadow.recovery.semantic.statistics import tally

KNOWN = np.full((SIDE, SIDE), 255, np.uint8)
FAULTS = (State.INVERTED, *TURNS, State.ANOTHER_PHOTOS, State.ANOTHER_PHOTOS, State.SKIPPED, State.SKIPPED)
# How many sets of each size are drawn. Each has several annotators, who are columns of one cross-fit.
_SIZES = {
    "shadows": {280: 4, 120: 8, 60: 8, 30: 16, 12: 30, 8: 40, 4: 30},
    "clothes": {170: 1, 60: 4, 20: 8, 8: 12},
    "people": {96: 1, 30: 4, 8: 12},
    "cells": {103: 1, 30: 4, 8: 12},
    "spots": {10: 1, 6: 1},
    "lines": {10: 1, 6: 1},
}
_ANNOTATORS = {"shadows": 24, "clothes": 28, "people": 12, "cells": 4, "spots": 6, "lines": 4}
_OFTEN = {"lazy": 5, "strokes": 3, "missed": 1.5, "thresholded": 1.5, "all": 2}  # Against 1 for other kinds.
_CAREFUL_SHARES = {"lines": 0.6, "cells": 0.4, "spots": 0.3}
_moments, _predict = (jax.jit(f, compiler_options=WIDE_VECTORS) for f in (scores.photo_moments, scores.predict))
_statistics = jax.jit(set_statistics)


class Annotated(NamedTuple):
    """One annotator's work on a set. Trusted photos have taught, and are not listed."""

    group: str  # The family, without the number of a generated style.
    label: str  # The class that is marked.
    kind: str  # Of the noise.
    views: list[View]
    is_noisy: np.ndarray
    scores: np.ndarray
    careful_scores: np.ndarray  # Those that exact masks would give. They stand in for a weak detector.
    statistics: np.ndarray


def draw_mask(view: View, label: str, kind: str, random: np.random.Generator) -> np.ndarray:
    """One of the view's masks of that kind, or its exact one if it has none."""
    names = [name for name in view.masks if name.startswith(f"{label}/{kind}/")] or [f"{label}/exact/0"]
    return view.masks[names[random.integers(len(names))]]


def break_mask(mask: np.ndarray, fault: State, another: np.ndarray) -> np.ndarray:
    """The mask, wrong as a whole."""
    if fault in TURNS:
        return np.flip(mask, TURNS[fault])
    return {State.INVERTED: ~mask, State.ANOTHER_PHOTOS: another, State.SKIPPED: 0 * mask}[fault]


def draw_sets(views: list[View], random: np.random.Generator) -> Iterator[Annotated]:
    """All the sets that training draws from."""
    families: dict[str, dict[str, list[View]]] = defaultdict(lambda: defaultdict(list))
    for view in views:
        families[view.family][view.subject].append(view)
    shadow_free = [each for [each] in families.pop("shadow-free").values()]
    for family, by_subject in families.items():
        group, subjects = family.partition("-")[0], list(by_subject.values())
        for size in (size for size, count in _SIZES[group].items() for _ in range(count)):
            chosen = [subjects[i][random.integers(len(subjects[i]))] for i in random.permutation(len(subjects))[:size]]
            if group == "shadows":
                count = random.binomial(size, random.choice([0, 0, 0, 0.05, 0.1, 0.3]))
                chosen[:count] = [shadow_free[i] for i in random.permutation(len(shadow_free))[:count]]
            yield from _annotate(group, chosen, random)


def _annotate(group: str, views: list[View], random: np.random.Generator) -> Iterator[Annotated]:
    names = [name.split("/") for name in max((view.masks for view in views), key=len)]
    labels, kinds = sorted({name[0] for name in names}), sorted({name[1] for name in names} - {"exact"})
    odds, count = np.array([_OFTEN.get(kind, 1) for kind in kinds], float), len(views)
    annotators, columns = [], []
    for number in range(_ANNOTATORS[group]):
        label, kind = labels[number % len(labels)], str(random.choice(kinds, p=odds / odds.sum()))
        if number < len(labels) or random.random() < _CAREFUL_SHARES.get(group, 0.1):
            kind = "exact"
        is_trusted = np.arange(count) < count * (random.random() < 0.12) * random.uniform(0.1, 0.7)
        is_noisy = ~is_trusted & (random.random(count) < (1 if random.random() < 0.75 else random.uniform(0.15, 0.7)))
        masks = [draw_mask(view, label, kind if noisy else "exact", random) for view, noisy in zip(views, is_noisy)]  # noqa: B905
        if number >= len(labels) and random.random() < 0.2:
            for index in np.flatnonzero(~is_trusted & (random.random(count) < random.uniform(0.03, 0.2))):
                masks[index] = break_mask(masks[index], FAULTS[random.integers(len(FAULTS))], masks[index - 1])
        annotators.append((label, kind, np.flatnonzero(~is_trusted), is_noisy & (kind != "exact")))
        columns.append(masks)

    marks = [Marks(np.stack(masks), KNOWN) for masks in zip(*columns, strict=True)]
    levels = _cross_fit(views, marks)
    tallies = np.stack([_tallies(*each) for each in zip(levels, marks, strict=True)])
    for number, (label, kind, listed, is_noisy) in enumerate(annotators):
        own, careful = levels[listed, number], levels[listed, labels.index(label)]
        statistics = np.asarray(_statistics(tallies[listed, number].sum(axis=0), count))
        yield Annotated(group, label, kind, [views[i] for i in listed], is_noisy[listed], own, careful, statistics)


def _cross_fit(views: list[View], marks: list[Marks]) -> np.ndarray:
    folds = scores.deal_folds(find_scenes(np.stack([view.features.signature for view in views])))
    sums = [sum(np.asarray(_moments((views[i].features, marks[i])), float) for i in fold) for fold in members_of(folds)]
    total = sum(sums)
    models = [scores.fit_without(fold, total) for fold in sums]
    return np.stack([_predict((view.features, models[fold])).levels for view, fold in zip(views, folds, strict=True)])


@jax.jit
def _tallies(levels: np.ndarray, marks: Marks) -> jax.Array:
    return jax.vmap(tally, (0, 0, None))(levels / 255, *on_grid(marks))
