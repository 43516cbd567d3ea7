"""How much the benchmark does. This file imports nothing heavy, so the command line can read it."""

from typing import NamedTuple


class Preset(NamedTuple):
    """The sizes of the benchmark's problems."""

    matmul_size: int
    loo_sizes: tuple[int, ...]
    photos: int
    clusters: int
    regions: int  # A photo.
    network_side: int
    detection_batch: int


PRESETS = {
    "quick": Preset(2048, (256, 1024, 4096), 24, 2, 250, 320, 2),
    "full": Preset(4096, (256, 512, 1024, 2048, 4096, 8192, 16384), 400, 22, 250, 448, 32),
    "paper": Preset(8192, (256, 512, 1024, 2048, 4096, 8192, 16384), 4085, 224, 250, 448, 128),
}
