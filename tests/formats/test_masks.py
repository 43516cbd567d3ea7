"""Sets of masks and predictions, in the forms that tools write."""

import json
import re
import tempfile
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from jshadow.data.sample import generate_scene
from jshadow.datasets.api import open_dataset
from jshadow.errors import UserError
from jshadow.formats.masks import MaskValues, output_encoding, read_labels, read_mask, write_labels
from jshadow.formats.masks.histogram import value_histogram
from jshadow.formats.masks.infer import infer_encoding
from jshadow.formats.masks.raw import read_raw
from jshadow.labels import SHADOW, VOID, label_map

PHOTO, MASK, _ = generate_scene(2, (96, 128))
ROWS, COLUMNS = np.indices(MASK.shape)
SHAPES = {
    "scene": MASK,
    "empty": MASK & False,
    "full": MASK | True,
    "dab": np.hypot(ROWS - 40, COLUMNS - 50) < 4,
    "wire": abs(ROWS - 30) < 2,
    "speck": (ROWS == 5) & (COLUMNS == 7),
}
VOC = [0, 0, 0, 128, 0, 0, 0, 128, 0]


def paint(mask, lit, shadow, dtype=np.uint8):
    return np.array([lit, shadow], dtype)[mask.astype(int)]


def indexed(indices, colours):
    image = Image.fromarray(indices.astype(np.uint8)).convert("P")
    image.putpalette([*colours, *[0] * (768 - len(colours))])
    return image


def soft(pixels):
    return cv2.GaussianBlur(pixels, (0, 0), 0.6)


def optimised(mask):
    """As a PNG optimiser leaves it: the first pixel's colour is the palette's first."""
    return indexed(mask != mask[0, 0], np.repeat([255 * mask[0, 0], 255 * ~mask[0, 0]], 3).tolist())


FORMS = {
    "white.png": lambda mask: paint(mask, 0, 255),
    "ones.png": lambda mask: paint(mask, 0, 1),
    "ones in colour.png": lambda mask: paint(mask, [0] * 3, [1] * 3),
    "boolean.png": lambda mask: mask,
    "boolean.tif": lambda mask: mask,
    "video levels.png": lambda mask: paint(mask, 16, 235),
    "hundred.bmp": lambda mask: paint(mask, 0, 100),
    "deep.png": lambda mask: paint(mask, 0, 65535, np.uint16),
    "deep ones in colour.png": lambda mask: paint(mask, [0] * 3, [1] * 3, np.uint16),
    "deep white in colour.tif": lambda mask: paint(mask, [0] * 3, [255] * 3, np.uint16),
    "float.tif": lambda mask: paint(mask, 0, 1, np.float32),
    "palette.png": lambda mask: indexed(mask, VOC),
    "optimised.png": optimised,
    "white.gif": lambda mask: paint(mask, 0, 255),
    "dark red.png": lambda mask: paint(mask, [0] * 3, [90, 0, 0]),
    "opaque.png": lambda mask: paint(mask, [0, 0, 0, 255], [255] * 4),
    "black on clear.png": lambda mask: paint(mask, [0] * 4, [0, 0, 0, 255]),
    "white on clear.png": lambda mask: paint(mask, [0] * 4, [255] * 4),
    "translucent.png": lambda mask: paint(mask, [0] * 4, [0, 0, 255, 70]),
    "cut out.png": lambda mask: np.dstack([PHOTO * mask[..., None], paint(mask, 0, 255)]),
    "soft.png": lambda mask: soft(paint(mask, 0, 255)),
    "soft dark.png": lambda mask: soft(paint(mask, 0, 90)),
    "soft float.tif": lambda mask: soft(paint(mask, 0, 1, np.float32)),
    "soft translucent.png": lambda mask: soft(paint(mask, [255, 0, 0, 0], [255, 0, 0, 100])),
    "lossy.jpg": lambda mask: paint(mask, 0, 255),
    "lossy.webp": lambda mask: paint(mask, 0, 255),
    "lossy dark.jpg": lambda mask: paint(mask, 0, 128),
    "lossy video levels.jpg": lambda mask: paint(mask, 16, 235),
    "lossy red.jpg": lambda mask: paint(mask, [0] * 3, [128, 0, 0]),
}


def save(path, image, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(image, np.ndarray) and image.ndim == 3 and image.dtype == np.uint16:
        cv2.imwrite(str(path), image)
    else:
        options |= {"quality": 90} if path.suffix in (".jpg", ".webp") else {}
        (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(path, **options)
    return path


def read_set(paths, *values):
    raws = {path: read_raw(path) for path in paths}
    encoding = infer_encoding({path: value_histogram(raw) for path, raw in raws.items()}, MaskValues(*values))
    return [(labels == SHADOW, labels == VOID) for labels in map(encoding.decode, raws.values())]


def assert_equal_but_for_blur(found, expected, form):
    """Blur and compression may move an outline by a pixel, and so swallow a speck."""
    if form.startswith(("soft", "lossy")):
        is_outline = cv2.morphologyEx(expected.astype(np.uint8), cv2.MORPH_GRADIENT, np.ones((3, 3))) > 0
        found, expected = found[~is_outline], expected[~is_outline]
    np.testing.assert_array_equal(found, expected, form)


@pytest.mark.parametrize("form", FORMS)
def test_a_set_in_one_form_reads_back_equal(tmp_path, form):
    masks = [mask for name, mask in SHAPES.items() if name != "speck" or not form.startswith(("soft", "lossy"))]
    paths = [save(tmp_path / f"{number} {form}", FORMS[form](mask)) for number, mask in enumerate(masks)]
    for (found, ignored), mask in zip(read_set(paths), masks, strict=True):
        assert_equal_but_for_blur(found, mask, form)
        assert not ignored.any()


@settings(max_examples=250)
@given(st.lists(st.tuples(st.sampled_from(list(SHAPES)), st.integers(0, 1)), min_size=1, max_size=4), st.data())
def test_any_set_in_any_forms_reads_back_equal_or_is_refused(files, data):
    forms = [data.draw(st.sampled_from(list(FORMS))) for _ in range(2)]
    # A blank file alone says nothing of its form: black may be an empty mask, or a full one in black paint.
    files = [*files, *(("scene", which) for which in {which for _, which in files})]
    with tempfile.TemporaryDirectory() as folder:
        paths = [
            save(Path(folder, f"{number} {forms[which]}"), FORMS[forms[which]](SHAPES[shape]))
            for number, (shape, which) in enumerate(files)
        ]
        try:
            found = read_set(paths)
        except UserError as error:
            assert "`shadow_value=`" in str(error)
            return
    for (mask, _), (shape, which) in zip(found, files, strict=True):
        assert_equal_but_for_blur(mask, SHAPES[shape], forms[which])


CLASSES = np.where(COLUMNS < 20, 2, MASK).astype(np.uint8)


@pytest.mark.parametrize(
    ("write", "values"),
    [
        (lambda classes: classes, ["0", "1", "2"]),
        (lambda classes: indexed(classes, VOC), ["0", "1", "2"]),
        (lambda classes: indexed(np.uint8([0, 1, 255])[classes], VOC), ["0", "1", "255"]),
        (lambda classes: indexed(classes, VOC).convert("RGB"), ["0", "#800000", "#008000"]),
        (lambda classes: np.uint8([0, 255, 128])[classes], ["0", "255", "128"]),
        (lambda classes: np.uint8([0, 1, 255])[classes], ["0", "1", "255"]),
        (lambda classes: np.uint16([0, 1000, 1001])[classes], ["0", "1000", "1001"]),
        (
            lambda classes: np.uint8([[0] * 4, [255, 0, 0, 255], [0, 0, 255, 255]])[classes],
            ["transparent", "#ff0000", "#0000ff"],
        ),
    ],
)
def test_classes_in_different_files_are_listed_as_the_options_take_them(tmp_path, write, values):
    sets = [CLASSES * (CLASSES == 1), CLASSES * (CLASSES == 2)]
    paths = [save(tmp_path / f"{number}.png", write(classes)) for number, classes in enumerate(sets)]
    with pytest.raises(UserError, match="`shadow_value=`") as raised:
        read_set(paths)
    assert set(re.search(r"\(values (.*?)\)", str(raised.value))[1].split(", ")) == set(values)
    for options in ((values[1],), (None, values[2]), (values[1], values[2])):
        for (mask, ignored), classes in zip(read_set(paths, *options), sets, strict=True):
            np.testing.assert_array_equal(mask, classes == 1)
            np.testing.assert_array_equal(ignored, (classes == 2) & (len(options) == 2))
    np.testing.assert_array_equal(read_set(paths, ",".join(values[1:]))[1][0], CLASSES == 2)
    with pytest.raises(UserError, match="no mask holds `shadow_value=77`"):
        read_set(paths, "77")


def test_a_map_of_many_classes_is_exact_and_a_wide_penumbra_is_none(tmp_path):
    classes = np.random.default_rng(0).permutation(192).astype(np.uint8).reshape(12, 16).repeat(8, 0).repeat(8, 1)
    np.testing.assert_array_equal(read_mask(save(tmp_path / "a.png", classes), "37"), classes == 37)
    stripes = (COLUMNS // 6).astype(np.uint8)
    np.testing.assert_array_equal(read_mask(save(tmp_path / "c.png", stripes), "7"), stripes == 7)
    ramp = np.tile(np.linspace(-60, 315, 1500).clip(0, 255).astype(np.uint8), (40, 1))
    np.testing.assert_array_equal(read_mask(save(tmp_path / "b.png", ramp)), ramp > 125)


def test_a_value_names_a_lossy_paint_and_a_photo_is_no_mask(tmp_path):
    inverted = save(tmp_path / "a.jpg", paint(MASK, 255, 0))
    assert_equal_but_for_blur(read_mask(inverted, "0"), MASK, "lossy")
    with pytest.raises(UserError, match="looks like a photo"):
        read_mask(save(tmp_path / "b.jpg", PHOTO))


@pytest.mark.parametrize("value", ["128", "255", "0", "1", "#00ff00", "-1", "transparent"])
def test_unlabelled_pixels_are_written_so_that_they_read_back(tmp_path, value):
    encoding, labels = output_encoding(value), label_map(CLASSES == 1, CLASSES == 2)
    for written in (labels, labels * (labels != SHADOW), labels * 0):
        write_labels(tmp_path / "a.png", written, encoding)
        np.testing.assert_array_equal(read_labels(tmp_path / "a.png", encoding), written)
    write_labels(tmp_path / "a.png", labels, encoding)
    np.testing.assert_array_equal(
        read_set([tmp_path / "a.png"], None, encoding.void_value)[0], [CLASSES == 1, CLASSES == 2]
    )


def test_a_colour_that_a_known_encoding_lacks_is_named(tmp_path):
    with pytest.raises(UserError, match=r"a\.png: holds the colour #ff0000"):
        read_labels(save(tmp_path / "a.png", np.uint8([[0] * 3, [255] * 3, [255, 0, 0]])[CLASSES]))


def test_a_class_in_one_file_of_many_is_noticed_whatever_the_first_few_suggest(tmp_path):
    for number in range(30):
        save(tmp_path / f"images/{number:02}.png", PHOTO)
        save(tmp_path / f"masks/{number:02}.png", CLASSES if number == 29 else MASK.astype(np.uint8))
    with pytest.raises(UserError, match=r"values 0, 1, 2.*29\.png"):
        open_dataset(tmp_path)
    np.testing.assert_array_equal(open_dataset(tmp_path, values=MaskValues("2"))[29].read()[1], CLASSES == 2)


@pytest.fixture
def evaluate(run_cli, tmp_path):
    """The BER of predictions for a mask and an empty one, or else the message."""

    def run(predict, *options, truth=FORMS["white.png"]):
        for name in ("scene", "empty"):
            save(tmp_path / f"truth/{name}.png", truth(SHAPES[name]))
            image = predict(SHAPES[name])
            is_float = isinstance(image, np.ndarray) and image.dtype.kind == "f"
            save(tmp_path / f"pred/{name}.{'tif' if is_float else 'png'}", image.astype("f") if is_float else image)
        outcome = run_cli("evaluate", "--masks", tmp_path / "truth", "--pred", tmp_path / "pred", "--json", *options)
        run.told = outcome.stderr
        return outcome.stderr if outcome.status else json.loads(outcome.stdout)["ber"]

    return run


def scores(mask):
    """Probabilities on the right side of a half. Without any shadow, they stay below 0.003."""
    noise = np.random.default_rng(0).random(mask.shape)
    return np.where(mask, 0.6 + 0.4 * noise, noise * (0.4 if mask.any() else 0.0029))


@pytest.mark.parametrize(
    "predict",
    [
        scores,
        lambda mask: 1.3 * scores(mask) - 0.1,
        lambda mask: 255 * scores(mask),
        lambda mask: 20 * scores(mask) - 10,
        lambda mask: (255 * scores(mask)).round().astype(np.uint8),
        lambda mask: (100 * scores(mask)).round().astype(np.uint8),
        lambda mask: (65535 * scores(mask)).astype(np.uint16),
        lambda mask: (mask * 170 + (COLUMNS > 60) * 85 * mask.any()).astype(np.uint8),  # The votes of three models.
        *(FORMS[form] for form in ("ones.png", "hundred.bmp", "video levels.png", "palette.png", "cut out.png")),
    ],
)
def test_predictions_on_any_scale(evaluate, predict):
    assert evaluate(predict) == 0


def test_predictions_that_are_faint_unclear_or_inverted(evaluate):
    assert evaluate(lambda mask: scores(mask & False)) == 50 and "no pixel is read as shadow" in evaluate.told
    assert "--pred-value" in evaluate(lambda mask: 7 * scores(mask))
    assert evaluate(lambda mask: 7 * scores(mask), "--pred-value", 7) == 0
    assert "NaN" in evaluate(lambda mask: np.where(mask, np.nan, 0))


def test_inverted_predictions_are_pointed_out(evaluate):
    assert evaluate(lambda mask: paint(mask, 255, 0)) == 100 and "inverted" in evaluate.told
    assert evaluate(lambda mask: paint(mask, 255, 0), "--pred-value", 0) == 0


def test_predicted_classes_are_read_as_the_true_ones(evaluate):
    def classes(mask):
        return np.where(mask, 5, 2 * (COLUMNS < 20)).astype(np.uint8)

    for predict in (classes, FORMS["white.png"], FORMS["ones.png"]):
        assert evaluate(predict, "--shadow-value", 5, truth=classes) == 0
    assert evaluate(lambda mask: classes(mask & False), "--shadow-value", 5, truth=classes) == 50


def test_unlabelled_pixels_are_not_scored(evaluate):
    def truth(mask):
        return np.where(COLUMNS < 20, 255, mask).astype(np.uint8)

    assert evaluate(lambda mask: paint(mask ^ (COLUMNS < 20), 0, 255), "--ignore-value", 255, truth=truth) == 0


@pytest.mark.parametrize(("orientation", "turns"), [(6, 1), (3, 2)])
def test_truth_and_prediction_may_each_ignore_the_rotation(run_cli, tmp_path, orientation, turns):
    (exif := Image.Exif())[0x0112] = orientation
    save(tmp_path / "images/a.jpg", np.rot90(PHOTO, turns), exif=exif)
    for truth, prediction in ((0, turns), (turns, 0), (turns, turns)):
        save(tmp_path / "masks/a.png", np.rot90(MASK, truth))
        save(tmp_path / "pred/a.png", np.rot90(MASK, prediction))
        assert json.loads(run_cli("evaluate", tmp_path, "--pred", tmp_path / "pred", "--json").stdout)["ber"] == 0
    for folder in ("masks", "pred"):
        save(tmp_path / folder / "a.png", ~MASK)
    assert "look inverted" in run_cli("evaluate", tmp_path, "--pred", tmp_path / "pred").stderr
