"""Evidence from other photos: each scene's regions, as predicted by a linear LSSVM fitted without that scene."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import ArrayLike, Float, Int

from jshadow import lssvm
from jshadow.lssvm.linear import centre
from jshadow.parallel import Tracker, thread_map, untracked

Regions = tuple[Float[ArrayLike, "regions d"], Float[ArrayLike, " regions"], Float[ArrayLike, " regions"]]


class Predictions(NamedTuple):
    scores: Float[np.ndarray, "photos regions"]  # In [0, 1].
    spread: Float[np.ndarray, " d"]  # Each feature's standard deviation over the set.


def leave_scenes_out(
    load: Callable[[int], Regions],
    photos: Sequence[int],
    scenes: Int[np.ndarray, " photos"],
    reg: float,
    track: Tracker = untracked,
) -> Predictions:
    """`load(photo)` gives features, labels and weights. `reg` is λ for features of unit variance.

    A scene with nothing else to learn from gets the mean label throughout.
    """

    def own_moments(photo: int) -> lssvm.linear.Moments:
        return lssvm.moments(*load(photo))

    total = reduce(jnp.add, track(thread_map(own_moments, photos), "Learning from the set", len(photos)))
    weight, means, scatter = (np.nan_to_num(part) for part in centre(total))
    spread = np.sqrt(np.maximum(np.diag(scatter)[:-1] / max(weight, 1e-9), 1e-4))

    def predict(rows: np.ndarray) -> list[np.ndarray]:
        rest = total - reduce(jnp.add, (own_moments(photos[row]) for row in rows))
        if np.asarray(rest)[-1, -1] < max(1, 1e-4 * weight):
            return [np.full(np.shape(load(photos[row])[1]), means[-1]) for row in rows]
        model = lssvm.fit_moments(rest, reg * spread**2)
        return [np.asarray(lssvm.predict(model, load(photos[row])[0])) for row in rows]

    groups = [np.flatnonzero(scenes == scene) for scene in np.unique(scenes)]
    scores = [
        score for group in track(thread_map(predict, groups), "Leaving photos out", len(groups)) for score in group
    ]
    ordered = np.stack(scores)[np.argsort(np.concatenate(groups))]
    if not np.isfinite(ordered).all():
        raise FloatingPointError("The factorisation failed while leaving photos out.")
    return Predictions(ordered.clip(0, 1), spread)
