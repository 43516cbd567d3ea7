"""The same box, (20, 30, 80, 150) in the second of three frames, as each tool exports it."""

import json

import numpy as np
import pytest
from PIL import Image

from jshadow.errors import UserError
from jshadow.objects import Footage

BOX = [20, 30, 80, 150]


def labelme(*shapes):
    return json.dumps({"imageWidth": 256, "imageHeight": 192, "shapes": [{"label": "cat", **s} for s in shapes]})


def cvat(shape):
    images = (f'<image name="{n}.jpg" width="256" height="192">{shape if n == 2 else ""}</image>' for n in (1, 2, 3))
    return f"<annotations>{''.join(images)}</annotations>"


EMPTY_LABELME = {"1.json": labelme(), "3.json": labelme()}
YOLO = "0.1953125 0.46875 0.234375 0.625"
EXPORTS = {
    "YOLO, with an empty and a missing file": {
        "1.txt": "",
        "2.txt": "\ufeff1 0.1953125 0.46875 0.234375 0.625\r\n0 0.5 0.5 0.1 0.1 0.9\r\n",
        "classes.txt": "dog\ncat\n",
    },
    "YOLO polygons": {"2.txt": "0 0.078125 0.15625 0.3125 0.5 0.2 0.78125", "data.yaml": "names: [cat]"},
    "YOLO, tracked": {"2.txt": f"0 {YOLO} 0.9 1", "obj.names": "cat"},
    "YOLO, tracked after a while": {"2.txt": f"0 {YOLO} 0.9 12\n1 {YOLO} 0.8", "obj.names": "cat\ndog"},
    "YOLO, with labelled keypoints": {"2.txt": f"0 {YOLO} .2 .4 2 0 0 0 .1 .5 1", "classes.txt": "cat"},
    "YOLO, with declared keypoints": {
        "2.txt": f"0 {YOLO} .2 .4 .1 .5",
        "pose.yaml": "names: [cat]\nkpt_shape: [2, 2]",
    },
    "CVAT, beside a line": {
        "all.xml": cvat('<polyline label="lane"/><box label="cat" xtl="20" ytl="30" xbr="80" ybr="150"/>')
    },
    "LabelMe, drawn from the bottom": {
        **EMPTY_LABELME,
        "2.json": labelme({"shape_type": "rectangle", "points": [[80, 150], [20, 30]]}),
    },
    "LabelMe, in two parts": {
        **EMPTY_LABELME,
        "2.json": labelme(
            {"group_id": 0, "points": [[20, 30], [50, 40], [30, 60]]},
            {"group_id": 0, "shape_type": "circle", "points": [[70, 140], [70, 150]]},
        ),
    },
    "MOT, with an ignored box": {
        "gt/gt.txt": "2,1,21,31,60,120,1,2,1.0\n3,2,5,5,9,9,0,1,1.0\n",
        "gt/labels.txt": "dog\ncat",
    },
    "MOT, saved by a spreadsheet": {
        "gt/gt.txt": "2;1;21;31;60;120;1;1;1\r\n;;;;;;;;\r\n3;2;5;5;9;9;0;1;1\r\n",
        "gt/labels.txt": "cat",
    },
    "MOT, in eight columns": {
        "gt/gt.txt": "2,1,21,31,60,120,1,2\n2,2,9,9,9,9,1,1\n3,2,5,5,9,9,0,1\n",
        "gt/labels.txt": "dog\ncat",
    },
    "MOT, in ten columns": {
        "gt/gt.txt": "2,1,21,31,60,120,1,2,0,0\n2,2,9,9,9,9,1,1,0,0\n3,2,5,5,9,9,0,1,0,0\n",
        "gt/labels.txt": "dog\ncat",
    },
    "CVAT, turned": {"all.xml": cvat('<box label="cat" xtl="-10" ytl="60" xbr="110" ybr="120" rotation="90"/>')},
    "CVAT's tracks": {
        "all.xml": '<annotations><track label="cat"><box frame="1" outside="0" xtl="20" ytl="30" xbr="80" ybr="150"/>'
        '<box frame="2" outside="1" xtl="20" ytl="30" xbr="80" ybr="150"/></track></annotations>'
    },
}


@pytest.fixture
def read(tmp_path):
    def read(files, label="cat", orientation=1, **options):
        for folder in ("frames", "boxes/gt"):
            (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        (exif := Image.Exif())[274] = orientation
        for number in (1, 2, 3):
            Image.new("RGB", (256, 192)).save(tmp_path / f"frames/{number}.jpg", exif=exif)
        for name, text in files.items():
            (tmp_path / "boxes" / name).write_bytes(text.encode())
        boxes = tmp_path / "boxes" / ("all.xml" if "all.xml" in files else "")
        frames, truth = Footage(tmp_path / "frames").labelled(boxes, label, **options)
        assert len(list(frames)) == 3
        return truth

    return read


@pytest.mark.parametrize("name", EXPORTS)
def test_each_export_gives_the_box(read, name):
    first, second, third = read(EXPORTS[name])
    np.testing.assert_allclose(second.boxes, [BOX], atol=1e-9)
    assert not len(first.boxes) and not len(third.boxes) and len(third.ignored) == name.startswith("MOT")


def test_yolo_on_turned_photos_is_ambiguous_until_told(read):
    files = EXPORTS["YOLO, with an empty and a missing file"]
    with pytest.raises(UserError, match="drawn_on"):
        read(files, orientation=6)
    np.testing.assert_allclose(read(files, orientation=6, drawn_on="stored")[1].boxes, [[42, 20, 162, 80]])
    np.testing.assert_allclose(read(files, orientation=6, drawn_on="shown")[1].boxes, [[15, 40, 60, 200]])


def test_a_track_may_leave_the_frame(read, caplog):
    lines = [f"1,{track},21,31,60,120,-1,-1,-1,-1" for track in range(4)] + ["3,1,240,31,60,120,-1,-1,-1,-1"]
    first, _, third = read({"gt.txt": "\n".join(lines)}, label=None)
    assert (len(first.boxes), len(third.boxes), len(third.ignored)) == (4, 0, 1) and "mostly outside" in caplog.text


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"2.txt": "0 20 30 60 120"}, "shares of the frame's sides"),
        ({"gt.txt": "0,1,21,31,60,120,1,1,1"}, "line 1, read as MOT: is of frame 0"),
        ({"gt.txt": "1,1,900,31,60,120,1,1,1"}, "resized"),
        ({"2.txt": f"0 {YOLO} .15 .3 .9 .25 .6 .8 .2 .5 .7 .9"}, "polygons, or boxes with keypoints"),
        ({"2.json": labelme()}, "1.jpg has no entry"),
        ({**EMPTY_LABELME, "2.json": '{"shapes": [{}]}'}, "2.json, read as LabelMe JSON: 'points' is missing"),
        ({"all.xml": cvat('<ellipse label="cat"/>')}, "has a <ellipse>"),
    ],
)
def test_mistakes_are_named(read, files, cause):
    with pytest.raises(UserError, match=cause):
        read(files, label=None)
