"""Shadow masks from Python."""

import os
from pathlib import Path

from jshadow.data.images import PhotoSource, read_photo, resize
from jshadow.data.masks import Mask
from jshadow.detection.predictors import Probability, load_predictor
from jshadow.errors import UserError
from jshadow.models.saved import SHIPPED, SavedModel
from jshadow.parallel import WORKERS

THRESHOLD = 0.5
# One photo's decoding and encoding overlap another's prediction. More at once would only cost memory.
PHOTOS_AT_ONCE = min(WORKERS, 4)


class Detector:
    """The shipped model, or the run in the folder `model`. `backbone` is a folder with DINOv2's weights."""

    def __init__(
        self, model: str | os.PathLike[str] = "shipped", backbone: str | os.PathLike[str] | None = None
    ) -> None:
        self.model = SavedModel.open(SHIPPED if model == "shipped" else Path(model))
        if not self.model.is_finished():
            raise UserError(f"{model}: its training has not finished. Repeat the command to resume it.")
        self._predict = load_predictor(self.model, None if backbone is None else Path(backbone))

    def __call__(self, photo: PhotoSource) -> Mask:
        """True in shadow, at the size of the upright photo: a path, a PIL image or an RGB array."""
        return self.probability(photo) > THRESHOLD

    def probability(self, photo: PhotoSource) -> Probability:
        pixels = read_photo(photo)
        return resize(self._predict(pixels), pixels.shape)
