"""Where a set's masks are: a folder of images, an annotation tool's export, or the output of `recover`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from jshadow.datasets.pairing import Listing, list_files, list_masks, match_names, photo_name, split_masks
from jshadow.errors import UserError, note
from jshadow.formats import label_studio, yolo
from jshadow.formats.annotation import Annotation
from jshadow.formats.document import SUFFIXES, Document
from jshadow.formats.masks import Encoding, MaskValues
from jshadow.formats.masks.histogram import Histogram, value_histogram
from jshadow.formats.masks.raw import read_raw
from jshadow.formats.masks.scores import Scale
from jshadow.formats.painting import labels_of, paint
from jshadow.formats.registry import UnknownFormat, read_documents
from jshadow.io.decoding import MASK_SUFFIXES, read_header
from jshadow.io.images import turned_shape
from jshadow.io.listing import find_files
from jshadow.labels import LIT, SHADOW, LabelMap
from jshadow.workspace import Workspace

MaskSource = Path | Annotation


class MaskSet(NamedTuple):
    """The masks of a dataset, by the names of their photos."""

    listing: Listing[MaskSource]
    values: MaskValues  # The user's, and what the set itself has stored.
    labels: set[str] | None = None  # Of an export. None for images, whose values only decoding shows.


def open_masks(source: Path, photos: Listing[Path] | None, values: MaskValues, without: Path | None = None) -> MaskSet:
    """Find the masks in a folder of images, a tool's export or a recovery's folder, `without` a subfolder."""
    if recovery := Workspace.around(source):
        if (encoding := recovery.encoding).value_of(LIT) != "0" and not values.shadow:  # Its 1 would pass for shadow.
            values = MaskValues(encoding.value_of(SHADOW), values.ignore, may_be_blank=True)
        values = values._replace(ignore=values.ignore or encoding.void_value)
        return MaskSet(list_files(recovery.masks), values)
    annotations = read_documents([Document(source)]) if source.is_file() else _read_folder(source, photos)
    if not annotations and not source.is_file():
        return MaskSet(list_masks(source, photos.folder if photos else None, without), values)
    if photos and yolo.is_own_layout(photos.folder, source) and annotations[0].file.suffix == ".txt":
        annotations += _backgrounds(photos, annotations, source)
    return MaskSet(
        Listing(source, [(photo_name(each.name), each) for each in annotations]), values, labels_of(annotations)
    )


def read_source(source: MaskSource, encoding: Encoding | Scale, photo: Path | None) -> LabelMap:
    """A mask's labels, at its own size and the way up that it was drawn."""
    if isinstance(source, Path):
        return encoding.decode(read_raw(source))
    if source.size is None and photo is None:
        raise UserError(f"{source.file}: does not state its photo's size. Give the photos with `images=`.")
    assert isinstance(encoding, Encoding)
    return paint(source, encoding, source.size or turned_shape(*read_header(Path(str(photo)))))


def survey_source(
    source: MaskSource, encoding: Encoding | Scale, photo: Path | None
) -> tuple[LabelMap, Histogram | None]:
    """`read_source`, and for an image the values that it holds."""
    if isinstance(source, Annotation):
        return read_source(source, encoding, photo), None
    raw = read_raw(source)
    return encoding.decode(raw), value_histogram(raw)


def _read_folder(folder: Path, photos: Listing[Path] | None) -> list[Annotation]:
    """Nothing, if the folder's masks are images. Those may also be the photos, beside which many tools save."""
    first = next((path for path in folder.rglob("[!.]*") if path.suffix.lower() in MASK_SUFFIXES), None)
    is_brush = first is not None and label_studio.BRUSH_FILE.fullmatch(first.name)
    stems = None
    if first is not None and not is_brush:
        if not (photos and photos.folder.resolve().is_relative_to(folder.resolve())):
            return []
        images = Listing(folder, [(p.stem, p) for p in folder.rglob("[!.]*") if p.suffix.lower() in MASK_SUFFIXES])
        if split_masks(images)[1].entries:
            return []
        stems = {stem for stem, _ in images.entries}
    files = find_files(folder, set(SUFFIXES), without=lambda path: path.suffix.lower() in MASK_SUFFIXES)
    failure: UserError | None = None
    for suffix in SUFFIXES:  # A converter may have left a second format there.
        chosen = [path for path in files if path.suffix.lower() == suffix]
        chosen = [path for path in chosen if suffix == ".json" or stems is None or path.stem in stems]
        try:
            annotations = read_documents(Document(path, folder) for path in chosen)
        except UnknownFormat as error:
            annotations, failure = [], error
        if annotations:
            if others := sorted(set(files) - set(chosen)):
                note(f"{folder}: passed over {len(others)} other file(s), such as {others[0]}.")
            return annotations
    if is_brush:
        raise UserError(f"{folder}: {label_studio.NEEDS_JSON}")
    if failure and first is None:
        raise failure
    return []


def _backgrounds(photos: Listing[Path], annotations: Sequence[Annotation], folder: Path) -> list[Annotation]:
    """An empty annotation for each photo without a file."""
    names = [name for name, _ in photos.entries]
    paired = {place for places, _ in match_names(names, [each.name for each in annotations]) for place in places}
    if missing := [name for place, name in enumerate(names) if place not in paired]:
        note(f"{folder}: {len(missing)} photo(s) have no YOLO file, and so no shadow, such as {missing[0]}.")
    return [replace(annotations[0], name=name, shapes=[]) for name in missing]
