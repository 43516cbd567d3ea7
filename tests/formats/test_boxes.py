import json
import time
from contextlib import nullcontext

import numpy as np
import pytest
from PIL import Image, ImageOps

from jshadow.datasets.boxes import read_boxes, read_coco_ids
from jshadow.errors import UserError
from jshadow.objects import Footage

NAMES = ["a.jpg", "b.png", "c.jpg"]
EXPECTED = [[[10, 20, 40, 60]], [], [[0, 0, 5, 6]]]


def pascal_text(*corners):
    lines = [f'Objects with ground truth : {len(corners)} {{ "PASperson" }}', "# Top left pixel : (1, 1)"]
    for number, (left, top, right, bottom) in enumerate(corners, 1):
        lines.append(
            f'Bounding box for object {number} "PASperson{"Walking" * left}" (Xmin, Ymin) - (Xmax, Ymax) : '
            f"({left}, {top}) - ({right}, {bottom})"
        )
    return "\n".join(lines)


def pascal_xml(*corners, name="person", extra=""):
    box = "<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>"
    objects = (f"<object><name>{name}</name>{extra}{box.format(*each)}</object>" for each in corners)
    return f"<annotation>{''.join(objects)}</annotation>"


def coco(**changes):
    annotations = [
        {"image_id": 7, "category_id": 1, "bbox": [0, 0, 5, 6]},
        {"image_id": 9, "category_id": 1, "bbox": [10, 20, 30, 40], **changes},
    ]
    images = [{"id": 7, "file_name": "x\\c.jpg"}, {"id": 8, "file_name": "b.jpg"}, {"id": 9, "file_name": "a.jpg"}]
    categories = [{"id": 1, "name": "person"}, {"id": 2, "name": "dog"}]
    return json.dumps({"images": images, "annotations": annotations, "categories": categories})


def read(folder, files, names=NAMES, **options):
    for name, text in files.items():
        (folder / name).write_bytes(text.encode())
    return read_boxes(folder if len(files) > 1 else folder / next(iter(files)), names, **options)


@pytest.mark.parametrize("windows", [False, True])
@pytest.mark.parametrize(
    "files",
    [
        {"a.txt": pascal_text((11, 21, 40, 60)), "b.txt": pascal_text(), "c.txt": pascal_text((1, 1, 5, 6))},
        {"a.xml": pascal_xml((11, 21, 40, 60)), "b.txt": "", "c.XML": pascal_xml((1, 1, 5, 6)), "._a.xml": "?"},
        {"coco.json": coco()},
        {"gt.txt": "10,20,30,40\n0,0,0,0\n0,0,5,6"},
        {"gt.txt": "10\t20\t30\t40\nNaN\tNaN\tNaN\tNaN\n0\t0\t5\t6\n\n\n"},
        {"gt.txt": "\n10 20  30 40\n\n0\n\n 0 0 5 6 \n"},
        {"gt.txt": "10,20,30,40\n0,0,0,0\n0,0,5,6\n,,,\n,,,\n"},
        {"gt.txt": "10, 20, 30, 40\n\n0, 0, 5, 6\n"},
        {"groundtruth.txt": "10,50,20,20,40,30,30,60\nnan,nan,nan,nan\n0,0,5,0,5,6,0,6\n", "notes.txt": "?"},
        {"groundtruth_rect.txt": "10,20,30,40\n0,0,0,0\n0,0,5,6", "notes.txt": "?"},
    ],
)
def test_every_format_gives_the_same_boxes(tmp_path, files, windows):
    if windows:
        files = {name: "\ufeff" + text.replace("\n", "\r\n") for name, text in files.items()}
    assert [frame.boxes.tolist() for frame in read(tmp_path, files)] == EXPECTED


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"gt.txt": "1,2,3,4\n1,2,3,4"}, "2 boxes for 3 frames"),
        ({"gt.txt": "1,2,3,4\n\n" * 4}, "4 boxes for 3 frames"),
        ({"gt.txt": "1,2,3,4\n1,2,3\n1,2,3,4"}, "line 2: has 3 numbers"),
        ({"gt.txt": "1,2,-3,4\n0\n0"}, "line 1: a box has width -3"),
        ({"gt.txt": "1,5 2,5 3,5 4,5\n0\n0"}, "decimals with a point"),
        ({"gt.txt": "1,2,,3,4\n0\n0"}, "line 1"),
        ({"gt.txt": "1\0,\0"}, "UTF-8"),
        ({"a.txt": "", "b.txt": ""}, "c.jpg has no entry"),
        ({"a.txt": "", "a.xml": pascal_xml(), "b.txt": "", "c.txt": ""}, "a.jpg has several entries"),
        ({"a.txt": "cat 20 30 80 150", "b.txt": ""}, "a.txt: is not a PASCAL annotation"),
        ({"a.txt": pascal_text((1, 1, 5, 6)).rpartition("\n")[0], "b.txt": ""}, "announces 1 objects"),
        ({"a.xml": "<annotation>", "b.txt": ""}, "a.xml: no element found"),
        ({"a.xml": "<annotation><object/></annotation>", "b.txt": ""}, "lacks a <bndbox>"),
        ({"coco.json": "[]"}, "is no known export"),
        ({"coco.json": '{"images": []}'}, "'annotations' is missing"),
        ({"coco.json": coco(image_id=1)}, "image_id 1"),
        ({"coco.json": coco(category_id=2)}, r"several classes \(dog, person\)"),
    ],
)
def test_bad_files_are_refused_with_the_cause(tmp_path, files, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, files)


def test_label_picks_a_class(tmp_path):
    frames = read(tmp_path, {"coco.json": coco(category_id=2)}, label="dog")
    assert [len(frame.boxes) for frame in frames] == [1, 0, 0]
    with pytest.raises(UserError, match="no class 'cat'"):
        read_boxes(tmp_path / "coco.json", NAMES, "cat")


def test_crowds_and_difficult_objects_are_set_apart(tmp_path):
    crowd = read(tmp_path, {"coco.json": coco(iscrowd=1)})[0]
    (hard,) = read(tmp_path, {"a.xml": pascal_xml((11, 21, 40, 60), extra="<difficult>1</difficult>")}, ["a.jpg"])
    for frame in crowd, hard:
        assert (frame.boxes.tolist(), frame.ignored.tolist()) == ([], EXPECTED[0])


def test_only_selected_frames_need_boxes_and_numbers_pair_without_their_zeros(tmp_path):
    files = {"2.xml": pascal_xml((1, 1, 5, 6)), "003.txt": ""}
    frames = read(tmp_path, files, ["000001", "000002", "000003"], selected=slice(1, None))
    assert [len(frame.boxes) for frame in frames] == [1, 0]


def test_two_frames_never_share_one_entry(tmp_path):
    with pytest.raises(UserError, match="one stem"):
        read(tmp_path, {"coco.json": coco()}, ["day/a.jpg", "night/a.jpg"])


def test_a_box_without_height_is_passed_over_and_counted(tmp_path, caplog):
    assert [len(frame.boxes) for frame in read(tmp_path, {"coco.json": coco(bbox=[3, 4, 5, 0])})] == [0, 0, 1]
    assert "passed over 1 box(es)" in caplog.text


def test_another_days_frame_is_no_match(tmp_path):
    with pytest.raises(UserError, match="has no entry"):
        read(tmp_path, {"coco.json": coco()}, ["y/c.jpg"])


@pytest.mark.parametrize("orientation", range(2, 9))
def test_boxes_turn_with_their_photo(tmp_path, orientation):
    stored = np.zeros((70, 80), np.uint8)
    stored[20:60, 10:40] = 255
    (exif := Image.Exif())[0x0112] = orientation
    Image.fromarray(stored).save(photo := tmp_path / "a.png", exif=exif)
    expected = [list(ImageOps.exif_transpose(Image.open(photo)).getbbox())]
    size = "<annotation><size><width>80</width><height>70</height></size>"
    (boxes := tmp_path / "a.xml").write_text(pascal_xml((11, 21, 40, 60)).replace("<annotation>", size))

    def labelled(drawn_on=None):
        return Footage(photo).labelled(boxes, None, drawn_on)[1][0].boxes.tolist()

    assert labelled("stored") == expected and labelled("shown") == EXPECTED[0]
    with nullcontext() if orientation >= 5 else pytest.raises(UserError, match="drawn_on"):
        assert labelled() == expected


def test_cvats_frames_count_from_zero_against_a_video(tmp_path):
    images = [f'<image name="frame_00000{number}">{{}}</image>' for number in range(3)]
    xml = "".join(images).format('<box label="a" xtl="10" ytl="20" xbr="40" ybr="60"/>', '<polyline label="b"/>', "")
    frames = read(tmp_path, {"a.xml": f"<annotations>{xml}</annotations>"}, ["000001", "000002", "000003"])
    assert [frame.boxes.tolist() for frame in frames] == [EXPECTED[0], [], []]


def test_mot15s_place_in_the_world_is_no_class(tmp_path):
    frames = read(tmp_path, {"gt.txt": "1,1,11,21,30,40,1,-4.2,7.5,0\n3,1,1,1,5,6,1,3,7.5,0"})
    assert [frame.boxes.tolist() for frame in frames] == EXPECTED


@pytest.mark.parametrize("prefix", ["", "data/set/"])
def test_pairing_takes_linear_time_where_folders_share_frame_names(tmp_path, prefix):
    names = [f"set/video{number}/000001.jpg" for number in range(4000)]
    images = [{"id": number, "file_name": prefix + name} for number, name in enumerate(names)]
    (tmp_path / "a.json").write_text(json.dumps({"images": images, "annotations": []}))
    start = time.process_time()
    assert list(read_coco_ids(tmp_path / "a.json", names).values()) == list(range(4000))
    assert time.process_time() - start < 2


def test_coco_ids(tmp_path):
    (tmp_path / "coco.json").write_text(coco())
    assert read_coco_ids(tmp_path / "coco.json", NAMES) == {"a.jpg": 9, "b.png": 8, "c.jpg": 7}
