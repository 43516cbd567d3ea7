"""A large picture predicted in overlapping tiles, one row of tiles at a time."""

import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np
from jaxtyping import Float

from jshadow.detection.predictors import Probability
from jshadow.io.geotiff import Valid
from jshadow.io.images import Photo
from jshadow.parallel import thread_map

# (top, bottom) -> those rows, and which of their pixels hold data, if not all do.
RowReader = Callable[[int, int], tuple[Photo, Valid | None]]
Predict = Callable[[Photo], Probability]  # At the size of the photo.

MIN_TILE, MAX_TILE = 64, 12_000  # Pixels. The largest tile is as large as the largest photo.
OVERLAP = 0.25  # The least share of a tile's side that its neighbour sees too.
PANORAMA_RATIO = 2.5  # Wider than any cinema format. Squeezed further, things are no longer recognised.
_LEAST_PANORAMA_TILE = 512


def default_tile(shape: tuple[int, ...]) -> int | None:
    """A panorama is cut into pieces with the proportions of a photo. Anything else is seen whole."""
    shorter, longer = sorted(shape[:2])
    tile = max(shorter * 3 // 2, _LEAST_PANORAMA_TILE)
    return tile if longer > PANORAMA_RATIO * shorter and longer > tile else None


def predict_strips(
    predict: Predict, read_rows: RowReader, shape: tuple[int, ...], tile: int, workers: int
) -> Iterator[Probability]:
    """The probability of shadow in strips of whole rows, from the top. It is 0 where there is no data."""
    (tops, row_weights), (lefts, column_weights) = (_lay_tiles(length, tile) for length in shape[:2])
    tile_height, tile_width = row_weights.shape[1], column_weights.shape[1]
    unfinished = np.zeros((0, shape[1]), np.float32)  # The rows that the next tiles overlap.
    for top, next_top, down in zip(tops, [*tops[1:], shape[0]], row_weights, strict=True):
        pixels, valid = read_rows(top, top + tile_height)
        windows = [np.s_[:, left : left + tile_width] for left in lefts]
        tiles = ((pixels[window], None if valid is None else valid[window]) for window in windows)
        strip = np.zeros((tile_height, shape[1]), np.float32)
        predictions = thread_map(lambda each: _predict_tile(predict, *each), tiles, workers)
        for window, across, probability in zip(windows, column_weights, predictions, strict=True):
            strip[window] += across * probability
        strip *= down[:, None]
        strip[: len(unfinished)] += unfinished
        unfinished = strip[next_top - top :]
        yield strip[: next_top - top].clip(0, 1)


def with_margins(strips: Iterable[Probability], margin: int) -> Iterator[tuple[Probability, slice]]:
    """The rows again, each time with up to `margin` more above and below, and the slice that leaves those out."""
    held, above = None, 0
    for strip in strips:
        held = strip if held is None else np.concatenate([held, strip])
        if (end := len(held) - margin) > above:
            yield held, slice(above, end)
            held, above = held[max(end - margin, 0) :], min(margin, end)
    if held is not None and len(held) > above:
        yield held, slice(above, len(held))


def _lay_tiles(length: int, tile: int) -> tuple[list[int], Float[np.ndarray, "tiles tile"]]:
    """Where the tiles start along one axis, and their weights, which add up to 1 at every pixel."""
    tile = min(tile, length)
    count = 1 + math.ceil((length - tile) / (tile * (1 - OVERLAP)))
    starts = np.linspace(0, length - tile, count).round().astype(int).tolist()
    # A tile is least reliable at its border, where it lacks context.
    tent = np.minimum(np.arange(1, tile + 1), np.arange(tile, 0, -1)).astype(np.float32)
    total = np.zeros(length, np.float32)
    for start in starts:
        total[start : start + tile] += tent
    return starts, np.stack([tent / total[start : start + tile] for start in starts])


def _predict_tile(predict: Predict, pixels: Photo, valid: Valid | None) -> Probability:
    if valid is None or valid.all():
        return predict(np.ascontiguousarray(pixels))
    if not valid.any():
        return np.zeros(valid.shape, np.float32)
    # Missing data is mostly stored as black, which would pass for a shadow and make real ones look pale.
    filler = np.median(pixels[valid], axis=0).astype(np.uint8)
    return predict(np.where(valid[..., None], pixels, filler)) * valid
