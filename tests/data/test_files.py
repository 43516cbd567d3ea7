"""Photos and masks as people save them."""

import cv2
import numpy as np
import pytest
from PIL import Image

from jshadow.data import images
from jshadow.data.datasets import Example
from jshadow.data.images import read_photo
from jshadow.data.masks import read_mask, read_prediction
from jshadow.data.sample import generate_scene
from jshadow.errors import UserError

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


def soft(plane):
    return np.asarray(Image.fromarray(plane).resize((512, 384), Image.BILINEAR).resize((128, 96), Image.BOX))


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


MASK_FORMS = {
    "ones.png": MASK.astype(np.uint8),
    "ones_rgb.png": np.dstack([MASK] * 3).astype(np.uint8),
    "white.png": WHITE,
    "boolean.png": MASK,
    "deep.png": MASK * np.uint16(65535),
    "deep_ones.png": MASK * np.uint16(1),
    "float.tif": MASK.astype(np.float32),
    "palette.png": palette(MASK),
    "red.png": rgba(MASK * 128, 0, 0),
    "black_on_clear.png": rgba(0, 0, 0, WHITE),
    "white_on_clear.png": rgba(WHITE, WHITE, WHITE, WHITE),
    "opaque.png": rgba(WHITE, WHITE, WHITE, 255),
    "lossy.jpg": WHITE,
    "soft.png": soft(WHITE),
}


@pytest.mark.parametrize("read", [read_mask, read_prediction])
@pytest.mark.parametrize("name", MASK_FORMS)
def test_mask_forms(tmp_path, name, read):
    assert np.mean(read(saved(MASK_FORMS[name], tmp_path / name)) != MASK) < 0.001


@pytest.mark.parametrize("level", [1, 255, 65535])
@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_sixteen_bit_colour_masks(tmp_path, name, level):
    cv2.imwrite(str(tmp_path / name), np.dstack([MASK * np.uint16(level)] * 3))
    np.testing.assert_array_equal(read_mask(tmp_path / name), MASK)


@pytest.mark.parametrize("image", [MASK * np.uint8(128), rgba(MASK * 128, 0, 0)])
def test_lossy_dark_masks(tmp_path, image):
    assert np.mean(read_mask(saved(image, tmp_path / "a.jpg", quality=90)) != MASK) < 0.01


@pytest.mark.parametrize(("level", "expected"), [(0, False), (1, True), (255, True)])
def test_empty_and_full_masks(tmp_path, level, expected):
    assert (read_mask(saved(WHITE * 0 + level, tmp_path / "a.png")) == expected).all()


CLASSES = np.where(np.arange(128) < 20, 2, MASK).astype(np.uint8)


@pytest.mark.parametrize(
    ("image", "value", "other"),
    [
        (CLASSES, "1", "2"),
        (palette(CLASSES), "1", "2"),
        (palette(CLASSES).convert("RGB"), "#800000", "#008000"),
        (np.uint8([0, 255, 128])[CLASSES], "255", "128"),
        (np.uint8([0, 1, 255])[CLASSES], "1", "255"),
        (np.uint16([0, 1000, 1001])[CLASSES], "1000", "1001"),
    ],
)
def test_several_classes_need_a_value(tmp_path, image, value, other):
    path = saved(image, tmp_path / "a.png")
    with pytest.raises(UserError, match=rf"a\.png.*{other}.*--shadow-value"):
        read_mask(path)
    np.testing.assert_array_equal(read_mask(path, value), CLASSES == 1)
    np.testing.assert_array_equal(read_mask(path, ignore_value=other), CLASSES == 1)


def test_a_doubtful_probability_map_is_not_stretched(tmp_path):
    assert not read_prediction(saved(MASK * np.uint8(90), tmp_path / "a.png")).any()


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
    monkeypatch.setattr(images, "MAX_PIXELS", 1000)
    with pytest.raises(UserError, match=r"cut\.jpg.*limit"):
        read_photo(path)
