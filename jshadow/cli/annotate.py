"""`jshadow annotate`: turn a few painted strokes into masks."""

from pathlib import Path
from typing import Annotated

import typer

from jshadow.cli.common import prepare_device, tell, track


def annotate(
    images: Annotated[Path, typer.Option(help="A folder of photos.")],
    strokes: Annotated[Path, typer.Option(help="Their strokes: white on shadow, red on the rest.")],
    out: Annotated[Path, typer.Option(help="The folder for the masks.")],
) -> None:
    """Make a mask for each stroke image, by geodesic star-convex segmentation."""
    from jshadow.annotation.folder import annotate_folder

    prepare_device()
    tell(f"Wrote {annotate_folder(images, strokes, out, track)} mask(s) to {out}.")
