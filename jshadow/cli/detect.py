"""`jshadow detect`: masks for photos and videos."""

from pathlib import Path
from typing import Annotated

import typer

from jshadow.cli.common import Coco, Export, Overwrite, White, prepare_device, tell, track

Backbone = Annotated[
    Path | None, typer.Option(help="The pretrained backbone's model.safetensors, or its folder, in place of the hub's.")
]
Threshold = Annotated[float, typer.Option(help="The probability above which a pixel is shadow.")]
Tile = Annotated[
    int | None,
    typer.Option(
        metavar="PIXELS", help="Predict overlapping tiles of this side.", show_default="for panoramas and GeoTIFFs"
    ),
]


def detect(
    inputs: Annotated[list[Path], typer.Argument(help="Photos, videos and folders of them.")],
    out: Annotated[Path, typer.Option(help="The folder for the masks.")],
    model: Annotated[str, typer.Option(help="A run of `jshadow train`, in place of the shipped model.")] = "shipped",
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Also write OUT/probabilities/<stem>.png.")
    ] = False,
    overlays: Annotated[
        bool, typer.Option("--overlays", help="Also write OUT/overlays/<stem>.jpg, or .mp4 for a video.")
    ] = False,
    threshold: Threshold = 0.5,
    grow: Annotated[int, typer.Option(metavar="PIXELS", help="Widen the masks by this much.")] = 0,
    feather: Annotated[int, typer.Option(metavar="PIXELS", help="Fade the masks out over this much more.")] = 0,
    tile: Tile = None,
    per_frame: Annotated[
        bool, typer.Option("--per-frame", help="Treat a video's frames one by one, without steadying the masks.")
    ] = False,
    white: White = None,
    coco: Coco = False,
    export: Export = None,
    overwrite: Overwrite = False,
    backbone: Backbone = None,
) -> None:
    """Write OUT/<stem>.png, white in shadow, for each photo, and OUT/<stem>/000001.png... for each video.

    A georeferenced raster gives OUT/<stem>.tif.
    """
    prepare_device()
    from jshadow.detection import write_masks

    masks = write_masks(
        inputs,
        out,
        model=model,
        probabilities=probabilities,
        overlays=overlays,
        threshold=threshold,
        grow=grow,
        feather=feather,
        tile=tile,
        per_frame=per_frame,
        white=white,
        coco=coco,
        export=export or (),
        overwrite=overwrite,
        backbone=backbone,
        track=track,
    )
    tell(f"Did {len(masks)} of {len(masks)} file(s), into {out}.")
