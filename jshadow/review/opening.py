"""Open the workspace of a review, and find its photos: those of a recovery, or a folder's that are to be labelled."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from jshadow.errors import UserError, note, raise_together
from jshadow.io.listing import find_files, name_key
from jshadow.io.outputs import refuse_overwriting, write_json
from jshadow.review.history import History
from jshadow.review.prelabels import Prelabels
from jshadow.review.session import Session
from jshadow.workspace import Workspace
from jshadow.workspace.layout import LABELLING, SUMMARY
from jshadow.workspace.regrouping import locate, regroup

LABELLING_FORMAT = 1
_SHIPPED, _NO_MODEL = "shipped", "none"


@contextmanager
def open_session(
    folder: Path,
    images: Path | None = None,
    model: str | None = None,
    backbone: Path | None = None,
    before_detecting: Callable[[], None] = lambda: None,
) -> Iterator[Session]:
    """The workspace is locked meanwhile. Given `images`, a free folder becomes a new labelling."""
    workspace = Workspace.around(folder)
    is_labelling = workspace is None or workspace.is_labelling
    if model and not is_labelling:
        raise UserError(f"{folder}: is a recovery, and has its masks already. Leave out `model=`.")
    images = _photos_folder(folder, workspace, images)
    workspace, files = workspace or Workspace.read(folder), find_files(images)
    if is_labelling:
        _check_labelling(workspace.folder, images, files)
    with ExitStack() as stack:
        stack.enter_context(workspace.locked())
        named = {file.relative_to(images).with_suffix("").as_posix(): file for file in files}
        photos = named if is_labelling else _recovered_photos(workspace, named, images)
        workspace.manifest.photos_folder = place = Workspace.relative_to(workspace.folder, images)
        history, prelabels = stack.enter_context(closing(History.open(workspace.layout.history))), None
        if is_labelling:
            write_json(workspace.folder / LABELLING, {"labelling_format": LABELLING_FORMAT, "photos_folder": place})
            regroup(workspace, photos)
            if (model := model or workspace.manifest.model or _SHIPPED) != _NO_MODEL:
                before_detecting()
                from jshadow.detection import Detector

                prelabels = Prelabels(Detector(model, backbone), history, photos)
                stack.enter_context(prelabels.ranking())
            workspace.manifest.model = model if model in (_SHIPPED, _NO_MODEL) else str(Path(model).resolve())
        workspace.save()
        session = Session(workspace, photos, history, prelabels)
        session.publish()
        stack.callback(session.publish)
        yield session


def _photos_folder(folder: Path, workspace: Workspace | None, images: Path | None) -> Path:
    if workspace is None:
        if images is None:
            raise UserError(f"{folder}: is no finished recovery (no {SUMMARY}). To label photos, give `images=`.")
        if folder.exists() and (not folder.is_dir() or any(not path.name.startswith(".") for path in folder.iterdir())):
            raise UserError(f"{folder}: is not empty, and neither `recover` nor `review` wrote it. Choose another.")
        return images
    known = workspace.photos
    if (photos := images or known) is None or not photos.is_dir():
        raise UserError(f"{folder}: its photos are not in {photos or 'any known place'}. Give them with `images=`.")
    if workspace.is_labelling and known and known.is_dir() and photos.resolve() != known:
        raise UserError(f"{folder}: holds the labels of {known}, not of {photos}. Choose another output.")
    return photos


def _check_labelling(out: Path, images: Path, files: list[Path]) -> None:
    if out.resolve().is_relative_to(images.resolve()):
        raise UserError(f"{out}: lies in the photos' folder {images}. Choose an output outside it.")
    if not files:
        raise UserError(f"{images}: holds no photos.")
    refuse_overwriting([out], files)
    alike = defaultdict(list)
    for file in files:
        alike[name_key(str(file.with_suffix("")))].append(file)
    raise_together([f"{two[0]}: {two[1].name} has the same stem. Rename one." for two in alike.values() if two[1:]])


def _recovered_photos(workspace: Workspace, files: dict[str, Path], images: Path) -> dict[str, Path]:
    names = [name for name, entry in workspace.entries.items() if entry.assessment]
    found = locate(workspace, files)
    if not (photos := {name: found[name] for name in names if name in found}):
        raise UserError(f"{images}: holds none of the photos of {workspace.folder}. Give their folder with `images=`.")
    if missing := [name for name in names if name not in photos]:
        note(f"{images}: lacks {len(missing)} of the recovery's pictures, such as {missing[0]}.")
    if not all(map(workspace.can_reject, names)):
        note(f"{workspace.folder}: lacks the masks as they were given. To see and reject changes, run `recover` again.")
    return photos
