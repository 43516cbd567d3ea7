"""Masks on their way out to other tools, read back by pycocotools, OpenCV and GDAL."""

import json
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import rasterio
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image
from pycocotools import mask as rle
from rasterio import features, warp

from jshadow.datasets.api import open_dataset
from jshadow.formats.annotation import Labelled
from jshadow.formats.exports import Exports
from jshadow.formats.masks import MaskValues
from jshadow.formats.painting import stamp
from jshadow.formats.polygons import fill_polygons, trace_pieces
from jshadow.io.images import write_png
from jshadow.io.output_folder import OutputFolder

ROWS, COLUMNS = np.indices((96, 128))
RING = (np.hypot(ROWS - 48, COLUMNS - 40) < 30) & (np.hypot(ROWS - 48, COLUMNS - 44) > 12)
MASK = RING | ((ROWS < 30) & (COLUMNS > 100))
PHOTO = np.where(MASK[..., None], 40, [200] * 3).astype(np.uint8)
PLACE = {"crs": rasterio.CRS.from_epsg(32633), "transform": rasterio.Affine(2, 0, 5e5, 0, -2, 5e6)}


def filled(segmentation, shape=MASK.shape):
    encoded = segmentation if isinstance(segmentation, dict) else rle.merge(rle.frPyObjects(segmentation, *shape))
    return rle.decode(encoded) > 0


def masks_in(path):
    content = json.loads(path.read_text())
    return {
        image["file_name"]: [filled(e["segmentation"]) for e in content["annotations"] if e["image_id"] == image["id"]]
        for image in content["images"]
    }


@settings(max_examples=300)
@given(arrays(bool, st.tuples(st.integers(1, 12), st.integers(1, 12)), fill=st.nothing()), st.booleans())
def test_an_outline_is_exactly_its_piece(mask, is_dense):
    mask = mask | np.roll(mask, 5) if is_dense else mask
    count, pieces = cv2.connectedComponents(mask.astype(np.uint8))
    outlines = list(trace_pieces(mask))
    assert len(outlines) == count - 1
    for number, (outline, area) in enumerate(outlines, 1):
        np.testing.assert_array_equal(filled([outline.ravel().tolist()], mask.shape), pieces == number)
        assert area == np.sum(pieces == number)


def test_polygons_are_filled_as_pycocotools_fills_them():
    for polygon in np.random.default_rng(0).uniform(-20, 140, (200, 8)).tolist():
        stamp(found := np.zeros(MASK.shape, bool), fill_polygons([polygon], MASK.shape), True)
        np.testing.assert_array_equal(found, filled([polygon]))


@pytest.fixture
def detect(run_cli, tmp_path, monkeypatch):
    """Run `detect` on the folder `in`, with a model that takes what is dark for shadow."""

    def probability(photo):
        return np.float32(photo[..., 0] < 128)

    def model(_, __, tile, white):
        def strips(read_rows, shape, _):
            return iter([probability(read_rows(0, shape[0])[0])])

        return SimpleNamespace(probability=probability, strips=strips, tile=tile, white=white)

    monkeypatch.setattr("jshadow.detection.folder.Detector", model)
    write_png(tmp_path / "in/a.png", PHOTO)
    return lambda *options, source="in": run_cli("detect", tmp_path / source, "--out", tmp_path / "out", *options)


def test_coco_has_runs_or_a_polygon_for_each_piece(detect, tmp_path):
    assert detect("--coco", "--export", "coco-polygons").status == 0
    np.testing.assert_array_equal(masks_in(tmp_path / "out/annotations.json")["a.png"], [MASK])
    np.testing.assert_array_equal(masks_in(tmp_path / "out/polygons.json")["a.png"], [MASK & ~RING, RING])


def test_a_yolo_dataset_reads_back_equal(detect, tmp_path):
    Image.fromarray(PHOTO * 0 + 200).save(tmp_path / "in/empty.jpg")
    assert detect("--export", "yolo").status == 0
    examples = open_dataset(tmp_path / "out/yolo-dataset")
    assert [example.photo.name for example in examples] == ["a.png", "empty.jpg"]
    assert len(examples[0].annotation.shapes) == 2
    np.testing.assert_array_equal([example.read()[1] for example in examples], [MASK, MASK & False])


def test_colmaps_masks_are_black_in_shadow_and_lie_as_the_photo_is_stored(detect, tmp_path):
    (exif := Image.Exif())[0x0112] = 6
    Image.fromarray(np.rot90(PHOTO)).save(tmp_path / "in/b.jpg", exif=exif, quality=95)
    assert detect("--export", "colmap").status == 0
    for name, expected in (("a.png.png", MASK), ("b.jpg.png", np.rot90(MASK))):
        np.testing.assert_array_equal(Image.open(tmp_path / "out/colmap-masks" / name), 255 * ~expected)


@pytest.mark.parametrize(("name", "driver"), [("b.tif", "GTiff"), ("b.jp2", "JP2OpenJPEG")])
def test_a_rasters_mask_and_polygons_keep_its_place(detect, tmp_path, name, driver):
    assert "--export geojson needs a georeferenced raster" in detect("--export", "geojson").stderr
    with rasterio.open(tmp_path / "in" / name, "w", driver, 128, 96, 3, dtype="uint16", quality=100, **PLACE) as file:
        file.write(PHOTO.transpose(2, 0, 1) * np.uint16(10))
    assert "leaves out 1 mask(s)" in detect("--export", "geojson", "--white", 2550).stderr
    with rasterio.open(tmp_path / "out/b.tif") as file:
        assert (file.crs, file.transform) == tuple(PLACE.values())
    found = json.loads((tmp_path / "out/geojson-polygons/b.geojson").read_text())["features"]
    rings = [np.array(ring) - ring[0] for each in found for ring in each["geometry"]["coordinates"]]
    assert [cv2.contourArea(np.float32(1e5 * ring), oriented=True) > 0 for ring in rings] == [True, True, False]
    polygons = [warp.transform_geom("EPSG:4326", PLACE["crs"], each["geometry"]) for each in found]
    np.testing.assert_array_equal(features.rasterize(polygons, MASK.shape, transform=PLACE["transform"]), MASK)


def test_a_raster_too_large_to_export_is_refused_first(detect, tmp_path):
    layout = {"dtype": "uint8", "tiled": True, "sparse_ok": True}
    rasterio.open(tmp_path / "in/b.tif", "w", "GTiff", 20_000, 20_000, 1, **layout, **PLACE).close()
    assert "limit of 150 megapixels" in detect("--coco").stderr and not (tmp_path / "out").exists()


def test_exports_follow_the_folders_masks_without_being_asked_again(detect, tmp_path):
    assert detect("--coco", "--export", "colmap").status == 0
    write_png(tmp_path / "in/a.png", 255 - PHOTO)
    write_png(tmp_path / "more/b.png", PHOTO)
    assert detect().status == detect(source="more").status == 0
    np.testing.assert_array_equal([*masks_in(tmp_path / "out/annotations.json").values()], [[~MASK], [MASK]])
    write_png(tmp_path / "out/b.png", RING.astype(np.uint8))
    (tmp_path / "out/a.png").unlink()
    assert detect(source="more").status == 0
    np.testing.assert_array_equal([*masks_in(tmp_path / "out/annotations.json").values()], [[RING]])
    assert [path.name for path in (tmp_path / "out/colmap-masks").iterdir()] == ["b.png.png"]


def test_a_feathered_mask_is_exported_up_to_half_its_cover(detect, tmp_path):
    assert detect("--coco", "--feather", 100).status == 0
    expected = np.asarray(Image.open(tmp_path / "out/a.png")) > 125
    np.testing.assert_array_equal(masks_in(tmp_path / "out/annotations.json")["a.png"], [expected])


def test_an_unknown_export_and_two_photos_with_one_stem_are_refused_first(detect, tmp_path):
    assert (
        "--export takes coco, coco-polygons, yolo, geojson, colmap, and not 'svg'" in detect("--export", "svg").stderr
    )
    Image.fromarray(PHOTO).save(tmp_path / "in/a.jpg")
    assert "two photos with this stem" in detect("--export", "yolo").stderr and not (tmp_path / "out").exists()


def test_several_classes_go_out_under_their_names(tmp_path):
    labels = np.uint8(MASK + 2 * RING)
    exports = Exports(OutputFolder(tmp_path, "test"), ["coco-polygons"], classes={1: "sky", 3: "tyre"})
    exports.write([Labelled("a.png", None, lambda: labels)])
    write_png(tmp_path / "in/a.png", PHOTO)
    for name, expected in (("sky", labels == 1), ("tyre", RING)):
        (example,) = open_dataset(None, tmp_path / "in", tmp_path / "polygons.json", MaskValues(name))
        np.testing.assert_array_equal(example.read()[1], expected)
