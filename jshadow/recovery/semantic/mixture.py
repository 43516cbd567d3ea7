"""Each mask has a hidden state, as in Dawid and Skene (1979), and EM finds the states' shares in the set."""

from enum import IntEnum

import numpy as np
from jaxtyping import Bool, Float
from scipy.special import softmax


class State(IntEnum):
    """How a mask came about. An empty mask is in one of the last two states, and no other mask is."""

    EXACT = 0
    NOISY = 1
    INVERTED = 2
    MIRRORED = 3
    UPSIDE_DOWN = 4
    ROTATED = 5
    ANOTHER_PHOTOS = 6
    SKIPPED = 7
    BLANK = 8  # The photo holds nothing to mark.


TURNS = {State.MIRRORED: (-1,), State.UPSIDE_DOWN: (-2,), State.ROTATED: (-2, -1)}  # The axes that each reverses.
# The masks in each state that a set is credited with before any is seen. Faults are rare until a set shows some.
_PSEUDO_COUNTS = np.array([0.5, 0.5, *[0.02] * 5, 0.1, 0.3])
_ITERATIONS = 200

LogLikelihoods = Float[np.ndarray, "*masks states"]
Shares = Float[np.ndarray, "*masks states"]


def possible(log_likelihoods: LogLikelihoods, is_empty: Bool[np.ndarray, "*masks"]) -> LogLikelihoods:
    """With the states ruled out that a mask cannot be in."""
    return np.where((np.arange(len(State)) >= State.SKIPPED) == is_empty[..., None], log_likelihoods, -np.inf)


def state_posterior(log_likelihoods: LogLikelihoods, shares: Shares) -> Shares:
    """The chance of each state, in a set that has these shares."""
    return softmax(log_likelihoods + np.log(shares), axis=-1)


def fit_shares(log_likelihoods: LogLikelihoods) -> Shares:
    """The states' most probable shares among these masks, under a Dirichlet prior."""
    shares = _PSEUDO_COUNTS / _PSEUDO_COUNTS.sum()
    for _ in range(_ITERATIONS):
        counts = state_posterior(log_likelihoods, shares).sum(axis=0) + _PSEUDO_COUNTS
        shares = counts / counts.sum()
    return shares
