"""Photos and videos in; masks, probability maps and overlays out."""

import itertools
import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import cv2
import numpy as np

from jshadow.data.drawings.coco import COCO, EMPTY, with_masks
from jshadow.data.images import Photo, read_photo, write_jpeg, write_probability
from jshadow.data.masks import Mask, read_mask, write_mask
from jshadow.data.output_folder import OutputFolder
from jshadow.data.outputs import write_text
from jshadow.data.video import TimedFrame, is_video, read_timed_frames, video_writer
from jshadow.detection.detector import PHOTOS_AT_ONCE, THRESHOLD, Detector
from jshadow.detection.jobs import Job, frames_in
from jshadow.errors import UserError, is_out_of_memory
from jshadow.parallel import Tracker, thread_map, untracked

UNFINISHED = "UNFINISHED"  # Among a video's masks, until the last is written.
TINT = np.array([255, 0, 160])


def detect_files(
    detector: Detector, jobs: Sequence[Job], outputs: OutputFolder, track: Tracker = untracked
) -> Iterator[str]:
    """Do every job that can be done, and yield the cause for each that cannot."""

    def attempt(job: Job) -> str | None:
        try:
            if is_video(job.source):
                _detect_video(detector, job, outputs, track)
            else:
                _detect_photo(detector, job, outputs)
        except UserError as error:
            return str(error)
        except Exception as error:
            if not is_out_of_memory(error):
                raise
            return f"{job.source}: out of memory. Free some, or make the picture smaller."
        return None

    if photos := [job for job in jobs if not is_video(job.source)]:
        yield from filter(None, track(thread_map(attempt, photos, PHOTOS_AT_ONCE), "Detecting", len(photos)))
    yield from filter(None, (attempt(job) for job in jobs if is_video(job.source)))


def write_coco(jobs: Sequence[Job], outputs: OutputFolder) -> None:
    """The jobs' masks as they are on disk, edits and all. A video's frames are named as their masks are."""
    files: list[tuple[str, Path]] = []
    for job in jobs:
        if is_video(job.source):
            files += [(frame.relative_to(outputs.folder).as_posix(), frame) for frame in frames_in(job.mask)]
        elif job.mask.exists():
            files.append((job.name, job.mask))
    content = with_masks(EMPTY, thread_map(lambda file: (file[0], read_mask(file[1])), files))
    with outputs.writing(outputs.folder / COCO) as partial:
        write_text(partial, json.dumps(content))


def _write_maps(detector: Detector, photo: Photo, job: Job, outputs: OutputFolder) -> Mask:
    probability = detector.probability(photo)
    mask = probability > THRESHOLD
    with outputs.writing(job.mask, job.source) as partial:
        write_mask(partial, mask)
    if job.probabilities:
        with outputs.writing(job.probabilities, job.source) as partial:
            write_probability(partial, cv2.convertScaleAbs(probability, alpha=255))
    return mask


def _detect_photo(detector: Detector, job: Job, outputs: OutputFolder) -> None:
    photo = read_photo(job.source)
    mask = _write_maps(detector, photo, job, outputs)
    if job.overlay:
        with outputs.writing(job.overlay, job.source) as partial:
            write_jpeg(partial, overlay(photo, mask))


def _detect_video(detector: Detector, job: Job, outputs: OutputFolder, track: Tracker) -> None:
    def detect(numbered: tuple[int, TimedFrame]) -> TimedFrame:
        name, frame = f"{numbered[0]:06}.png", numbered[1]
        of_frame = job._replace(mask=job.mask / name, probabilities=job.probabilities and job.probabilities / name)
        mask = _write_maps(detector, frame.pixels, of_frame, outputs)
        return frame._replace(pixels=overlay(frame.pixels, mask)) if job.overlay else frame

    frames = read_timed_frames(job.source)
    frames = itertools.chain([next(frames)], frames)  # An unreadable video fails here, before anything is replaced.
    folders: list[Path] = [folder for folder in (job.mask, job.probabilities) if folder]
    for folder in folders:
        with outputs.writing(folder / UNFINISHED) as partial:
            write_text(partial, "Frames are missing here. Run the command again.\n")
        for earlier in frames_in(folder):  # They may be a longer video's.
            outputs.remove(earlier)
    with ExitStack() as stack:
        if job.overlay:
            write = stack.enter_context(video_writer(stack.enter_context(outputs.writing(job.overlay, job.source))))
        for frame in track(thread_map(detect, enumerate(frames, start=1), PHOTOS_AT_ONCE), "Detecting in frames"):
            if job.overlay:
                write(frame)
    for folder in folders:
        outputs.remove(folder / UNFINISHED)


def overlay(photo: Photo, mask: Mask) -> Photo:
    """The photo with its shadows tinted."""
    tinted = cv2.transform(photo, np.column_stack([0.6 * np.eye(3), 0.4 * TINT]))
    return cv2.copyTo(photo, (~mask).view(np.uint8), tinted)
