import numpy as np
import pytest
from PIL import Image

from jshadow.data.sample import generate_scene
from jshadow.metrics import count_pixels, pool
from jshadow.recovery import recover_masks


def read(folder):
    return [np.array(Image.open(path)) for path in sorted(folder.iterdir())]


@pytest.mark.slow
def test_arrays_give_the_commands_masks_and_write_no_file(recover, sample, backbone, tmp_path, monkeypatch):
    assert recover(sample, tmp_path).status == 0
    photos, masks = read(sample / "images"), read(sample / "lazy_masks")
    monkeypatch.setattr("pathlib.Path.mkdir", None)
    result = recover_masks(photos, masks, recover.method, backbone=backbone)
    assert {mask.dtype for mask in result.masks} == {np.dtype(bool)}
    np.testing.assert_equal(result.masks, [mask > 0 for mask in read(tmp_path / "masks")])
    np.testing.assert_equal([photos, masks], [read(sample / "images"), read(sample / "lazy_masks")])
    assert sorted(index for members in result.clusters for index in members) == [0, 1, 2, 3]


@pytest.mark.slow
@pytest.mark.parametrize("method", ["paper", "semantic"])
def test_any_sizes_and_dtypes_with_trusted_and_ignored_pixels(method, backbone):
    shapes = [(120, 200), (200, 120), (150, 150), (97, 301)]
    photos, truths, lazy = zip(*(generate_scene(seed, shape) for seed, shape in enumerate(shapes)), strict=True)
    photos = [photos[0], photos[1] / 255, photos[2] * np.uint16(257), Image.fromarray(photos[3]).convert("RGBA")]
    ignored = [np.indices(shape)[0] < 10 for shape in shapes]
    masks = [lazy[0], lazy[1].astype(float), lazy[2] * np.uint8(255), lazy[3].astype(int)]
    result = recover_masks(photos, masks, method, trusted=[0], ignored=ignored, backbone=backbone)
    assert [mask.shape for mask in result.masks] == shapes
    assert not any(mask[:10].any() for mask in result.masks + result.held_back)
    np.testing.assert_array_equal(result.masks[0][10:], lazy[0][10:])
    before, after = (
        pool(count_pixels(t[10:], m[10:]) for t, m in zip(truths, found, strict=True)) for found in (lazy, result.masks)
    )
    assert after.scores()["ber"] < before.scores()["ber"]

    unlabelled = recover_masks(
        photos, masks, method, ignored=[np.ones(shape, bool) for shape in shapes], backbone=backbone
    )
    assert not any(mask.any() for mask in unlabelled.masks)


PHOTO, MASK = np.zeros((4, 6, 3), np.uint8), np.eye(4, 6)


@pytest.mark.parametrize(
    ("photos", "masks", "options", "cause"),
    [
        ([PHOTO], [], {}, "`masks` has 0"),
        ([PHOTO], [MASK.T], {}, r"masks\[0\] has shape \(6, 4\)"),
        ([PHOTO], [MASK / 2], {}, r"masks\[0\] must be boolean"),
        ([PHOTO], [MASK * np.arange(6)], {}, r"masks\[0\] must be boolean"),
        ([PHOTO], [MASK * np.nan], {}, r"masks\[0\] must be boolean"),
        ([PHOTO, PHOTO + 2.0], [MASK, MASK], {}, r"photos\[1\]: float64 pixels"),
        ([PHOTO], [MASK], {"alpha": 2}, "^alpha must lie"),
        ([PHOTO], [MASK], {"method": "best"}, "'semantic' or 'paper'"),
        ([PHOTO], [MASK], {"trusted": [1]}, "`trusted` must hold indices"),
        ([PHOTO, PHOTO], [MASK, MASK], {"trusted": [True, False]}, "`trusted` must hold indices"),
    ],
)
def test_a_mistake_names_its_argument(photos, masks, options, cause):
    with pytest.raises(ValueError, match=cause):
        recover_masks(photos, masks, **{"method": "paper", **options})


def test_no_photos_give_no_masks():
    assert recover_masks([], []).masks == []
