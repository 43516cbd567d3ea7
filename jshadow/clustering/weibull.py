"""The Weibull mixture that tells edges within clusters from edges between them (Yu et al., 2013)."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.optimize import minimize

_MOST_VALUES = 2000
_LONE_QUANTILE = 0.6
_SCALES, _SHAPES = (0.01, 3.0), (1.0, 30.0)  # For values in (0, 1]. A shape below 1 has unbounded likelihood.


class Weibull(NamedTuple):
    """One component of a mixture of Weibull distributions."""

    share: float
    scale: float
    shape: float
    location: float = 0.0

    def log_density(self, values: Float[np.ndarray, " n"]) -> Float[np.ndarray, " n"]:
        """Of the density times the component's share."""
        z = np.maximum(values - self.location, 1e-12) / self.scale
        logs = np.log(self.share * self.shape / self.scale) + (self.shape - 1) * np.log(z) - z**self.shape
        return np.where(values > self.location, np.maximum(logs, -100), -100)

    def quantile(self, level: float) -> float:
        """The value below which the share `level` of this component lies."""
        return self.location + self.scale * (-np.log(1 - level)) ** (1 / self.shape)


def fit_mixture(values: Float[np.ndarray, " n"]) -> list[Weibull]:
    """One component or two, by bounded maximum likelihood and AIC, for values in (0, 1]."""

    def components(parameters: np.ndarray) -> list[Weibull]:
        if len(parameters) == 2:
            return [Weibull(1, *parameters)]
        return [Weibull(parameters[2], *parameters[:2]), Weibull(1 - parameters[2], *parameters[3:])]

    def cost(parameters: np.ndarray) -> float:
        return -np.logaddexp.reduce([part.log_density(values) for part in components(parameters)]).mean()

    fits = [minimize(cost, [values.mean(), 2], method="SLSQP", bounds=[_SCALES, _SHAPES])]
    for share in (0.3, 0.7):
        split = np.quantile(values, share)
        low, high = values[values <= split].mean(), values[values >= split].mean()
        bounds = [_SCALES, _SHAPES, (0.05, 0.95), _SCALES, _SHAPES, (0, 1)]
        fits.append(minimize(cost, [low, 2, share, high - low, 2, low], method="SLSQP", bounds=bounds))
    return components(min(fits, key=lambda fit: len(fit.x) + len(values) * fit.fun).x)


def critical_length(lengths: Float[np.ndarray, " n"]) -> float:
    """Where the two components cross; with one, or no crossing, the first's 0.6 quantile."""
    lowest, span = lengths.min(), np.ptp(lengths)
    if span < 1e-9:
        return float(lengths.max())
    # The principal component is signed, and a Weibull needs positive values.
    values = (np.sort(lengths)[:: -(-len(lengths) // _MOST_VALUES)] - lowest) / span * 0.99 + 0.01
    first, *second = fit_mixture(values)
    cut = first.quantile(_LONE_QUANTILE)
    if second:
        grid = np.linspace(0.01, 1, 2000)
        within = first.log_density(grid) >= second[0].log_density(grid)
        crossings = grid[1:][within[:-1] & ~within[1:]]
        cut = crossings[0] if len(crossings) else cut
    return float(lowest + max(cut - 0.01, 0) / 0.99 * span)
