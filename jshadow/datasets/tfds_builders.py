"""TensorFlow Datasets builders for SBU and ISTD, from archives that the user has downloaded.

Importing this module registers them: `tfds.data_source("sbu_shadow", split="test")`.
"""

import io
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import tensorflow_datasets as tfds
from PIL import Image

from jshadow.datasets.checking import open_folders
from jshadow.errors import UserError


class _ShadowBuilder(tfds.core.GeneratorBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    VERSION = tfds.core.Version("1.0.0")
    ARCHIVE: ClassVar[str]  # Its name without the extension.
    SPLITS: ClassVar[dict[str, str]]  # The pattern of each split's photo folder.
    ENDINGS: ClassVar[tuple[str, str]]  # Of that folder's name, and of the masks' folder beside it.

    def _info(self) -> tfds.core.DatasetInfo:
        features = {
            "name": tfds.features.Text(),
            "image": tfds.features.Image(shape=(None, None, 3)),
            "mask": tfds.features.Image(shape=(None, None, 1), doc="255 in shadow, 0 elsewhere"),
        }
        return tfds.core.DatasetInfo(
            builder=self,
            description=self.__doc__,
            features=tfds.features.FeaturesDict(features),
            supervised_keys=("image", "mask"),
        )

    def _split_generators(self, manager: tfds.download.DownloadManager) -> dict[str, Iterator[Any]]:
        source = self._find_source(manager)
        folders = {split: sorted(source.rglob(pattern)) for split, pattern in self.SPLITS.items()}
        splits = {
            split: self._generate_examples(folder)
            for split, found in folders.items()
            for folder in found
            if "__MACOSX" not in folder.parts
        }
        if not splits:
            raise UserError(f"{source}: holds no folder like {' or '.join(self.SPLITS.values())}.")
        return splits

    def _find_source(self, manager: tfds.download.DownloadManager) -> Path:
        manual = Path(manager._manual_dir)  # `manual_dir` itself raises if the folder is empty.
        for suffix in ("", ".zip", ".tar", ".tar.gz"):
            if (source := manual / f"{self.ARCHIVE}{suffix}").exists():
                return self._unpack(source) if suffix else source
        raise UserError(f"{manual}: {self.MANUAL_DOWNLOAD_INSTRUCTIONS}")

    def _unpack(self, archive: Path) -> Path:
        """Into a folder that lasts as long as the builder. TFDS's own extractor needs TensorFlow."""
        self._unpacked = tempfile.TemporaryDirectory(prefix=".unpacked-", dir=archive.parent)
        safely: dict[str, Any] = {} if archive.suffix == ".zip" else {"filter": "data"}
        shutil.unpack_archive(archive, self._unpacked.name, **safely)
        return Path(self._unpacked.name)

    def _generate_examples(self, folder: Path) -> Iterator[tuple[str, dict[str, Any]]]:
        of_photos, of_masks = self.ENDINGS
        for example in open_folders(folder, folder.with_name(folder.name.removesuffix(of_photos) + of_masks)):
            photo, mask = example.read()
            images = {"image": _png(photo), "mask": _png(mask * np.uint8(255))}
            yield example.name, {"name": example.name, **images}


def _png(pixels: np.ndarray) -> io.BytesIO:
    """TFDS needs TensorFlow to encode an array, but stores an encoded file as it is."""
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG", compress_level=1)
    return io.BytesIO(file.getvalue())


class SbuShadow(_ShadowBuilder):
    """The SBU shadow dataset (Vicente, Hou, Yu, Hoai and Samaras, ECCV 2016)."""

    ARCHIVE = "SBU-shadow"
    ENDINGS = ("Images", "Masks")
    SPLITS: ClassVar = {"train": "SBU*Train*/ShadowImages", "test": "SBU*Test*/ShadowImages"}
    MANUAL_DOWNLOAD_INSTRUCTIONS = "Download SBU-shadow.zip from the dataset's authors, and put it in this folder."


class Istd(_ShadowBuilder):
    """The ISTD shadow dataset (Wang, Li and Yang, CVPR 2018), without its shadow-free photos."""

    ARCHIVE = "ISTD_Dataset"
    ENDINGS = ("_A", "_B")
    SPLITS: ClassVar = {"train": "train_A", "test": "test_A"}
    MANUAL_DOWNLOAD_INSTRUCTIONS = (
        "Download ISTD_Dataset from the dataset's authors, and put it in this folder: "
        "as a zip or tar archive, or unpacked (TFDS cannot open RAR)."
    )
