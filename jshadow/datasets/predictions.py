"""Anyone's predictions, paired with a set's masks: as images of masks or scores, or as a tool's export."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np
from jaxtyping import Float32

from jshadow.datasets.examples import Example
from jshadow.datasets.mask_set import MaskSet, MaskSource, open_masks, read_source
from jshadow.datasets.pairing import Listing, Pair, pair_up
from jshadow.errors import UserError, note, raise_together
from jshadow.formats.masks import Encoding, MaskValues
from jshadow.formats.masks.histogram import value_histogram
from jshadow.formats.masks.inventory import Histograms
from jshadow.formats.masks.raw import read_raw
from jshadow.formats.masks.scores import ARGUMENT, LOGITS, Scale, infer_predictions
from jshadow.formats.painting import label_encoding, split_labels
from jshadow.io.alignment import labels_turn, same_aspect
from jshadow.io.decoding import read_header
from jshadow.io.images import read_photo, stretch, turn, turned_shape
from jshadow.labels import SHADOW
from jshadow.parallel import thread_map

Probability = Float32[np.ndarray, "height width"]


def open_predictions(
    folder: Path, examples: Sequence[Example], value: str | None = None
) -> list[Callable[[], Probability]]:
    """For each example, a function that reads its prediction as probabilities of shadow, on the upright photo.

    Every file is checked first, and a missing one is an error. `value` is that of certain shadow, or "logits".
    """
    photos = Listing(examples[0].photos_folder, [(e.name, e.photo) for e in examples])
    found = open_masks(folder, photos, MaskValues(value))
    pairs, problems, _ = pair_up(photos, found.listing, "prediction")
    raise_together(problems, most=10)
    files = [pair.second for pair in pairs if isinstance(pair.second, Path)]
    histograms = dict(zip(files, thread_map(lambda path: value_histogram(read_raw(path)), files), strict=True))
    encoding = prediction_encoding(found, histograms, {}, MaskValues())
    note_scale(folder, encoding)
    by_name = {pair.name: pair for pair in pairs}
    return [partial(_probability, by_name[example.name], encoding, example.white) for example in examples]


def prediction_encoding(
    predictions: MaskSet, histograms: Histograms, truths: Histograms, truth_values: MaskValues
) -> Encoding | Scale:
    """How to read the set. Without a value of its own, it takes the truth's where it has them."""
    value, ignore = predictions.values.shadow, predictions.values.ignore or truth_values.ignore
    if (labels := predictions.labels) is None:
        return infer_predictions(histograms, value, truths, truth_values._replace(ignore=ignore))
    if value is None and split_labels(truth_values.shadow, labels) <= labels:
        value = truth_values.shadow
    return label_encoding(predictions.listing.folder, labels, MaskValues(value, ignore), ARGUMENT)


def note_scale(folder: Path, encoding: Encoding | Scale) -> None:
    """Say how scores are read, unless that is the obvious way."""
    if isinstance(encoding, Scale) and encoding.top not in (1, 255):
        scale = f"scores of up to {encoding.top:g}" if encoding.top else LOGITS
        note(f"{folder}: the predictions are read as {scale}.")


def check_shape(
    source: MaskSource, shape: tuple[int, ...], other: object, wanted: tuple[int, ...], hint: str = ""
) -> None:
    """Networks often predict on a square, whatever the photo's shape. Any other mismatch is a mistake."""
    if shape[0] != shape[1] and not same_aspect(shape, wanted):
        raise UserError(f"{source}: is {shape[1]}×{shape[0]}, another shape than {other}.{hint}")


def _probability(pair: Pair[Path, MaskSource], encoding: Encoding | Scale, white: float | None) -> Probability:
    _, photo, source = pair
    if isinstance(encoding, Scale):
        probability = encoding.probability(read_raw(Path(str(source))))
    else:
        probability = (read_source(source, encoding, photo) == SHADOW).astype(np.float32)
    shape, orientation = turned_shape(*(header := read_header(photo))), header[1]
    pixels = cache(lambda: read_photo(photo, white))
    probability = turn(probability, labels_turn(source, (probability > 0.5).view(np.uint8), shape, orientation, pixels))
    check_shape(source, probability.shape, photo, shape)
    return stretch(probability, shape)
