import shutil
from fractions import Fraction

import av
import numpy as np
import pytest

from jshadow.data.sample import write_video
from jshadow.errors import UserError
from jshadow.io.video import TimedFrame, is_video, read_frames, read_timed_frames, video_writer

pytestmark = pytest.mark.filterwarnings("error::DeprecationWarning")

COLOURS = [(200, 30, 30), (30, 200, 30), (30, 30, 200)]
STARTS = [Fraction(0), Fraction(1, 30), Fraction(1, 2)]
NOISE = np.random.default_rng(0).integers(256, size=(20, 48, 64, 3), dtype=np.uint8)


def encode(path, codec, first=0, sound_seconds=0, rotation=0, mirror=False):
    with av.open(path, "w", options={"movflags": "faststart"} if path.suffix in (".mov", ".mp4") else {}) as container:
        stream = container.add_stream(codec, rate=10, width=64, height=48)
        stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        sound = container.add_stream("mp2", rate=48000, layout="mono") if sound_seconds else None
        if rotation or mirror:
            stream.set_display_rotation(rotation, hflip=mirror)
        for number, pixels in enumerate(NOISE, first):
            (frame := av.VideoFrame.from_ndarray(pixels)).pts = number
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
        if sound:
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 48000 * sound_seconds), np.int16), "s16", "mono")
            silence.sample_rate, silence.pts = 48000, 0
            container.mux([*sound.encode(silence), *sound.encode()])
    return path


@pytest.fixture
def uneven(tmp_path):
    path = tmp_path / "café: 100%.MP4"
    with video_writer(path) as write:
        for colour, start, end in zip(COLOURS, STARTS, [*STARTS[1:], 2], strict=True):
            write(TimedFrame(np.full((47, 64, 3), colour, np.uint8), start, end - start))
        assert not path.exists()
    return path


def test_frames_keep_their_order_colour_and_timing(uneven):
    frames = list(read_timed_frames(uneven))
    assert {frame.pixels.shape for frame in frames} == {(48, 64, 3)}
    np.testing.assert_allclose([frame.pixels.mean(axis=(0, 1)) for frame in frames], COLOURS, atol=4)
    assert [frame.start for frame in frames] == STARTS and frames[-1].duration == Fraction(3, 2)
    assert is_video(uneven) and not is_video(uneven.with_suffix(".jpg"))


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_a_browser_plays_it_for_as_long(uneven):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(uneven.as_uri())
        page.wait_for_function("document.querySelector('video').readyState >= 2")
        assert page.evaluate(
            "(({duration, videoWidth}) => [duration, videoWidth])(document.querySelector('video'))"
        ) == [2, 64]


def test_an_interrupted_video_leaves_nothing(tmp_path):
    def interrupted():
        yield NOISE[0]
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_video(tmp_path / "a.mp4", interrupted(), 12)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.avi", "mjpeg"), ("a.mov", "mjpeg"), ("a.mp4", "libx264"), ("a.mkv", "libx264"), ("a.wmv", "wmv2")],
)
@pytest.mark.parametrize("sound_seconds", [0, 4])
def test_a_whole_video_is_read_and_half_of_one_is_named(tmp_path, name, codec, sound_seconds):
    path = encode(tmp_path / name, codec, sound_seconds=sound_seconds)
    assert len(list(read_frames(path))) == 20
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(UserError, match="cut short"):
        list(read_frames(path))


def test_a_trimmed_video_gives_the_frames_that_a_player_shows(tmp_path):
    assert len(list(read_frames(encode(tmp_path / "a.mp4", "libx264", first=-14)))) == 6


@pytest.mark.parametrize("degrees", [90, 180, -90])
def test_a_rotated_video_is_upright(tmp_path, degrees):
    plain, turned = (next(read_frames(encode(tmp_path / "a.mov", "mjpeg", rotation=angle))) for angle in (0, degrees))
    np.testing.assert_array_equal(turned, np.rot90(plain, degrees // 90))


@pytest.mark.parametrize("degrees", [0, 90, 180, -90])
def test_a_mirrored_video_is_shown_as_a_player_shows_it(tmp_path, degrees):
    plain = next(read_frames(encode(tmp_path / "a.mov", "mjpeg")))
    mirrored = next(read_frames(encode(tmp_path / "a.mov", "mjpeg", rotation=degrees, mirror=True)))
    np.testing.assert_array_equal(mirrored, np.rot90(plain, degrees // 90)[:, ::-1])


def pq(nits):
    power = (nits / 10_000) ** (2610 / 16384)
    return ((3424 + 77216 * power) / (4096 + 76544 * power)) ** (2523 / 32)


def hlg(nits):
    scene = nits / 1000 / (nits @ [0.2627, 0.678, 0.0593] / 1000)[:, None] ** (1 / 6)
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), 0.17883277 * np.log(abs(12 * scene - 0.28466892)) + 0.55991073)


@pytest.mark.parametrize(("signal", "transfer"), [(pq, 16), (hlg, 18)])
def test_hdr_keeps_ordinary_colours_and_tells_highlights_apart(tmp_path, signal, transfer):
    colours = np.array(
        [(20, 20, 20), (128, 128, 128), (180, 90, 60), (70, 150, 190), (255,) * 3, (340,) * 3, (480,) * 3]
    )
    to_bt2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]])
    stripes = signal(203 * (colours / 255) ** 2.4 @ to_bt2020.T).repeat(16, axis=0)
    frame = av.VideoFrame.from_ndarray(np.uint16(65535 * np.tile(stripes, (16, 1, 1))), "rgb48le")
    with av.open(tmp_path / "a.mkv", "w") as container:
        stream = container.add_stream("ffv1", rate=10, width=frame.width, height=16)
        codec = stream.codec_context
        codec.pix_fmt, codec.color_trc, codec.color_primaries, codec.colorspace = "yuv420p10le", transfer, 9, 9
        frame = frame.reformat(format="yuv420p10le", dst_colorspace=9, dst_color_range=1)
        container.mux([*stream.encode(frame), *stream.encode()])
    found = next(read_frames(tmp_path / "a.mkv"))[8, 8::16].astype(int)
    np.testing.assert_allclose(found[:4], colours[:4], atol=4)
    assert 225 < found[4, 1] < found[5, 1] - 5 < found[6, 1] - 8


def test_missing_and_false_videos_are_named(tmp_path):
    path = tmp_path / "clip.avi"
    with pytest.raises(UserError, match=r"clip\.avi: no such file"):
        next(read_frames(path))
    encode(tmp_path / "a.avi", "mjpeg")
    for text in ("not a video", "ffconcat version 1.0\nfile a.avi\n"):
        path.write_text(text)
        with pytest.raises(UserError, match=r"clip\.avi: not a video"):
            next(read_frames(path))


def test_a_title_that_is_not_utf8_does_no_harm(tmp_path):
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        container.metadata["title"] = "cafe noir"
        stream = container.add_stream("ffv1", rate=10, width=32, height=24)
        frame = av.VideoFrame.from_ndarray(np.zeros((24, 32, 3), np.uint8), format="rgb24")
        container.mux([*stream.encode(frame), *stream.encode()])
    (tmp_path / "a.mkv").write_bytes((tmp_path / "a.mkv").read_bytes().replace(b"cafe noir", b"caf\xe9 noir"))
    assert len(list(read_frames(tmp_path / "a.mkv"))) == 1
