"""What each stage trains: its network, its examples and the weight of a shadow pixel in its loss."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from flax import nnx

from jshadow.io.images import stretch
from jshadow.models import fcn, patch_cnn, semantic
from jshadow.models.saved import SavedModel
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
    init: SavedModel | None = None,
) -> Task:
    """`soft_share` of the photos have probabilities for labels. The network starts from the weights of `init`."""
    random = np.random.default_rng(settings.seed)
    network: semantic.Semantic | fcn.Fcn | patch_cnn.PatchCnn
    if stage == "semantic":
        expected = init.config.get("backbone_sha256") if init else None
        network = semantic.Semantic(semantic.load_backbone(backbone, settings.precision, expected), random)
        view, side = semantic.view_side(settings.size), crop_side(settings.size, semantic.STRIDE)
        sampler = semantic_sampler(training, view, side)
        validation = [stretch(photo, (view, view)) for photo in validation]
        # Photos without a shadow are there to teach caution, and must not raise the weight of shadow.
        shadowed = [photo for photo in training if photo[..., -1].max() > 127]
        weight = CAUTION * _balancing_weight(shadowed or training, has_unlabelled)
    elif stage == "fcn":
        network = fcn.Fcn(settings.precision, rngs=nnx.Rngs(settings.seed))
        if init is None:
            network.initialise(fcn.load_vgg16(backbone))
        sampler, side = fcn_sampler(training, settings.size), crop_side(settings.size, fcn.STRIDE)
        weight = _balancing_weight(training, has_unlabelled)
    else:
        network = patch_cnn.PatchCnn(
            training[0].shape[2] - 1 - has_unlabelled, settings.precision, rngs=nnx.Rngs(settings.seed)
        )
        sampler, side = patch_sampler(training), patch_cnn.SIDE
        weight = _balancing_weight([sampler(0, place, random) for place in range(2000)], has_unlabelled)
    if init:
        init.load(stage, network)
    weight *= 1 - soft_share * (1 - SOFT_CAUTION)
    pixels = sum(photo[..., 0].size for photo in validation[:MAX_VALIDATION_PHOTOS])
    steps = math.ceil(pixels / side**2 / settings.schedules[stage].batch)
    validation_sampler = plain_sampler(validation, side) if validation else None
    return Task(network, sampler, weight, validation_sampler, steps, has_unlabelled, settings.optimiser)


def _balancing_weight(photos: Sequence[Labelled], has_unlabelled: bool) -> float:
    """Lit pixels for each shadow pixel: with this weight, a probability of one half minimises the BER."""
    labelled = 1 - np.mean([photo[..., -2].mean() / 255 for photo in photos]) if has_unlabelled else 1
    share = (np.mean([photo[..., -1].mean() / 255 for photo in photos]) / max(labelled, 1e-6)).clip(0.02, 0.98)
    return float((1 - share) / share)
