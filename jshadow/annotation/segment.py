"""Grow strokes into a mask: a star-convex cut of small superpixels, then snapped to the photo's edges."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, UInt16

from jshadow import lssvm
from jshadow.annotation.star import geodesic_parents, star_cut
from jshadow.colour import LOG_FLOOR
from jshadow.io.images import Mask, Photo
from jshadow.regions.bilateral import log_lightness, nearby_means
from jshadow.regions.canvas import Canvas, restore
from jshadow.regions.connectivity import touching
from jshadow.regions.histograms import region_means
from jshadow.regions.lsc import segment

_SUPERPIXELS = 2500
_TEACHERS = 256  # Stroked regions of each colour that the appearance model learns from.
_REG = 0.3
_SMOOTHNESS = 0.2  # What an average border with no contrast costs, against a region's gain of up to 0.5.


def grow_strokes(photo: Photo, shadow: Mask, other: Mask) -> Mask:
    """Grow strokes into the shadow that they reach without leaving it.

    Args:
        photo: an RGB array.
        shadow, other: true under the strokes on shadow, and under those on the rest. These pixels keep their label.

    Returns:
        The mask, at the photo's size.

    Example:
        >>> from jshadow.annotation import grow_strokes
        >>> photo, (shadow, other) = np.full((60, 80, 3), 200, np.uint8), np.zeros((2, 60, 80), bool)
        >>> photo[:, :40], shadow[30, 10:20], other[30, 60:70] = 60, True, True
        >>> round(float(grow_strokes(photo, shadow, other).mean()), 1)
        0.5
    """
    if not shadow.any():
        return shadow
    canvas = Canvas.for_superpixels(_SUPERPIXELS)
    regions, lab = segment(canvas.place(photo), canvas, _SUPERPIXELS)
    chosen = _cut_regions(regions, lab, *(canvas.place(strokes.astype(np.float32)) for strokes in (shadow, other)))
    return (restore(np.asarray(_snap(lab[0], chosen[regions])), photo.shape) > 0.5) & ~other | shadow


def _cut_regions(
    regions: UInt16[np.ndarray, "rows columns"],
    lab: Float[np.ndarray, "3 rows columns"],
    shadow: Float[np.ndarray, "rows columns"],
    other: Float[np.ndarray, "rows columns"],
) -> Bool[np.ndarray, " regions"]:
    lightness, a, b, white, red = (region_means(regions, plane) for plane in (*lab, shadow, other))
    inside, outside = white > red, red > white
    if not inside.any():
        return inside
    colours = np.column_stack([np.log(lightness + LOG_FLOOR) / 0.6, a / 25, b / 25])
    teachers = [
        np.resize(np.flatnonzero(kind)[:: 1 + kind.sum() // _TEACHERS], _TEACHERS) for kind in (inside, outside)
    ]
    padded = np.resize(colours, (_SUPERPIXELS, 3))
    likeness = np.asarray(_shadow_likeness(padded, np.concatenate(teachers)))[: len(colours)].clip(0, 1)

    edges, borders = touching(regions)
    contrasts = np.square(colours[edges[0]] - colours[edges[1]]).sum(axis=1)
    bonds = _SMOOTHNESS * borders / borders.mean() * np.exp(-contrasts / (2 * contrasts.mean() + 1e-9))
    # Paths that stay within what looks like shadow are short, however far they wind.
    lengths = 0.02 + np.abs(likeness[edges[0]] - likeness[edges[1]]) + 0.3 * (2 - likeness[edges].sum(0))
    areas = np.bincount(regions.ravel())
    gains = (likeness - 0.5) * areas / areas.mean()
    return star_cut(gains, edges, bonds, geodesic_parents(edges, lengths, inside), inside, outside)


@jax.jit
def _shadow_likeness(colours: Float[Array, "regions 3"], teachers: Int[Array, " teachers"]) -> Float[Array, " regions"]:
    """An LSSVM on the stroked regions' colours. Its linear part carries "darker" beyond the strokes' range."""
    colours -= colours[teachers].mean(axis=0)
    kernel = lssvm.rbf_kernel(colours, colours[teachers], 0.5) + lssvm.linear_kernel(colours, colours[teachers])
    return lssvm.predict(lssvm.fit(kernel[teachers], jnp.arange(2 * _TEACHERS) < _TEACHERS, _REG), kernel)


@jax.jit
def _snap(lightness: Float[Array, "rows columns"], mask: Bool[Array, "rows columns"]) -> Float[Array, "rows columns"]:
    values = mask[None].astype(jnp.float32)
    return nearby_means(log_lightness(lightness), values, jnp.ones_like(values))[0]
