"""The stage that weighs all evidence about one photo, and proposes changes at each pixel of the canvas."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jshadow.colour import lab_planes, rgb_to_grey
from jshadow.edges import box_mean, guided_coefficients
from jshadow.recovery.placing import IGNORED, SHADOW, Placed
from jshadow.recovery.semantic import within
from jshadow.recovery.semantic.consult import Evidence
from jshadow.recovery.semantic.decision import Context, Margins, Rules, Terms, flip_margins
from jshadow.recovery.semantic.describe import LAYERS, Labels, Regions, features
from jshadow.regions.bilateral import log_lightness, nearby_means
from jshadow.regions.canvas import Canvas
from jshadow.regions.cells import region_numbers

_BLUR_RADIUS = 2  # Pixels of the canvas.
_EDGE_RADIUS, _EDGE_SMOOTHING = 1, 1e-4  # Of the guided filter that carries margins to the photo's own size.


class Case(NamedTuple):
    """All that is known of one photo."""

    placed: Placed
    regions: Regions
    labels: Labels
    evidence: Evidence


def weigh(case: Case, *, canvas: Canvas) -> tuple[Terms, Context]:
    """All that the decision looks at."""
    placed, regions, labels, evidence = case
    last_layer = slice(-len(regions.scales) // len(LAYERS), None)  # It tells materials apart best.
    tokens = (features(regions.appearance, canvas) / evidence.spread)[:, last_layer]
    numbers = region_numbers(regions.choice, canvas)

    lab = lab_planes(placed.photo)
    log = log_lightness(lab[0])
    values = jnp.stack([placed.marks == SHADOW, jnp.asarray(evidence.scores)[numbers]])
    weights = jnp.stack([placed.marks != IGNORED, jnp.ones(canvas.shape)])
    colour_mask, colour_semantic = within.colour_means(log, lab[1:], values, weights)
    nearby_mask, nearby_semantic = nearby_means(log, values, weights)
    terms = Terms(
        constant=jnp.float32(1),
        alike=within.alike_labels(regions.centres, tokens, labels)[numbers],
        adjacent=within.adjacent_labels(regions.centres, labels)[numbers],
        blurred_mask=box_mean(values[0], _BLUR_RADIUS),
        nearby_mask=nearby_mask,
        colour_mask=colour_mask,
        colour_mask_squared=colour_mask**2,
        nearby_semantic=nearby_semantic,
        colour_semantic=colour_semantic,
        nearby_agreement=nearby_mask * nearby_semantic,
        colour_agreement=colour_mask * colour_semantic,
    )
    context = Context(
        constant=jnp.float32(1),
        intricacy=within.intricacy(values[0], nearby_mask, weights[0]),
        misses=evidence.misses,
        laziness=evidence.laziness,
        lazy_misses=jnp.multiply(evidence.misses, evidence.laziness),
        looseness=evidence.looseness,
    )
    return terms, context


def propose(case: Case, rules: Rules, *, canvas: Canvas) -> Margins:
    margins = flip_margins(*weigh(case, canvas=canvas), rules, case.evidence.reliability)
    grey = rgb_to_grey(case.placed.photo / jnp.float32(255))

    def follow_edges(margin: Float[Array, "height width"]) -> tuple[Array, Array]:
        return guided_coefficients(grey, margin, _EDGE_RADIUS, _EDGE_SMOOTHING)

    return Margins(*jax.vmap(follow_edges)(margins))
