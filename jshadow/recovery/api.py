"""All that `jshadow recover` does: from a dataset and options to an output folder."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any, Literal

from jshadow.datasets.api import open_dataset
from jshadow.datasets.examples import Example
from jshadow.formats.masks import MaskValues
from jshadow.parallel import Spread, Tracker, untracked
from jshadow.recovery.pipeline import recover_dataset
from jshadow.recovery.publishing import describe_source
from jshadow.recovery.settings import Method, SettingError, choose_settings
from jshadow.workspace import Verdict
from jshadow.workspace.lists import read_list


def recover_folder(
    dataset: str | Path | None = None,
    *,
    out: Path,
    images: Path | None = None,
    masks: Path | None = None,
    method: str = "semantic",
    alpha: float | None = None,
    beta: float | None = None,
    superpixels: int | None = None,
    trusted: Path | None = None,
    reject: Path | None = None,
    shadow_value: str | None = None,
    ignore_value: str | None = None,
    unlabelled: Literal["skip", "fill"] | None = None,
    prior: str | None = None,
    coco: bool = False,
    write_back: bool = False,
    export: Sequence[str] = (),
    white: float | None = None,
    backbone: str | None = None,
    seed: int = 0,
    overwrite: bool = False,
    track: Tracker = untracked,
    spread: Spread | None = None,
    command: str | None = None,
) -> dict[str, Any]:
    """Repair a dataset's masks, and write them with a report. A second call resumes the first.

    Args:
        dataset: a folder, or `tfds:NAME:SPLIT`.
        out: the output folder.
        track: shows progress.
        spread: shares the checking of files between hosts.
        command: what the report says made it. The other arguments are the options of `jshadow recover`.

    Returns:
        The content of `out/summary.json`.

    Example:
        >>> from jshadow.recovery import recover_folder
        >>> recover_folder("sample", masks=Path("sample/lazy_masks"), out=Path("cleaned"), method="paper")["images"]
        4
    """
    settings = choose_settings(method, alpha, beta, superpixels, seed, backbone, prior)
    if unlabelled == "fill" and method != Method.SEMANTIC:
        raise SettingError("unlabelled fill goes with the method 'semantic'.")
    values = MaskValues(shadow_value, ignore_value)
    examples = open_dataset(dataset, images, masks, values, spread, unlabelled=unlabelled, white=white)
    paths = {Verdict.TRUSTED: trusted, Verdict.REJECTED: reject}
    lists = {kind: read_list(path, _spellings(examples)) for kind, path in paths.items() if path is not None}
    source = describe_source(out, dataset, masks, values, unlabelled)
    export = [*export, *["coco"] * coco, *["write-back"] * write_back]
    return recover_dataset(examples, out, settings, lists, export, overwrite, track, command, source)


def _spellings(examples: Sequence[Example]) -> dict[str, str]:
    """A list names a photo by its stem, or by the file name of the photo or the mask."""
    files = {
        str(PurePosixPath(example.name).parent / file.name): example.name
        for example in examples
        for file in filter(None, (example.mask, example.photo))
    }
    return files | {example.name: example.name for example in examples}
