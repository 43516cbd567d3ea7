"""The invariant angle of a camera, by entropy minimisation (the paper's reference 3)."""

from collections.abc import Iterable
from typing import NamedTuple

import cv2
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from scipy.ndimage import gaussian_filter1d

from jshadow.errors import UserError
from jshadow.io.images import Photo
from jshadow.objects.intrinsic import log_chromaticity, log_light_levels, well_exposed

ANGLES = np.arange(0, 180, 0.5)

# Under Wien's law, a change of temperature moves log RGB along (1/λ_R, 1/λ_G, 1/λ_B). For any camera whose
# green lies between its red and its blue, that puts θ in this range.
DAYLIGHT_RANGE = (120.0, 180.0)
_IMPLAUSIBLE_BITS = 0.7  # The handicap of a minimum at the ends of that range, or beyond them.
_SHARPER = 2.5
_NOTCH_BITS = 0.1

_SAMPLES = 8192
_LONGEST_SIDE = 640
_BIN_WIDTH = 0.01
_BINS = 1024
_COLOURLESS = 1e-3


class NoColourError(UserError):
    """The photos show nothing to estimate an angle from."""


class AngleEstimate(NamedTuple):
    """What `estimate_angle` found.

    Attributes:
        angle: θ of Eq. 4, in degrees.
        entropies: in bits, at each of the angles that were tried.
        photos: how many had colour to measure.

    Example:
        >>> from jshadow import objects
        >>> objects.estimate_angle(frames[:2]).photos
        2
    """

    angle: float
    entropies: Float[np.ndarray, " angles"]
    photos: int


def estimate_angle(photos: Iterable[Photo], linear: bool = False) -> AngleEstimate:
    """The angle at which lit and shadowed pixels of a surface fall together, by the least entropy of the projection.

    Entropy is averaged over photos, not taken of their pooled pixels, because white balance shifts each photo's
    chromaticities.

    Args:
        photos: RGB arrays from one camera.
        linear: whether their values are proportional to light, not sRGB.

    Returns:
        An `AngleEstimate`. Photos without colour raise `UserError`.

    Example:
        >>> from jshadow import objects
        >>> 0 <= objects.estimate_angle(frames[:2]).angle < 180
        True
    """
    samples = (_sample_light(photo, linear) for photo in photos)
    curves = [_entropies(light) for light in samples if light is not None]
    if not curves:
        raise NoColourError(
            "the invariant angle cannot be estimated from photos that are grey, flat, black or clipped. "
            "Use colour photos, or give the angle."
        )
    entropies = gaussian_filter1d(np.mean(curves, axis=0), sigma=2, mode="wrap")
    return AngleEstimate(float(ANGLES[_choose_minimum(entropies)]), entropies, len(curves))


def _choose_minimum(entropies: Float[np.ndarray, " angles"]) -> int:
    """The lowest plausible local minimum, unless the global one is a far sharper notch.

    Where there are few surfaces, the global minimum merges two of them instead of light and shade.
    """
    is_minimum = (entropies <= np.roll(entropies, 1)) & (entropies <= np.roll(entropies, -1))
    low, high = DAYLIGHT_RANGE
    handicap = _IMPLAUSIBLE_BITS * np.interp(ANGLES, [low, low + 5, high - 5, high], [1, 0, 0, 1])
    plausible, lowest = np.where(is_minimum, entropies + handicap, np.inf).argmin(), entropies.argmin()
    notches = gaussian_filter1d(entropies, sigma=10, mode="wrap") - entropies
    return int(lowest if notches[lowest] > max(_SHARPER * notches[plausible], _NOTCH_BITS) else plausible)


def _sample_light(photo: Photo, linear: bool) -> Float[np.ndarray, "samples 3"] | None:
    """Denoised linear RGB of well-exposed pixels, or None if they do not vary in colour."""
    step = -(-max(photo.shape[:2]) // _LONGEST_SIDE)
    photo = photo[::step, ::step]
    usable = np.asarray(well_exposed(photo))
    if not usable.any():
        return None
    logs = log_light_levels(linear)[photo]
    logs[~usable] = -20  # So far from any usable pixel that the filter takes nothing from here.
    logs = cv2.bilateralFilter(logs, 7, sigmaColor=0.4, sigmaSpace=3)[usable]
    logs = logs[np.random.default_rng(0).integers(len(logs), size=_SAMPLES)]
    return np.exp(logs) if np.diff(logs).std(axis=0).max() > _COLOURLESS else None


@jax.jit
def _entropies(light: Float[Array, "samples 3"]) -> Float[Array, " angles"]:
    """Shannon entropy of Eq. 4's values. Bins of one width at every angle make the entropies comparable."""
    chi = log_chromaticity(light)
    chi = (chi - chi.mean(axis=0)) / _BIN_WIDTH

    def entropy(theta: Float[Array, ""]) -> Float[Array, ""]:
        place = jnp.clip(chi[:, 0] * jnp.cos(theta) + chi[:, 1] * jnp.sin(theta) + _BINS / 2, 0, _BINS - 1)
        shares = jnp.zeros(_BINS).at[place.astype(int)].add(1 / len(chi))
        # Without smoothing, the curve ripples as clusters cross the edges of bins.
        return jax.scipy.special.entr(jnp.convolve(shares, jnp.array([0.25, 0.5, 0.25]))).sum() / jnp.log(2)

    return jax.lax.map(entropy, jnp.deg2rad(ANGLES))
