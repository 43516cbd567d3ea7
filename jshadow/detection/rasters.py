"""A georeferenced raster in; its mask, probabilities and overlay out as GeoTIFFs, strip by strip."""

import math
from contextlib import ExitStack
from pathlib import Path

import cv2

from jshadow.detection.detector import Detector
from jshadow.detection.jobs import Job
from jshadow.detection.masking import Masking, overlay
from jshadow.detection.tiles import with_margins
from jshadow.errors import UserError
from jshadow.io.decoding import MAX_PIXELS
from jshadow.io.geotiff import RowWriter, open_raster
from jshadow.io.output_folder import OutputFolder
from jshadow.parallel import Tracker

RASTER_TILE = 512  # Pixels, where none is asked for.


def check_exportable(path: Path) -> None:
    """An export reads the mask back whole."""
    with open_raster(path) as raster:
        if math.prod(raster.shape) > MAX_PIXELS:
            raise UserError(f"{path}: is over the exports' limit of {MAX_PIXELS // 10**6} megapixels. Cut it up.")


def detect_raster(detector: Detector, job: Job, masking: Masking, outputs: OutputFolder, track: Tracker) -> None:
    """Mask a raster tile by tile, without holding all of it in memory."""
    with open_raster(job.source, detector.white) as raster, ExitStack() as stack:
        height, width = raster.shape
        tile = detector.tile or RASTER_TILE
        if min(tile, height) * width > 2 * MAX_PIXELS:
            raise UserError(f"{job.source}: a row of tiles of {tile} pixels is too large. Choose a smaller `tile=`.")

        def writer(path: Path, bands: int = 1, is_probability: bool = False) -> RowWriter:
            partial = stack.enter_context(outputs.writing(path, job.source))
            return stack.enter_context(raster.twin(partial, bands, is_probability))

        write_mask = writer(job.mask)
        write_probability = job.probabilities and writer(job.probabilities, is_probability=True)
        write_overlay = job.overlay and writer(job.overlay, bands=3)
        top = 0
        strips = with_margins(detector.strips(raster.read_rows, raster.shape, tile), masking.margin)
        for probability, rows in track(strips, "Detecting in strips"):
            levels = masking.levels(probability)[rows]
            photo, valid = raster.read_rows(top, top + len(levels))
            write_mask(top, levels, valid)
            if write_probability:
                write_probability(top, cv2.convertScaleAbs(probability[rows], alpha=255), valid)
            if write_overlay:
                write_overlay(top, overlay(photo, levels > 127), valid)
            top += len(levels)
