"""MR8 filter responses (Varma and Zisserman, 2002) of a photo and of its density map (Ecins et al., 2014)."""

from functools import cache, reduce

import jax
import jax.numpy as jnp
import numpy as np
import scipy.fft
from jax import lax
from jaxtyping import Array, Complex, Float, Int, UInt8

from jshadow.colour import rgb_to_grey
from jshadow.fourier import filter_alternate_pixels

_RADIUS = 24
_SIDE = 2 * _RADIUS + 1


def density_map(grey: Float[Array, "height width"]) -> Float[Array, "height width"]:
    """The slope of log(sum over an r × r window) against log r, for r = 1…5 and grey in [1, 256]."""
    height, width = grey.shape
    padded = jnp.pad(grey, 2, mode="edge")
    logs = np.log(np.arange(1, 6))
    slopes = (logs - logs.mean()) / np.square(logs - logs.mean()).sum()
    density = jnp.zeros_like(grey)
    for side, slope in enumerate(slopes.tolist(), start=1):
        offsets = range(2 - (side - 1) // 2, 3 + side // 2)
        strips = reduce(jnp.add, (padded[row : row + height] for row in offsets))
        density += slope * jnp.log(sum(strips[:, column : column + width] for column in offsets) / grey)
    return density


@cache
def mr8_bank() -> Complex[np.ndarray, "19 49 49"]:
    """The 38 filters, two to a complex one: edge + i bar at 3 scales × 6 angles, then Gaussian + i LoG."""
    y, x = np.mgrid[-_RADIUS : _RADIUS + 1, -_RADIUS : _RADIUS + 1]

    def normalised(kernel: np.ndarray, zero_mean: bool = True) -> np.ndarray:
        kernel = kernel - kernel.mean() * zero_mean
        return kernel / np.abs(kernel).sum()

    bank = []
    for sigma in (1, 2, 4):
        for angle in np.arange(6) * np.pi / 6:
            along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
            envelope = np.exp(-((along / 3) ** 2 + across**2) / (2 * sigma**2))
            bank.append(normalised(across * envelope) + 1j * normalised((across**2 - sigma**2) * envelope))
    gaussian = np.exp(-(x**2 + y**2) / 200)
    bank.append(normalised(gaussian, zero_mean=False) + 1j * normalised((x**2 + y**2 - 200) * gaussian))
    return np.array(bank, np.complex64)


@cache
def mr8_transfers(shape: tuple[int, int]) -> Complex[Array, "19 height width"]:
    """The bank's Fourier transforms, at a fast size that leaves room for a photo of `shape` and its border."""
    size = [2 * scipy.fft.next_fast_len(side // 2 + _RADIUS + 1, real=True) for side in shape]
    return jnp.asarray(scipy.fft.fft2(mr8_bank(), size))


def dense_responses(
    photo: UInt8[Array, "height width 3"], transfers: Complex[Array, "19 _height _width"]
) -> Float[Array, "2 8 half_height half_width"]:
    """MR8 of the grey photo and of its density map, at even rows and columns."""
    height, width, _ = photo.shape

    def respond(plane: Array) -> Array:
        padding = [(0, size - side) for size, side in zip(transfers.shape[1:], plane.shape, strict=True)]
        filtered = filter_alternate_pixels(jnp.pad(plane, padding), transfers)
        return _pool(filtered[:, _RADIUS : _RADIUS + (height + 1) // 2, _RADIUS : _RADIUS + (width + 1) // 2])

    return lax.map(respond, _planes(photo))


def responses_at(photo: UInt8[Array, "height width 3"], locations: Int[Array, "n 2"]) -> Float[Array, "2 8 n"]:
    """The same at a few (row, column) locations, for which direct products are cheaper."""
    bank = mr8_bank()[:, ::-1, ::-1].reshape(19, -1)

    def respond(plane: Array) -> Array:
        patches = jax.vmap(lambda corner: lax.dynamic_slice(plane, corner, (_SIDE, _SIDE)).ravel())(locations)
        parts = jnp.matmul(patches, np.concatenate([bank.real, bank.imag]).T, precision="highest").T
        return _pool(lax.complex(parts[:19], parts[19:]))

    return lax.map(respond, _planes(photo))


def _planes(photo: UInt8[Array, "height width 3"]) -> Float[Array, "2 height+48 width+48"]:
    """The grey photo and its density map, each standardised and given a mirrored border."""
    grey = rgb_to_grey(photo.astype(jnp.float32)) + 1
    planes = jnp.stack([grey, density_map(grey)])
    planes -= planes.mean(axis=(1, 2), keepdims=True)
    # The floors keep a flat photo's rounding noise from becoming texture.
    planes /= jnp.maximum(planes.std(axis=(1, 2)), jnp.float32([1, 1e-3]))[:, None, None]
    return jnp.pad(planes, ((0, 0), (_RADIUS, _RADIUS), (_RADIUS, _RADIUS)), mode="symmetric")


def _pool(filtered: Complex[Array, "19 *pixels"]) -> Float[Array, "8 *pixels"]:
    """The strongest orientation of each kind and scale, with Weber contrast normalisation."""
    responses = []
    for part in (filtered.real, filtered.imag):
        responses += [reduce(jnp.maximum, jnp.abs(part[scale : scale + 6])) for scale in (0, 6, 12)] + [part[18]]
    length = jnp.sqrt(sum(response**2 for response in responses)) + 1e-12
    return jnp.stack(responses) * (jnp.log(1 + length / 0.03) / length)
