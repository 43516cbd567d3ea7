"""Hostile and damaged files end in a message that names them, soon and in little memory."""

import base64
import io
import json
import random
import re
import subprocess
import sys
import time
import tracemalloc
from contextlib import suppress

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as rle

from jshadow.datasets.api import open_dataset
from jshadow.datasets.boxes import read_boxes
from jshadow.errors import UserError
from jshadow.io.geotiff import is_georeferenced
from jshadow.io.images import read_photo, write_png
from jshadow.io.video import read_frames

PHOTO = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)
MASK = np.indices((48, 64)).sum(axis=0) < 40


def saved(pixels, kind="PNG"):
    file = io.BytesIO()
    np.save(file, pixels) if kind == "npy" else Image.fromarray(pixels).save(file, kind)
    return file.getvalue()


def labelme(*shapes, width=64, height=48):
    shapes = [{"label": "shadow", "group_id": None, **shape} for shape in shapes]
    return json.dumps({"imageWidth": width, "imageHeight": height, "shapes": shapes})


def bitmap(pixels):
    return {"shape_type": "mask", "points": [[0, 0], [9, 9]], "mask": base64.b64encode(saved(pixels)).decode()}


def write(folder, files):
    write_png(folder / "images/a.png", PHOTO)
    (folder / "export").mkdir(exist_ok=True)
    for name, content in files.items():
        (folder / "export" / name).write_bytes(content.encode() if isinstance(content, str) else content)


def as_masks(folder):
    return open_dataset(None, folder / "images", folder / "export")


def aliases(form):
    levels = [f"a{level + 1}: &a{level + 1} {form % ', '.join([f'*a{level}'] * 9)}" for level in range(30)]
    return "\n".join(["a0: &a0 {k: v}", *levels, "names: [*a30]"])


YOLO = {"a.txt": "0 .1 .1 .9 .1 .9 .9"}
ZIGZAG = [[4000 * (corner % 2), corner / 2] for corner in range(6000)]
HOSTILE = {
    "a.json, read as JSON: is nested too deeply": lambda: {"a.json": "[" * 10**6},
    "data.yaml: is nested too deeply": lambda: YOLO | {"data.yaml": "names:\n " + "- " * 10**4},
    "data.yaml: expected a list": lambda: YOLO | {"data.yaml": aliases("[%s]")},
    "set.yaml: expected a list": lambda: YOLO | {"set.yaml": aliases("{<<: [%s]}")},
    "up to 100,000 classes": lambda: YOLO | {"data.yaml": "nc: 99999999999"},
    "limit of 1 MB": lambda: YOLO | {"data.yaml": "#" * 2 * 10**6},
    "is not finite": lambda: {"a.json": labelme().replace("64", "1e999")},
    "limit of 150 megapixels": lambda: {"a.json": labelme(width=10**5, height=10**5)},
    "larger than its photo": lambda: {"a.json": labelme(bitmap(np.zeros((6000, 6000), bool)))},
    "holds no pixel": lambda: {"a.npy": saved(np.zeros((0, 0)), "npy")},
    "a.npy: not a readable image": lambda: {"a.npy": b""},
    "limit of 5,000,000 pixels": lambda: {"a.json": labelme({"points": ZIGZAG}, width=4000, height=3000)},
}


@pytest.mark.parametrize("cause", HOSTILE)
def test_input_past_a_limit_is_refused_quickly(tmp_path, cause):
    write(tmp_path, HOSTILE[cause]())
    start = time.process_time()
    with pytest.raises(UserError, match=cause):
        as_masks(tmp_path)
    assert time.process_time() - start < 2


def test_memory_does_not_grow_with_the_number_of_polygons(tmp_path):
    squares = [{"shape_type": "rectangle", "points": [[30 * n, 20 * n], [30 * n + 9, 20 * n + 9]]} for n in range(100)]
    angles = np.linspace(0, 2 * np.pi, 6000)
    disc = {"points": (np.c_[np.cos(angles), np.sin(angles)] * 100 + (3500, 200)).tolist()}
    write(tmp_path, {"a.json": labelme(*squares, disc, width=4000, height=3000)})
    (example,) = as_masks(tmp_path)
    tracemalloc.start()
    labels, peak = example.as_drawn(), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * labels.size and labels.sum() == pytest.approx(100 * 81 + np.pi * 100**2, rel=0.002)


def coco():
    runs = {"size": [48, 64], "counts": rle.encode(np.asfortranarray(MASK))["counts"].decode()}
    outlines = [[[1, 1, 30, 1, 30, 30]], runs, {"size": [48, 64], "counts": [3000, 72]}]
    shapes = [{"image_id": 1, "category_id": 1, "bbox": [1, 2, 3, 4], "segmentation": each} for each in outlines]
    image = {"id": 1, "file_name": "a.png", "width": 64, "height": 48}
    return json.dumps({"images": [image], "categories": [{"id": 1, "name": "shadow"}], "annotations": shapes})


TASK = {"id": 3, "data": {"image": "a.png"}, "annotations": [{"result": [{"from_name": "tag"}]}]}
BOX = 'label="a" xtl="1" ytl="2" xbr="9" ybr="9" rotation="5"'
SAMPLES = {  # The first file is the one that is damaged.
    "COCO": {"a.json": coco()},
    "LabelMe": {"a.json": labelme({"shape_type": "circle", "points": [[9, 9], [9, 5]]}, bitmap(MASK))},
    "Label Studio": {"a.json": json.dumps([TASK]), "task-3-annotation-1-by-1-tag-shadow-0.png": saved(MASK)},
    "CVAT": {
        "a.xml": '<annotations><image name="a.png" width="64" height="48"><polygon label="a" points="1,1;9,1;9,9"/>'
        "</image></annotations>"
    },
    "CVAT's tracks": {"a.xml": f'<annotations><track label="a"><box frame="0" {BOX}/></track></annotations>'},
    "PASCAL": {
        "a.xml": "<annotation><size><width>64</width><height>48</height></size><object><name>a</name><bndbox>"
        "<xmin>1</xmin><ymin>1</ymin><xmax>9</xmax><ymax>9</ymax></bndbox></object></annotation>"
    },
    "PASCAL's text": {"a.txt": 'Image size : 64 x 48\nBounding box for object 1 "PASa" (X) : (1, 1) - (9, 9)'},
    "YOLO": {"a.txt": "0 .1 .1 .9 .1 .9 .9 .1 .9\n0 .2 .2 .5 .2 .5 .5 .2 .5", "classes.txt": "shadow"},
    "YOLO's declaration": {"data.yaml": "nc: 1\nnames:\n  0: shadow\nflip_idx: [1, 3]"} | YOLO,
    "MOT": {"gt.txt": "1,1,5,5,9,9,1,1,1\n1,2,5,5,9,9,0,2,1"},
    "VOT": {"groundtruth.txt": "5,5,20,5,20,20,5,20"},
    "NumPy": {"a.npy": saved(MASK.astype(np.int16), "npy")},
    "TIFF": {"a.tif": saved(MASK * np.uint8(255), "TIFF")},
    "JPEG 2000": {"a.jp2": saved(MASK * np.uint8(255), "JPEG2000")},
}
ODD = [b"", b"null", b"[]", b"{}", b'""', b"-1", b"0", b"1e999", b"NaN", b"1e30", b"9" * 30, b"true", b"[[1]]", b"\xff"]


def damaged(content, generator):
    words = re.split(rb'("[^"]*"|\[[^][]*\]|[\w.]+)' if generator.random() < 0.5 else rb"([\w.]+)", content)
    if generator.random() < 0.75:
        words[generator.randrange(1, len(words), 2)] = generator.choice([*ODD, generator.choice(words)])
        return b"".join(words)
    place = generator.randrange(min(len(content), 400))
    return content[:place] + generator.randbytes(1) + content[place + 1 :] * generator.randrange(2)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", SAMPLES)
def test_a_damaged_file_is_read_or_named(tmp_path, name, rounds=120):
    write(tmp_path, SAMPLES[name])
    path = tmp_path / "export" / next(iter(SAMPLES[name]))
    source = path.parent if name.startswith("YOLO") else path
    content, generator, whole = path.read_bytes(), random.Random(name), 0
    for attempt in [content, *(damaged(content, generator) for _ in range(rounds))]:
        path.write_bytes(attempt)
        with suppress(UserError):
            assert as_masks(tmp_path)[0].labels().shape == (48, 64)
            whole += attempt is content
        with suppress(UserError):
            assert np.isfinite(np.vstack(read_boxes(source, ["a.png"], sizes=[(64, 48)])[0])).all()
            whole += attempt is content
    assert whole


LIBRARIES = ["av", "rasterio", "pi_heif", "imagecodecs", "pycocotools"]


@pytest.mark.slow
def test_jpeg_and_png_need_no_library_of_another_format(tmp_path):
    write(tmp_path, {"a.png": saved(MASK)})
    Image.fromarray(PHOTO).save((tmp_path / "images/a.png").rename(tmp_path / "images/a.jpg"))
    script = f"""
import sys, pathlib
sys.modules.update(dict.fromkeys({LIBRARIES}))
import jshadow.cli, jshadow.detection, jshadow.recovery, jshadow.training, jshadow.throughput.suite
from jshadow.datasets.api import open_dataset
open_dataset(None, pathlib.Path("images"), pathlib.Path("export"))[0].load()
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_a_missing_library_is_named(tmp_path, monkeypatch):
    write(tmp_path, YOLO)
    contents = {"a.heic": b"\0\0\0\x18ftypheic", "a.jp2": saved(PHOTO, "JPEG2000"), "a.tif": b"", "a.mp4": b""}
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    for module in [*LIBRARIES, "pycocotools.mask"]:
        monkeypatch.setitem(sys.modules, module, None)
    for package, read in {
        "av": lambda: next(read_frames(tmp_path / "a.mp4")),
        "rasterio": lambda: is_georeferenced(tmp_path / "a.tif"),
        "pi-heif": lambda: read_photo(tmp_path / "a.heic"),
        "imagecodecs": lambda: read_photo(tmp_path / "a.jp2"),
        "pycocotools": lambda: as_masks(tmp_path),
    }.items():
        with pytest.raises(UserError, match=f"pip install {package}"):
            read()
