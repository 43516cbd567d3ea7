"""The stage that weighs all evidence about one photo, and gives the log-odds of shadow at each pixel of the canvas."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, UInt8

from jshadow.colour import lab_planes
from jshadow.edges import box_mean
from jshadow.recovery.placing import IGNORED, SHADOW, Placed
from jshadow.recovery.semantic import within
from jshadow.recovery.semantic.consult import Evidence
from jshadow.recovery.semantic.decision import Rule, Terms, Weights, log_odds
from jshadow.recovery.semantic.describe import LAYERS, Labels, Regions, features
from jshadow.recovery.semantic.prior import Prior
from jshadow.recovery.semantic.signs import Signs
from jshadow.regions.bilateral import log_lightness, nearby_means
from jshadow.regions.canvas import Canvas
from jshadow.regions.cells import region_numbers

_BLUR_RADIUS = 2  # Pixels of the canvas.


class Case(NamedTuple):
    """All that is known of one photo."""

    placed: Placed
    regions: Regions
    labels: Labels
    evidence: Evidence
    prior: Prior


def weigh(case: Case, *, canvas: Canvas) -> tuple[Terms, dict[str, Array]]:
    """All that the decision looks at: the terms, and the context by name."""
    placed, regions, labels, evidence, prior = case
    last_layer = slice(-len(regions.scales) // len(LAYERS), None)  # It tells materials apart best.
    tokens = (features(regions.appearance, canvas) / evidence.spread)[:, last_layer]
    numbers, scores = region_numbers(regions.choice, canvas), jnp.asarray(evidence.scores)

    is_filled = (evidence.rule == Rule.FILL) | (evidence.rule == Rule.FILL_WITH_PRIOR)
    labels = Labels(jnp.where(is_filled, scores, labels.shares), jnp.where(is_filled, 1, labels.weights))
    mask = jnp.where(is_filled, scores[numbers], placed.marks == SHADOW)
    known = (is_filled | (placed.marks != IGNORED)).astype(jnp.float32)

    lab = lab_planes(placed.photo)
    log = log_lightness(lab[0])
    values, weights = jnp.stack([mask, scores[numbers]]), jnp.stack([known, jnp.ones(canvas.shape)])
    colour_mask, colour_score = within.colour_means(log, lab[1:], values, weights)
    nearby_mask, nearby_score = nearby_means(log, values, weights)
    blurred_mask = box_mean(mask, _BLUR_RADIUS)
    by_region = within.consult_regions(regions.centres, tokens, labels, scores, jnp.asarray(prior.shares))
    terms = Terms(
        blurred_mask=blurred_mask,
        nearby_mask=nearby_mask,
        nearby_score=nearby_score,
        colour_mask=colour_mask,
        colour_score=colour_score,
        prior=_squashed_odds(jnp.asarray(prior.levels)),
        **{name: values[numbers] for name, values in by_region.items()},
    )
    # How much of the mask is lost by snapping it to the photo's edges, against its area and against its outline.
    detail, outline = (jnp.mean(jnp.abs(mask - smoothed) * known) for smoothed in (nearby_mask, blurred_mask))
    context = {
        "constant": jnp.float32(1),
        "intricacy": jnp.log((detail + 0.002) / (mask.mean() + 0.02)),
        "stray": jnp.log(detail / (outline + 5e-5) + 0.3),
        "reliability": jnp.asarray(evidence.reliability),
        "scenes": jnp.log(evidence.scenes),
        "empty_share": evidence.empty_share * (mask.max() == 0),  # It tells a skipped photo from one without shadow.
        **_scaled(Signs(*jnp.asarray(evidence.own)), "own"),
        **_scaled(Signs(*jnp.asarray(evidence.usual)), "usual"),
    }
    return terms, context


def propose(case: Case, weights: Weights, *, canvas: Canvas) -> Float[Array, "2 height width"]:
    """The log-odds of each pixel if it is unmarked, and if it is marked."""
    terms, context = weigh(case, canvas=canvas)
    of_rule = Weights(*(jnp.asarray(array)[case.evidence.rule] for array in weights))
    return log_odds(terms, jnp.stack([context[name] for name in sorted(context)]), of_rule)


def _squashed_odds(levels: UInt8[Array, "height width"]) -> Float[Array, "height width"]:
    """A probability in 255ths, stretched so that 0.9 and 0.99 lie well apart."""
    return 0.5 + jnp.log((levels + 2.0) / (257.0 - levels)) / 10


def _scaled(signs: Signs, prefix: str) -> dict[str, Array]:
    """Shares that matter when they are small go in as logarithms."""
    small = ("marked", "sure", "misses", "excess", "prior_misses", "prior_excess")
    return {
        f"{prefix}_{name}": jnp.log(sign + 0.02) if name in small else sign for name, sign in signs._asdict().items()
    }
