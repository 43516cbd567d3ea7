"""No finite wrong answers: how far rounding may have moved a result, and what happens when that is too far.

Rounding changes each entry of the kernel by about u √(Kᵢᵢ Kⱼⱼ), where u is the unit roundoff. That moves the worst
leave-one-out error by a multiple of u ‖diag(K) ∘ diag(G)‖₂ times a typical error, for G = (K + λ/s)⁻¹.
"""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float

from jshadow.lssvm.arguments import as_array, is_traced

TOLERANCE = 0.01  # For the worst error's rounding, as a share of the errors' root mean square.
# The multiples of the formula above, found by comparing with float64 on linear and RBF kernels.
_STORING, _FACTORISING = 2.5, 20.0
_LIKELY_FAILURE = 3 * TOLERANCE  # For `_worst_rounding`, which overrates a kernel of full rank.


class PrecisionError(ValueError):
    """The problem is too ill-conditioned for the digits that its inputs have. The message says what helps.

    Example:
        >>> x, y = np.array([[0.0], [1.0], [2.0], [3.0]]), np.array([1.0, 3.0, 5.0, 7.0])
        >>> try:
        ...     lssvm.loo_errors(lssvm.linear_kernel(x + 1e4), y, reg=1.0)
        ... except lssvm.PrecisionError as error:
        ...     print(str(error)[:39])
        `reg` is too small for a float32 kernel
    """


class Health(NamedTuple):
    """How much a result magnifies rounding. A failed factorisation makes both NaN."""

    input_growth: Float[Array, "*batch"]  # Of the rounding with which the input was stored.
    solver_growth: Float[Array, "*batch"]
    is_complete: Bool[Array, "*batch"]  # Every point had another to learn from, and every label was finite.

    def is_accurate(self, input_dtype: DTypeLike) -> Any:
        """Whether rounding the input and rounding in the solver stay within `TOLERANCE` together."""
        stored, solved = unit_roundoff(input_dtype), unit_roundoff(self.solver_growth.dtype)
        return stored * self.input_growth + solved * self.solver_growth <= TOLERANCE


def unit_roundoff(dtype: DTypeLike) -> float:
    """The largest relative error of rounding a number to that type."""
    return float(jnp.finfo(dtype).eps) / 2


def input_growth(diagonal: Float[Array, "*#batch n"], inverse: Float[Array, "*batch n"]) -> Float[Array, "*batch"]:
    """From the diagonals of a stored matrix and of its regularised inverse."""
    return _STORING * jnp.linalg.norm(lax.stop_gradient(diagonal * inverse), axis=-1)


def solver_growth(diagonal: Float[Array, "*#batch n"], inverse: Float[Array, "*batch n"]) -> Float[Array, "*batch"]:
    """From the diagonals of a matrix as it was factorised and of its regularised inverse."""
    return _FACTORISING / _STORING * input_growth(diagonal, inverse)


def nan_unless_accurate(result: Any, health: Health) -> Any:
    """The leading axes of `result` are those of `health`. A product, unlike `where`, spoils the gradient too."""
    dtype = health.solver_growth.dtype
    factor = jnp.where(health.is_accurate(dtype), 1, jnp.nan).astype(dtype)
    return jax.tree.map(lambda part: part * factor.reshape(factor.shape + (1,) * (part.ndim - factor.ndim)), result)


def solve_with_care(
    solve: Callable[..., tuple[Any, Health]],
    kernel: Any,
    *,
    is_model: bool = False,
    looks_ahead: bool = False,
    **arguments: Any,
) -> Any:
    """The result of `solve(kernel, **arguments)`, which is NaN wherever it would be inaccurate.

    Where the values are known, a failure is solved again in float64, and if that does not help, the caller learns why.
    A solver that `looks_ahead` starts in float64 if float32 is likely to fail. A model is applied in the device's
    precision, so extra digits in its kernel cannot save it.
    """
    kernel, arguments = as_array(kernel), {name: as_array(value) for name, value in arguments.items()}
    dtype = jnp.promote_types(jax.dtypes.canonicalize_dtype(kernel.dtype), np.float32)

    def solve_wide() -> tuple[Any, Health, np.ndarray]:
        with jax.enable_x64():
            wide, health = jax.device_get(solve(np.asarray(kernel, np.float64), **arguments))
        is_accurate = np.asarray(
            health.is_accurate(np.float64 if kernel.dtype.itemsize == 8 and not is_model else dtype)
        )
        factor = np.where(is_accurate, 1, np.nan)
        return jax.tree.map(lambda part: jnp.asarray((part.T * factor).T, dtype), wide), health, is_accurate

    # Within `jit`, even an operation on constants is traced.
    is_wide = looks_ahead and not is_traced(kernel, arguments, jnp.negative(0.0))
    is_wide = is_wide and _worst_rounding(kernel, dtype, **arguments) > _LIKELY_FAILURE
    if is_wide:
        result, health, is_accurate = solve_wide()
    else:
        result, health = solve(kernel, **arguments)
        if is_traced(result, health):
            return result
        health = jax.device_get(health)
        is_accurate = np.asarray(health.is_accurate(dtype))
    if is_accurate.all() and health.is_complete.all():
        return result

    if cause := _unusable_input(kernel, **arguments):
        return _warn(cause, result)
    if not is_accurate.all() and not is_wide and dtype == np.float32:
        result, health, is_accurate = solve_wide()
    if is_accurate.all():
        return result if health.is_complete.all() else _warn("some points have no other to learn from", result)
    if _worst_rounding(kernel, dtype, **arguments) <= TOLERANCE:
        return _warn("the kernel is not positive semi-definite, or `reg` is zero and the kernel is singular", result)
    cause = (
        f"`reg` is too small for a {dtype} kernel with entries up to {float(jnp.abs(jnp.diag(kernel)).max()):.3g}, "
        "so rounding would decide the result. Centre and scale the features, raise `reg`, or build the kernel in "
        "float64 with `jax_enable_x64`"
    )
    if is_accurate.any():
        return _warn(f"for {(~is_accurate).sum()} of its {is_accurate.size} values, {cause}", result)
    raise PrecisionError(f"{cause}.")


def _unusable_input(kernel: Any, reg: Any, labels: Any = 0, weights: Any = None, valid: Any = None, **_: Any) -> str:
    real = np.broadcast_to(True if valid is None else np.asarray(valid, bool), len(kernel))
    weights = np.broadcast_to(1 if weights is None else weights, len(kernel))[real]
    labels = np.asarray(labels)[real] if np.ndim(labels) else labels
    named = {"kernel": np.asarray(kernel)[real][:, real], "labels": labels, "weights": weights, "reg": np.asarray(reg)}
    for name, values in named.items():
        if not np.isfinite(values).all():
            return f"`{name}` holds NaN or infinity"
    for name in ("weights", "reg"):
        if (named[name] < 0).any():
            return f"`{name}` is negative"
    return "" if weights.any() else "no point has a positive weight"


def _worst_rounding(kernel: Any, dtype: DTypeLike, reg: Any, weights: Any = None, **_: Any) -> float:
    """The formula's value at the bound Gᵢᵢ ≤ sᵢ / λ, which needs no factorisation. Zero if no λ is positive."""
    if kernel.ndim != 2 or np.shape(weights) not in ((), kernel.shape[:1]) or not np.any(reg > 0):
        return 0.0
    size = np.linalg.norm(np.nan_to_num(np.asarray(kernel.diagonal(), float) * (1 if weights is None else weights)))
    return float((_STORING + _FACTORISING) * unit_roundoff(dtype) * size / max(float(np.min(reg)), 1e-30))


def _warn(cause: str, result: Any) -> Any:
    warnings.warn(f"The result holds NaN: {cause}.", RuntimeWarning, stacklevel=4)
    return result
