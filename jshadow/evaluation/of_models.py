"""Score a detector on photos that it has not seen."""

from collections.abc import Sequence

from jshadow.datasets.examples import Example
from jshadow.detection.detector import Detector
from jshadow.detection.masking import THRESHOLD
from jshadow.detection.predictors import photos_at_once
from jshadow.errors import UserError, raise_together
from jshadow.io.fingerprints import are_copies, fingerprint, unpack
from jshadow.labels import SHADOW, VOID
from jshadow.metrics import Counts, count_pixels
from jshadow.parallel import Tracker, thread_map, untracked

_USUAL_PIXELS = 24_000_000  # Memory is planned for photos of this size.


def score_detector(
    detector: Detector,
    examples: Sequence[Example],
    include_seen: bool = False,
    threshold: float = THRESHOLD,
    track: Tracker = untracked,
) -> dict[Example, Counts]:
    """Counts at each photo's size. Photos that the model trained or validated on are left out."""
    known = unpack([] if include_seen else detector.model.fingerprints())

    def score(example: Example) -> Counts | str | None:
        try:
            photo, truth = example.load()
        except UserError as error:
            return str(error)
        assert truth is not None
        is_seen = are_copies(unpack([fingerprint(photo)]), known).any()
        return None if is_seen else count_pixels(truth == SHADOW, detector(photo, threshold), truth == VOID)

    results = list(track(thread_map(score, examples, photos_at_once(_USUAL_PIXELS)), "Scoring", len(examples)))
    raise_together([result for result in results if isinstance(result, str)])
    return {example: counts for example, counts in zip(examples, results, strict=True) if isinstance(counts, Counts)}
