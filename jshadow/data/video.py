"""Videos, frame by frame, through the FFmpeg inside OpenCV."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2

from jshadow.data.images import Photo
from jshadow.data.outputs import atomic_path
from jshadow.errors import UserError

VIDEO_SUFFIXES = frozenset({".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".webm", ".wmv"})
_COUNTED_SUFFIXES = frozenset({".avi", ".m4v", ".mp4"})  # Other containers only estimate their frames.


def is_video(path: Path) -> bool:
    return Path(path).suffix.lower() in VIDEO_SUFFIXES and not Path(path).is_dir()


def find_videos(folder: Path) -> list[Path]:
    """Every video below `folder` that is not hidden, sorted."""
    found = filter(is_video, folder.rglob("*"))
    return sorted(path for path in found if not any(part[0] == "." for part in path.relative_to(folder).parts))


def read_frames(path: Path) -> Iterator[Photo]:
    """RGB frames, turned upright as a player would show them."""
    capture = _open(path)
    try:
        count = 0
        while (decoded := capture.read())[0]:
            count += 1
            yield cv2.cvtColor(decoded[1], cv2.COLOR_BGR2RGB)
        listed = int(capture.get(cv2.CAP_PROP_FRAME_COUNT))
        # An edited video may list some frames that it does not show.
        if not count or (Path(path).suffix.lower() in _COUNTED_SUFFIXES and count < 0.8 * listed):
            raise UserError(f"{path}: the video is damaged or cut short; {count} frames could be decoded.")
    finally:
        capture.release()


def frame_rate(path: Path) -> float:
    return _open(path).get(cv2.CAP_PROP_FPS)


@contextmanager
def video_writer(path: Path, rate: float) -> Iterator[Callable[[Photo], None]]:
    """Yield a function that adds an RGB frame to an MPEG-4 video, which appears at `path` once complete."""
    writer, count = cv2.VideoWriter(), 0
    with atomic_path(path) as partial:

        def write(frame: Photo) -> None:
            nonlocal count
            # The codec needs even sides, and OpenCV would cut the odd row off.
            frame = cv2.copyMakeBorder(frame, 0, len(frame) % 2, 0, frame.shape[1] % 2, cv2.BORDER_REPLICATE)
            if not count:
                writer.open(str(partial.absolute()), cv2.VideoWriter.fourcc(*"mp4v"), rate, frame.shape[1::-1])
            writer.write(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))
            count += 1

        try:
            yield write
        finally:
            writer.release()
        # OpenCV reports no failure to write.
        if cv2.VideoCapture(str(partial.absolute()), cv2.CAP_FFMPEG).get(cv2.CAP_PROP_FRAME_COUNT) != count:
            raise OSError("the encoder lost frames")


def _open(path: Path) -> cv2.VideoCapture:
    if not Path(path).is_file():
        raise UserError(f"{path}: no such file.")
    # An absolute path, so that FFmpeg takes no part of the name for a protocol.
    capture = cv2.VideoCapture(str(Path(path).absolute()), cv2.CAP_FFMPEG)
    if not capture.isOpened():
        raise UserError(f"{path}: not a video that can be read (damaged, or an unknown codec).")
    return capture
