"""Videos, frame by frame, through PyAV."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import cv2
import numpy as np

from jshadow.errors import UserError, note, require
from jshadow.io.hdr import HLG, PQ, tone_map
from jshadow.io.images import Photo, turn
from jshadow.io.outputs import atomic_path

if TYPE_CHECKING:  # PyAV is imported where it is used, so that only videos pay for it.
    from av import VideoFrame
    from av.container import InputContainer

# FFmpeg's names. Its other readers stay unused: a playlist under a video's name could fetch other files.
_CONTAINERS = {
    "mov": (".3gp", ".m4v", ".mov", ".mp4"),
    "matroska": (".mkv", ".webm"),
    "avi": (".avi",),
    "mpegts": (".m2ts", ".mts", ".ts"),
    "mpeg": (".mpeg", ".mpg"),
    "mpegvideo": (".m2v",),
    "asf": (".wmv",),
    "flv": (".flv",),
}
VIDEO_SUFFIXES = frozenset(suffix for suffixes in _CONTAINERS.values() for suffix in suffixes)
# By the signs in a display matrix, where it sends x and y. A half turn is 3, and the mirrors are 2, 4, 5 and 7.
_ORIENTATIONS = {(-1, 0, 0, 1): 2, (-1, 0, 0, -1): 3, (1, 0, 0, -1): 4}
_ORIENTATIONS |= {(0, 1, 1, 0): 5, (0, 1, -1, 0): 6, (0, -1, -1, 0): 7, (0, -1, 1, 0): 8}
_CLOCK = Fraction(1, 90_000)  # MPEG's, in seconds. It holds every common frame rate.
_SLACK_FRAMES = 2  # Containers differ in whether their length includes the last frame.


class TimedFrame(NamedTuple):
    """A frame of a video, and when it is shown."""

    pixels: Photo
    start: Fraction  # In seconds after the first frame.
    duration: Fraction
    pixel_aspect: Fraction = Fraction(1)  # A pixel's width over its height.


def is_video(path: Path) -> bool:
    """Whether the path names a video, by its extension."""
    return Path(path).suffix.lower() in VIDEO_SUFFIXES and not Path(path).is_dir()


def read_frames(path: Path) -> Iterator[Photo]:
    """RGB frames, turned upright as a player would show them."""
    return (frame.pixels for frame in read_timed_frames(path))


def read_timed_frames(path: Path) -> Iterator[TimedFrame]:
    """The frames that a player would show. After the last, a video that was cut short raises an error."""
    av = require("av", "av", f"{path}: videos")
    count, reached, is_whole = 0, Fraction(0), True
    container: Any
    with _open(Path(path)) as container:
        stream = container.streams.best("video")
        stream.codec_context.thread_type = "AUTO"
        ratios = stream.guessed_rate or 25, stream.sample_aspect_ratio or 1
        rate, aspect = (Fraction(ratio.numerator, ratio.denominator) for ratio in ratios)
        origin, start, duration = None, Fraction(0), Fraction(0)
        try:
            for packet in container.demux():
                if (time := packet.dts if packet.pts is None else packet.pts) is not None:
                    reached = max(reached, (time + (packet.duration or 0)) * packet.time_base)
                if packet.stream is not stream:
                    continue
                is_whole = not packet.is_corrupt if packet.size else is_whole
                for frame in stream.decode(packet):
                    stamp = None if frame.pts is None else frame.pts * packet.time_base
                    if stamp is not None and origin is not None and stamp - origin > start:
                        start = stamp - origin
                    else:  # The first frame, or a clock that is missing or was set back.
                        start += duration
                        origin = origin if stamp is None else stamp - start
                    duration = frame.duration * packet.time_base or 1 / rate
                    if frame.is_corrupt:
                        note(f"{path}: some frames are damaged, and were patched up by the decoder.")
                    orientation = _orientation(frame)
                    pixels = turn(_colours(frame), orientation)
                    count += 1
                    yield TimedFrame(pixels, start, duration, 1 / aspect if orientation >= 5 else aspect)
        except av.FFmpegError:
            is_whole = False
        if not (count and is_whole) or _is_cut_short(container, reached + _SLACK_FRAMES * max(1 / rate, duration)):
            raise UserError(f"{path}: the video is damaged or cut short; {count} frames could be decoded.")


@contextmanager
def video_writer(path: Path) -> Iterator[Callable[[TimedFrame], None]]:
    """Yield a function that adds a frame to an H.264 video that browsers play. It appears at `path` once complete."""
    av = require("av", "av", "Videos")
    durations: dict[int | None, int] = {}  # By start. The encoder drops them, and the last decides the video's length.

    with atomic_path(path) as partial, av.open(_url(partial), "w", "mp4", {"movflags": "faststart"}) as container:
        # Without B-frames, packets come in the order of time, and so keep uneven timing whole.
        stream = container.add_stream("libx264", options={"preset": "veryfast", "bf": "0"})
        codec = stream.codec_context
        codec.pix_fmt, codec.time_base, stream.time_base = "yuv420p", _CLOCK, _CLOCK
        codec.colorspace = av.video.reformatter.Colorspace.ITU601  # What the conversion from RGB uses.

        def encode(frame: "VideoFrame | None") -> None:
            try:
                for packet in stream.encode(frame):
                    packet.duration = durations.pop(packet.pts)
                    container.mux(packet)
            except av.FFmpegError as error:
                raise OSError(f"the video encoder failed: {error.strerror}") from error

        def write(timed: TimedFrame) -> None:
            height, width = timed.pixels.shape[:2]  # The codec needs even sides.
            even = cv2.copyMakeBorder(timed.pixels, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
            frame = av.VideoFrame.from_ndarray(even, "rgb24")
            frame.pts, frame.time_base = round(timed.start / _CLOCK), _CLOCK
            if not codec.is_open:
                codec.width, codec.height = frame.width, frame.height
                codec.framerate = 1 / timed.duration
                codec.sample_aspect_ratio = timed.pixel_aspect
            durations[frame.pts] = round(timed.duration / _CLOCK)
            encode(frame)

        yield write
        encode(None)


def _orientation(frame: "VideoFrame") -> int:
    """As an EXIF tag. The frame's `rotation` would take a mirror for a half turn."""
    if (side_data := frame.side_data.get("DISPLAYMATRIX")) is None:
        return 1
    matrix = np.frombuffer(bytes(side_data), np.int32)[[0, 1, 3, 4]].astype(float)
    is_used = np.array([1, 0, 0, 1] if abs(matrix[0]) >= abs(matrix[1]) else [0, 1, 1, 0])  # The nearest quarter turn.
    return _ORIENTATIONS.get(tuple(np.sign(matrix) * is_used), 1)


def _colours(frame: Any) -> Photo:
    if frame.color_trc in (PQ, HLG):
        return tone_map(frame.to_ndarray(format="rgb48le"), frame.color_trc)
    return frame.to_ndarray(format="rgb24")


def _url(path: Path) -> str:
    return f"file:{path}"  # So that FFmpeg takes no part of the name for a protocol.


def _open(path: Path) -> "InputContainer":
    import av

    if not path.is_file():
        raise UserError(f"{path}: no such file.")
    failure = UserError(f"{path}: not a video that can be read (damaged, or an unknown codec).")
    try:
        options = {"format_whitelist": ",".join(_CONTAINERS), "protocol_whitelist": "file"}
        # PyAV 18 refuses a title that is not UTF-8 unless told otherwise. Later versions have no such option.
        lenient: dict = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
        container = av.open(_url(path), container_options=options, **lenient)
    except av.FFmpegError as error:
        raise failure from error
    if not container.streams.video or container.streams.video[0].codec_context is None:
        container.close()
        raise failure
    return container


def _is_cut_short(container: "InputContainer", reached: Fraction) -> bool:
    """Whether the header promises more than the packets, which reached this second. MPEG streams promise nothing."""
    stream, kind = container.streams.video[0], container.format.name.split(",")[0]
    if kind == "mov":  # Its count of frames says nothing, since trimming only hides frames.
        return any(entry.pos + entry.size > (container.size or 0) for entry in stream.index_entries)
    if kind == "avi":  # FFmpeg shortens the duration of a file that is smaller than its header says.
        return reached < stream.frames * (stream.time_base or 0) or (stream.duration or np.inf) < stream.frames
    if kind == "asf":  # FFmpeg withholds the length of a file that is smaller than its header says.
        return container.duration is None
    return kind in ("matroska", "flv") and reached < Fraction(container.duration or 0, 1_000_000)
