import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from flax import nnx

from jshadow.models import dinov2, fcn, layers, semantic
from jshadow.models.cpu_layers import reverse_mode_only
from jshadow.models.patch_cnn import PatchCnn
from jshadow.models.pretrained import random_weights
from jshadow.training.loop import Task, Trainer
from jshadow.training.recipes import Schedule

pytestmark = pytest.mark.slow


def small_network(model, dtype, monkeypatch):
    monkeypatch.setattr(fcn, "WIDTH", 1)
    monkeypatch.setattr(semantic, "LAYERS", (1,))
    if model == "semantic":
        backbone = dinov2.Dinov2(random_weights(dinov2.weight_shapes(24, 1)), dtype, depth=1)
        return semantic.Semantic(backbone, np.random.default_rng(0))
    return fcn.Fcn(dtype, rngs=nnx.Rngs(0)) if model == "fcn" else PatchCnn(3, dtype, rngs=nnx.Rngs(0))


def relative_error(found, expected):
    return np.linalg.norm(found - np.asarray(expected)) / np.linalg.norm(expected)


@pytest.mark.parametrize(
    ("inputs", "outputs", "side", "padding", "dilation", "dtype", "backend"),
    [
        (5, 7, 3, 1, 1, "float32", "cpu"),
        (7, 5, 3, 0, 2, "float32", "cpu"),
        (2, 16, 3, 1, 1, "float32", "cpu"),
        (4, 40, 7, 3, 1, "bfloat16", "cpu"),
        (3, 4, 7, 3, 1, "float32", "cpu"),
        (6, 4, 1, 0, 1, "float32", "cpu"),
        (8, 8, 3, 1, 1, "bfloat16", "cpu"),
        (4, 6, 3, 1, 2, "float32", "gpu"),
        (4, 6, 3, 1, 1, "bfloat16", "gpu"),
    ],
)
def test_convolution_and_its_gradients_equal_pytorchs(
    monkeypatch, inputs, outputs, side, padding, dilation, dtype, backend
):
    monkeypatch.setattr(jax, "default_backend", lambda: backend)  # The GPU's branch, run on the CPU.
    random = np.random.default_rng(0)
    planes = random.standard_normal((5, 6, 9, inputs), np.float32)
    kernel = random.standard_normal((side, side, inputs, outputs), np.float32)
    x, w = (torch.tensor(array, requires_grad=True) for array in (planes, kernel))
    expected = torch.conv2d(x.permute(0, 3, 1, 2), w.permute(3, 2, 0, 1), None, 1, padding, dilation)
    expected = expected.permute(0, 2, 3, 1)
    slope = random.standard_normal(expected.shape, np.float32)
    expected.backward(torch.tensor(slope))

    @jax.jit
    def run(planes, kernel):
        result, back = jax.vjp(lambda *x: layers.convolve(*x, padding, dilation, dtype), planes, kernel)
        return result, *back(slope)

    for is_training in (False, True):
        with reverse_mode_only(is_training):
            for found, reference in zip(run(planes, kernel), (expected.detach(), x.grad, w.grad), strict=True):
                assert found.dtype == np.float32
                assert relative_error(found, reference) < (1e-5 if dtype == "float32" else 1e-2)


@pytest.mark.parametrize("left", [(2, 3, 4, 5), (4, 5), (1, 3, 4, 5)])
@pytest.mark.parametrize("right", [(2, 3, 5, 2), (3, 5, 2), (5, 2)])
def test_a_product_has_the_gradient_of_matmul_however_it_broadcasts(left, right):
    random = np.random.default_rng(0)
    operands = [random.standard_normal(shape, np.float32) for shape in (left, right)]

    def gradient(product):
        return jax.jit(jax.grad(lambda pair: jnp.sin(product(*pair)).sum()))(operands)

    with reverse_mode_only(True):
        ours = gradient(lambda *x: layers.multiply(*x, "float32"))
    for found, expected in zip(ours, gradient(jnp.matmul), strict=True):
        assert relative_error(found, expected) < 1e-5


@pytest.mark.parametrize("model", ["semantic", "fcn", "patch"])
def test_forward_mode_agrees_with_finite_differences(model, monkeypatch, wake):
    network = wake(small_network(model, "float32", monkeypatch), 0.3)
    photo, direction = np.random.default_rng(0).uniform(50, 200, (2, 1, 32, 32, 3)).astype(np.float32)
    logits = network if model == "semantic" else lambda photo: network.logits(photo)[0]
    run = jax.jit(lambda photo: jax.jvp(logits, (photo,), (direction,)))
    expected = (run(photo + 2e-4 * direction)[0] - run(photo - 2e-4 * direction)[0]) / 4e-4
    assert relative_error(run(photo)[1], expected) < 0.05


def test_the_cpus_attention_and_gelu_equal_the_plain_ones(monkeypatch):
    query, key, value = np.random.default_rng(0).standard_normal((3, 2, 5, 3, 8), np.float32)

    def run():
        return jax.jit(lambda: layers.gelu(layers.attend(*map(jnp.asarray, (query, key, value)), "float32")))()

    on_a_cpu = run()
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    np.testing.assert_allclose(on_a_cpu, run(), atol=1e-5)


def test_max_pool_sends_the_gradient_of_a_tie_to_one_pixel():
    gradient = jax.jit(jax.grad(lambda x: layers.max_pool(x).sum()))(np.ones((1, 4, 4, 1), np.float32))
    assert sorted(gradient.ravel()) == [0] * 12 + [1] * 4


@pytest.mark.parametrize("model", ["semantic", "fcn", "patch"])
def test_training_steps_lower_for_cuda(model, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    network = small_network(model, layers.fastest_dtype(), monkeypatch)
    trainer = Trainer(Task(network, None), Schedule(10, 3, 1e-3), seed=0)
    state = jax.eval_shape(trainer._start, nnx.state(network, nnx.Param))
    traced = trainer._update.trace(state, trainer.frozen, np.zeros((3, 32, 32, 4), np.uint8), 1)
    convolutions = re.findall(r"stablehlo\.convolution.*", traced.lower(lowering_platforms=("cuda",)).as_text())
    assert convolutions and all("xbf16>" in line for line in convolutions)
