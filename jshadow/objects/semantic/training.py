"""Fit the semantic detector: sum the moments of many views, and choose λ by leaving runs of frames out."""

import math
from collections.abc import Iterable, Sequence
from functools import partial

import jax
import numpy as np
from jaxtyping import Float

from jshadow import devices, lssvm
from jshadow.cpu import WIDE_VECTORS
from jshadow.datasets.boxes import FrameBoxes
from jshadow.errors import UserError
from jshadow.io.images import PhotoSource
from jshadow.models.dinov2 import REPOSITORY, Dinov2, load_dinov2
from jshadow.models.dinov2_sizes import PATCH
from jshadow.models.pretrained import weights_digest
from jshadow.objects.semantic.detector import FEATURES, Optics, SemanticDetector
from jshadow.objects.semantic.tokens import tokens_of
from jshadow.objects.semantic.views import View, draw_view
from jshadow.objects.settings import Settings
from jshadow.objects.sizes import height_range, hold_frames, measure_objects
from jshadow.parallel import Tracker, thread_map

VIEWS = 256  # By default; but each frame gets at least one.
FOLDS = 5
REGS = (0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0)  # In units of the mean diagonal of the tokens' scatter.

_OBJECT_PATCHES = (5.5, 7.5)  # The root of an object's area in a view: more, where the frames have the detail.
_WIDEST_BAND = 4.0
_VIEW_PATCHES = (12, 40)  # The range of a view's side.
_SCORE_OF_AN_OBJECT = 5.0  # The typical score at an unseen object's centre. Background gets as much below zero.


def train_semantic(
    frames: Iterable[PhotoSource], truth: Sequence[FrameBoxes], settings: Settings, track: Tracker
) -> SemanticDetector:
    """`train_detector` for the semantic representation."""
    aspect, heights = measure_objects(truth)
    low, high = height_range(heights)
    band = (high / low) ** (1 / math.ceil(math.log(high / low, _WIDEST_BAND)))
    object_height = float(np.clip(low * band**0.5, *(PATCH * np.array(_OBJECT_PATCHES) / aspect**0.5)))
    optics = Optics(columns=0, rows=0, object_height=object_height, band=band)
    scales = optics.scales(low, high)
    backbone = devices.for_threads(load_dinov2(settings.backbone))
    held = hold_frames(frames, len(truth), scales[0], track)
    sides = np.ceil(np.quantile([frame.size for frame in held], 0.9, axis=0) * scales[0] / PATCH)
    # A view must hold the longest object, with room round it.
    least = np.maximum(_VIEW_PATCHES[0], np.ceil(1.25 * optics.object_height * np.array([aspect, 1]) / PATCH))
    columns, rows = np.clip(sides, least, _VIEW_PATCHES[1]).astype(int).tolist()
    optics = optics._replace(columns=columns, rows=rows)

    count = max(settings.samples or VIEWS, len(held))

    def summarise(number: int) -> tuple[lssvm.Moments, lssvm.Moments]:
        index, random = number * len(held) // count, np.random.default_rng([settings.seed, number])
        view = draw_view(held[index], truth[index], optics, scales, settings.shadow_share, random)
        return jax.block_until_ready(_view_moments(backbone, view))

    # Neighbouring frames of a video are alike, so a fold is a run of them. With few frames, it is a run of views.
    of_heat: dict[int, lssvm.Moments] = {}
    of_boxes: dict[int, lssvm.Moments] = {}
    for number, pair in enumerate(track(thread_map(summarise, range(count)), "Learning from views", count)):
        fold = number * len(held) // count * FOLDS // len(held) if len(held) >= FOLDS else number * FOLDS // count
        for folds, part in zip((of_heat, of_boxes), pair, strict=True):
            folds[fold] = folds[fold] + part if fold in folds else part

    heat, heat_reg, response = _fit_by_folds(list(of_heat.values()))
    boxes, box_reg, _ = _fit_by_folds(list(of_boxes.values()))
    gain = 2 * _SCORE_OF_AN_OBJECT / response
    return SemanticDetector(
        optics=optics,
        coefficients=np.column_stack([gain * heat.coefficients, boxes.coefficients]).astype(np.float32),
        bias=np.append(gain * heat.bias - _SCORE_OF_AN_OBJECT, boxes.bias).astype(np.float32),
        heights=heights,
        regs=(heat_reg, box_reg),
        backbone_digest=weights_digest(REPOSITORY, settings.backbone),
        backbone=settings.backbone,
    )


@partial(jax.jit, compiler_options=WIDE_VECTORS)
def _view_moments(backbone: Dinov2, view: View) -> tuple[lssvm.Moments, lssvm.Moments]:
    tokens = tokens_of(backbone, view.pixels)  # type: ignore[arg-type]
    of_heat = lssvm.moments(tokens, view.heat[:, None], view.heat_weights)
    return of_heat, lssvm.moments(tokens, view.boxes, view.box_weights)


def _fit_by_folds(folds: list[lssvm.Moments]) -> tuple[lssvm.Model, float, float]:
    """The model of all folds, its λ, and by how much held-out predictions rise with the first label."""
    folds = [fold for fold in folds if fold.weight > 0]
    if not folds:
        raise UserError("no training view shows an object. Raise the number of samples.")
    total = sum(folds[1:], folds[0])
    unit = float(np.trace(total.scatter[:FEATURES, :FEATURES])) / FEATURES
    # If one fold has all the objects, there is nothing to leave out, and it is scored on itself.
    splits = [(total - fold if len(folds) > 1 else total, jax.device_get(fold)) for fold in folds]

    def held_out(reg: float) -> Float[np.ndarray, "2"]:
        return np.sum([_score(lssvm.fit_moments(rest, reg * unit), fold) for rest, fold in splits], axis=0)

    scores = {reg: held_out(reg) for reg in REGS}
    reg = min(scores, key=lambda reg: scores[reg][0])
    response = scores[reg][1] / max(float(total.scatter[FEATURES, FEATURES]), 1e-9)
    return jax.device_get(lssvm.fit_moments(total, reg * unit)), reg, max(float(response), 0.1)


def _score(model: lssvm.Model, fold: lssvm.Moments) -> tuple[float, float]:
    """From a fold's moments alone: the sum of its squared errors, and the scatter of first prediction with label."""
    coefficients, bias = jax.device_get(model)
    to_errors = np.vstack([coefficients, -np.eye(len(bias))])
    offsets = fold.means @ to_errors + bias
    spread = np.einsum("ik,ij,jk->", to_errors, fold.scatter, to_errors, optimize=True)
    response = fold.scatter[FEATURES, :FEATURES] @ coefficients[:, 0]
    return float(spread + fold.weight * offsets @ offsets), float(response)
