"""GeoJSON, for georeferenced rasters: a polygon for each piece, with its holes, in longitude and latitude."""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from jshadow.errors import UserError
from jshadow.formats.annotation import ClassNames, Files, Labelled, Points
from jshadow.io.geotiff import is_georeferenced, open_raster
from jshadow.io.outputs import write_text

_DECIMALS = 9  # Of a degree, which is a tenth of a millimetre.


def can_hold(item: Labelled) -> bool:
    """Whether the photo is placed on the Earth."""
    return item.photo is not None and is_georeferenced(item.photo)


def write(items: Sequence[Labelled], classes: ClassNames) -> Files:
    """A file for each raster."""
    for item in items:
        with open_raster(Path(str(item.photo))) as raster:
            if raster.crs is None:
                raise UserError(f"{item.photo}: names no coordinate system, which GeoJSON needs.")
    return [(f"{item.stem}.geojson", partial(_write_features, item, classes)) for item in items]


def _write_features(item: Labelled, classes: ClassNames, path: Path) -> None:
    with open_raster(Path(str(item.photo))) as raster:
        from rasterio.features import shapes

        labels = item.labels()
        pieces = list(shapes(labels, np.isin(labels, list(classes))))
        rings = [np.array(ring) for geometry, _ in pieces for ring in geometry["coordinates"]]
        placed = raster.to_degrees(np.vstack(rings)).round(_DECIMALS) if rings else np.empty((0, 2))
    on_earth = iter(np.split(placed, np.cumsum([len(ring) for ring in rings])))
    features = []
    for geometry, number in pieces:
        outlines = [_wound(next(on_earth), is_hole=place > 0) for place in range(len(geometry["coordinates"]))]
        polygon = {"type": "Polygon", "coordinates": outlines}
        features.append({"type": "Feature", "properties": {"class": classes[int(number)]}, "geometry": polygon})
    write_text(path, json.dumps({"type": "FeatureCollection", "features": features}))


def _wound(ring: Points, is_hole: bool) -> list[list[float]]:
    """Anticlockwise round a piece and clockwise round a hole, as RFC 7946 asks."""
    x, y = (ring - ring[0]).T
    is_clockwise = x[:-1] @ y[1:] < x[1:] @ y[:-1]
    return (ring if is_clockwise == is_hole else ring[::-1]).tolist()
