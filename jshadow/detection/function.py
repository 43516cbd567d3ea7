"""The semantic detector as a pure JAX function, for use in other people's programs and losses."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Literal

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Real

from jshadow.detection.predictors import load_semantic, working_shape
from jshadow.errors import UserError
from jshadow.models import semantic
from jshadow.models.saved import open_finished

ShadowFunction = Callable[[Real[ArrayLike, "*batch height width 3"]], Float[Array, "*batch height width"]]

_LARGEST_OVERSHOOT = 8  # A network's output may stray from [0, 1], but floats beyond this are levels of 0 to 255.


def shadow_function(
    model: str | os.PathLike[str] = "shipped",
    precision: Literal["float32", "bfloat16"] = "float32",
    backbone: str | os.PathLike[str] | None = None,
) -> ShadowFunction:
    """Load a semantic model as a function from photos to each pixel's probability of shadow.

    Args:
        model: the word "shipped", or the folder of a run.
        precision: that of the operands of matrix products. Sums and the result are float32.
        backbone: a folder with DINOv2's weights, in place of the hub's.

    Returns:
        A function of sRGB photos of shape (..., height, width, 3), with any sides, that are floats in [0, 1] or
        uint8. Floats outside that range are clipped to it. It works under `jit`, `vmap`, `grad`, `jvp` and
        `jax.export`. It is a pytree: pass it to a jitted function as an argument, and its weights are not compiled in.

    Example:
        >>> import jax
        >>> from jshadow.detection import shadow_function
        >>> jax.eval_shape(shadow_function(), np.zeros((2, 96, 128, 3), np.float32)).shape
        (2, 96, 128)
    """
    if precision not in ("float32", "bfloat16"):
        raise UserError(f"precision is 'float32' or 'bfloat16', not {precision!r}.")
    saved = open_finished(model)
    if saved.config["model"] != "semantic":
        raise UserError(f"{model}: is a {saved.config['model']} model, and only semantic ones are JAX functions.")
    network = load_semantic(saved, precision, None if backbone is None else Path(backbone))
    weights, structure = jax.tree.flatten(jax.device_put(network))
    view = partial(working_shape, size=saved.config["size"], is_square=saved.has_square_view)

    @jax.jit
    def probabilities(weights: list[Array], photos: Array) -> Array:
        levels = _as_levels(photos).reshape(-1, *photos.shape[-3:])
        views = jax.image.resize(levels, (levels.shape[0], *view(levels.shape[1:]), 3), "linear")
        classifiers = jax.tree.unflatten(structure, weights)(views)
        enlarged = jax.image.resize(classifiers, (*levels.shape[:3], 4), "linear")
        return jax.nn.sigmoid(semantic.apply_classifiers(enlarged, levels)).reshape(photos.shape[:-1])

    def checked(weights: list[Array], photos: ArrayLike) -> Array:
        return probabilities(weights, _check(jnp.asarray(photos)))

    return jax.tree_util.Partial(checked, weights)


def _check(photos: Array) -> Array:
    if photos.ndim < 3 or photos.shape[-1] != 3 or 0 in photos.shape:
        raise UserError(f"photos have shape (..., height, width, 3), not {photos.shape}.")
    if photos.dtype == jnp.uint8:
        return photos
    if not jnp.issubdtype(photos.dtype, jnp.floating):
        raise UserError(f"photos are uint8, or floats in [0, 1], not {photos.dtype}.")
    if not isinstance(photos, jax.core.Tracer):
        with jax.ensure_compile_time_eval():  # A constant within someone's `jit` has values too.
            if (high := photos.max()) > _LARGEST_OVERSHOOT:
                raise UserError(f"float photos lie in [0, 1], but these reach {high:g}. Divide them by 255.")
    return photos


def _as_levels(photos: Array) -> Float[Array, "*batch height width 3"]:
    if photos.dtype == jnp.uint8:
        return photos.astype(jnp.float32)
    # `jnp.clip` would halve the gradient of pixels that are exactly black or white.
    return 255 * jnp.where(photos < 0, 0, jnp.where(photos > 1, 1, photos)).astype(jnp.float32)
