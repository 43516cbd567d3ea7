"""What each stage trains: its network, its examples and the weight of a shadow pixel in its loss."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from jshadow.models import fcn, patch_cnn, semantic
from jshadow.training.augmentation import semantic_sampler
from jshadow.training.loop import Task
from jshadow.training.recipes import Settings
from jshadow.training.sampling import Labelled, crop_side, fcn_sampler, patch_sampler, plain_sampler

MAX_VALIDATION_PHOTOS = 100  # worth of pixels
CAUTION = 0.75  # On unseen kinds of scene, full balancing gave more false shadows than missed ones.
SOFT_CAUTION = 0.85  # Recovered probabilities blur outlines, and the full weight would then widen every shadow.


def build_task(
    stage: str,
    settings: Settings,
    training: Sequence[Labelled],
    validation: Sequence[Labelled],
    backbone: Path | None = None,
    has_unlabelled: bool = False,
    soft_share: float = 0.0,
) -> Task:
    """`soft_share` of the photos have probabilities for labels."""
    random = np.random.default_rng(settings.seed)
    network: semantic.Semantic | fcn.Fcn | patch_cnn.PatchCnn
    if stage == "semantic":
        network = semantic.Semantic(semantic.load_backbone(backbone, settings.precision), random)
        side = crop_side(settings.size, semantic.STRIDE)
        sampler, weight = semantic_sampler(training, side), CAUTION * _balancing_weight(training, has_unlabelled)
    elif stage == "fcn":
        network = fcn.Fcn(settings.precision)
        network.initialise(fcn.load_vgg16(backbone))
        sampler, side = fcn_sampler(training, settings.size), crop_side(settings.size, fcn.STRIDE)
        weight = _balancing_weight(training, has_unlabelled)
    else:
        network = patch_cnn.PatchCnn(training[0].shape[2] - 1 - has_unlabelled, settings.precision, random)
        sampler, side = patch_sampler(training), patch_cnn.SIDE
        weight = _balancing_weight([sampler(0, place, random) for place in range(2000)], has_unlabelled)
    weight *= 1 - soft_share * (1 - SOFT_CAUTION)
    pixels = sum(photo[..., 0].size for photo in validation[:MAX_VALIDATION_PHOTOS])
    steps = math.ceil(pixels / side**2 / settings.schedules[stage].batch)
    return Task(
        network, sampler, weight, plain_sampler(validation, side) if validation else None, steps, has_unlabelled
    )


def _balancing_weight(photos: Sequence[Labelled], has_unlabelled: bool) -> float:
    """Lit pixels for each shadow pixel: with this weight, a probability of one half minimises the BER."""
    labelled = 1 - np.mean([photo[..., -2].mean() / 255 for photo in photos]) if has_unlabelled else 1
    share = (np.mean([photo[..., -1].mean() / 255 for photo in photos]) / max(labelled, 1e-6)).clip(0.02, 0.98)
    return float((1 - share) / share)
