"""All that `jshadow detect` does."""

from collections.abc import Sequence
from pathlib import Path

from jshadow.detection.detector import Detector
from jshadow.detection.files import detect_files
from jshadow.detection.jobs import EXPORTS, masks_in, plan
from jshadow.detection.masking import THRESHOLD, Masking
from jshadow.detection.rasters import check_exportable
from jshadow.errors import note, raise_together
from jshadow.formats.exports import Exports
from jshadow.io.output_folder import OutputFolder
from jshadow.parallel import Tracker, untracked


def write_masks(
    inputs: Sequence[Path],
    out: Path,
    *,
    model: str | Path = "shipped",
    probabilities: bool = False,
    overlays: bool = False,
    threshold: float = THRESHOLD,
    grow: int = 0,
    feather: int = 0,
    tile: int | None = None,
    per_frame: bool = False,
    white: float | None = None,
    coco: bool = False,
    export: Sequence[str] = (),
    overwrite: bool = False,
    backbone: Path | None = None,
    track: Tracker = untracked,
) -> list[Path]:
    """Write a shadow mask for each photo, GeoTIFF and frame of a video.

    Args:
        inputs: files, and folders of them.
        out: the folder for the masks.
        track: shows progress. The other arguments are the options of `jshadow detect`.

    Returns:
        The path of each input's mask, which for a video is a folder.

    Raises:
        UserError: if any input could not be read. The others are done first.

    Example:
        >>> from jshadow.detection import write_masks
        >>> [path.name for path in write_masks([Path("photo.jpg")], Path("masks"))]
        ['photo.png']
    """
    masking = Masking(threshold, grow, feather)
    outputs = OutputFolder(out, "detect", overwrite)
    jobs, problems = plan(inputs, outputs, probabilities, overlays)
    if not jobs:
        raise_together(problems)
    exports = Exports(outputs, [*export, *["coco"] * coco], EXPORTS)
    if exports.names:
        for job in filter(lambda job: job.is_raster, jobs):
            check_exportable(job.source)
        exports.check(masks_in(outputs, jobs, white, are_done=False), [job.source for job in jobs])
    detector = Detector(model, backbone, tile, white)
    with outputs.locked():
        failures = list(detect_files(detector, jobs, outputs, masking, not per_frame, track))
        if exports.names:
            exports.write(masks_in(outputs, jobs, white, are_done=True))
    if problems or failures:
        note(f"Did {len(jobs) - len(failures)} of {len(jobs)} file(s), into {out}.")
        raise_together(problems + failures)
    return [job.mask for job in jobs]
