"""`jshadow intrinsic`: grey images without their daylight shadows."""

import json
import math
from pathlib import Path
from typing import Annotated

import typer

from jshadow.cli.common import Json, Overwrite, prepare_device, tell, track
from jshadow.errors import UserError

_ANGLE_PHOTOS = 100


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
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Compute the intrinsic image, in which shadows cast in daylight vanish."""
    from PIL import Image

    from jshadow.data.images import read_photo, write_png
    from jshadow.data.output_folder import OutputFolder
    from jshadow.data.outputs import refuse_overwriting
    from jshadow.objects import Footage, estimate_angle
    from jshadow.objects.angle import NoColourError
    from jshadow.objects.footage import output_paths
    from jshadow.objects.pictures import intrinsic_photo, stretch_intrinsic
    from jshadow.parallel import thread_map

    prepare_device()
    outputs = OutputFolder(out, "intrinsic", overwrite)
    sources = [Footage(path, without=outputs.results_in(path)) for path in photos]
    files = [file for source in sources for file in source.files]
    names = [name for source in sources for name in source.file_names()]
    plot = out / "entropy-curve.png"
    targets = output_paths(out, [*names, plot.name], ".tif" if raw else ".png")
    refuse_overwriting([out], files)
    outputs.check({**dict(zip(targets, files, strict=False)), **({plot: None} if angle is None else {})}, files)

    with outputs.locked():
        if angle is None:
            from jshadow.objects.plots import plot_entropy

            sample = files[:: math.ceil(len(files) / _ANGLE_PHOTOS)]
            loaded = track(thread_map(read_photo, sample), "Finding the angle", len(sample))
            try:
                estimate = estimate_angle(loaded, linear)
            except NoColourError as error:
                raise UserError(f"{', '.join(map(str, photos[:3]))}: {error}") from error
            with outputs.writing(plot) as partial:
                plot_entropy(partial, estimate)
            tell(f"The entropy curve is in {plot}.")
            angle = estimate.angle

        def convert(index: int) -> None:
            values = intrinsic_photo(read_photo(files[index]), angle, linear)
            with outputs.writing(targets[index], files[index]) as partial:
                if raw:
                    Image.fromarray(values).save(partial)
                else:
                    write_png(partial, stretch_intrinsic(values))

        for _ in track(thread_map(convert, range(len(files))), "Writing", len(files)):
            pass
    summary = f"Wrote {len(files) - len(outputs.kept - {plot})} intrinsic image(s) to {out}, at an angle of {angle:g}°."
    print(json.dumps({"angle": angle, "images": len(files)}) if as_json else summary)
