"""Labels in the forms that other tools take. A writer gives the names of its files, and how to write each."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from jshadow.errors import UserError, note
from jshadow.formats import class_maps, coco, colmap, geojson, yolo
from jshadow.formats.annotation import ClassNames, Files, Labelled
from jshadow.io.listing import name_key
from jshadow.io.output_folder import OutputFolder
from jshadow.labels import SHADOW
from jshadow.parallel import thread_map

SHADOW_CLASS = {SHADOW: "shadow"}


class Writer(NamedTuple):
    """One kind of export."""

    root: str  # Its file or folder, in the output folder.
    write: Callable[[Sequence[Labelled], ClassNames], Files]
    can_hold: Callable[[Labelled], bool] = lambda item: True
    needs: str = ""  # What `can_hold` asks for.


WRITERS = {
    "coco": Writer("annotations.json", coco.write),
    "coco-polygons": Writer("polygons.json", partial(coco.write, as_polygons=True)),
    "yolo": Writer("yolo-dataset", yolo.write, lambda item: item.photo is not None, "a photo in a file of its own"),
    "geojson": Writer("geojson-polygons", geojson.write, geojson.can_hold, "a georeferenced raster"),
    "colmap": Writer("colmap-masks", colmap.write),
    "write-back": Writer("labels", class_maps.write, class_maps.can_hold, "a given mask"),
}


class Exports:
    """The exports that are asked for, and those of earlier runs, which must never disagree with the masks."""

    def __init__(
        self,
        outputs: OutputFolder,
        names: Iterable[str] = (),
        offered: Iterable[str] = WRITERS,
        classes: ClassNames = SHADOW_CLASS,
    ) -> None:
        self.outputs, self.classes, self.asked, self.offered = outputs, classes, set(names), list(offered)
        if unknown := self.asked - set(self.offered):
            raise UserError(f"`export=` takes {', '.join(self.offered)}, and not {min(unknown)!r}.")

    @property
    def names(self) -> list[str]:
        """Those that `write` will write."""
        return [name for name in self.offered if name in self.asked or self.written(name)]

    def written(self, name: str) -> list[Path]:
        """The files of that export that are in the folder."""
        root = self.outputs.folder / WRITERS[name].root
        return list(filter(self.outputs.holds, [root, *root.rglob("*")]))

    def check(self, items: Sequence[Labelled], inputs: Iterable[Path] = ()) -> None:
        """Refuse now what could not be written when the work is done. No labels are read."""
        for name in self.asked:
            if items and not any(map(WRITERS[name].can_hold, items)):
                raise UserError(f"{items[0].photo or items[0].name}: `export={name}` needs {WRITERS[name].needs}.")
        self.outputs.check({path: None for name in self.names for path in self._files(name, items)}, inputs)

    def write(self, items: Sequence[Labelled]) -> None:
        """Write every export, and remove the files that are no longer part of one."""

        def write_file(file: tuple[Path, Callable[[Path], object]]) -> None:
            with self.outputs.writing(file[0]) as unfinished:
                file[1](unfinished)

        for name in self.names:
            files = self._files(name, items)
            list(thread_map(write_file, files.items()))
            for path in set(self.written(name)) - files.keys():
                self.outputs.remove(path)

    def _files(self, name: str, items: Sequence[Labelled]) -> dict[Path, Callable[[Path], object]]:
        writer, root = WRITERS[name], self.outputs.folder / WRITERS[name].root
        held = list(filter(writer.can_hold, items))
        if len(held) < len(items):
            note(f"{root}: leaves out {len(items) - len(held)} mask(s), since each needs {writer.needs}.")
        files = writer.write(held, self.classes)
        for twin, count in Counter(name_key(file) for file, _ in files).most_common(1):
            if count > 1:
                raise UserError(f"{root / twin}: two photos with this stem would both be written here. Rename one.")
        return {root / file: write for file, write in files}
