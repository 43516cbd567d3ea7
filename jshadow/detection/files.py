"""Photos and videos in; masks, probability maps and overlays out."""

import itertools
import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, nullcontext
from pathlib import Path

import cv2

from jshadow.detection.detector import Detector
from jshadow.detection.jobs import Job, frames_in
from jshadow.detection.masking import PLAIN_MASKS, Masking, overlay
from jshadow.detection.predictors import Probability, photos_at_once
from jshadow.detection.rasters import detect_raster
from jshadow.detection.steadying import steady
from jshadow.errors import UserError, is_out_of_memory
from jshadow.io.decoding import read_header
from jshadow.io.images import Mask, read_photo, write_jpeg, write_png, write_probability
from jshadow.io.output_folder import OutputFolder
from jshadow.io.outputs import write_text
from jshadow.io.video import TimedFrame, is_video, read_timed_frames, video_writer
from jshadow.parallel import Tracker, thread_map, untracked

UNFINISHED = "UNFINISHED"  # Among a video's masks, until the last is written.
LARGE_PHOTO = 13_000_000  # Pixels. Of larger photos, only a few are in memory at once.


def detect_files(
    detector: Detector,
    jobs: Sequence[Job],
    outputs: OutputFolder,
    masking: Masking = PLAIN_MASKS,
    steady_videos: bool = True,
    track: Tracker = untracked,
) -> Iterator[str]:
    """Do every job that can be done, and yield the cause for each that cannot."""
    large_photos = threading.Semaphore(photos_at_once(2 * LARGE_PHOTO))

    def detect(job: Job) -> None:
        if is_video(job.source):
            _detect_video(detector, job, masking, steady_videos, outputs, track)
        elif job.is_raster:
            detect_raster(detector, job, masking, outputs, track)
        else:
            with large_photos if math.prod(read_header(job.source)[0]) > LARGE_PHOTO else nullcontext():
                _detect_photo(detector, job, masking, outputs)

    def attempt(job: Job) -> str | None:
        try:
            detect(job)
        except UserError as error:
            return str(error)
        except Exception as error:
            if not is_out_of_memory(error):
                raise
            return f"{job.source}: out of memory. Free some, or make the picture smaller."
        return None

    # Videos and rasters keep all the threads busy by themselves.
    is_streamed = [is_video(job.source) or job.is_raster for job in jobs]
    if photos := [job for job, streamed in zip(jobs, is_streamed, strict=True) if not streamed]:
        yield from filter(None, track(thread_map(attempt, photos, photos_at_once(0)), "Detecting", len(photos)))
    yield from filter(None, map(attempt, itertools.compress(jobs, is_streamed)))


def _write_maps(probability: Probability, job: Job, masking: Masking, outputs: OutputFolder) -> Mask:
    levels = masking.levels(probability)
    with outputs.writing(job.mask, job.source) as partial:
        write_png(partial, levels)
    if job.probabilities:
        with outputs.writing(job.probabilities, job.source) as partial:
            write_probability(partial, cv2.convertScaleAbs(probability, alpha=255))
    return levels > 127


def _detect_photo(detector: Detector, job: Job, masking: Masking, outputs: OutputFolder) -> None:
    photo = read_photo(job.source, detector.white)
    mask = _write_maps(detector.probability(photo), job, masking, outputs)
    if job.overlay:
        with outputs.writing(job.overlay, job.source) as partial:
            write_jpeg(partial, overlay(photo, mask))


def _detect_video(
    detector: Detector, job: Job, masking: Masking, is_steadied: bool, outputs: OutputFolder, track: Tracker
) -> None:
    frames = read_timed_frames(job.source)
    first = next(frames)  # An unreadable video fails here, before anything is replaced.
    folders: list[Path] = [folder for folder in (job.mask, job.probabilities) if folder]
    for folder in folders:
        with outputs.writing(folder / UNFINISHED) as partial:
            write_text(partial, "Frames are missing here. Run the command again.\n")
        for earlier in frames_in(folder):  # They may be a longer video's.
            outputs.remove(earlier)

    def predict(frame: TimedFrame) -> tuple[TimedFrame, Probability]:
        return frame, detector.probability(frame.pixels)

    workers = photos_at_once(first.pixels[..., 0].size)
    predicted = thread_map(predict, itertools.chain([first], frames), workers)
    with ExitStack() as stack:
        if job.overlay:
            write = stack.enter_context(video_writer(stack.enter_context(outputs.writing(job.overlay, job.source))))
        memory = None
        for number, (frame, probability) in enumerate(track(predicted, "Detecting in frames"), start=1):
            if is_steadied:
                memory = steady(memory, frame.pixels, probability, masking.threshold)
                probability = memory.shown
            name = f"{number:06}.png"
            of_frame = job._replace(mask=job.mask / name, probabilities=job.probabilities and job.probabilities / name)
            mask = _write_maps(probability, of_frame, masking, outputs)
            if job.overlay:
                write(frame._replace(pixels=overlay(frame.pixels, mask)))
    for folder in folders:
        outputs.remove(folder / UNFINISHED)
