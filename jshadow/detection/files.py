"""Photos, folders and videos in; masks, probability maps and overlays out."""

import itertools
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from jshadow.data.images import Photo, find_images, read_photo, write_jpeg, write_png
from jshadow.data.masks import Mask, write_mask
from jshadow.data.outputs import refuse_overwriting, write_text
from jshadow.data.video import find_videos, frame_rate, is_video, read_frames, video_writer
from jshadow.detection.detector import PHOTOS_AT_ONCE, THRESHOLD, Detector
from jshadow.errors import UserError
from jshadow.parallel import Tracker, thread_map, untracked

MARKER = ".jshadow-detect"  # In a folder that this command made, whose files it may therefore replace.
UNFINISHED = "UNFINISHED"  # Among a video's masks, until the last is written.
PROBABILITIES, OVERLAYS = "probabilities", "overlays"
TINT = np.array([255, 0, 160])


class Job(NamedTuple):
    source: Path
    name: str  # Of its outputs, below the output folder and without an extension.
    is_renamed: bool = False


@dataclass(frozen=True)
class Outputs:
    folder: Path
    probabilities: bool = False
    overlays: bool = False

    def paths(self, job: Job) -> list[Path]:
        """What a job writes. A video's masks and maps are folders of frames."""
        suffix, overlay_suffix = ("", ".mp4") if is_video(job.source) else (".png", ".jpg")
        return [
            self.folder / f"{job.name}{suffix}",
            *[self.folder / PROBABILITIES / f"{job.name}{suffix}"] * self.probabilities,
            *[self.folder / OVERLAYS / f"{job.name}{overlay_suffix}"] * self.overlays,
        ]


def plan(inputs: Sequence[Path], outputs: Outputs, overwrite: bool = False) -> tuple[list[Job], list[str]]:
    """A job for each file, with a name of its own; and the inputs that hold nothing to do."""
    out = outputs.folder.resolve()
    is_ours = (out / MARKER).exists()
    found: dict[Path, tuple[Path, Path]] = {}
    problems = []
    for path in inputs:
        if path.is_dir():
            files = find_images(path) + find_videos(path)
            if is_ours and path.resolve() != out:  # Earlier results, inside the folder of photos.
                files = [file for file in files if out not in file.resolve().parents]
            found |= {file.absolute(): (file, file.relative_to(path)) for file in files}
            problems += [f"{path}: holds no photos or videos."] * (not files)
        elif path.exists():
            found.setdefault(path.absolute(), (path, Path(path.name)))
        else:
            problems.append(f"{path}: no such file or folder.")
    jobs = _name_apart(list(found.values()))
    written = [path for job in jobs for path in outputs.paths(job)]
    refuse_overwriting([outputs.folder, *written], [job.source for job in jobs])
    if not (is_ours or overwrite):
        for path in filter(Path.exists, written):
            raise UserError(f"{path}: exists already. Choose another --out, or pass --overwrite.")
    return jobs, problems


def _name_apart(files: Sequence[tuple[Path, Path]]) -> list[Job]:
    """The stem if that is unique, else the whole file name, else that with a number."""

    def key(name: str) -> str:  # Some file systems ignore case and the way that accents are composed.
        return unicodedata.normalize("NFC", name).casefold()

    stems = [relative.with_suffix("").as_posix() for _, relative in files]
    uses = Counter(map(key, stems))
    folders = {key(parent.as_posix()) for stem in stems for parent in Path(stem).parents}
    taken = {*uses, *folders, PROBABILITIES, OVERLAYS}
    jobs = []
    for (source, relative), stem in zip(files, stems, strict=True):
        first, *below = Path(stem).parts
        is_reserved = key(first) in (PROBABILITIES, OVERLAYS) and (bool(below) or is_video(source))
        if uses[key(stem)] == 1 and not is_reserved and not (is_video(source) and key(stem) in folders):
            jobs.append(Job(source, stem))
            continue
        whole = "_" * is_reserved + relative.as_posix()
        names = itertools.chain([whole], (f"{whole}-{number}" for number in itertools.count(2)))
        name = next(name for name in names if key(name) not in taken)
        taken.add(key(name))
        jobs.append(Job(source, name, is_renamed=True))
    return jobs


def detect_files(
    detector: Detector, jobs: Sequence[Job], outputs: Outputs, track: Tracker = untracked
) -> Iterator[str]:
    """Do every job that can be done, and yield the cause for each that cannot."""
    if all(path.name.startswith(".") for path in outputs.folder.glob("*")):
        write_text(outputs.folder / MARKER, "")

    def attempt(job: Job) -> str | None:
        try:
            if is_video(job.source):
                _detect_video(detector, job, outputs, track)
            else:
                overlay = _detect_photo(detector, read_photo(job.source), job.name, outputs)
                if overlay is not None:
                    write_jpeg(outputs.paths(job)[-1], overlay)
        except UserError as error:
            return str(error)
        return None

    if photos := [job for job in jobs if not is_video(job.source)]:
        yield from filter(None, track(thread_map(attempt, photos, PHOTOS_AT_ONCE), "Detecting", len(photos)))
    yield from filter(None, (attempt(job) for job in jobs if is_video(job.source)))


def _detect_photo(detector: Detector, photo: Photo, name: str, outputs: Outputs) -> Photo | None:
    """Write the mask and the map; the overlay is returned, since a video's goes into one file."""
    probability = detector.probability(photo)
    mask = probability > THRESHOLD
    write_mask(outputs.folder / f"{name}.png", mask)
    if outputs.probabilities:
        write_png(outputs.folder / PROBABILITIES / f"{name}.png", cv2.convertScaleAbs(probability, alpha=255))
    return overlay(photo, mask) if outputs.overlays else None


def _detect_video(detector: Detector, job: Job, outputs: Outputs, track: Tracker) -> None:
    def detect(numbered: tuple[int, Photo]) -> Photo | None:
        return _detect_photo(detector, numbered[1], f"{job.name}/{numbered[0]:06}", outputs)

    frames = read_frames(job.source)
    frames = itertools.chain([next(frames)], frames)  # An unreadable video fails here, before anything is replaced.
    folders = outputs.paths(job)[: 1 + outputs.probabilities]
    for folder in folders:
        write_text(folder / UNFINISHED, "Frames are missing here. Run the command again.\n")
        for earlier in folder.glob(f"{'[0-9]' * 6}.png"):  # They may be a longer video's.
            earlier.unlink()
    with ExitStack() as stack:
        if outputs.overlays:
            write = stack.enter_context(video_writer(outputs.paths(job)[-1], frame_rate(job.source)))
        for frame in track(thread_map(detect, enumerate(frames, start=1), PHOTOS_AT_ONCE), "Detecting in frames"):
            if frame is not None:
                write(frame)
    for folder in folders:
        (folder / UNFINISHED).unlink()


def overlay(photo: Photo, mask: Mask) -> Photo:
    """The photo with its shadows tinted."""
    tinted = cv2.transform(photo, np.column_stack([0.6 * np.eye(3), 0.4 * TINT]))
    return cv2.copyTo(photo, (~mask).view(np.uint8), tinted)
