"""Score a folder of predicted masks against a folder of true ones."""

from pathlib import Path
from typing import NamedTuple

from jshadow.data.images import resize
from jshadow.data.masks import read_mask, read_prediction, same_aspect
from jshadow.data.pairing import Pair, pair_folders
from jshadow.errors import UserError, raise_together
from jshadow.metrics import Counts, count_pixels
from jshadow.parallel import Tracker, thread_map, untracked


class ScoredImage(NamedTuple):
    name: str
    truth: Path
    prediction: Path
    counts: Counts
    was_resized: bool


def score_folders(
    truths: Path, predictions: Path, shadow_value: str | None = None, track: Tracker = untracked
) -> list[ScoredImage]:
    """Count at each true mask's size, as the SBU authors do. Every true mask needs a prediction."""

    def score(pair: Pair) -> ScoredImage | str:
        try:
            truth, prediction = read_mask(pair.first, shadow_value), read_prediction(pair.second)
        except UserError as error:
            return str(error)
        # Networks often predict on a square, whatever the photo's shape; any other mismatch is a mistake.
        height, width = prediction.shape
        if height != width and not same_aspect(prediction.shape, truth.shape):
            return f"{pair.second}: is {width}×{height}, another shape than {pair.first}."
        return ScoredImage(*pair, count_pixels(truth, resize(prediction, truth.shape)), prediction.shape != truth.shape)

    pairs, problems = pair_folders(truths, predictions, "prediction")
    results = list(track(thread_map(score, pairs), "Scoring", len(pairs)))
    raise_together(problems + [result for result in results if isinstance(result, str)])
    return [result for result in results if isinstance(result, ScoredImage)]
