"""Which files `detect` reads, and where the results of each go."""

import itertools
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from jshadow.errors import note
from jshadow.formats.annotation import Labelled
from jshadow.formats.exports import WRITERS
from jshadow.formats.masks import infer_labels, read_labels
from jshadow.formats.masks.infer import AmbiguousMasks
from jshadow.io.decoding import IMAGE_SUFFIXES
from jshadow.io.geotiff import is_georeferenced
from jshadow.io.listing import find_files, name_key
from jshadow.io.output_folder import OutputFolder, State
from jshadow.io.outputs import refuse_overwriting
from jshadow.io.video import VIDEO_SUFFIXES, is_video
from jshadow.labels import LabelMap

PROBABILITIES, OVERLAYS = "probabilities", "overlays"
GEOTIFF = ".tif"
EXPORTS = ("coco", "coco-polygons", "yolo", "geojson", "colmap")
_RESERVED = {PROBABILITIES, OVERLAYS, *(WRITERS[name].root for name in EXPORTS)}


class Job(NamedTuple):
    """A video's masks and probabilities are folders of frames."""

    source: Path
    name: str  # Its path below the folder in which it was found.
    mask: Path
    probabilities: Path | None
    overlay: Path | None

    @property
    def is_raster(self) -> bool:
        """Whether the mask is a GeoTIFF, which is made tile by tile."""
        return self.mask.suffix == GEOTIFF and not is_video(self.source)

    def targets(self) -> list[Path]:
        """The files that the job writes. Of a video's frames, those that are there already."""
        maps = [path for path in (self.mask, self.probabilities) if path]
        if is_video(self.source):
            maps = [frame for folder in maps for frame in frames_in(folder)]
        return [*maps, self.overlay] if self.overlay else maps


def frames_in(folder: Path) -> list[Path]:
    """The numbered PNG files in a folder, in order."""
    return sorted(path for path in folder.glob("*.png") if len(path.stem) >= 6 and path.stem.isdecimal())


def plan(
    inputs: Sequence[Path], outputs: OutputFolder, probabilities: bool = False, overlays: bool = False
) -> tuple[list[Job], list[str]]:
    """A job for each file, with a name of its own; and the inputs that hold nothing to do."""
    found: dict[Path, tuple[Path, Path]] = {}
    problems = []
    for path in inputs:
        if path.is_dir():
            files = find_files(path, IMAGE_SUFFIXES | VIDEO_SUFFIXES, outputs.results_in(path))
            found |= {file.absolute(): (file, file.relative_to(path)) for file in files}
            if not files:
                problems.append(f"{path}: holds no photos or videos.")
        elif path.exists():
            found.setdefault(path.absolute(), (path, Path(path.name)))
        else:
            problems.append(f"{path}: no such file or folder.")
    jobs = []
    for (source, relative), name in zip(found.values(), _name_apart(list(found.values())), strict=True):
        jobs.append(_job(source, relative, name, outputs, probabilities, overlays))
        if name != relative.with_suffix("").as_posix():
            note(f"{source}: its stem is taken, so its output is {jobs[-1].mask}.")
    sources = [job.source for job in jobs]
    refuse_overwriting([outputs.folder], sources)
    outputs.check({path: job.source for job in jobs for path in job.targets()}, sources)
    return jobs, problems


def masks_in(outputs: OutputFolder, jobs: Sequence[Job], white: float | None, are_done: bool) -> list[Labelled]:
    """The masks of these jobs and of earlier runs, as they are on disk. A video's frames go by their masks' names."""
    folder, named = outputs.folder, {job.mask: job for job in jobs if not is_video(job.source)}
    paths = [path for path in folder.rglob("*") if path.relative_to(folder).parts[0] not in _RESERVED]
    on_disk = {path for path in paths if path.suffix in (".png", GEOTIFF) and outputs.holds(path)}
    items = []
    for mask in sorted(on_disk if are_done else on_disk | named.keys()):
        name, photo = mask.relative_to(folder), named[mask].source if mask in named else outputs.source_of(mask)
        if photo and not is_video(photo):
            name = Path(named[mask].name) if mask in named else name.with_name(photo.name)
        is_there = photo and photo.is_file() and not is_video(photo)
        items.append(Labelled(name.as_posix(), photo if is_there else None, partial(_labels, mask, outputs), white))
    return items


def _labels(mask: Path, outputs: OutputFolder) -> LabelMap:
    """Our own masks are white on black. Only one that a person has saved again may be in another form."""
    with suppress(AmbiguousMasks):
        if outputs.state(mask) is State.EDITED:
            return infer_labels(mask)
    return read_labels(mask)


def _job(source: Path, relative: Path, name: str, outputs: OutputFolder, probabilities: bool, overlays: bool) -> Job:
    """A map or an overlay from an earlier run is written again, so that it never disagrees with the mask."""
    if is_video(source):
        suffix, overlay_suffix = "", ".mp4"
    elif is_georeferenced(source):
        suffix = overlay_suffix = GEOTIFF
    else:
        suffix, overlay_suffix = ".png", ".jpg"
    maps = outputs.folder / PROBABILITIES / f"{name}{suffix}"
    overlay = outputs.folder / OVERLAYS / f"{name}{overlay_suffix}"
    has_maps = any(map(outputs.holds, frames_in(maps) if is_video(source) else [maps]))
    return Job(
        source,
        relative.as_posix(),
        outputs.folder / f"{name}{suffix}",
        maps if probabilities or has_maps else None,
        overlay if overlays or outputs.holds(overlay) else None,
    )


def _name_apart(files: Sequence[tuple[Path, Path]]) -> list[str]:
    """The stem if that is unique, else the whole file name, else that with a number."""
    stems = [relative.with_suffix("").as_posix() for _, relative in files]
    uses = Counter(map(name_key, stems))
    folders = {name_key(parent.as_posix()) for stem in stems for parent in Path(stem).parents}
    taken = {*uses, *folders, *_RESERVED}
    unique = []
    for (source, relative), stem in zip(files, stems, strict=True):
        first, *below = Path(stem).parts
        is_reserved = name_key(first) in _RESERVED and (bool(below) or is_video(source))
        if uses[name_key(stem)] == 1 and not is_reserved and not (is_video(source) and name_key(stem) in folders):
            unique.append(stem)
            continue
        whole = "_" * is_reserved + relative.as_posix()
        names = itertools.chain([whole], (f"{whole}-{number}" for number in itertools.count(2)))
        name = next(name for name in names if name_key(name) not in taken)
        taken.add(name_key(name))
        unique.append(name)
    return unique
