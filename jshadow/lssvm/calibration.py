"""From leave-one-out scores to probabilities, when some of the labels are wrong.

The true class of a point with scores f is c with probability softmax(θ f)_c. Class c then gets the label l with
probability T_cl. Since f never saw the point's own label, both θ and T can be read off the training set.
"""

import numpy as np
import scipy  # It loads a submodule on first use, which keeps `import jshadow.lssvm` quick.
from jaxtyping import Float, Int

Scores = Float[np.ndarray, "n k"]
Classes = Int[np.ndarray, " n"]
Noise = Float[np.ndarray, "k k"]

_SURE_SHARE = 0.5  # Of the points predicted to be of a class, those with the widest margins are taken to be of it.
_LEAST_PRIOR = 300.0  # Points' worth of belief that wrong labels fall evenly on all classes.
_PRIORS_A_CLASS = np.array([1.0, 3.0, 10.0, 30.0, 100.0, 1000.0])
_SHARPNESS_RANGE = (0.1, 200.0)
_SHARPNESS_PENALTY = 0.005  # Times θ². It keeps θ finite where every point is predicted right.
_FITTED_SCORES = 1 << 18  # Enough to find one number.


def estimate_noise(scores: Scores, labels: Classes) -> Noise:
    """T, from the labels of the surest points, shrunk towards even noise as far as the counts bear out."""
    classes = scores.shape[1]
    predicted = scores.argmax(axis=1)
    second, first = np.partition(scores, -2, axis=1)[:, -2:].T
    counts = np.zeros((classes, classes))
    for kind in np.unique(predicted):
        members = np.flatnonzero(predicted == kind)
        surest = members[np.argsort((second - first)[members])[: int(np.ceil(_SURE_SHARE * len(members)))]]
        counts[kind] = np.bincount(labels[surest], minlength=classes)
    rate = min((counts.sum() - counts.trace() + 0.5) / (counts.sum() + 1), 0.9 * (1 - 1 / classes))
    even = even_noise(classes, rate)

    def evidence(prior: float) -> float:
        """The log likelihood of the counts under a Dirichlet prior of this strength."""
        gammaln = scipy.special.gammaln
        cells = gammaln(counts + prior * even) - gammaln(prior * even)
        return float(cells.sum() + (gammaln(prior) - gammaln(prior + counts.sum(axis=1))).sum())

    prior = max(max(classes * _PRIORS_A_CLASS, key=evidence), _LEAST_PRIOR if classes == 2 else 0)
    return (counts + prior * even) / (counts.sum(axis=1, keepdims=True) + prior)


def even_noise(classes: int, rate: float) -> Noise:
    """The noise matrix under which a share `rate` of the labels goes to any other class alike."""
    return np.where(np.eye(classes, dtype=bool), 1 - rate, rate / (classes - 1))


def fit_sharpness(scores: Scores, labels: Classes, noise: Noise, weights: np.ndarray | float = 1.0) -> float:
    """The θ under which the labels are most likely. The points must be in random order."""
    rows = slice(max(1000, _FITTED_SCORES // len(noise)))
    weights = np.broadcast_to(weights, len(labels))[rows]
    behind, likelihoods = scores[rows] - scores[rows].max(axis=1, keepdims=True), noise.T[labels[rows]]

    def loss(log_sharpness: float) -> float:
        odds = np.exp(np.exp(log_sharpness) * behind)
        fits = np.einsum("nk,nk->n", odds, likelihoods) / odds.sum(axis=1)
        return float(_SHARPNESS_PENALTY * np.exp(2 * log_sharpness) - np.sum(weights * np.log(fits)))

    best = scipy.optimize.minimize_scalar(loss, bounds=np.log(_SHARPNESS_RANGE), options={"xatol": 0.01})
    return float(np.exp(best.x))


def true_classes(scores: Scores, labels: Classes, noise: Noise) -> Scores:
    """Each point's probability of each class, given both its scores and its label."""
    sharpness = fit_sharpness(scores, labels, noise)
    return scipy.special.softmax(sharpness * scores + np.log(noise.T).astype(scores.dtype)[labels], axis=1)
