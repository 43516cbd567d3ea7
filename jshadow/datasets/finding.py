"""Which tool's export a file or folder is, and which of its labels mean shadow."""

from dataclasses import replace
from pathlib import Path, PurePosixPath

from jshadow.datasets.pairing import masks_among
from jshadow.errors import UserError, note
from jshadow.formats.drawings import formats
from jshadow.formats.drawings.shapes import Drawing
from jshadow.formats.masks.deciding import MaskValues
from jshadow.io.decoding import IMAGE_SUFFIXES, MASK_SUFFIXES
from jshadow.io.listing import find_files

_READ = "jshadow reads images, .npy, COCO JSON, LabelMe JSON, YOLO polygons and Label Studio's brush export"


def find_drawings(source: Path, photos: Path | None, values: MaskValues) -> dict[Path, Drawing] | None:
    """The drawings, under paths that name them in messages. None if `source` is a folder of masks as images."""
    drawings = _read_file(source) if source.is_file() else _read_folder(source, photos)
    if drawings is None:
        return None
    shadow, ignored = _choose_labels(source, drawings, values)
    found = {each.file / photo_name(each): replace(each, shadow=shadow, ignored=ignored) for each in drawings}
    if len(found) < len(drawings):
        raise UserError(f"{source}: lists one photo twice.")
    return found


def photo_name(drawing: Drawing) -> str:
    """The photo's path without its extension, as far as the export gives it."""
    path = PurePosixPath(*(part for part in drawing.name.replace("\\", "/").split("/") if part not in ("", ".", "..")))
    return str(path.with_suffix("") if path.suffix.lower() in IMAGE_SUFFIXES else path)


def _read_file(path: Path) -> list[Drawing]:
    content = formats.read_json(path) if path.suffix.lower() == ".json" else None
    if isinstance(content, dict) and "shapes" in content:
        return [formats.read_labelme(path, path.stem)]
    if isinstance(content, dict) and "images" in content:
        return formats.read_coco(path, content)
    raise UserError(f"{path}: is {_name_format(path, content)}. {_READ}.")


def _name_format(path: Path, content: object) -> str:
    if path.suffix.lower() == ".xml":
        with path.open("rb") as file:
            return "CVAT's XML" if b"<annotations" in file.read(4096) else "XML, such as PASCAL VOC's boxes"
    first = content[0] if isinstance(content, list) and content and isinstance(content[0], dict) else {}
    if "image_id" in first:
        return "a list of COCO results, which names no files"
    if first.keys() & {"annotations", "data", "annotator"}:
        return "Label Studio's JSON. Give a folder that holds it and the brush export"
    if isinstance(content, dict) and any(key.startswith("_via") for key in content):
        return "a project of the VGG Image Annotator"
    return "a zip archive. Unpack it" if path.suffix.lower() == ".zip" else "neither a folder nor a known export"


def _read_folder(folder: Path, photos: Path | None) -> list[Drawing] | None:
    images = (path for path in folder.rglob("[!.]*") if path.suffix.lower() in MASK_SUFFIXES)
    first = next(images, None)
    if first is not None and formats.BRUSH_FILE.fullmatch(first.name):
        files = find_files(folder, {".png", ".npy", ".json"})
        exports = [path for path in files if path.suffix.lower() == ".json"]
        return formats.read_label_studio([path for path in files if path not in exports], exports)
    # Images are masks, unless they are the photos themselves, beside which many tools save.
    if not folder.is_dir() or (
        first is not None and not (photos and photos.resolve().is_relative_to(folder.resolve()))
    ):
        return None
    files = find_files(folder, {".json", ".txt", ".xml"}, without=lambda path: path.suffix.lower() in MASK_SUFFIXES)
    names = {path: path.relative_to(folder).with_suffix("").as_posix() for path in files}
    stems = {path.stem for path in [*([first] if first else []), *images]}
    if masks_among(stems):  # Masks such as a_mask.png lie there too.
        return None
    jsons, texts, others = (
        [path for path in files if path.suffix.lower() == each] for each in (".json", ".txt", ".xml")
    )
    texts = [path for path in texts if path.name not in formats.YOLO_LISTS and (not stems or path.stem in stems)]
    content = formats.read_json(jsons[0]) if jsons else None
    if isinstance(content, dict) and "shapes" in content:
        return [formats.read_labelme(path, names[path]) for path in jsons]
    if isinstance(content, dict) and "images" in content and len(jsons) > 1:
        raise UserError(f"{folder}: holds several COCO files, such as {jsons[0].name}. Give one of them.")
    if isinstance(content, dict) and "images" in content:
        return formats.read_coco(jsons[0], content)
    if texts:
        classes = formats.yolo_names(folder)
        return [formats.read_yolo(path, names[path], classes) for path in texts]
    return _read_file((jsons + others)[0]) if jsons + others and first is None else None


def _choose_labels(source: Path, drawings: list[Drawing], values: MaskValues) -> tuple[frozenset[str], frozenset[str]]:
    """The only label, or the one that is called shadow, unless the user has named others."""
    labels = {shape.label for drawing in drawings for shape in drawing.shapes}
    listing = ", ".join(sorted(labels)) or "none"

    def named(text: str | None) -> frozenset[str]:
        return frozenset([text] if text in labels else map(str.strip, text.split(",")) if text else [])

    shadow, ignored = named(values.shadow), named(values.ignore)
    if missing := shadow - labels if labels or not values.may_be_blank else None:
        raise UserError(f"{source}: no shape has --shadow-value {min(missing)} (values {listing}).")
    if ignored - labels:
        note(f"{source}: no shape has --ignore-value {min(ignored - labels)}.")
    if not shadow:
        shadow = frozenset(labels - ignored)
        if len(shadow) > 1:
            shadow = frozenset(label for label in shadow if label.lower() in ("shadow", "shadows"))
            if not shadow:
                raise UserError(
                    f"{source}: has several labels (values {listing}). Name the shadow's with --shadow-value."
                )
            note(f"{source}: of its labels ({listing}), only {' and '.join(sorted(shadow))} is read as shadow.")
    return shadow, ignored & labels
