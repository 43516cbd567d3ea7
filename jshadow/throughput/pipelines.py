"""Recovery from files to files, stage by stage, on generated photos."""

import shutil
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from safetensors.numpy import save_file

from jshadow.data.sample import write_sample
from jshadow.datasets.api import open_dataset
from jshadow.models.dinov2 import weight_shapes
from jshadow.models.pretrained import WEIGHTS_FILE, random_weights
from jshadow.parallel import Item, on_threads
from jshadow.recovery.pipeline import recover_dataset
from jshadow.recovery.settings import DEFAULTS
from jshadow.throughput.measure import Measurement, peak_bytes
from jshadow.throughput.presets import Preset

_WHOLE = "whole run"


class _Stopwatch:
    """Takes the place of a progress display, and keeps each stage's seconds."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)

    def __call__(self, items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
        start = time.perf_counter()
        yield from items
        self.seconds[description.lower()] += time.perf_counter() - start


def recovery(preset: Preset, scratch: Path) -> Iterator[Measurement]:
    """Each method runs twice, from nothing each time: only the compiled programs carry over."""
    write_sample(scratch, preset.photos, shape=(480, 640), photo_suffix=".jpg")
    save_file(random_weights(weight_shapes()), scratch / WEIGHTS_FILE)
    for method, defaults in DEFAULTS.items():
        settings = replace(defaults, backbone=str(scratch))
        cold, warm = _Stopwatch(), _Stopwatch()
        for watch in (cold, warm):
            for _ in watch([None], _WHOLE):
                examples = open_dataset(scratch, masks=scratch / "lazy_masks", spread=on_threads(watch))
                summary = recover_dataset(examples, scratch / "out", settings, track=watch)
            shutil.rmtree(scratch / "out")
        for stage, seconds in warm.seconds.items():
            counts: dict[str, float] = {"photos": preset.photos}
            if stage == _WHOLE:
                counts["clusters"] = len(summary["clusters"])
                counts |= {"regions": preset.photos * settings.superpixels} if settings.superpixels else {}
            memory = peak_bytes() if stage == _WHOLE else None
            yield Measurement(f"{method}: {stage}", seconds, max(cold.seconds[stage] - seconds, 0), counts, memory)
