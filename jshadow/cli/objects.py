"""`jshadow objects`: train, run and evaluate a detector of objects under cast shadows."""

import json
import math
from collections import deque
from contextlib import nullcontext
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from jshadow.cli.common import Json, Seed, prepare_device, tell, track
from jshadow.cli.intrinsic import Angle
from jshadow.errors import UserError

objects = typer.Typer(help="Detect objects under cast shadows with boosted HOG.", no_args_is_help=True)


class Representation(StrEnum):
    fused = "fused"
    gray = "gray"
    rgb = "rgb"
    intrinsic = "intrinsic"


_FOOTAGE_HELP = "A folder of frames, a video or a photo."
Images = Annotated[Path, typer.Option(help=_FOOTAGE_HELP)]
BoxFiles = Annotated[
    Path, typer.Option(help="A folder of PASCAL text or XML files, an OTB or VOT groundtruth.txt, or COCO JSON.")
]
Model = Annotated[Path, typer.Option(help="A file from `jshadow objects train`.")]
Frames = Annotated[str | None, typer.Option(help="Only these frames: 1-190, 191-, or 1-5000:10 for every tenth.")]
Label = Annotated[str | None, typer.Option(help="The class to use, where the boxes have several.")]
MinHeight = Annotated[float | None, typer.Option(help="Of objects, in pixels. Replaces the sizes learned.")]
MaxHeight = MinHeight


@objects.command()
def train(
    images: Images,
    boxes: BoxFiles,
    out: Annotated[Path, typer.Option(help="The model file to write.")],
    representation: Annotated[
        Representation, typer.Option(help="G-HOG, RGB-HOG, II-HOG, or all three.")
    ] = Representation.fused,
    features: Annotated[int, typer.Option(help="How many weak classifiers.")] = 200,
    frames: Frames = None,
    label: Label = None,
    angle: Angle = None,
    samples: Annotated[int, typer.Option(help="How many distorted copies of the objects to learn from.")] = 3000,
    shadow_share: Annotated[float, typer.Option(help="The share of them given a simulated shadow.")] = 0.6,
    seed: Seed = 0,
) -> None:
    """Learn one class of object from frames and their boxes."""
    from jshadow.objects import Footage, Settings, save_detector, train_detector

    prepare_device()
    settings = Settings(representation.value, features, samples, angle, shadow_share=shadow_share, seed=seed)
    footage = Footage(images, frames)
    photos, truth = footage.labelled(boxes, label)
    _check_output(out, [*footage.files, *_box_files(boxes)])
    detector = train_detector(photos, truth, settings, track)
    save_detector(out, detector)
    counts = detector.kind_counts()
    kinds = ", ".join(f"{count} {kind}" for kind, count in counts.items())
    camera = f", at an angle of {detector.angle:g}°" if counts.get("intrinsic") else ""
    tell(f"Wrote {out}: features {kinds}{camera}, from {sum(len(frame.boxes) for frame in truth)} boxes.")


@objects.command()
def detect(
    source: Annotated[Path, typer.Argument(metavar="FRAMES_OR_VIDEO", help=_FOOTAGE_HELP)],
    model: Model,
    out: Annotated[Path, typer.Option(help="The file for the detections, in COCO's results format.")],
    draw: Annotated[Path | None, typer.Option(help="A folder for the frames with their detections drawn.")] = None,
    threshold: Annotated[float, typer.Option(help="Keep scores above this. `evaluate` suggests one.")] = 0.0,
    frames: Frames = None,
    min_height: MinHeight = None,
    max_height: MaxHeight = None,
    coco_ids: Annotated[Path | None, typer.Option(help="A COCO file to take each image_id from.")] = None,
    category_id: Annotated[int, typer.Option(help="The category_id to write.")] = 1,
) -> None:
    """Find the objects in each frame."""
    from jshadow.data.boxes import coco_results, read_coco_ids
    from jshadow.data.images import Photo, write_jpeg
    from jshadow.data.outputs import lock_folder, refuse_overwriting, write_json
    from jshadow.objects import Footage, detect_objects, load_detector
    from jshadow.objects.footage import Frame, output_paths
    from jshadow.objects.pictures import draw_detections

    prepare_device()
    detector, footage = load_detector(model), Footage(source, frames)
    inputs = [*footage.files, model, *([coco_ids] if coco_ids else [])]
    _check_output(out, inputs)
    if draw:
        refuse_overwriting([draw], footage.files)
        output_paths(draw, footage.file_names(), ".jpg")
    ids = read_coco_ids(coco_ids, footage.names()[footage.selected]) if coco_ids else {}

    waiting: deque[Frame] = deque()  # The scan reads ahead. `tee` would hold dozens of finished frames.

    def hold(frame: Frame) -> Photo:
        waiting.append(frame)
        return frame.pixels

    found = detect_objects(detector, map(hold, footage), threshold, min_height, max_height)
    results = []
    with lock_folder(draw) if draw else nullcontext():
        for detections in track(found, "Detecting", footage.count):
            frame = waiting.popleft()
            results += coco_results(*detections, ids.get(frame.name, frame.number), frame.name, category_id)
            if draw:
                write_jpeg(output_paths(draw, [frame.name], ".jpg")[0], draw_detections(frame.pixels, detections))
    write_json(out, results)
    tell(f"Wrote {len(results)} detections to {out}.")


@objects.command()
def evaluate(
    images: Images,
    boxes: BoxFiles,
    model: Model,
    plot: Annotated[Path | None, typer.Option(help="A .png, .svg or .pdf for the recall–precision curve.")] = None,
    features: Annotated[int | None, typer.Option(help="Use only the model's first features.")] = None,
    frames: Frames = None,
    label: Label = None,
    min_height: MinHeight = None,
    max_height: MaxHeight = None,
    as_json: Json = False,
) -> None:
    """Print the equal error rate (EER): the recall where it equals the precision, at an overlap above 0.5."""
    from jshadow.objects import Footage, detect_objects, evaluate_detections, load_detector

    prepare_device()
    detector, footage = load_detector(model), Footage(images, frames)
    detector = detector if features is None else detector.first(features)
    photos, truth = footage.labelled(boxes, label)
    if plot:
        if plot.suffix.lower() not in (".png", ".svg", ".pdf"):
            raise UserError(f"{plot}: the plot's name must end in .png, .svg or .pdf.")
        _check_output(plot, [*footage.files, model])
    found = detect_objects(detector, photos, -math.inf, min_height, max_height)
    result = evaluate_detections(track(found, "Detecting", len(truth)), truth)
    if plot:
        from jshadow.objects.plots import plot_recall_precision

        plot_recall_precision(plot, {f"{detector.representation}, {detector.features} features": result})
    if as_json:
        names = ("eer", "eer_threshold", "average_precision", "objects")
        print(json.dumps({**{name: getattr(result, name) for name in names}, "images": len(truth)}))
    else:
        at = "" if result.eer_threshold is None else f" at a threshold of {result.eer_threshold:.2f}"
        print(
            f"{result.objects} objects in {len(truth)} frames: EER {result.eer:.1f}%{at}, "
            f"average precision {result.average_precision:.1f}%"
        )


def _box_files(boxes: Path) -> list[Path]:
    return [path for path in boxes.rglob("*") if path.suffix.lower() in (".txt", ".xml")] or [boxes]


def _check_output(path: Path, inputs: list[Path]) -> None:
    """Fail before the work rather than after it."""
    from tempfile import TemporaryFile

    from jshadow.data.outputs import refuse_overwriting

    refuse_overwriting([path], inputs)
    if path.is_dir():
        raise UserError(f"{path}: is a folder. Give the name of a file.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise UserError(f"{path}: cannot write ({error.strerror}). Choose another output.") from error
