"""The label search of Eq. 6: minimise ‖A y‖² over binary y, within two flip budgets.

It is a tabu search over single flips. Until its first local minimum it is plain best-flip descent. After
that it takes the least harmful flip that was not made lately, which also yields swaps once a budget is spent.
A flip needs one row of AᵀA. Few points ever flip, so rows are computed as the search comes to need them.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Float, Int, Shaped, UInt32

from jshadow.lssvm.arguments import as_float, is_traced, per_point
from jshadow.lssvm.linalg import matmul

PATIENCE = 1000
_ROWS_AT_ONCE = 320
# A GPU waits for the host to test a loop's condition, so it makes this many flips between tests.
_FLIPS_A_TURN = 64
_KICK_PERIOD, _KICK_LENGTH = 100, 10  # A few random flips, now and then, leave a valley that tabu cannot.


class Recovery(NamedTuple):
    """What `recover_labels` found.

    Attributes:
        labels: the mended labels.
        objective, initial_objective: ‖A y‖² for those and for the given labels.
        ok: false if the input was unusable. The labels are then unchanged.
        held_back: the flips that would lower the objective further, but for a budget.

    Example:
        >>> histograms, labels = np.array([[0.9, 0.1]] * 5 + [[0.1, 0.9]] * 5), np.array([0] * 5 + [1] * 4 + [0])
        >>> matrix = lssvm.loo_matrix(lssvm.rbf_kernel(histograms), reg=0.3)
        >>> np.flatnonzero(lssvm.recover_labels(matrix, labels, beta=1.0).held_back).tolist()
        [9]
    """

    labels: Shaped[Array, " n"]
    objective: Float[Array, ""]
    ok: Bool[Array, ""]
    initial_objective: Float[Array, ""]
    held_back: Bool[Array, " n"]


class _Walk(NamedTuple):
    flipped: Bool[Array, " n"]
    slope: Float[Array, " n"]  # AᵀA y
    spare: Int[Array, "2"]  # What is left of the negatives' and the positives' budgets.
    tabu_until: Int[Array, " n"]
    excess: Float[Array, ""]  # The objective, less the best so far.
    best: Bool[Array, " n"]
    step: Int[Array, ""]
    stalled: Int[Array, ""]
    blocked: Bool[Array, ""]  # The next flip's row of AᵀA is not computed yet.


def recover_labels(
    matrix: Shaped[ArrayLike, "n n"],
    labels: Shaped[ArrayLike, " n"],
    alpha: ArrayLike = 0.99,
    beta: ArrayLike = 0.95,
    *,
    valid: Shaped[ArrayLike, " n"] | None = None,
    frozen: Shaped[ArrayLike, " n"] | None = None,
    patience: int | Array = PATIENCE,
) -> Recovery:
    """Find the binary labels that best predict each other, by changing only a few (Eq. 6).

    It minimises ‖A y‖² over y in {0, 1}ⁿ, such that a share α of the positives and β of the negatives keep their
    labels. The search has no random key: the same input gives the same result.

    Args:
        matrix: A, from `loo_matrix`.
        labels: the noisy labels, 0 or 1.
        alpha, beta: α and β. A budget is the largest whole count that they allow: β = 0.9 of ten is one flip.
        valid: false for points that are only padding.
        frozen: true for points that count in the objective, but neither flip nor add to a budget.
        patience: the search ends after this many flips without a new best.

    Returns:
        A `Recovery`.

    Raises:
        ValueError: with the cause, if the input is unusable. Under `jit` or `vmap`, `ok` is false instead.

    Example:
        >>> matrix = lssvm.loo_matrix(lssvm.rbf_kernel(np.array([[0.0]] * 5 + [[3.0]] * 5)), reg=0.3)
        >>> lssvm.recover_labels(matrix, np.array([0, 0, 0, 0, 0, 1, 1, 1, 1, 0]), beta=0.8).labels.tolist()
        [0, 0, 0, 0, 0, 1, 1, 1, 1, 1]
    """
    matrix, labels = as_float(matrix), jnp.asarray(labels)
    if labels.ndim != 1 or matrix.shape != 2 * labels.shape or not labels.size:
        raise ValueError(f"Expected an n × n matrix and n labels, not shapes {matrix.shape} and {labels.shape}.")
    result = search(matrix, labels, flip_budgets(alpha, beta, len(labels)), valid, frozen, patience)
    if not is_traced(result) and not result.ok:
        real = np.broadcast_to(True if valid is None else np.asarray(valid, bool), len(labels))
        raise ValueError(
            why_unsearchable(np.asarray(labels)[real], alpha, beta)
            or "`matrix` is not finite. Called outside `jit`, `loo_matrix` says why it gives NaN."
        )
    return result


def why_unsearchable(labels: Shaped[np.ndarray, " n"], alpha: ArrayLike, beta: ArrayLike) -> str:
    """What is wrong with these arguments of the search, or the empty string."""
    if not np.isin(labels, (0, 1)).all():
        return "Labels must be 0 or 1. `find_label_issues` takes any classes."
    if not (0 <= np.asarray(alpha) <= 1 and 0 <= np.asarray(beta) <= 1):
        return f"α and β must lie in [0, 1], not {alpha} and {beta}."
    return ""


def flip_budgets(alpha: ArrayLike, beta: ArrayLike, size: int) -> Int[Array, "2 counts"]:
    """How many of 0, 1, …, `size` negatives (row 0) and positives (row 1) may flip; −1 for a bad share."""
    rows = []
    for share in (beta, alpha):
        # A Python number stays in float64 on the host, whatever precision JAX is set to.
        numpy = jnp if isinstance(share, jax.Array) else np
        share = numpy.asarray(share) * 1.0
        counts = numpy.arange(size + 1)
        # 0.9 is stored a little high or low: discount that rounding, so that 0.9 of ten is nine.
        kept = numpy.ceil(share * (1 - 2 * numpy.finfo(share.dtype).eps) * counts)
        rows.append(numpy.where((share >= 0) & (share <= 1), counts - kept, -1))
    return jnp.asarray(jnp.stack(rows), jnp.int32)


@jax.jit
def search(
    matrix: Float[Array, "n n"],
    labels: Shaped[ArrayLike, " n"],
    budgets: Int[Array, "2 counts"],
    valid: Shaped[ArrayLike, " n"] | None,
    frozen: Shaped[ArrayLike, " n"] | None,
    patience: int | Array,
) -> Recovery:
    """The traced part of `recover_labels`, with its limits α and β given as counts."""
    labels = jnp.asarray(labels)
    if valid is not None:
        valid = per_point(valid, len(labels), "valid").astype(bool)
        matrix = jnp.where(valid[:, None] & valid, matrix, 0)
    valid = jnp.ones(len(labels), bool) if valid is None else valid
    movable = valid & ~per_point(False if frozen is None else frozen, len(labels), "frozen").astype(bool)
    positive = valid & (labels == 1)
    spare = budgets[jnp.arange(2), jnp.stack([(movable & ~positive).sum(), (movable & positive).sum()])]

    curvature = jnp.sum(matrix**2, axis=0)
    ok = (positive | (labels == 0) | ~valid).all() & jnp.isfinite(curvature).all() & (spare >= 0).all()

    def measure(flipped: Array) -> tuple[Array, Array]:
        errors = matmul(matrix, (positive ^ flipped).astype(matrix.dtype))
        return jnp.sum(errors**2), matmul(errors, matrix)

    initial, slope = measure(jnp.zeros_like(valid))
    flipped = _walk(matrix, curvature, slope, positive, movable & ok, spare, jnp.where(ok & spare.any(), patience, 0))
    objective, slope = measure(flipped)
    # The walk's running sums drift, so the objective itself has the last word.
    improved = ok & (objective < initial)
    flipped &= improved
    spent = jnp.where(positive, (flipped & positive).sum() == spare[1], (flipped & ~positive).sum() == spare[0])
    return Recovery(
        labels=jnp.where(flipped, ~positive, labels).astype(labels.dtype),
        objective=jnp.where(improved, objective, initial),
        ok=ok,
        initial_objective=initial,
        held_back=ok & movable & spent & ~flipped & (_changes(positive, slope, curvature) < 0),
    )


def _changes(labels: Bool[Array, " n"], slope: Float[Array, " n"], curvature: Float[Array, " n"]) -> Float[Array, " n"]:
    """What flipping each label by d = ±1 adds to ‖A y‖²: 2 d (AᵀA y)ᵢ + (AᵀA)ᵢᵢ."""
    return jnp.where(labels, -2 * slope, 2 * slope) + curvature


def _walk(
    matrix: Float[Array, "n n"],
    curvature: Float[Array, " n"],
    slope: Float[Array, " n"],
    positive: Bool[Array, " n"],
    movable: Bool[Array, " n"],
    spare: Int[Array, "2"],
    patience: Int[Array, ""],
) -> Bool[Array, " n"]:
    """The best set of flips that the tabu search meets."""
    tolerance = 8 * jnp.finfo(slope.dtype).eps * curvature.max()
    rank = jnp.cumsum(movable).astype(jnp.uint32)  # Unlike the index, the same with and without padding.
    longest_tenure = jnp.clip(movable.sum() // 2, 1, 12).astype(jnp.uint32)

    def options(walk: _Walk) -> tuple[Array, Array]:
        """What each flip would change, and whether it is open."""
        changes = _changes(positive ^ walk.flipped, walk.slope, curvature)
        affordable = walk.flipped | (jnp.where(positive, walk.spare[1], walk.spare[0]) > 0)
        is_record = walk.excess + changes < -tolerance
        return changes, movable & affordable & (is_record | (walk.tabu_until <= walk.step))

    def flip(walk: _Walk, quadratic: Array, computed: Array) -> _Walk:
        """One step. It changes nothing once the walk is blocked or has given up."""
        changes, is_open = options(walk)
        seed = _scramble(walk.step.astype(jnp.uint32) + 1)
        is_kick = walk.stalled % _KICK_PERIOD >= _KICK_PERIOD - _KICK_LENGTH
        costs = jnp.where(is_kick, _scramble(rank + seed).astype(changes.dtype), changes)
        costs = jnp.where(is_open & (computed | ~is_kick), costs, jnp.inf)
        choice = jnp.argmin(costs)

        # When no flip is open the step passes, and the tabus run out.
        blocked = walk.blocked | (jnp.isfinite(costs[choice]) & ~computed[choice])
        steps = is_hopeful(walk) & ~blocked
        moves = jnp.isfinite(costs[choice]) & steps
        chosen = (jnp.arange(len(costs)) == choice) & moves
        flipped = walk.flipped ^ chosen
        excess = walk.excess + jnp.where(moves, changes[choice], 0)
        improved = (excess < -tolerance) & (flipped != walk.best).any()
        refund = moves * jnp.where(walk.flipped[choice], 1, -1)
        tenure = 2 + (seed % longest_tenure).astype(jnp.int32)
        return _Walk(
            flipped=flipped,
            slope=walk.slope + moves * jnp.where((positive ^ flipped)[choice], 1, -1) * quadratic[choice],
            spare=walk.spare.at[positive[choice].astype(int)].add(refund.astype(spare.dtype)),
            tabu_until=jnp.where(chosen, walk.step + tenure, walk.tabu_until),
            excess=jnp.maximum(excess, 0),
            best=jnp.where(improved, flipped, walk.best),
            step=walk.step + steps,
            stalled=jnp.where(improved, 0, walk.stalled + steps),
            blocked=blocked,
        )

    def is_hopeful(walk: _Walk) -> Array:
        return (walk.stalled < patience) & (walk.step < 20 * (patience + movable.sum()))

    def advance(state: tuple[_Walk, Array, Array]) -> tuple[_Walk, Array, Array]:
        """Compute the rows of the most promising flips, and walk until another is needed."""
        walk, quadratic, computed = state
        changes, is_open = options(walk)
        promise = jnp.where(is_open, -changes, jnp.finfo(changes.dtype).min)
        _, rows = lax.top_k(jnp.where(movable & ~computed, promise, -jnp.inf), min(_ROWS_AT_ONCE, len(matrix)))
        quadratic, computed = (quadratic.at[rows].set(matmul(matrix[:, rows].T, matrix)), computed.at[rows].set(True))

        def one_flip(walk: _Walk) -> _Walk:
            return flip(walk, quadratic, computed)

        def many_flips(walk: _Walk) -> _Walk:
            return lax.fori_loop(0, _FLIPS_A_TURN, lambda _, walk: one_flip(walk), walk)

        walk = lax.while_loop(
            lambda walk: is_hopeful(walk) & ~walk.blocked,
            lambda walk: lax.platform_dependent(walk, cpu=one_flip, default=many_flips),
            walk._replace(blocked=jnp.array(False)),
        )
        return walk, quadratic, computed

    none = jnp.zeros_like(movable)
    start = _Walk(
        flipped=none,
        slope=slope,
        spare=spare,
        tabu_until=jnp.zeros(len(movable), jnp.int32),
        excess=jnp.zeros((), slope.dtype),
        best=none,
        step=jnp.int32(0),
        stalled=jnp.int32(0),
        blocked=jnp.array(False),
    )
    # Zeros would be allocated as the program starts, and `recover_cluster` would need a fifth more memory.
    unwritten = jnp.broadcast_to(curvature, matrix.shape)
    return lax.while_loop(lambda state: is_hopeful(state[0]), advance, (start, unwritten, none))[0].best


def _scramble(value: UInt32[Array, "*shape"]) -> UInt32[Array, "*shape"]:
    """A multiply-and-shift hash: random enough for the search, and far cheaper than a key a step."""
    for _ in range(2):
        value = (value ^ (value >> 15)) * jnp.uint32(0x9E3779B1)
    return value ^ (value >> 15)
