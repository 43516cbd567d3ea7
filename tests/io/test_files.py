"""Photos and masks as people save them."""

import struct
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import rasterio
import tifffile
from PIL import Image, ImageOps

from jshadow.data.sample import generate_scene
from jshadow.datasets.examples import Example
from jshadow.errors import UserError
from jshadow.io import decoding
from jshadow.io.images import check_photo, read_photo, turn

PHOTO, MASK, _ = generate_scene(2, (96, 128))
WHITE = MASK * np.uint8(255)


def saved(image, path, **options):
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(path, **options)
    return path


def palette(indices):
    image = Image.fromarray(indices.astype(np.uint8)).convert("P")
    image.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0])
    return image


def rgba(*planes):
    return np.dstack(np.broadcast_arrays(*planes)).astype(np.uint8)


@pytest.mark.parametrize(
    ("name", "image", "expected"),
    [
        ("a.BMP", PHOTO, PHOTO),
        ("black.webp", 0 * PHOTO, 0 * PHOTO),
        ("rgba.png", rgba(*PHOTO.transpose(2, 0, 1), 255), PHOTO),
        ("cmyk.tif", Image.fromarray(PHOTO).convert("CMYK"), PHOTO),
        ("grey.png", PHOTO[..., 0], PHOTO[..., [0, 0, 0]]),
        ("deep.png", PHOTO[..., 0] * np.uint16(257), PHOTO[..., [0, 0, 0]]),
        ("deep.tif", PHOTO[..., 0] * np.uint16(257), PHOTO[..., [0, 0, 0]]),
        ("palette.png", palette(MASK), MASK[..., None] * np.uint8([128, 0, 0])),
        ("thin.png", PHOTO[:, :1], PHOTO[:, :1]),
    ],
)
def test_photo_forms(tmp_path, name, image, expected):
    np.testing.assert_array_equal(read_photo(saved(image, tmp_path / name)), expected)


DEEP = PHOTO * np.uint16(257)


@pytest.mark.parametrize(
    ("samples", "options"),
    [
        (DEEP.transpose(2, 0, 1), {"photometric": "rgb", "planarconfig": "separate"}),
        (PHOTO.transpose(2, 0, 1), {"photometric": "minisblack"}),  # A page for each band.
        (np.dstack([DEEP, DEEP]), {"photometric": "minisblack", "planarconfig": "contig", "compression": "lzw"}),
        (PHOTO / np.float32(255), {"photometric": "rgb", "tile": (32, 32)}),
        (PHOTO.astype(np.float32), {"photometric": "rgb", "byteorder": ">"}),
        (PHOTO, {"compression": "jpeg", "compressionargs": {"level": 100}, "subsampling": (1, 1)}),
        (np.rot90(PHOTO), {"extratags": [(274, "H", 1, 6)]}),
    ],
)
def test_tiff_forms(tmp_path, samples, options):
    tifffile.imwrite(path := tmp_path / "a.tif", samples, **options)
    assert np.abs(read_photo(path) - PHOTO.astype(int)).mean() < 1
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(UserError, match=r"a\.tif: cannot be read"):
        read_photo(path)


@pytest.mark.parametrize("bits", range(8, 17))
@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_few_bits_in_sixteen(tmp_path, name, bits):
    cv2.imwrite(str(tmp_path / name), np.round(PHOTO[..., ::-1] / 255 * (2**bits - 1)).astype(np.uint16))
    np.testing.assert_array_equal(read_photo(tmp_path / name), PHOTO)


@pytest.mark.parametrize(("white", "bright"), [(2047, 65535), (2047, 30000), (1.0, 2), (1.0, 30), (1.0, np.inf)])
def test_a_glint_does_not_decide_what_is_white(tmp_path, caplog, white, bright):
    samples = np.float32(PHOTO / 255) if white == 1 else np.uint16(np.round(PHOTO / 255 * white))
    samples[:6, :6] = bright
    tifffile.imwrite(tmp_path / "a.tif", samples, photometric="rgb")
    np.testing.assert_array_equal(read_photo(tmp_path / "a.tif")[6:], PHOTO[6:])
    assert f"read with {white:g} as white" in caplog.text


def test_the_user_gives_a_white_that_nothing_shows(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", np.float32(PHOTO / 255 * 8), photometric="rgb")
    with pytest.raises(UserError, match=r"a\.tif: .*white is unknown. Give `white=`"):
        read_photo(path)
    np.testing.assert_array_equal(Example("a", path, None, white=8).load()[0], PHOTO)
    tifffile.imwrite(path, np.float32(PHOTO[..., 0]) / 10 - 30)
    with pytest.raises(UserError, match="decibels"):
        read_photo(path)


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize(("bands", "dtype", "gain"), [(3, "uint8", 1), (3, "uint16", 4095 / 255), (5, "uint16", 257)])
def test_jpeg_2000_from_gdal(tmp_path, bands, dtype, gain):
    exact = {"quality": 100, "reversible": True, "photometric": "minisblack"}
    with rasterio.open(path := tmp_path / "a.jp2", "w", "JP2OpenJPEG", 128, 96, bands, dtype=dtype, **exact) as file:
        file.write(np.resize(np.round(PHOTO.transpose(2, 0, 1) * float(gain)), (bands, 96, 128)).astype(dtype))
    np.testing.assert_array_equal(read_photo(path), PHOTO)
    assert decoding.read_header(path) == ((96, 128), 1)


def test_a_dark_sixteen_bit_photo_is_not_brightened():
    np.testing.assert_array_equal(read_photo(PHOTO // 8 * np.uint16(257)), PHOTO // 8)


@pytest.mark.parametrize("name", ["a.jp2", "a.avif"])
def test_newer_formats(tmp_path, name):
    assert np.abs(read_photo(saved(PHOTO, tmp_path / name, quality=95)) - PHOTO.astype(int)).mean() < 4


HEIC = Path(__file__).with_name("red-over-blue.heic")  # Stored, since only its decoder is installed.


def test_heic():
    np.testing.assert_allclose(read_photo(HEIC)[[8, 56], 8], [(200, 30, 30), (30, 30, 200)], atol=4)


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs Linux")
def test_decoding_heic_loads_no_gpl_encoder():
    script = f"import jshadow.io.images as m; m.read_photo({str(HEIC)!r}); print(open('/proc/self/maps').read())"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert "libheif" in loaded and "x265" not in loaded


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_may_lack_its_end_marker_but_nothing_else(tmp_path, progressive):
    whole = read_photo(path := saved(PHOTO, tmp_path / "a.jpg", progressive=progressive))
    content = path.read_bytes()
    for trailer in (b"", b"\0\0\0 ftypisom\xff\xff\xaa a video \xff\xd9 follows"):
        path.write_bytes(content[:-2] + trailer)
        np.testing.assert_array_equal(read_photo(path), whole)
    for missing in (12, 300, len(content) // 2):
        path.write_bytes(content[:-missing])
        for read in (read_photo, check_photo):
            with pytest.raises(UserError, match="truncated"):
                read(path)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_beside_a_mistyped_tag(tmp_path, orientation):
    entries = struct.pack("<HHII", 0x0112, 3, 1, orientation) + struct.pack("<HHI4s", 0x011A, 2, 3, b"72")
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + entries + bytes(4)
    (clean := Image.Exif())[0x0112] = orientation
    expected = np.asarray(ImageOps.exif_transpose(Image.open(saved(PHOTO, tmp_path / "clean.jpg", exif=clean))))
    np.testing.assert_array_equal(read_photo(saved(PHOTO, tmp_path / "a.jpg", exif=exif)), expected)
    assert check_photo(tmp_path / "a.jpg") == (expected.shape[:2], orientation)
    plane = np.arange(12.0).reshape(3, 4)
    np.testing.assert_array_equal(turn(plane, orientation), turn(plane.astype(np.uint8), orientation))


@pytest.mark.parametrize(("orientation", "turns"), [(6, 1), (3, 2), (8, 3)])
@pytest.mark.parametrize("mask_as_stored", [False, True])
def test_exif_rotation_with_a_mask_drawn_either_way(tmp_path, orientation, turns, mask_as_stored):
    exif = Image.Exif()
    exif[0x0112] = orientation
    photo_path = saved(np.rot90(PHOTO, turns), tmp_path / "a.jpg", exif=exif, quality=98)
    mask_path = saved(np.rot90(WHITE, turns * mask_as_stored), tmp_path / "a.png")
    photo, mask = Example("a", photo_path, mask_path).read()
    assert np.abs(photo - PHOTO.astype(int)).mean() < 4
    np.testing.assert_array_equal(mask, MASK)


def test_unreadable_and_oversized_files_are_named(tmp_path, monkeypatch):
    path = saved(PHOTO, tmp_path / "cut.jpg")
    path.write_bytes(path.read_bytes()[:1500])
    with pytest.raises(UserError, match=r"cut\.jpg.*truncated"):
        read_photo(path)
    monkeypatch.setattr(decoding, "MAX_PIXELS", 1000)
    with pytest.raises(UserError, match=r"cut\.jpg.*limit"):
        read_photo(path)
