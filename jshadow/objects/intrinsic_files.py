"""All that `jshadow intrinsic` does."""

import functools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from jshadow.errors import UserError, note
from jshadow.io.depth import check_white
from jshadow.io.images import read_photo, write_png
from jshadow.io.output_folder import OutputFolder
from jshadow.io.outputs import refuse_overwriting
from jshadow.objects.angle import NoColourError, estimate_angle
from jshadow.objects.footage import Footage, output_paths
from jshadow.objects.pictures import intrinsic_photo, stretch_intrinsic
from jshadow.parallel import Tracker, thread_map, untracked

_ANGLE_PHOTOS = 100


class IntrinsicImages(NamedTuple):
    """The angle that was used, and how many images were made with it."""

    angle: float
    images: int
    written: int  # The others were kept, since someone had edited them.


def write_intrinsic_images(
    photos: Sequence[Path],
    out: Path,
    angle: float | None = None,
    linear: bool = False,
    raw: bool = False,
    overwrite: bool = False,
    track: Tracker = untracked,
    white: float | None = None,
) -> IntrinsicImages:
    """Write each photo's intrinsic image, in which shadows cast in daylight vanish.

    Args:
        photos: files or folders, all from one camera.
        out: the folder for `<stem>.png`, and for `entropy-curve.png` if the angle is estimated.
        track: shows progress. The other arguments are the options of `jshadow intrinsic`.

    Returns:
        The `angle` in degrees, the number of `images`, and how many of them were `written`.

    Example:
        >>> from jshadow.objects import write_intrinsic_images
        >>> write_intrinsic_images([Path("photo.jpg")], Path("intrinsic"), angle=150.0)
        IntrinsicImages(angle=150.0, images=1, written=1)
    """
    read = functools.partial(read_photo, white=check_white(white))
    outputs = OutputFolder(out, "intrinsic", overwrite)
    sources = [Footage(path, without=outputs.results_in(path)) for path in photos]
    files = [file for source in sources for file in source.files]
    names = [name for source in sources for name in source.file_names()]
    plot = out / "entropy-curve.png"
    targets = output_paths(out, [*names, plot.name], ".tif" if raw else ".png")
    refuse_overwriting([out], files)
    outputs.check({**dict(zip(targets, files, strict=False)), **({plot: None} if angle is None else {})}, files)

    def find_angle() -> float:
        from jshadow.objects.plots import plot_entropy  # Matplotlib is slow to import.

        sample = files[:: math.ceil(len(files) / _ANGLE_PHOTOS)]
        try:
            estimate = estimate_angle(track(thread_map(read, sample), "Finding the angle", len(sample)), linear)
        except NoColourError as error:
            raise UserError(f"{', '.join(map(str, photos[:3]))}: {error}") from error
        with outputs.writing(plot) as partial:
            plot_entropy(partial, estimate)
        note(f"The entropy curve is in {plot}.")
        return estimate.angle

    def convert(index: int) -> None:
        values = intrinsic_photo(read(files[index]), degrees, linear)
        with outputs.writing(targets[index], files[index]) as partial:
            if raw:
                Image.fromarray(values).save(partial)
            else:
                write_png(partial, stretch_intrinsic(values))

    with outputs.locked():
        degrees = find_angle() if angle is None else angle
        for _ in track(thread_map(convert, range(len(files))), "Writing", len(files)):
            pass
    return IntrinsicImages(degrees, len(files), len(files) - len(outputs.kept - {plot}))
