"""Tiles, rasters, batches and videos. Most tests stand a plain rule in for the network, so that the answer is known."""

import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

from jshadow.batching import Batcher
from jshadow.data.sample import generate_scene
from jshadow.detection import Detector, predictors
from jshadow.detection.masking import Masking
from jshadow.detection.specks import without_specks
from jshadow.detection.steadying import steady
from jshadow.detection.tiles import default_tile, predict_strips, with_margins
from jshadow.io.images import write_png
from jshadow.metrics import count_pixels

PLACE = {"crs": "EPSG:32633", "transform": rasterio.Affine(0.1, 0, 500_000, 0, -0.1, 4_000_000)}


def darkness(photo):
    return 1 - photo[..., 1] / np.float32(255)


@given(st.integers(1, 90), st.integers(1, 90), st.integers(4, 40), st.integers(0, 50))
def test_tiles_blend_to_the_whole_and_margins_change_nothing(height, width, tile, margin):
    photo = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
    strips = list(predict_strips(darkness, lambda top, bottom: (photo[top:bottom], None), photo.shape, tile, 1))
    np.testing.assert_allclose(whole := np.concatenate(strips), darkness(photo), atol=1e-5)
    assert max(map(len, strips)) <= tile
    masking = Masking(0.995, margin // 2, margin - margin // 2)
    parts = [masking.levels(rows)[own] for rows, own in with_margins(strips, masking.margin)]
    np.testing.assert_array_equal(np.concatenate(parts), masking.levels(whole))


def test_only_panoramas_are_tiled_unasked():
    assert [default_tile(shape) for shape in [(3000, 4000), (1080, 2520), (10, 300)]] == [None] * 3
    assert default_tile((1000, 6000)) == default_tile((6000, 1000)) == 1500


@pytest.mark.slow
def test_a_mosaic_is_found_in_tiles(run_cli, tmp_path):
    photo, truth, _ = generate_scene(0)
    write_png(tmp_path / "in/mosaic.png", np.tile(photo, (2, 3, 1)))
    assert run_cli("detect", tmp_path / "in", "--out", tmp_path / "out", "--tile", 256).status == 0
    mask = np.asarray(Image.open(tmp_path / "out/mosaic.png")) > 0
    assert count_pixels(np.tile(truth, (2, 3)), mask).scores()["ber"] < 4


def test_photos_of_any_shape_share_one_program(detector):
    detector(generate_scene(0)[0])
    programs = predictors.forward._cache_size()
    for shape in [(200, 100), (90, 210), (33, 33)]:
        assert detector(generate_scene(0, shape)[0]).shape == shape
    assert predictors.forward._cache_size() == programs


@pytest.mark.slow
def test_two_devices_give_each_photo_its_own_mask(detector, tmp_path):
    for seed in range(5):
        write_png(tmp_path / f"in/{seed}.png", generate_scene(seed, (100 + 20 * seed, 150))[0])
    command = [sys.executable, "-c", "from jshadow.cli import main; main()", "detect", "in", "--out", "out"]
    run = subprocess.run(
        command,
        cwd=tmp_path,
        env=os.environ | {"JAX_NUM_CPU_DEVICES": "2", "JAX_PLATFORMS": "cpu"},
        capture_output=True,
        text=True,
    )
    assert "2 × CPU" in run.stderr
    for path in (tmp_path / "in").iterdir():
        assert np.mean((np.asarray(Image.open(tmp_path / "out" / path.name)) > 0) != detector(path)) < 0.002


@pytest.mark.parametrize("kind", ["alpha", "no-data value", "12 bits, blue first", "floats"])
def test_a_geotiff_keeps_its_place_and_its_missing_data(kind, run_cli, predict_with, tmp_path):
    predict_with(darkness)
    photo = generate_scene(0, (300, 200))[0].clip(1, 254)
    photo[:150] //= 2  # Its windows differ in their brightest sample.
    photo[-1, -1], valid = 255, np.add(*np.indices(photo.shape[:2])) > 150
    planes, options = np.moveaxis(photo, 2, 0) * valid, {"nodata": 0}
    if kind == "alpha":
        planes, options = (
            np.vstack([planes, 255 * valid[None]]).astype(np.uint8),
            {"photometric": "RGB", "alpha": "YES"},
        )
    elif kind == "floats":
        planes, options = np.where(valid, planes / np.float32(255), np.nan), {}
    elif kind != "no-data value":
        planes = np.where(valid, np.round(planes[[2, 0, 1]] * (4095 / 255)), 65535).astype(np.uint16)
        options = {"nodata": 65535}
    source = tmp_path / "in/a b!?.tif"
    source.parent.mkdir()
    with rasterio.open(source, "w", "GTiff", 200, 300, len(planes), dtype=planes.dtype, **PLACE, **options) as file:
        if kind.endswith("blue first"):
            file.colorinterp = [rasterio.enums.ColorInterp[name] for name in ("blue", "red", "green")]
        file.write(planes)
    out = tmp_path / "out"
    outcome = run_cli(
        "detect", source, "--out", out, "--tile", 64, "--probabilities", "--overlays", "--threshold", 0.7003
    )
    assert outcome.status == 0, outcome.stderr
    for folder in ("overlays", "probabilities", "."):
        with rasterio.open(out / folder / source.name) as file:
            assert (file.crs, file.transform) == (PLACE["crs"], PLACE["transform"])
            np.testing.assert_array_equal(file.dataset_mask() > 0, valid)
            written = file.read(1)
    np.testing.assert_array_equal(written, 255 * (valid & (darkness(photo) > 0.7003)))
    write_png(tmp_path / "truth/a b!?.png", written)
    outcome = run_cli("evaluate", "--masks", tmp_path / "truth", "--pred", out, "--json")
    assert json.loads(outcome.stdout)["iou"] == 100 and "several pictures" not in outcome.stderr

    source.write_bytes(source.read_bytes()[:-20_000])
    before = (out / source.name).read_bytes()
    assert run_cli("detect", source, "--out", out).status == 2 and (out / source.name).read_bytes() == before


def test_a_geotiff_that_is_cut_short_on_closing_is_an_error(tmp_path):
    resource = pytest.importorskip("resource")
    noise = np.random.default_rng(0).integers(0, 256, (1, 100, 100), np.uint8)
    with rasterio.open(source := tmp_path / "a.tif", "w", "GTiff", 100, 100, 1, dtype="uint8", **PLACE) as file:
        file.write(noise)
    script = f"""
import pathlib, resource, jshadow.io.geotiff as geotiff
with geotiff.open_raster(pathlib.Path({str(source)!r})) as raster, raster.twin(raster.path.with_stem("b")) as write:
    write(0, raster.read_rows(0, 100)[0][..., 0], None)
    resource.setrlimit({resource.RLIMIT_FSIZE}, (2000, 2000))
"""
    assert (
        b"does not hold what was written" in subprocess.run([sys.executable, "-c", script], capture_output=True).stderr
    )


def test_growing_and_feathering_follow_the_distance_from_the_shadow(run_cli, predict_with, tmp_path):
    predict_with(darkness)
    shadow = generate_scene(0)[1]
    write_png(photo := tmp_path / "in/a.png", np.where(shadow, 100, 200).astype(np.uint8))
    assert run_cli("detect", photo, "--out", tmp_path / "out", "--grow", 3, "--feather", 4).status == 0
    expected = np.interp(ndimage.distance_transform_edt(~shadow), (3, 8), (255, 0))
    np.testing.assert_allclose(Image.open(tmp_path / "out/a.png"), expected, atol=0.51)
    assert not Detector()(photo, threshold=0.7).any()
    assert "between 0 and 1" in run_cli("detect", photo, "--out", tmp_path / "out", "--threshold", 50).stderr


def test_specks_and_pinholes_go_and_thin_shadows_stay():
    clean = np.full((480, 640), 0.1, np.float32)
    clean[100:200, 100:200] = clean[300, 100:200] = 0.9
    noisy = clean.copy()
    noisy[10:13, 10:13], noisy[150:153, 150:153] = 0.9, 0.1
    np.testing.assert_allclose(without_specks(noisy), clean, atol=1e-6)


def test_threads_share_batches_and_each_gets_its_own_row_or_error():
    lengths = []

    def run(items):
        lengths.append(len(items))
        time.sleep(0.02)
        if items[0].shape == (3,):
            raise MemoryError
        return -np.stack([*items, items[-1]])

    batcher = Batcher(run, 4)
    with ThreadPoolExecutor(12) as pool:
        futures = [pool.submit(batcher, np.full(1 + number % 3, number)) for number in range(36)]
    for number, future in enumerate(futures):
        assert isinstance(future.exception(), MemoryError) if number % 3 == 2 else (future.result() == -number).all()
    assert sum(lengths) == 36 and 1 < max(lengths) <= 4


def test_steadying_stills_a_panning_scene_and_leaves_no_trail():
    random = np.random.default_rng(0)
    ground = cv2.GaussianBlur(random.normal(170, 60, (120, 200)), (0, 0), 1.5)
    rows, columns = np.indices((120, 160))
    memory, raw, steadied = None, [], []
    for number in range(24):
        moving = np.hypot(rows - 85, columns - 20 - 5 * number) < 18
        grey = ground[:, number : number + 160] * np.where(moving, 0.75, 1) + random.normal(0, 3, moving.shape)
        doubtful = (rows < 40) * (0.55 + cv2.resize(random.normal(0, 0.08, (6, 8)), (160, 120)))
        probability = np.maximum(0.98 * moving, doubtful).astype(np.float32)
        memory = steady(memory, np.dstack([grey.clip(0, 255).astype(np.uint8)] * 3), probability, 0.5)
        np.testing.assert_array_equal(memory.shown[50:] > 0.5, moving[50:])
        raw.append(probability[:35] > 0.5)
        steadied.append(memory.shown[:35] > 0.5)

    def flips(masks):
        return np.mean(np.array(masks)[1:, :, :-1] != np.array(masks)[:-1, :, 1:])

    assert flips(steadied) < flips(raw) / 5
