"""Ways to put the columns of a table on one scale. They run on the host, before 64-bit values lose digits."""

from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Float, Real

Scaling = Literal["none", "standard", "rank"]
SCALINGS: tuple[Scaling, ...] = ("none", "standard", "rank")

_KNOT_ROWS = 2000  # Ranks are interpolated among this many rows.
_ROWS_AT_ONCE = 16384  # Bounds the 64-bit copies.


class Scaler(NamedTuple):
    """Maps each column x to (f(x) − centre) / spread, where f is the identity or an interpolated rank."""

    centres: Float[np.ndarray, " d"]
    spreads: Float[np.ndarray, " d"]
    knots: list[tuple[np.ndarray, np.ndarray]]  # For ranks: each column's distinct values, and their mean ranks.

    def __call__(self, features: Real[np.ndarray, "n d"]) -> Float[np.ndarray, "n d"]:
        scaled = np.empty(features.shape, np.float32)
        for start in range(0, len(features), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            scaled[rows] = (_ranks(features[rows], self.knots) - self.centres) / self.spreads
        return scaled


def fit_scaler(features: Real[np.ndarray, "n d"], scaling: Scaling, is_centred: bool = True) -> Scaler:
    """`none` keeps distances, `standard` gives each column unit variance, and `rank` does so to its ranks."""
    knots = []
    if scaling == "rank":
        features = features[:: -(-len(features) // _KNOT_ROWS)]
        for column in features.T:
            values, counts = np.unique(column, return_counts=True)
            knots.append((values, counts.cumsum() - counts / 2))
        features = _ranks(features, knots)
    centres = features.mean(axis=0, dtype=float) * is_centred
    if scaling == "none":
        return Scaler(centres, np.ones_like(centres), knots)
    parts = np.array_split(features, -(-len(features) // _ROWS_AT_ONCE))
    spreads = np.sqrt(sum(np.square(part - centres).sum(axis=0) for part in parts) / len(features))
    return Scaler(centres, np.where(features.max(axis=0) > features.min(axis=0), spreads, 1), knots)


def _ranks(features: Real[np.ndarray, "n d"], knots: list[tuple[np.ndarray, np.ndarray]]) -> Real[np.ndarray, "n d"]:
    if not knots:
        return features
    return np.transpose([np.interp(column, *pair) for column, pair in zip(features.T, knots, strict=True)])
