"""A sheet of photos beside their true and predicted masks."""

import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from jshadow.io.images import Mask, Photo, fit_within, resize
from jshadow.io.outputs import atomic_path

THUMBNAIL = 400


def draw_sheet(path: Path, rows: Iterable[tuple[str, Photo, Mask, Mask]]) -> None:
    """One row for each title, photo, true mask and prediction."""
    panels: list[tuple[str, np.ndarray]] = []
    for title, photo, truth, prediction in rows:
        shape = fit_within(photo.shape, THUMBNAIL)
        masks = (resize(mask * np.uint8(255), shape) for mask in (truth, prediction))
        panels += zip((title, "truth", "prediction"), (resize(photo, shape), *masks), strict=True)
    figure = Figure(figsize=(10, 0.9 * len(panels)), layout="constrained")
    for axes, (title, pixels) in zip(figure.subplots(len(panels) // 3, 3).ravel(), panels, strict=True):
        axes.imshow(pixels, cmap="gray", vmin=0, vmax=255)
        axes.set_title(title.encode(errors="replace").decode(), fontsize=9, parse_math=False)
        axes.set(xticks=[], yticks=[])
    with atomic_path(path) as partial, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(partial)
