"""A HOG detector applied to frames at every position and scale."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, starmap

import cv2
import jax
import numpy as np
from jaxtyping import Array, Bool, Float, UInt8
from numpy.lib.stride_tricks import sliding_window_view

from jshadow.io.images import PhotoSource, read_photo
from jshadow.objects.cascade import Cascade, score_windows
from jshadow.objects.detector import Detector
from jshadow.objects.hog import CELL, Representation, dense_hog
from jshadow.objects.overlap import Detections, suppress, within_frame
from jshadow.objects.pyramid import CANVAS, Octaves, Placed, Tile, Window, cut_tiles, pack_tiles, scan_scales
from jshadow.objects.refinement import refine
from jshadow.objects.sizes import check_enlargement, scanned_range
from jshadow.parallel import thread_map

_BATCH_FRAMES = 12
_BATCH_PIXELS = 3_000_000


def detect_hog(
    detector: Detector,
    frames: Iterable[PhotoSource],
    threshold: float,
    min_height: float | None,
    max_height: float | None,
) -> Iterator[Detections]:
    """`detect_objects` for a boosted HOG detector."""
    learned_sizes = min_height is None and max_height is None
    low, high = scanned_range(detector.heights, min_height, max_height)

    def prepare(frame: PhotoSource) -> Octaves:
        return Octaves.of(read_photo(frame), detector.window.object_height / low)

    def finish(frame: Octaves, found: Detections) -> Detections:
        return within_frame(suppress(found, threshold), frame.size)

    return starmap(finish, scan(detector, thread_map(prepare, frames), low, high, learned_sizes))


def scan(
    detector: Detector, frames: Iterable[Octaves], min_height: float, max_height: float, learned_sizes: bool
) -> Iterator[tuple[Octaves, Detections]]:
    """Each frame, with its windows that survive the cascade and beat their eight neighbours."""

    def scan_batch(batch: list[Octaves]) -> Iterator[tuple[Octaves, Detections]]:
        found = [[Detections(np.empty((0, 4)), np.empty(0))] for _ in batch]
        for canvas in pack_tiles(_tiles(detector.window, batch, min_height, max_height)):
            owners, detections = _scan_canvas(detector, batch, canvas, learned_sizes)
            for owner in np.unique(owners):
                found[owner].append(detections.select(owners == owner))
        return zip(batch, map(Detections.join, found), strict=True)

    _ = detector.cascade  # Built before the threads start: see `devices.for_threads`.
    return chain.from_iterable(thread_map(scan_batch, _batches(frames)))


def _batches(frames: Iterable[Octaves]) -> Iterator[list[Octaves]]:
    """Small frames share canvases, which leaves less of them empty."""
    batch: list[Octaves] = []
    for frame in frames:
        batch.append(frame)
        if len(batch) == _BATCH_FRAMES or sum(member.size.prod() for member in batch) > _BATCH_PIXELS:
            yield batch
            batch = []
    if batch:
        yield batch


def _tiles(window: Window, frames: Sequence[Octaves], min_height: float, max_height: float) -> Iterator[Tile]:
    for index, frame in enumerate(frames):
        size = frame.size.tolist()
        check_enlargement(size, window.object_height / min_height, min_height)
        for scale in scan_scales(size, window, min_height, max_height):
            yield from cut_tiles(index, size, scale, window)


def _scan_canvas(
    detector: Detector, frames: Sequence[Octaves], canvas: list[Placed], learned_sizes: bool
) -> tuple[np.ndarray, Detections]:
    """The peaks of a canvas, and the frame that each is in."""
    window_columns, window_rows = detector.window.cells
    pixels = np.zeros((CELL * CANVAS + 2, CELL * CANVAS + 2, 3), np.uint8)
    tile_at = np.full((CANVAS, CANVAS), -1)
    for index, (tile, column, row) in enumerate(canvas):
        cells = tile.columns, tile.rows
        view = frames[tile.frame].view(tile.to_frame(np.divide(cells, 2)), tile.scale, cells)
        pixels[CELL * row :, CELL * column :][: view.shape[0], : view.shape[1]] = view
        tile_at[row:, column:][: tile.rows - window_rows + 1, : tile.columns - window_columns + 1] = index

    scores, roots = jax.device_get(
        _score_canvas(pixels, tile_at >= 0, detector.cascade, detector.angle, detector.representation, detector.signed)
    )
    rows, columns = np.nonzero(np.isfinite(scores) & (scores >= cv2.dilate(scores, np.ones((3, 3), np.uint8))))

    tiles = tile_at[rows, columns]
    scales = np.array([tile.scale for tile, _, _ in canvas])[tiles, None]
    origins = np.array([tile.to_frame(-np.array([column, row])) for tile, column, row in canvas])[tiles]
    centres = origins + CELL * np.column_stack([columns + window_columns / 2, rows + window_rows / 2]) / scales
    sizes = np.array(detector.window) / scales
    windows = sliding_window_view(roots, (window_rows, window_columns), axis=(0, 1))
    boxes = refine(detector.refinement, np.moveaxis(windows, 2, -1)[rows, columns], centres, sizes)
    prior = detector.size_prior(sizes[:, 1]) if learned_sizes else 0.0
    owners = np.array([tile.frame for tile, _, _ in canvas])[tiles]
    return owners, Detections(boxes, scores[rows, columns].astype(float) + prior)


@jax.jit(static_argnames=("representation", "signed"))
def _score_canvas(
    pixels: UInt8[Array, "height width 3"],
    wanted: Bool[Array, "rows columns"],
    cascade: Cascade,
    angle: float,
    representation: Representation,
    signed: bool,
) -> tuple[Float[Array, "rows columns"], Float[Array, "rows columns 8"]]:
    hog = dense_hog(pixels, representation, angle, signed)
    return score_windows(hog, wanted, cascade), hog.roots[0]
