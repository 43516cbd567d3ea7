"""The sizes of the objects, which decide at what scales frames are held and scanned."""

from collections.abc import Iterable, Sequence

import numpy as np
from jaxtyping import Float

from jshadow.datasets.boxes import FrameBoxes
from jshadow.errors import UserError
from jshadow.io.decoding import MAX_PIXELS
from jshadow.io.images import PhotoSource, read_photo
from jshadow.objects.overlap import box_sizes
from jshadow.objects.pyramid import Octaves
from jshadow.parallel import Tracker, thread_map

MAX_FRAME_BYTES = 4 * 2**30
MAX_ELONGATION = 8
MIN_SIDE = 8

Heights = Float[np.ndarray, " quantiles"]


def measure_objects(truth: Sequence[FrameBoxes]) -> tuple[float, Heights]:
    """The boxes' median ratio of width to height, and a hundred quantiles of their heights."""
    sizes = box_sizes(np.vstack([np.empty((0, 4)), *(frame.boxes for frame in truth)]))
    if not len(sizes):
        raise UserError("there are no boxes to learn from.")
    if not (np.isfinite(sizes) & (sizes > 0)).all():
        raise UserError("a box must be (left, top, right, bottom), with a positive width and height.")
    aspect = float(np.median(sizes[:, 0] / sizes[:, 1]))
    if max(aspect, 1 / aspect) > MAX_ELONGATION or np.median(sizes.max(axis=1)) < MIN_SIDE:
        width, height = np.median(sizes, axis=0)
        raise UserError(
            f"the typical box is {width:.3g}×{height:.3g} pixels. It must be at least {MIN_SIDE} pixels "
            f"long, and at most {MAX_ELONGATION} times as long as it is broad."
        )
    return aspect, np.quantile(sizes[:, 1], (np.arange(100) + 0.5) / 100)


def height_range(heights: Heights) -> tuple[float, float]:
    """A little more than the range of all but the rarest training boxes."""
    low, high = np.quantile(heights, [0.05, 0.95]).tolist()
    return low / 1.25, high * 1.25


def scanned_range(heights: Heights, min_height: float | None, max_height: float | None) -> tuple[float, float]:
    """The limits that were asked for. By default scanning starts at the `height_range`, and has no end."""
    high = np.inf if max_height is None else max_height
    low = min(height_range(heights)[0], high / 2) if min_height is None else min_height
    if not 0 < low <= high:
        raise UserError(f"the smallest height, {low:g}, must be positive and at most the largest, {high:g}.")
    return low, high


def check_enlargement(size: Sequence[int], scale: float, min_height: float) -> None:
    """Refuse a scale at which the frame would pass the limit of pixels."""
    if size[0] * size[1] * scale**2 > MAX_PIXELS:
        raise UserError(
            f"finding objects {min_height:.3g} pixels high in a frame of {size[0]}×{size[1]} would "
            f"enlarge it beyond the limit of {MAX_PIXELS // 10**6} megapixels. Raise --min-height."
        )


def hold_frames(frames: Iterable[PhotoSource], count: int, largest_scale: float, track: Tracker) -> list[Octaves]:
    """The frames in memory, no larger than training needs them."""
    octaves, held = [], 0
    for photo in track(thread_map(read_photo, frames), "Reading frames", count):
        octaves.append(Octaves.of(photo, largest_scale))
        if (held := held + octaves[-1].nbytes) > MAX_FRAME_BYTES:
            raise UserError(
                f"only {len(octaves) - 1} of the {count} frames fit in {MAX_FRAME_BYTES >> 30} GiB. "
                "Choose fewer with --frames."
            )
    if len(octaves) != count:
        raise UserError(f"there are {len(octaves)} frames, but boxes for {count}.")
    return octaves
