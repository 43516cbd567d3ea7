"""Recovery of masks that are in memory."""

import os
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, UInt8
from numpy.typing import ArrayLike

from jshadow.errors import UserError
from jshadow.io.images import Mask, read_photo
from jshadow.labels import SHADOW, label_map
from jshadow.parallel import Tracker, untracked
from jshadow.recovery.columns import Column, derive
from jshadow.recovery.driver import Labelled, Photos
from jshadow.recovery.methods import make_plan, start_driver
from jshadow.recovery.plan import Revision
from jshadow.recovery.settings import choose_settings
from jshadow.recovery.store import MemoryStore


class Recovered(NamedTuple):
    """What `recover_masks` returns: a list with an entry for each photo, the `clusters` and the `abstention`.

    Example:
        >>> from jshadow.recovery import recover_masks
        >>> recover_masks([], []).masks
        []
    """

    masks: list[Mask]  # True in shadow, each at its photo's size.
    held_back: list[Mask]  # The pixels that would have changed too, but for a budget.
    clusters: list[list[int]]  # The indices of the photos in each scene (`semantic`) or cluster (`paper`).
    probabilities: list[UInt8[np.ndarray, "height width"]]  # Of shadow, in 255ths. They make better training labels.
    causes: list[str]  # Why each mask was wrong as a whole ("inverted", say), or "".
    error_before: list[float]  # The estimated share of wrong pixels, from 0 to 1; NaN where there is no estimate.
    error_after: list[float]
    abstention: str  # If the set could not be judged, why not. No mask has then changed.


def recover_masks(
    photos: Sequence[ArrayLike],
    masks: Sequence[ArrayLike],
    method: str = "semantic",
    *,
    alpha: float | None = None,
    beta: float | None = None,
    superpixels: int | None = None,
    trusted: Collection[int] = (),
    ignored: Sequence[ArrayLike] | None = None,
    backbone: str | os.PathLike[str] | None = None,
    prior: str | os.PathLike[str] | Sequence[ArrayLike] | None = None,
    seed: int = 0,
    track: Tracker = untracked,
) -> Recovered:
    """Repair a set of noisy shadow masks, as `jshadow recover` does, without writing a file.

    Args:
        photos: Arrays of any sizes: grey, RGB or RGBA, as uint8, uint16, or floats in [0, 1].
        masks: An array of each photo's height and width: boolean, or 0 with shadow as 1 or as 255.
        method: "semantic", or "paper", which needs no pretrained network.
        alpha: The least share of the marked shadow that is kept. The method sets the default, as of the next two.
        beta: The least share of the rest that stays unmarked.
        superpixels: Regions a photo, for the paper's method.
        trusted: The indices of masks that teach but never change.
        ignored: Arrays like `masks`, true at unlabelled pixels. These teach nothing and come back false.
        backbone: A folder that holds `facebook/dinov2-small`, in place of the hub's copy.
        prior: Further evidence: "shipped", the folder of a training run, or each photo's predicted probabilities.
        seed: The seed of every random choice.
        track: Called as `track(items, description, total)` to show the progress of each stage.

    Returns:
        The recovered masks, in the photos' order. The arguments are not changed.

    Raises:
        ValueError: An argument is not as described here.

    Example:
        >>> from jshadow.data.sample import generate_scene
        >>> from jshadow.recovery import recover_masks
        >>> photos, truths, lazy = zip(*map(generate_scene, range(4)))
        >>> recover_masks(photos, lazy, method="paper").masks[0].shape
        (192, 256)
    """
    predictions = None if isinstance(prior, str | os.PathLike) else prior
    named_prior = os.fspath(prior) if isinstance(prior, str | os.PathLike) else None if prior is None else "arrays"
    folder = None if backbone is None else os.fspath(backbone)
    settings = choose_settings(method, alpha, beta, superpixels, seed, folder, named_prior)
    for name, planes in (("masks", masks), ("ignored", ignored), ("prior", predictions)):
        if planes is not None and len(planes) != len(photos):
            raise ValueError(f"`photos` has {len(photos)} arrays and `{name}` has {len(planes)}.")
    indices, kept = range(len(photos)), set(trusted)
    if any(isinstance(index, bool | np.bool_) or index not in indices for index in kept):
        raise ValueError(f"`trusted` must hold indices of photos, from 0 to {len(photos) - 1}.")
    if not indices:
        return Recovered([], [], [], [], [], [], [], "")

    def read(index: int) -> Labelled:
        try:
            photo = read_photo(np.asarray(photos[index]))
        except UserError as error:
            raise ValueError(f"photos[{index}]: {error}") from error
        mask = _as_mask(masks[index], photo.shape[:2], f"masks[{index}]")
        void = None if ignored is None else _as_mask(ignored[index], mask.shape, f"ignored[{index}]")
        return photo, label_map(mask, void)

    def predicted(index: int) -> np.ndarray:
        plane = np.asarray(predictions[index], np.float32)  # type: ignore[index]
        if plane.shape != np.shape(masks[index]) or not np.all((plane >= 0) & (plane <= 1)):
            raise ValueError(f"prior[{index}] must have its mask's shape, and hold probabilities from 0 to 1.")
        return plane

    names = [f"photos[{index}]" for index in indices]  # They serve as keys too, since the store ends with this call.
    is_trusted = [index in kept for index in indices]
    source = Photos(names, read, is_trusted, names, names, None if predictions is None else predicted)
    driver = start_driver(source, settings, MemoryStore(), track)
    plan = make_plan(driver, settings)
    rows = driver.collect(_Row, derive(_as_row, Column(names, plan.revise)), "Revising masks")
    after, held_back, probabilities, causes, errors = map(list, zip(*rows, strict=True))
    clusters, (error_before, error_after) = (
        [members.tolist() for members in plan.clusters],
        np.transpose(errors).tolist(),
    )
    causes = [*map(str, causes)]
    return Recovered(after, held_back, clusters, probabilities, causes, error_before, error_after, plan.abstention)


class _Row(NamedTuple):
    mask: Mask
    held_back: Mask
    probability: UInt8[np.ndarray, "height width"]
    cause: str
    errors: Float[np.ndarray, "2"]


def _as_row(revision: Revision) -> _Row:
    mask = np.asarray(revision.after) == SHADOW
    return _Row(
        mask=mask,
        held_back=np.zeros_like(mask) if revision.held_back is None else revision.held_back,
        probability=mask * np.uint8(255) if revision.probability is None else revision.probability,
        cause=str(revision.cause),
        errors=np.array([revision.error_before, revision.error_after], float),
    )


def _as_mask(values: ArrayLike, shape: tuple[int, ...], name: str) -> Mask:
    plane = np.asarray(values)
    if plane.shape != shape:
        raise ValueError(f"{name} has shape {plane.shape}, but its photo's height and width are {shape}.")
    mask = plane.astype(bool)
    if plane.dtype != bool and mask.any() and (plane.max() not in (1, 255) or plane[mask].min() != plane.max()):
        raise ValueError(
            f"{name} must be boolean, or hold 0 and either 1 or 255, but it holds {np.unique(plane)[:6].tolist()}. "
            "Compare it with a threshold, or with the shadow's value."
        )
    return mask
