"""The refiner's inputs: all that is known of one class in one photo, at the pixels, the cells and the whole."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, UInt8

from jshadow.colour import LOG_FLOOR, rgb_to_lab
from jshadow.lssvm.linalg import matmul
from jshadow.models.layers import enlarge
from jshadow.models.semantic import log_colour
from jshadow.recovery.semantic.canvas import CELL, GRID, SIDE, TOKENS, Marks, Pixels, Plane, on_grid, pool
from jshadow.recovery.semantic.features import Affinity
from jshadow.recovery.semantic.mixture import TURNS
from jshadow.recovery.semantic.outline import OUTLINE_NAMES, read_outline
from jshadow.recovery.semantic.statistics import SUMMARY_NAMES, summary, tally
from jshadow.regions.bilateral import bilateral_means

PIXEL_NAMES = ("log_red", "log_green", "log_blue", "mask", "prior", "side")
CELL_NAMES = (
    *PIXEL_NAMES,
    *("relative_lightness", "known", "score", "has_prior"),
    *(f"{kernel}_{value}" for kernel in ("colour", "alike", "nearby") for value in ("mask", "score")),
    *OUTLINE_NAMES,
)
PHOTO_NAMES = (
    "has_mask",
    *(f"log_{name}" if name == "length" else f"{name}_by_length" for name in OUTLINE_NAMES),
    *(f"{judge}_{name}" for judge in ("score", "prior") for name in SUMMARY_NAMES),
    *(
        f"{turn}_{cue}"
        for turn in ("given", *(each.name.lower() for each in TURNS))
        for cue in ("score", "lightness", "edges")
    ),
)

# The grid of colours: a bin's size in log lightness and in a and b, where grey lies, and the number of bins.
_LOG_BIN, _CHROMA_BIN, _GREY_BIN, _COLOUR_BINS = 0.12, 5, 10, (24, 22, 26)
_LIGHTNESS_BINS = 12  # Between the photo's darkest and brightest cell.
# Rough figures of the outline's cues for each unit of length, which bring them to unit size.
_CUE_MEANS = np.array([0.4, 1.3, 1.1, 0, 0.3, 0.2], np.float32)
_CUE_SPREADS = np.array([0.04, 0.35, 0.4, 0.25, 0.4, 0.3], np.float32)
_TOKEN_SHARPNESS = 6  # Of the kernel exp(sharpness × cosine) between tokens.
_PLACES = np.indices((TOKENS, TOKENS)).reshape(2, -1).T
_NEARNESS = np.exp(-0.5 * np.sum((_PLACES[:, None] - _PLACES) ** 2, axis=-1) / 1.5**2).astype(np.float32)


class Case(NamedTuple):
    """One class of one photo, against the rest."""

    photo: Pixels
    marks: Marks
    scores: UInt8[ArrayLike, "grid grid"]
    affinity: Affinity
    prior: UInt8[ArrayLike, "side side"]  # A detector's probability, in 255ths.
    has_prior: Bool[ArrayLike, ""]


class Evidence(NamedTuple):
    """The inputs that `PIXEL_NAMES`, `CELL_NAMES` and `PHOTO_NAMES` list."""

    pixels: Float[Array, "grid grid inputs pixels"]  # The pixels of each cell, less their mean.
    cells: Float[Array, "grid grid inputs"]
    photo: Float[Array, " inputs"]
    affinity: Float[Array, "tokens tokens"]
    outline: Plane  # Weights that sum to about 1 along the mask's outline.


def to_cells(planes: Float[Array, "*planes side side"]) -> Float[Array, "grid grid *planes pixels"]:
    """The pixels of each cell along the last axis."""
    cells = jnp.moveaxis(planes.reshape(*planes.shape[:-2], GRID, CELL, GRID, CELL), (-4, -2), (0, 1))
    return cells.reshape(*cells.shape[:-2], CELL**2)


def from_cells(cells: Float[Array, "grid grid planes pixels"]) -> Float[Array, "planes side side"]:
    """The inverse of `to_cells`."""
    return cells.reshape(GRID, GRID, -1, CELL, CELL).transpose(2, 0, 3, 1, 4).reshape(-1, SIDE, SIDE)


def gather_evidence(case: Case) -> Evidence:
    """An empty mask is shown as no mask: it cannot vouch for itself, so the rest must say whether it was skipped."""
    has_mask = jnp.any(case.marks.shares)
    marks = Marks(case.marks.shares, case.marks.known * has_mask)
    (shares, known), scores = on_grid(marks), jnp.asarray(case.scores) / 255
    photo, levels = jnp.moveaxis(case.photo, -1, 0), jnp.asarray(case.prior, jnp.float32)
    signed = (2.0 * marks.shares - marks.known) / 255
    prior = case.has_prior * jnp.log((levels + 2) / (257 - levels)) / 4
    log_colours = log_colour(photo)
    sides, cues = read_outline(log_colours, marks.shares / 255, (1.0 * marks.known - marks.shares) / 255)
    pixels = to_cells(jnp.concatenate([2 * log_colours, jnp.stack([signed, prior, sides])]))
    cell_means = pixels.mean(axis=-1)

    lightness, *chroma = jnp.moveaxis(rgb_to_lab(jnp.moveaxis(pool(photo), 0, -1) / 255), -1, 0)
    log, affinity = jnp.log(lightness / LOG_FLOOR + 1), case.affinity / jnp.float32(127)
    bins = _lightness_bins(log)
    values, weights = jnp.stack([shares, scores]), jnp.stack([known, jnp.ones_like(known)])
    colours = jnp.stack([log / _LOG_BIN, *(plane / _CHROMA_BIN + _GREY_BIN for plane in chroma)])
    kernels = jnp.stack([jnp.exp(_TOKEN_SHARPNESS * (affinity - 0.5)), _NEARNESS])
    by_colour = bilateral_means(colours, _COLOUR_BINS, values, weights, stride=1)
    means = jnp.concatenate([by_colour, _means_by_token(kernels, bins, values, weights).reshape(-1, GRID, GRID)])
    plain = [(log - log.mean()) / (log.std() + 0.1), known, 3 * scores - 1, case.has_prior * jnp.ones_like(log)]
    planes = jnp.concatenate([jnp.stack(plain), 3 * means - 1, cues])

    turned = [shares, *(jnp.flip(shares, axes) for axes in TURNS.values())]
    totals = cues.mean(axis=(1, 2))
    whole = [
        has_mask,
        jnp.log(totals[0] + 0.01) / 2 + 1,
        has_mask * (totals[1:] / (totals[0] + 1e-3) - _CUE_MEANS) / _CUE_SPREADS,
        summary(tally(scores, shares, known)),
        summary(tally(pool(levels) / 255, shares, known)) * case.has_prior,
        *(3 * _agreements(mask, scores, log, bins) - 1 for mask in turned),
    ]
    outline = _steepness(shares)
    return Evidence(
        pixels=2 * (pixels - cell_means[..., None]),
        cells=jnp.concatenate([cell_means, jnp.moveaxis(planes, 0, -1)], axis=-1),
        photo=jnp.hstack(whole),
        affinity=affinity,
        outline=outline / (outline.sum() + 1),
    )


def _lightness_bins(log: Plane) -> Float[Array, "grid grid bins"]:
    """Each cell's share in the two bins nearest to its log lightness."""
    place = (log - log.min()) / (jnp.ptp(log) + 0.05) * (_LIGHTNESS_BINS - 1)
    return jnp.maximum(1 - jnp.abs(place[..., None] - jnp.arange(_LIGHTNESS_BINS)), 0)


def _means_by_token(
    kernels: Float[Array, "kernels tokens tokens"],
    bins: Float[Array, "grid grid bins"],
    values: Float[Array, "k grid grid"],
    weights: Float[Array, "k grid grid"],
) -> Float[Array, "kernels k grid grid"]:
    """Weighted means over the cells of like lightness whose tokens are close under each kernel."""
    side = GRID // TOKENS

    def by_token(planes: Float[Array, "grid grid n"]) -> Float[Array, "tokens cells n"]:
        return planes.reshape(TOKENS, side, TOKENS, side, -1).swapaxes(1, 2).reshape(TOKENS**2, side**2, -1)

    terms = jnp.moveaxis(jnp.concatenate([values * weights, weights]), 0, -1)
    binned = jnp.sum(by_token(terms)[..., None] * by_token(bins)[:, :, None], axis=1).reshape(TOKENS**2, -1)
    spread = matmul(kernels.reshape(-1, TOKENS**2), binned).reshape(len(kernels), TOKENS, TOKENS, -1)
    at_cells = enlarge(spread, side).reshape(len(kernels), GRID, GRID, -1, _LIGHTNESS_BINS)
    sums, totals = jnp.split(jnp.moveaxis(jnp.sum(at_cells * bins[:, :, None], axis=-1), -1, 1), 2, axis=1)
    return sums / (totals + 1e-3)


def _agreements(mask: Plane, scores: Plane, log: Plane, bins: Float[Array, "grid grid bins"]) -> Float[Array, "3"]:
    """The correlations of a mask with the scores, with its own mean at each lightness, and of its edges."""
    by_lightness = jnp.sum(bins * mask[..., None], axis=(0, 1)) / (bins.sum(axis=(0, 1)) + 1e-3)
    pairs = jnp.array([[mask, scores], [mask, jnp.sum(bins * by_lightness, -1)], [_steepness(mask), _steepness(log)]])
    centred = pairs - pairs.mean(axis=(2, 3), keepdims=True)
    variances = jnp.mean(centred**2, axis=(2, 3)) + 1e-5
    return jnp.mean(centred.prod(axis=1), axis=(1, 2)) / jnp.sqrt(variances.prod(axis=1))


def _steepness(plane: Plane) -> Plane:
    padded = jnp.pad(plane, 1, "edge")
    return jnp.abs(padded[2:, 1:-1] - padded[:-2, 1:-1]) + jnp.abs(padded[1:-1, 2:] - padded[1:-1, :-2])
