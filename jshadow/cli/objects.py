"""`jshadow objects`: train, run and evaluate a detector of objects under cast shadows."""

import json
import math
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

import typer

from jshadow.cli.common import Json, Overwrite, Seed, White, prepare_device, tell, track
from jshadow.cli.detect import Backbone
from jshadow.cli.intrinsic import Angle
from jshadow.errors import UserError

objects = typer.Typer(
    help="Detect objects under cast shadows, with boosted HOG or a pretrained backbone.", no_args_is_help=True
)


class Representation(StrEnum):
    """The choices of `--representation`."""

    fused = "fused"
    gray = "gray"
    rgb = "rgb"
    intrinsic = "intrinsic"
    semantic = "semantic"


_FOOTAGE_HELP = "A folder of frames, a video or a photo."
Images = Annotated[Path, typer.Option(help=_FOOTAGE_HELP)]
BoxFiles = Annotated[
    Path, typer.Option(help="A folder of PASCAL, YOLO or LabelMe files, or one COCO, CVAT, MOT, OTB or VOT file.")
]
BoxesOn = Annotated[
    Literal["shown", "stored"] | None,
    typer.Option(help="Whether boxes were drawn with or without the photos' EXIF rotation, if their files don't say."),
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
        Representation, typer.Option(help="G-HOG, RGB-HOG, II-HOG, all three fused, or DINOv2's tokens, which do best.")
    ] = Representation.fused,
    features: Annotated[int, typer.Option(help="How many weak classifiers HOG's detector has.")] = 200,
    frames: Frames = None,
    label: Label = None,
    boxes_on: BoxesOn = None,
    angle: Angle = None,
    samples: Annotated[
        int | None,
        typer.Option(help="Distorted copies to learn from: 3,000 of objects, or for semantic 256 of frames."),
    ] = None,
    shadow_share: Annotated[float, typer.Option(help="The share of them given a simulated shadow.")] = 0.6,
    seed: Seed = 0,
    backbone: Backbone = None,
    white: White = None,
    overwrite: Overwrite = False,
) -> None:
    """Learn one class of object from frames and their boxes."""
    from jshadow.io.output_folder import OutputFile
    from jshadow.objects import Footage, Settings, save_detector, train_detector

    prepare_device()
    settings = Settings(
        representation.value, features, samples, angle, shadow_share=shadow_share, seed=seed, backbone=backbone
    )
    footage = Footage(images, frames, white=white)
    photos, truth = footage.labelled(boxes, label, boxes_on)
    result = OutputFile.checked(out, "objects train", [*footage.files, *_box_files(boxes)], overwrite)
    detector = train_detector(photos, truth, settings, track)
    with result.writing() as partial:
        save_detector(partial, detector)
    tell(f"Wrote {out}: {detector.describe()}, from {sum(len(frame.boxes) for frame in truth)} boxes.")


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
    backbone: Backbone = None,
    white: White = None,
    overwrite: Overwrite = False,
) -> None:
    """Find the objects in each frame."""
    from jshadow.objects import write_detections

    prepare_device()
    results = write_detections(
        source,
        model,
        out,
        draw=draw,
        threshold=threshold,
        frames=frames,
        min_height=min_height,
        max_height=max_height,
        coco_ids=coco_ids,
        category_id=category_id,
        backbone=backbone,
        white=white,
        overwrite=overwrite,
        track=track,
    )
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
    boxes_on: BoxesOn = None,
    min_height: MinHeight = None,
    max_height: MaxHeight = None,
    backbone: Backbone = None,
    white: White = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Print the break-even point: the recall where it equals the precision, at an overlap above 0.5."""
    from jshadow.io.output_folder import OutputFile
    from jshadow.objects import Footage, detect_objects, evaluate_detections, load_detector

    prepare_device()
    detector, footage = load_detector(model, backbone), Footage(images, frames, white=white)
    detector = detector if features is None else detector.first(features)
    photos, truth = footage.labelled(boxes, label, boxes_on)
    if plot and plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise UserError(f"{plot}: the plot's name must end in .png, .svg or .pdf.")
    curve = OutputFile.checked(plot, "objects evaluate", [*footage.files, model], overwrite) if plot else None
    found = detect_objects(detector, photos, -math.inf, min_height, max_height)
    result = evaluate_detections(track(found, "Detecting", len(truth)), truth)
    if curve:
        from jshadow.objects.plots import plot_recall_precision

        with curve.writing() as partial:
            plot_recall_precision(partial, {detector.title: result})
    if as_json:
        names = ("eer", "eer_threshold", "average_precision", "objects")
        print(json.dumps({**{name: getattr(result, name) for name in names}, "images": len(truth)}))
    else:
        at = "" if result.eer_threshold is None else f" at a threshold of {result.eer_threshold:.2f}"
        print(
            f"{result.objects} objects in {len(truth)} frames: break-even point {result.eer:.1f}%{at}, "
            f"average precision {result.average_precision:.1f}%"
        )


def _box_files(boxes: Path) -> list[Path]:
    from jshadow.formats.document import SUFFIXES

    return [path for path in boxes.rglob("*") if path.suffix.lower() in SUFFIXES] or [boxes]
