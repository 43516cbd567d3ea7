"""Filter banks applied through the Fourier transform."""

import jax.numpy as jnp
from jaxtyping import Array, Complex, Float

# Compiler options for any program with a transform. A CPU shares its rows out to whichever threads are idle, and
# the rounding depends on that split. Photos are processed side by side, so one thread each is no slower.
REPEATABLE_TRANSFORMS = {"xla_cpu_multi_thread_eigen": False}


def filter_alternate_pixels(
    image: Float[Array, "height width"], transfers: Complex[Array, "filters height width"]
) -> Complex[Array, "filters half_height half_width"]:
    """Circular convolutions, exactly, at even rows and columns. Both sides must be even.

    Skipping pixels folds the spectrum onto a quarter of itself, so the inverse transforms are that much smaller.
    """
    spectrum = jnp.fft.fft2(image) / 4
    height, width = (side // 2 for side in image.shape)
    quarters = [(slice(r, r + height), slice(c, c + width)) for r in (0, height) for c in (0, width)]
    return jnp.fft.ifft2(sum(spectrum[rows, columns] * transfers[:, rows, columns] for rows, columns in quarters))
