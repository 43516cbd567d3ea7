import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from flax import nnx

from jshadow.models import dinov2, fcn, layers, semantic
from jshadow.models.patch_cnn import PatchCnn
from jshadow.models.pretrained import random_weights
from jshadow.training.loop import Task, Trainer
from jshadow.training.recipes import Schedule


def relative_error(found, expected):
    return np.linalg.norm(found - np.asarray(expected)) / np.linalg.norm(expected)


@pytest.mark.parametrize(
    ("inputs", "outputs", "side", "padding", "dilation", "dtype", "backend"),
    [
        (5, 7, 3, 1, 1, "float32", "cpu"),
        (7, 5, 3, 0, 2, "float32", "cpu"),
        (2, 16, 3, 1, 1, "float32", "cpu"),
        (64, 128, 3, 1, 1, "float32", "cpu"),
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
    kernel = random.standard_normal((side, inputs, side, outputs), np.float32)
    x, w = (torch.tensor(array, requires_grad=True) for array in (planes, kernel))
    expected = torch.conv2d(x.permute(0, 3, 1, 2), w.permute(3, 1, 0, 2), None, 1, padding, dilation)
    expected = expected.permute(0, 2, 3, 1)
    slope = random.standard_normal(expected.shape, np.float32)
    expected.backward(torch.tensor(slope))

    @jax.jit
    def run(planes, kernel):
        result, back = jax.vjp(lambda *x: layers.convolve(*x, padding, dilation, dtype), planes, kernel)
        return result, *back(slope)

    for found, reference in zip(run(planes, kernel), (expected.detach(), x.grad, w.grad), strict=True):
        assert found.dtype == np.float32
        assert relative_error(found, reference) < (1e-5 if dtype == "float32" else 1e-2)


def test_a_batched_product_has_the_gradient_of_matmul():
    random = np.random.default_rng(0)
    operands = [random.standard_normal(shape, np.float32) for shape in ((2, 3, 4, 5), (2, 3, 5, 2))]

    def gradient(product):
        return jax.jit(jax.grad(lambda pair: jnp.sin(product(*pair)).sum()))(operands)

    for found, expected in zip(gradient(lambda *x: layers.multiply(*x, "float32")), gradient(jnp.matmul), strict=True):
        assert relative_error(found, expected) < 1e-5


def test_max_pool_sends_the_gradient_of_a_tie_to_one_pixel():
    gradient = jax.jit(jax.grad(lambda x: layers.max_pool(x).sum()))(np.ones((1, 4, 4, 1), np.float32))
    assert sorted(gradient.ravel()) == [0] * 12 + [1] * 4


@pytest.mark.parametrize("model", ["semantic", "fcn", "patch"])
def test_training_steps_lower_for_cuda(model, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    monkeypatch.setattr(fcn, "WIDTH", 1)
    monkeypatch.setattr(semantic, "LAYERS", (1,))
    random, dtype = np.random.default_rng(0), layers.fastest_dtype()
    network = {
        "semantic": lambda: semantic.Semantic(
            dinov2.Dinov2(random_weights(dinov2.weight_shapes(24, 1)), depth=1), random
        ),
        "fcn": lambda: fcn.Fcn(dtype),
        "patch": lambda: PatchCnn(3, dtype),
    }[model]()
    trainer = Trainer(Task(network, None), Schedule(10, 3, 1e-3), seed=0)
    state = jax.eval_shape(trainer._start, nnx.state(network, nnx.Param))
    traced = trainer._update.trace(state, trainer.frozen, np.zeros((3, 32, 32, 4), np.uint8), 1)
    convolutions = re.findall(r"stablehlo\.convolution.*", traced.lower(lowering_platforms=("cuda",)).as_text())
    assert convolutions and all("xbf16>" in line for line in convolutions)
