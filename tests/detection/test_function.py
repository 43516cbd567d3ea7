import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jshadow.data.sample import generate_scene
from jshadow.detection import shadow_function
from jshadow.errors import UserError

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def shadows(pretrained):
    return shadow_function()


def test_it_exports_for_any_size_and_agrees_with_the_detector(shadows, detector):
    any_size = jax.ShapeDtypeStruct(jax.export.symbolic_shape("batch, height, width, 3"), jnp.float32)
    exported = jax.export.export(jax.jit(shadows))(any_size)
    photo = generate_scene(0, (157, 431))[0]
    found = exported.call(photo[None] / np.float32(255))
    assert found.shape == (1, 157, 431) and np.mean((found[0] > 0.5) != detector(photo)) < 0.005


def test_its_gradient_under_vmap_is_the_finite_difference(shadows):
    photo = 0.1 + 0.8 * generate_scene(1, (48, 64))[0] / np.float32(255)
    direction = np.random.default_rng(0).normal(size=(3,)).astype(np.float32) * np.linspace(-1, 1, 64)[:, None]
    photos = jnp.stack([photo + step * direction for step in (0, 1e-3, -1e-3)])

    @jax.jit
    def losses(shadows, photos):
        return jax.vmap(jax.value_and_grad(lambda photo: shadows(photo).mean()))(photos)

    values, gradients = jax.device_get(losses(shadows, photos))
    assert (gradients[0] * direction).sum() == pytest.approx((values[1] - values[2]) / 2e-3, rel=0.03)
    _, change = jax.jit(
        lambda shadows: jax.jvp(shadows, (photo,), (np.broadcast_to(direction, photo.shape).astype(np.float32),))
    )(shadows)
    assert change.mean() == pytest.approx((gradients[0] * direction).sum(), rel=1e-3)


@pytest.mark.parametrize(
    ("photos", "cause"),
    [(np.full((1, 8, 8, 3), 200.0), "Divide"), (np.zeros((1, 3, 8, 8)), "shape"), (np.zeros((8, 8, 3), int), "uint8")],
)
def test_wrong_photos_are_refused(shadows, photos, cause):
    with pytest.raises(UserError, match=cause):
        shadows(photos)
