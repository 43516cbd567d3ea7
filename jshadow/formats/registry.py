"""Which format a file is in. A format is a module with `sniff(document)` and `read(documents)`."""

from collections.abc import Iterable
from itertools import groupby
from types import ModuleType

from jshadow.errors import UserError, note
from jshadow.formats import coco, cvat, label_studio, labelme, mot, pascal, vot, yolo
from jshadow.formats.annotation import Annotation
from jshadow.formats.document import Document
from jshadow.io.decoding import MASK_SUFFIXES

FORMATS = (labelme, coco, label_studio, cvat, pascal, yolo, mot, vot)  # The first that sniffs a file reads it.


class UnknownFormat(UserError):
    """None of the files is in a format that is read."""


def read_documents(documents: Iterable[Document]) -> list[Annotation]:
    """Neighbours of one format are read together, and one at a time. Files of no format are counted, or refused."""
    annotations: list[Annotation] = []
    unknown = []
    for found, group in groupby(documents, _format_of):
        if found is None:
            unknown += [(document.path, _describe(document)) for document in group]
        else:
            annotations += found.read(group)
    if unknown and not annotations:
        raise UnknownFormat(
            f"{unknown[0][0]}: is {unknown[0][1]}. jshadow reads {', '.join(each.NAME for each in FORMATS)}."
        )
    if unknown:
        note(f"Passed over {len(unknown)} file(s) in no known format, such as {unknown[0][0]}.")
    return annotations


def _format_of(document: Document) -> ModuleType | None:
    if document.path.suffix.lower() == ".zip":
        raise UserError(f"{document.path}: is a zip archive. Unpack it.")
    if document.path.suffix.lower() in MASK_SUFFIXES:
        raise UserError(f"{document.path}: is one image, and no export. Give a folder of masks.")
    return next((each for each in FORMATS if each.sniff(document)), None)


def _describe(document: Document) -> str:
    if isinstance(document.json, list) and any(isinstance(each, dict) and "image_id" in each for each in document.json):
        return "a list of COCO results, which names no files"
    if isinstance(document.json, dict) and any(key.startswith("_via") for key in document.json):
        return "a project of the VGG Image Annotator"
    return "no known export"
