"""Videos, frame by frame, through the FFmpeg inside OpenCV."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from jaxtyping import UInt8

from jshadow.errors import UserError

VIDEO_SUFFIXES = frozenset({".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".webm", ".wmv"})


def is_video(path: Path) -> bool:
    return Path(path).suffix.lower() in VIDEO_SUFFIXES and not Path(path).is_dir()


def read_frames(path: Path) -> Iterator[UInt8[np.ndarray, "height width 3"]]:
    """RGB frames, turned upright as a player would show them."""
    capture = _open(path)
    try:
        found, frame = capture.read()
        if not found:
            raise UserError(f"{path}: the video has no frame that can be decoded")
        while found:
            yield cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)
            found, frame = capture.read()
    finally:
        capture.release()


def _open(path: Path) -> cv2.VideoCapture:
    if not Path(path).is_file():
        raise UserError(f"{path}: no such file")
    # An absolute path, so that FFmpeg takes no part of the name for a protocol.
    capture = cv2.VideoCapture(str(Path(path).absolute()), cv2.CAP_FFMPEG)
    if not capture.isOpened():
        raise UserError(f"{path}: not a video that can be read (damaged, or an unknown codec)")
    return capture
