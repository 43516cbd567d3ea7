"""A dataset in memory at the training size, and its split into training and validation photos."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jshadow.datasets.examples import Example
from jshadow.errors import UserError, note
from jshadow.formats.masks.raw import read_raw
from jshadow.io.fingerprints import fingerprint, matches
from jshadow.io.images import fit_within, resize
from jshadow.labels import SHADOW, VOID
from jshadow.parallel import Tracker, thread_map, untracked
from jshadow.training.sampling import Labelled
from jshadow.workspace.uses import find_uses

MAX_PIXELS = 4 * 10**9  # of all photos at the training size; each takes 4 to 10 bytes


class Photos(NamedTuple):
    """The training set in memory, at the working size."""

    labelled: list[Labelled]
    fingerprints: list[str]
    digest: str  # changes with any pixel of any photo or mask
    has_unlabelled: bool
    soft_share: float  # Of the photos, whose labels are recovered probabilities.


def load_photos(examples: Sequence[Example], size: int, track: Tracker = untracked) -> Photos:
    """Read all examples at the working size, unless they would pass the limit of memory."""
    if len(examples) * size**2 * 3 // 4 > MAX_PIXELS:
        raise UserError(
            f"{examples[0].photo.parent}: {len(examples)} photos at --size {size} exceed the limit of "
            f"{MAX_PIXELS // 10**9} gigapixels held in memory. Lower --size, or use fewer photos."
        )

    has_unlabelled = any(example.encoding.void_value for example in examples)
    uses = find_uses([(example.photo, example.mask) for example in examples])
    probabilities = {each: use.soft_labels for each, use in zip(examples, uses, strict=True) if use.soft_labels}
    if probabilities:
        note(f"Learning from the recovered probabilities of {len(probabilities)} photo(s), and the masks of the rest.")

    def load(example: Example) -> tuple[Labelled, str]:
        photo, given = example.load()
        given = np.full(photo.shape[:2], VOID, np.uint8) if given is None else given
        mask, ignored = given == SHADOW, given == VOID
        shape = fit_within(photo.shape, size)
        shadow = read_raw(probabilities[example]).pixels if example in probabilities else mask * np.uint8(255)
        labels = (resize(plane, shape) for plane in ([ignored * np.uint8(255), shadow] if has_unlabelled else [shadow]))
        return np.dstack([resize(photo, shape), *labels]), fingerprint(photo)

    loaded = list(track(thread_map(load, examples), "Loading photos", len(examples)))
    digest = hashlib.sha256()
    for labelled, _ in loaded:
        digest.update(labelled.data)
    labelled_photos, marks = map(list, zip(*loaded, strict=True))
    return Photos(labelled_photos, marks, digest.hexdigest(), has_unlabelled, len(probabilities) / len(examples))


def hold_out(fingerprints: Sequence[str], share: float, seed: int) -> list[bool]:
    """Which photos validate: a random share, with their copies. At least one photo is left to train on."""
    count = max(round(share * len(fingerprints)), share > 0)
    chosen = np.random.default_rng(seed).permutation(len(fingerprints))[:count]
    held = matches(fingerprints, [fingerprints[index] for index in chosen])
    return (held & ~held.all()).tolist()
