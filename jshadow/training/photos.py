"""A dataset in memory at the training size, and its split into training and validation photos."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jshadow.data.datasets import Example
from jshadow.data.fingerprints import fingerprint, matches
from jshadow.data.images import fit_within, resize
from jshadow.errors import UserError
from jshadow.parallel import Tracker, thread_map, untracked
from jshadow.training.sampling import Labelled

MAX_PIXELS = 4 * 10**9  # of all photos at the training size; each takes 4 to 10 bytes


class Photos(NamedTuple):
    labelled: list[Labelled]
    fingerprints: list[str]
    digest: str  # changes with any pixel of any photo or mask
    has_unlabelled: bool


def load_photos(examples: Sequence[Example], size: int, track: Tracker = untracked) -> Photos:
    if len(examples) * size**2 * 3 // 4 > MAX_PIXELS:
        raise UserError(
            f"{examples[0].photo.parent}: {len(examples)} photos at --size {size} exceed the limit of "
            f"{MAX_PIXELS // 10**9} gigapixels held in memory. Lower --size, or use fewer photos."
        )

    has_unlabelled = any(example.convention.has_ignored for example in examples)

    def load(example: Example) -> tuple[Labelled, str]:
        photo, mask, ignored, _ = example.read_all()
        shape = fit_within(photo.shape, size)
        labels = (resize(plane * np.uint8(255), shape) for plane in ([ignored, mask] if has_unlabelled else [mask]))
        return np.dstack([resize(photo, shape), *labels]), fingerprint(photo)

    loaded = list(track(thread_map(load, examples), "Loading photos", len(examples)))
    digest = hashlib.sha256()
    for labelled, _ in loaded:
        digest.update(labelled.data)
    return Photos(
        [labelled for labelled, _ in loaded], [mark for _, mark in loaded], digest.hexdigest(), has_unlabelled
    )


def hold_out(fingerprints: Sequence[str], share: float, seed: int) -> list[bool]:
    """Which photos validate: a random share, with their copies. At least one photo is left to train on."""
    count = max(round(share * len(fingerprints)), share > 0)
    chosen = np.random.default_rng(seed).permutation(len(fingerprints))[:count]
    held = matches(fingerprints, [fingerprints[index] for index in chosen])
    return (held & ~held.all()).tolist()
