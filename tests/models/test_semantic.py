import huggingface_hub
import jax
import numpy as np
import pytest
import torch
from safetensors.numpy import save_file

from benchmarks.peers.torch_models import TorchSemantic, channels_first, hugging_face_dinov2, normalise
from jshadow.data.sample import generate_scene
from jshadow.detection.predictors import SemanticPredictor
from jshadow.errors import UserError
from jshadow.models import dinov2, semantic
from jshadow.models.pretrained import random_weights

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("shape", "dtype", "tolerance"),
    [((70, 126), "float32", 1e-4), ((560, 42), "float32", 1e-4), ((70, 126), "bfloat16", 0.05)],
)
def test_dinov2_equals_hugging_faces(pretrained, shape, dtype, tolerance):
    photos = np.stack([generate_scene(seed, shape)[0] for seed in range(2)])
    reference = hugging_face_dinov2(pretrained, 12)
    with torch.no_grad():
        states = reference(normalise(channels_first(photos)), output_hidden_states=True).hidden_states
        expected = torch.stack([reference.layernorm(states[layer][:, 1:]) for layer in (4, 12)], 2).numpy()
    found = jax.jit(dinov2.Dinov2.__call__, static_argnums=2)(dinov2.Dinov2(pretrained, dtype), photos, (4, 12))
    assert found.shape == (2, shape[0] // 14, shape[1] // 14, 2, 384)
    assert np.linalg.norm(found.reshape(expected.shape) - expected) < tolerance * np.linalg.norm(expected)


def test_the_detector_equals_pytorchs_and_predicts_what_it_trains(wake):
    depth = max(semantic.LAYERS)
    weights = random_weights(dinov2.weight_shapes(24, depth))
    network = wake(semantic.Semantic(dinov2.Dinov2(weights, "float32", depth), np.random.default_rng(0)), 0.02)
    photo = generate_scene(0, (160, 192))[0]
    expected = TorchSemantic(network, weights)(channels_first(photo[None])).detach().permute(0, 2, 3, 1)
    trained = jax.nn.sigmoid(jax.jit(semantic.Semantic.logits)(network, photo[None])[0][0])

    predictor = SemanticPredictor(semantic.merge_adapters(network), 192)
    np.testing.assert_allclose(classifiers := predictor.run_network(photo), expected[0], atol=2e-3)
    assert trained.std() > 0.01
    np.testing.assert_allclose(predictor.classify(classifiers, photo), trained, atol=1e-3)


def test_a_backbone_loads_from_a_folder_and_wrong_ones_are_named(tmp_path):
    with pytest.raises(UserError, match=r"model\.safetensors: cannot read"):
        dinov2.load_dinov2(tmp_path)
    save_file(random_weights(dinov2.weight_shapes(depth=1)), tmp_path / "model.safetensors")
    assert len(dinov2.load_dinov2(tmp_path, depth=1).blocks) == 1
    with pytest.raises(UserError, match="not the weights of facebook/dinov2-small"):
        dinov2.load_dinov2(tmp_path)


def test_an_absent_hub_points_to_the_option(monkeypatch):
    def unreachable(*_, **__):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", unreachable)
    with pytest.raises(UserError, match="--backbone"):
        dinov2.load_dinov2()
