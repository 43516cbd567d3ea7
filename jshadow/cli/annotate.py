"""`jshadow annotate`: turn a few painted strokes into masks."""

from pathlib import Path
from typing import Annotated

import typer

from jshadow.cli.common import Overwrite, White, prepare_device, tell, track


def annotate(
    images: Annotated[Path, typer.Option(help="A folder of photos.")],
    strokes: Annotated[Path, typer.Option(help="Their strokes: white on shadow, red on the rest.")],
    out: Annotated[Path, typer.Option(help="The folder for the masks.")],
    shadow_value: Annotated[str | None, typer.Option(help="The colour of the shadow strokes, if not white.")] = None,
    white: White = None,
    overwrite: Overwrite = False,
) -> None:
    """Make a mask for each stroke image, by geodesic star-convex segmentation."""
    from jshadow.annotation.api import annotate_folder

    prepare_device()
    tell(f"Wrote {annotate_folder(images, strokes, out, shadow_value, overwrite, track, white)} mask(s) to {out}.")
