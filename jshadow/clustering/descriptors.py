"""What a photo is clustered by: GIST (Oliva and Torralba, 2001), and the colours in and around its shadows."""

from functools import cache

import cv2
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt8

from jshadow.colour import lab_planes, rgb_to_grey
from jshadow.fourier import filter_alternate_pixels
from jshadow.io.images import Mask, fit_within, resize
from jshadow.regions.histograms import COLOUR_BINS, colour_bins, region_histograms

GIST_SIZE = 512
SIDE, _BORDER = 256, 32


def descriptor(
    gist: Float[np.ndarray, " 512"], lab: Float[np.ndarray, "3 256 256"], mask: Mask
) -> Float[np.ndarray, " 572"]:
    """GIST, then 30-bin histograms of a and of b over the shadow and its surround."""
    area = resize(with_surround(resize(mask, fit_within(mask.shape, SIDE))), (SIDE, SIDE))
    return np.append(gist, region_histograms(area, 2, colour_bins(lab)[1:], COLOUR_BINS)[1])


def with_surround(mask: Mask) -> Mask:
    """The mask, dilated until shadow and surround stand as 3 to 2. With no shadow, the whole photo."""
    if not mask.any():
        return ~mask
    distances = cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    return distances <= np.quantile(distances, min(1, mask.mean() * 5 / 3), method="lower")


@cache
def gist_transfers() -> tuple[Float[Array, "side side"], Float[Array, "32 side side"]]:
    """The prefilter's low pass, and Gabor filters at 4 scales × 8 orientations."""
    frequencies = np.fft.fftfreq(SIDE + 2 * _BORDER)
    radius, angle = np.hypot(frequencies[:, None], frequencies), np.arctan2(frequencies[:, None], frequencies)
    gabors = [
        np.exp(-3.5 * (radius / (0.3 / 1.85**scale) - 1) ** 2 - 2 * np.pi * np.angle(np.exp(1j * (angle + turn))) ** 2)
        for scale in range(4)
        for turn in np.arange(8) * np.pi / 8
    ]
    low_pass = 0.5 ** ((radius * SIDE / 4) ** 2)  # Half gain at four cycles a photo.
    return jnp.asarray(low_pass, jnp.float32), jnp.asarray(np.array(gabors), jnp.float32)


def gist_and_lab(
    square: UInt8[Array, "256 256 3"], low_pass: Float[Array, "side side"], gabors: Float[Array, "32 side side"]
) -> tuple[Float[Array, " 512"], Float[Array, "3 256 256"]]:
    """The photo comes squeezed into a square, and the filters from `gist_transfers`."""

    def blur(plane: Array) -> Array:
        return jnp.fft.irfft2(jnp.fft.rfft2(plane) * low_pass[:, : len(plane) // 2 + 1])

    rgb = square.astype(jnp.float32)
    plane = jnp.pad(jnp.log(1 + rgb_to_grey(rgb)), _BORDER, mode="symmetric")
    plane -= blur(plane)
    plane /= 0.2 + jnp.sqrt(jnp.abs(blur(plane**2)))
    filtered = filter_alternate_pixels(plane, gabors)[:, _BORDER // 2 : -_BORDER // 2, _BORDER // 2 : -_BORDER // 2]
    energy = jnp.sqrt(filtered.real**2 + filtered.imag**2)
    blocks = energy.reshape(32, 4, SIDE // 8, 4, SIDE // 8).mean(axis=(2, 4))
    return blocks.ravel(), lab_planes(square)
