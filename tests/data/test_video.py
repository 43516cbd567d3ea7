import cv2
import numpy as np
import pytest

from jshadow.data.video import find_videos, frame_rate, is_video, read_frames, video_writer
from jshadow.errors import UserError

COLOURS = [(200, 30, 30), (30, 200, 30), (30, 30, 200)]


def test_frames_keep_their_order_colour_and_rate(tmp_path):
    path = tmp_path / "café: 100%.MP4"
    with video_writer(path, 12) as write:
        for colour in COLOURS:
            write(np.full((47, 64, 3), colour, np.uint8))
        assert not path.exists()
    frames = np.stack(list(read_frames(path)))
    assert frames.shape == (3, 48, 64, 3)
    np.testing.assert_allclose(frames.mean(axis=(1, 2)), COLOURS, atol=6)
    assert frame_rate(path) == 12
    (tmp_path / "._copy.mp4").touch()
    assert find_videos(tmp_path) == [path]
    assert not is_video(tmp_path / "photo.jpg")


def test_an_interrupted_video_leaves_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt), video_writer(tmp_path / "a.mp4", 12) as write:
        write(np.zeros((48, 64, 3), np.uint8))
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


def test_missing_false_and_truncated_videos_are_named(tmp_path):
    path = tmp_path / "clip.avi"
    with pytest.raises(UserError, match=r"clip\.avi: no such file"):
        next(read_frames(path))
    path.write_text("not a video")
    with pytest.raises(UserError, match=r"clip\.avi: not a video"):
        next(read_frames(path))
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 10, (64, 48))
    for frame in np.random.default_rng(0).integers(256, size=(20, 48, 64, 3), dtype=np.uint8):
        writer.write(frame)
    writer.release()
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(UserError, match="cut short"):
        list(read_frames(path))
