"""The two passes of the refiner over one photo. Classes take turns through the same weights."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float

from jshadow import devices
from jshadow.recovery.semantic.canvas import Marks, on_grid, pool
from jshadow.recovery.semantic.evidence import Case, Evidence, from_cells, gather_evidence
from jshadow.recovery.semantic.refiner import Refiner
from jshadow.recovery.semantic.statistics import tally


class Survey(NamedTuple):
    """What one photo tells the set."""

    log_likelihoods: Float[ArrayLike, "*photos columns states"]
    embedding: Float[ArrayLike, "*photos columns width"]
    score_tally: Float[ArrayLike, "*photos columns sums"]
    prior_tally: Float[ArrayLike, "*photos columns sums"]
    is_empty: Bool[ArrayLike, "*photos columns"]
    is_labelled: Bool[ArrayLike, "*photos"]
    has_prior: Bool[ArrayLike, "*photos"]


class Context(NamedTuple):
    """What the set tells each photo."""

    embedding: Float[ArrayLike, "columns width"]
    statistics: Float[ArrayLike, "columns statistics"]


class Refined(NamedTuple):
    """The refiner's opinion of one photo."""

    log_odds: Float[ArrayLike, "columns 2 side side"]  # If a pixel is unmarked, and if it is marked.
    log_likelihoods: Float[ArrayLike, "columns states"]
    errors: Float[ArrayLike, "columns 2"]  # The missed and the false area, over the marked one. NaN if none is marked.


def survey(case: Case, refiner: Refiner) -> Survey:
    """Encode a photo whose marks, scores and prior have a column for each class."""
    encoded, (shares, known) = refiner.encode(_evidence(case)), on_grid(case.marks)
    tally_columns = jax.vmap(tally, (0, 0, None))
    return Survey(
        log_likelihoods=encoded.log_likelihoods,
        embedding=encoded.embedding,
        score_tally=tally_columns(jnp.asarray(case.scores) / 255, shares, known),
        prior_tally=tally_columns(pool(jnp.asarray(case.prior)) / 255, shares, known * case.has_prior),
        is_empty=~jnp.any(case.marks.shares, axis=(1, 2)),
        is_labelled=jnp.any(case.marks.known),
        has_prior=case.has_prior,
    )


def refine(case: Case, refiner: Refiner, context: Context) -> Refined:
    """Encode it again, which costs less than storing the planes, and decode it in the set's context."""
    evidence = _evidence(case)
    encoded = refiner.encode(evidence)
    log_odds = jax.vmap(from_cells)(refiner.decode(evidence, encoded, *map(jnp.asarray, context)))
    marked = jnp.asarray(case.marks.shares, jnp.float32)
    missed, false = (
        (case.marks.known - marked) * jax.nn.sigmoid(log_odds[:, 0]),
        marked * jax.nn.sigmoid(-log_odds[:, 1]),
    )
    area = marked.sum(axis=(1, 2))[:, None]
    errors = jnp.stack([missed, false], axis=1).sum(axis=(2, 3)) / jnp.where(area > 0, area, jnp.nan)
    return Refined(log_odds.astype(jnp.float16), encoded.log_likelihoods, errors)


def _evidence(case: Case) -> Evidence:
    def of_class(column: tuple[Array, Array, Array]) -> Evidence:
        shares, scores, prior = column
        return gather_evidence(case._replace(marks=Marks(shares, case.marks.known), scores=scores, prior=prior))

    return devices.map_batch(of_class, (case.marks.shares, case.scores, case.prior))
