"""All that `jshadow objects detect` does."""

from collections import deque
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from jshadow.datasets.boxes import read_coco_ids
from jshadow.formats import coco
from jshadow.io.images import Photo, write_jpeg
from jshadow.io.output_folder import OutputFile, OutputFolder
from jshadow.io.outputs import refuse_overwriting, write_json
from jshadow.io.video import is_video
from jshadow.objects.detecting import detect_objects
from jshadow.objects.footage import Footage, Frame, output_paths
from jshadow.objects.model_file import load_detector
from jshadow.objects.pictures import draw_detections
from jshadow.parallel import Tracker, untracked


def write_detections(
    source: Path,
    model: Path,
    out: Path,
    *,
    draw: Path | None = None,
    threshold: float = 0.0,
    frames: str | None = None,
    min_height: float | None = None,
    max_height: float | None = None,
    coco_ids: Path | None = None,
    category_id: int = 1,
    backbone: Path | None = None,
    white: float | None = None,
    overwrite: bool = False,
    track: Tracker = untracked,
) -> list[dict[str, Any]]:
    """Find the objects in a folder, a video or a photo, and write them as COCO results.

    Args:
        source: the frames.
        model: a file from `save_detector`.
        out: the JSON file to write.
        track: shows progress. The other arguments are the options of `jshadow objects detect`.

    Returns:
        What was written: each detection's `image_id`, `file_name`, `category_id`, `bbox` and `score`.

    Example:
        >>> from jshadow.objects import write_detections
        >>> write_detections(rings / "frames", rings / "model", Path("found.json"), frames="1-1")[0]["file_name"]
        'f1.png'
    """
    drawings = OutputFolder(draw, "objects detect", overwrite) if draw else None
    detector = load_detector(model, backbone)
    footage = Footage(source, frames, drawings.results_in(source) if drawings else lambda path: False, white)
    inputs = [*footage.files, model, *([coco_ids] if coco_ids else [])]
    result = OutputFile.checked(out, "objects detect", inputs, overwrite)
    if drawings:
        _check_drawings(drawings, footage, inputs)
    ids = read_coco_ids(coco_ids, footage.names()[footage.selected]) if coco_ids else {}

    waiting: deque[Frame] = deque()  # The scan reads ahead. `tee` would hold dozens of finished frames.

    def hold(frame: Frame) -> Photo:
        waiting.append(frame)
        return frame.pixels

    found = detect_objects(detector, map(hold, footage), threshold, min_height, max_height)
    results = []
    with drawings.locked() if drawings else nullcontext():
        for detections in track(found, "Detecting", footage.count):
            frame = waiting.popleft()
            results += coco.results(*detections, ids.get(frame.name, frame.number), frame.name, category_id)
            if drawings:
                (path,) = output_paths(drawings.folder, [frame.name], ".jpg")
                with drawings.writing(path, footage.source_of(frame.name)) as partial:
                    write_jpeg(partial, draw_detections(frame.pixels, detections))
    with result.writing() as partial:
        write_json(partial, results)
    return results


def _check_drawings(drawings: OutputFolder, footage: Footage, inputs: list[Path]) -> None:
    refuse_overwriting([drawings.folder], footage.files)
    if is_video(footage.path):  # Counting its frames would mean decoding it twice.
        names = [path.stem for path in drawings.folder.glob("[0-9]" * 6 + ".jpg")]
    else:
        names = footage.names()[footage.selected]
    paths = output_paths(drawings.folder, names, ".jpg")
    drawings.check(dict(zip(paths, map(footage.source_of, names), strict=True)), inputs)
