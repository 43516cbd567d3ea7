"""`jshadow intrinsic`: grey images without their daylight shadows."""

import json
import math
from pathlib import Path
from typing import Annotated

import typer

from jshadow.cli.common import Json, Overwrite, White, prepare_device, track


def _finite(value: float | None) -> float | None:
    if value is not None and not math.isfinite(value):
        raise typer.BadParameter("must be a finite number")
    return value


Angle = Annotated[
    float | None,
    typer.Option(help="The camera's invariant angle in degrees. Estimated if not given.", callback=_finite),
]


def intrinsic(
    photos: Annotated[list[Path], typer.Argument(help="Photos or folders of them, all from one camera.")],
    out: Annotated[Path, typer.Option(help="The folder for <stem>.png and the entropy plot.")] = Path("intrinsic"),
    angle: Angle = None,
    linear: Annotated[bool, typer.Option("--linear", help="The photos hold linear light, not sRGB.")] = False,
    raw: Annotated[bool, typer.Option("--raw", help="Write Eq. 5's values as float32 TIFF, not PNG.")] = False,
    white: White = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Compute the intrinsic image, in which shadows cast in daylight vanish."""
    from jshadow.objects import write_intrinsic_images

    prepare_device()
    done = write_intrinsic_images(photos, out, angle, linear, raw, overwrite, track, white)
    summary = f"Wrote {done.written} intrinsic image(s) to {out}, at an angle of {done.angle:g}°."
    print(json.dumps({"angle": done.angle, "images": done.images}) if as_json else summary)
