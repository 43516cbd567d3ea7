import jax
import numpy as np
import pytest
import torch
from flax import nnx
from torch.nn import functional

from benchmarks.peers.torch_models import TorchFcn, TorchPatchCnn, channels_first, fuse_patch_by_patch, normalise
from jshadow.data.sample import generate_scene
from jshadow.detection.predictors import forward
from jshadow.errors import UserError
from jshadow.models import fcn
from jshadow.models.fusion import fuse
from jshadow.models.patch_cnn import PatchCnn
from jshadow.models.pretrained import random_weights

pytestmark = pytest.mark.slow


def test_vgg_features_equal_pytorchs_with_the_real_weights():
    try:
        weights = fcn.load_vgg16()
    except UserError as error:
        pytest.skip(str(error))
    photo = generate_scene(0, (64, 96))[0][None]
    planes, expected = normalise(channels_first(photo)), []
    tensors = {name: torch.from_numpy(array) for name, array in weights.items()}
    for number in range(31):  # torchvision's vgg16().features
        if f"features.{number}.weight" in weights:
            planes = torch.conv2d(planes, *(tensors[f"features.{number}.{p}"] for p in ("weight", "bias")), 1, 1).relu()
        elif number in (4, 9, 16, 23, 30):
            expected.append(planes := functional.max_pool2d(planes, 2))
    for name, padding in (("pre_logits.fc1", 3), ("pre_logits.fc2", 0)):
        planes = torch.conv2d(planes, tensors[f"{name}.weight"], tensors[f"{name}.bias"], 1, padding).relu()

    network = fcn.Fcn("float32", rngs=nnx.Rngs(0))
    network.initialise(weights)
    for found, reference in zip(jax.jit(fcn.Fcn.features)(network, photo), [*expected[2:4], planes], strict=True):
        np.testing.assert_allclose(found, reference.permute(0, 2, 3, 1), atol=1e-3)


def test_fcn_equals_pytorchs(monkeypatch, wake):
    monkeypatch.setattr(fcn, "WIDTH", 2)
    network = fcn.Fcn("float32", rngs=nnx.Rngs(0))
    network.initialise(random_weights(fcn.weight_shapes()))
    photo = generate_scene(0, (64, 96))[0][None]
    expected = TorchFcn(wake(network)).eval()(channels_first(photo)).sigmoid().detach()
    assert expected.std() > 1e-3
    np.testing.assert_allclose(forward(network, photo), expected, atol=1e-5)


def test_patch_cnn_has_the_parameters_of_figure_5():
    assert sum(leaf.size for leaf in jax.tree.leaves(nnx.state(PatchCnn(4, "float32", rngs=nnx.Rngs(0))))) == 546_404


@pytest.mark.parametrize(("height", "width", "tile"), [(32, 32, 128), (45, 54, 9)])
def test_fusion_equals_pytorch_patch_by_patch_up_to_the_borders(wake, height, width, tile):
    network = wake(PatchCnn(4, "float32", rngs=nnx.Rngs(0)), 0.02)
    photo = np.random.default_rng(0).integers(256, size=(height, width, 4), dtype=np.uint8)
    twin = TorchPatchCnn(network)
    with torch.no_grad():
        expected = fuse_patch_by_patch(lambda patches: twin(channels_first(patches)).sigmoid(), photo, 64)
    assert expected.std() > 0.02
    np.testing.assert_allclose(jax.jit(fuse, static_argnums=2)(network, photo, tile), expected, atol=1e-5)


def test_fusion_needs_no_more_memory_for_a_large_photo_than_a_few_copies_of_it():
    photo = jax.ShapeDtypeStruct((3000, 4000, 4), np.uint8)
    compiled = jax.jit(fuse).lower(PatchCnn(4, "float32", rngs=nnx.Rngs(0)), photo).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < 16 * 3000 * 4000  # All outputs: 4,096 bytes a pixel.
