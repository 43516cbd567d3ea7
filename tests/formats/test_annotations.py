"""Masks from and to annotation tools, against pycocotools."""

import base64
import io
import json

import numpy as np
import pytest
import rasterio
from PIL import Image
from pycocotools import mask as rle
from pycocotools.coco import COCO

from jshadow.data.sample import generate_scene
from jshadow.datasets.api import open_dataset
from jshadow.errors import UserError
from jshadow.formats.masks import MaskValues
from jshadow.io.images import write_png
from jshadow.labels import SHADOW, VOID, label_map
from jshadow.recovery.plan import Plan, Revision

PHOTO = generate_scene(0, (48, 64))[0]
ROWS, COLUMNS = np.indices((48, 64))
BOX = (ROWS >= 12) & (ROWS < 36) & (COLUMNS >= 8) & (COLUMNS < 24)
CORNERS = [8, 12, 24, 12, 24, 36, 8, 36]
CAR = [40, 0, 60, 0, 60, 10, 40, 10]


def coco(segmentation=(CORNERS,), labels=("Shadow", "car")):
    annotations = [{"segmentation": segmentation, "category_id": 4}, {"segmentation": [CAR], "category_id": 9}]
    return {
        "images": [{"id": 71, "file_name": "a.png", "width": 64, "height": 48, "note": "mine"}],
        "categories": [{"id": number, "name": name} for number, name in zip((4, 9), labels, strict=True)],
        "annotations": [{"id": 20 + number, "image_id": 71, **each} for number, each in enumerate(annotations)],
    }


def labelme(kind, points, **more):
    shape = {"label": "dark", "shape_type": kind, "points": np.reshape(points, (-1, 2)).tolist(), **more}
    return {"imageHeight": 48, "imageWidth": 64, "shapes": [shape]}


def png(mask):
    Image.fromarray(mask * np.uint8(255)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def plain_runs(mask):
    bounds = np.flatnonzero(np.diff(mask.ravel("F"), prepend=False, append=~mask[-1, -1]))
    return {"size": [48, 64], "counts": np.diff(bounds, prepend=0).tolist()}


@pytest.fixture
def dataset(tmp_path):
    def open_with(files, source="export", *values):
        write_png(tmp_path / "images/a.png", PHOTO)
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
            text = content if isinstance(content, str | bytes) else json.dumps(content)
            (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return open_dataset(None, tmp_path / "images", tmp_path / source, MaskValues(*values))

    return open_with


TASKS = [{"id": 3, "data": {"image": "/data/upload/1/0a1b2c3d-a.png"}, "annotations": [{"id": 5}]}]
BRUSH = "export/task-3-annotation-5-by-me-you@example.org-tag-cast-shadow-0.png"
CVAT = (
    '<annotations><image name="a.png" width="64" height="48"><polyline label="lane" points="0,0;9,9"/>'
    '<polygon label="shadow" points="8,12;24,12;24,36;8,36"/></image></annotations>'
)
YOLO = " ".join(map(str, (np.reshape(CORNERS, (4, 2)) / (64, 48)).ravel()))


@pytest.mark.parametrize(
    ("files", "source"),
    [
        ({"coco.json": coco()}, "coco.json"),
        (
            {
                "export/coco.json": coco(
                    {"size": [48, 64], "counts": rle.encode(np.asfortranarray(BOX))["counts"].decode()}
                )
            },
            "export",
        ),
        ({"images/_annotations.coco.json": coco(plain_runs(BOX))}, "images"),
        ({"export/a.json": labelme("polygon", CORNERS)}, "export"),
        ({"images/a.json": labelme("rectangle", [24, 36, 8, 12])}, "images"),
        (
            {"export/a.json": labelme("mask", [8, 12, 23, 35], mask=base64.b64encode(png(BOX[12:, 8:])).decode())},
            "export",
        ),
        ({"export/a.txt": f"\ufeff1 {YOLO}\r\n0 .7 .1 .9 .1 .9 .3\r\n", "data.yaml": "names: [car, shadow]"}, "export"),
        ({BRUSH: png(BOX), "export/project.json": TASKS}, "export"),
        ({"export/a.json": labelme("oriented_rectangle", CORNERS)}, "export"),
        ({"a.xml": CVAT}, "a.xml"),
        ({"export/a.txt": f"1 {YOLO} 0.9 7", "obj.names": "car\nshadow\n"}, "export"),
        ({"export/a.txt": f"0 {YOLO} 0.9", "set.yml": "nc: 1", "compose.yaml": "a: !ref [b"}, "export"),
        ({"export/a.npy": npy(BOX.astype(np.int64))}, "export"),
        ({"export/a.npy": npy(BOX[None])}, "export"),
    ],
)
def test_every_export_gives_the_same_mask_as_truth_and_as_prediction(dataset, run_cli, tmp_path, files, source):
    (example,) = dataset(files, source)
    np.testing.assert_array_equal(example.read()[1], BOX)
    write_png(tmp_path / "masks/a.png", BOX * np.uint8(255))
    for truth, prediction in ((source, "masks"), ("masks", source)):
        options = ("--masks", tmp_path / truth, "--pred", tmp_path / prediction, "--json")
        assert json.loads(run_cli("evaluate", tmp_path, *options).stdout)["ber"] == 0


def test_labels_are_chosen_and_ignored_by_name(dataset):
    files = {"coco.json": coco(labels=("shade", "car"))}
    with pytest.raises(UserError, match=r"values car, shade\).*shadow_value"):
        dataset(files, "coco.json")
    labels = dataset(files, "coco.json", None, "car")[0].labels()
    assert ((labels == SHADOW) == BOX).all() and np.sum(labels == VOID) == 200
    with pytest.raises(UserError, match="no shape has `shadow_value=cloud`"):
        dataset(files, "coco.json", "cloud")


@pytest.mark.parametrize(
    ("files", "source", "cause"),
    [
        ({"a.xml": "<annotations><image/></annotations>"}, "a.xml", "CVAT's XML"),
        ({"export/a.xml": "<annotation/>"}, "export", "PASCAL VOC"),
        ({"a.json": TASKS}, "a.json", "Label Studio's JSON"),
        ({BRUSH: png(BOX)}, "export", "Export the project as JSON too"),
        ({"a.json": [{"image_id": 1}]}, "a.json", "COCO results"),
        ({"a.json": coco([])}, "a.json", "a box but no outline"),
        ({"a.json": coco([[0, 0, 1e12, 0, 5, 5]])}, "a.json", "far outside"),
        ({"a.json": coco({"size": [48, 64], "counts": [5, 5]})}, "a.json", "do not add up"),
        ({"export/a.txt": "0 .5 .5 .2 .2"}, "export", "line 1: a '0' is a box but no outline"),
        ({"export/a.txt": f"0 {YOLO}\n\n0 .5 .5 .2 .2"}, "export", r"a\.txt, line 3: a '0' is a box"),
        ({"export/a.txt": f"2 {YOLO}", "data.yaml": "names: [shadow]"}, "export", "line 1.*class 2"),
        ({"export/a.txt": f"0 {YOLO} 0.9 1"}, "export", "a track's id or a corner"),
        ({"export/a.txt": f"0 {YOLO}", "a.yaml": "nc: 1", "b.yaml": "nc: 2"}, "export", "declare different classes"),
        ({"a.png": png(BOX)}, "a.png", "one image"),
        ({"export/a.npy": npy(np.array([{}]))}, "export", "cannot be read"),
    ],
)
def test_what_is_not_read_is_named(dataset, files, source, cause):
    with pytest.raises(UserError, match=cause):
        dataset(files, source)


@pytest.mark.parametrize(
    ("files", "source"),
    [
        ({"a.json": coco() | {"annotations": coco()["annotations"][1:]}}, "a.json"),
        ({"export/a.txt": f"1 {YOLO}", "data.yaml": "names: {0: shadow, 1: car}"}, "export"),
        ({"export/a.txt": f"1 {YOLO}", "classes.txt": "shadow\ncar"}, "export"),
    ],
)
def test_a_declared_shadow_that_is_never_drawn_is_empty(dataset, files, source):
    assert not dataset(files, source)[0].read()[1].any()


def test_a_declaration_that_leaves_the_shadow_open_is_refused(dataset):
    with pytest.raises(UserError, match=r"values 0, 1\).*shadow_value"):
        dataset({"export/a.txt": f"1 {YOLO}", "data.yaml": "nc: 2"})


def test_roboflows_parent_category_is_no_class(dataset):
    content = coco(labels=("my-project", "shade"))
    content["categories"][1]["supercategory"] = "my-project"
    content["annotations"] = [content["annotations"][0] | {"category_id": 9}]
    np.testing.assert_array_equal(dataset({"a.json": content}, "a.json")[0].read()[1], BOX)


@pytest.mark.parametrize(("control", "is_named"), [("tag", False), ("label", False), ("my-brush", True)])
def test_label_studios_non_shadow_is_no_shadow(dataset, control, is_named):
    tasks = [TASKS[0] | {"annotations": [{"result": [{"from_name": control}] * is_named}]}]
    name = f"export/task-3-annotation-5-by-me@example.org-{control}-{{}}-0.png"
    files = {"export/tasks.json": tasks, name.format("non-shadow"): png(~BOX)}
    assert not dataset(files)[0].read()[1].any()
    np.testing.assert_array_equal(dataset({name.format("shadow"): png(BOX)})[0].read()[1], BOX)


def test_labelmes_background_cuts_a_hole_in_what_was_drawn_before(dataset):
    drawn = [("dark", [0, 0, 64, 48]), ("_background_", [8, 12, 24, 36]), ("dark", [8, 12, 24, 20])]
    shapes = [labelme("rectangle", points, label=label)["shapes"][0] for label, points in drawn]
    shapes += labelme("rectangle", [60, 0, 64, 48], label="__ignore__")["shapes"]
    (example,) = dataset({"export/a.json": labelme("polygon", []) | {"shapes": shapes}})
    np.testing.assert_array_equal(example.labels(), label_map(~BOX | (ROWS < 20), COLUMNS >= 60))


def test_in_ultralytics_layout_a_photo_without_a_file_is_background(dataset, tmp_path, caplog):
    write_png(tmp_path / "set/images/train/a.png", PHOTO)
    write_png(tmp_path / "set/images/val/a.png", PHOTO)
    dataset({"set/labels/train/a.txt": f"0 {YOLO}", "set/shadows.yaml": "names: [shadow, car]"}, "set/labels/train")
    np.testing.assert_array_equal([e.read()[1] for e in open_dataset(tmp_path / "set")], [BOX, BOX & False])
    assert "1 photo(s) have no YOLO file" in caplog.text
    with pytest.raises(UserError, match="has no mask"):
        open_dataset(None, tmp_path / "set/images", (tmp_path / "set/labels").rename(tmp_path / "set/other"))


def test_a_photo_may_have_the_name_of_a_list(dataset, tmp_path):
    write_png(tmp_path / "images/test.png", PHOTO)
    lists = {"labels/classes.txt": "shadow", "labels/train.txt": "images/a.png", "labels/notes.json": {}}
    examples = dataset({"labels/test.txt": f"0 {YOLO}"} | lists, "labels")
    np.testing.assert_array_equal([example.read()[1] for example in examples], [BOX & False, BOX])


def test_an_export_as_prediction_takes_the_truths_label(dataset, run_cli, tmp_path):
    dataset({"a.json": coco(labels=("shade", "car"))}, "a.json", "shade")
    command = ("evaluate", "--masks", tmp_path / "a.json", "--pred", tmp_path / "a.json", "--json")
    assert "Name the shadow's with --shadow-value." in run_cli(*command).stderr
    assert json.loads(run_cli(*command, "--shadow-value", "shade").stdout)["iou"] == 100
    assert json.loads(run_cli(*command, "--shadow-value", "shade", "--pred-value", "car").stdout)["iou"] == 0


def test_a_digest_follows_its_own_photos_shapes_alone(dataset):
    other_car = coco(labels=("Shadow", "lorry"))
    digests = [dataset({"a.json": each}, "a.json")[0].mask_digest() for each in (coco(), other_car, coco([CAR]))]
    assert digests[0] == digests[1] != digests[2]


def by_pycocotools(content):
    api = COCO()
    api.dataset = content
    api.createIndex()
    return {number: api.annToMask(each) > 0 for number, each in api.anns.items()}


@pytest.fixture
def recover(run_cli, tmp_path, monkeypatch):
    """A recovery that moves the mask to the right by 30 pixels, and up by 8."""

    def plan(driver, _):
        def revise(index):
            mask, ignored = (driver.photos.read(index)[1] == label for label in (SHADOW, VOID))
            after = (mask & (ROWS < 20)) | np.roll(mask, (-8, 30), (0, 1))
            return Revision(label_map(mask, ignored), label_map(after, ignored))

        return Plan(revise, lambda index, shape: np.zeros((*shape, 3), np.uint8), [np.array([0])], [{}])

    monkeypatch.setattr("jshadow.recovery.pipeline.make_plan", plan)
    folders = ("--images", tmp_path / "images", "--out", tmp_path / "out", "--method", "paper")
    return lambda source, *options: run_cli("recover", *folders, "--masks", tmp_path / source, *options)


MOVED = (BOX & (ROWS < 20)) | np.roll(BOX, (-8, 30), (0, 1))


@pytest.mark.parametrize(("export", "name"), [("coco", "annotations.json"), ("coco-polygons", "polygons.json")])
def test_coco_comes_back_with_its_other_classes_and_ids(dataset, recover, tmp_path, export, name):
    dataset({"coco.json": (given := coco())}, "coco.json")
    assert recover("coco.json", "--export", export).status == 0
    content = json.loads((tmp_path / "out" / name).read_text())
    assert [content[key] for key in ("images", "categories")] == [given[key] for key in ("images", "categories")]
    assert content["annotations"][1] == given["annotations"][1]
    masks = by_pycocotools(content)
    np.testing.assert_array_equal([masks[20], masks[20] | masks[22]], [BOX & MOVED, MOVED])


@pytest.mark.parametrize("name", ["palette.png", "deep.png", "colour.png", "a.tif", "a.npy"])
def test_a_class_map_comes_back_in_its_own_form(dataset, recover, tmp_path, name):
    classes = np.where(ROWS < 8, 7, 3 * BOX)
    expected = np.where(ROWS < 8, 7, 3 * MOVED)
    encoded = {
        "palette.png": lambda ids: ids.astype(np.uint8),
        "deep.png": lambda ids: np.uint16(ids * 1000),
        "colour.png": lambda ids: np.uint8(ids[..., None] * [30, 10, 0]),
    }.get(name, lambda ids: ids.astype(np.int32))
    path = (tmp_path / "export/a").with_suffix(name[-4:])
    path.parent.mkdir()
    if name == "a.npy":
        np.save(path, encoded(classes))
    else:
        image = Image.fromarray(encoded(classes))
        if name == "palette.png":
            image.putpalette(list(range(255, 0, -1)))
        image.save(path)
    value = {"deep.png": "3000", "colour.png": "#5a1e00"}.get(name, "3")
    dataset({}, "export", value)
    assert recover("export", "--shadow-value", value, "--write-back").status == 0
    load = np.load if name == "a.npy" else Image.open
    written = load(tmp_path / "out/labels" / path.name)
    np.testing.assert_array_equal(np.asarray(written), encoded(expected), strict=True)
    if name == "palette.png":
        assert written.getpalette()[:24] == Image.open(path).getpalette()[:24]


@pytest.mark.parametrize("has_palette", [False, True])
def test_a_geotiff_comes_back_in_its_place(dataset, recover, tmp_path, has_palette):
    place = {"crs": rasterio.CRS.from_epsg(32633), "transform": rasterio.Affine(2, 0, 5e5, 0, -2, 5e6), "nodata": 9}
    (tmp_path / "export").mkdir()
    with rasterio.open(tmp_path / "export/a.tif", "w", "GTiff", 64, 48, 1, dtype="uint8", **place) as file:
        file.write(np.where(ROWS < 8, 7, 3 * BOX), 1)
        if has_palette:
            file.write_colormap(1, {0: (0, 0, 0), 3: (200, 0, 0), 7: (0, 200, 0)})
    dataset({}, "export", "3")
    assert recover("export", "--shadow-value", 3, "--write-back").status == 0
    with rasterio.open(tmp_path / "out/labels/a.tif") as file:
        assert {key: file.meta[key] for key in place} == place
        assert not has_palette or file.colormap(1)[3] == (200, 0, 0, 255)
        np.testing.assert_array_equal(file.read(1), np.where(ROWS < 8, 7, 3 * MOVED))
