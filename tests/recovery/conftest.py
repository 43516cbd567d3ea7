import pytest
from safetensors.numpy import save_file

from jshadow.data.sample import write_sample
from jshadow.models.dinov2 import weight_shapes
from jshadow.models.pretrained import random_weights


@pytest.fixture(scope="package")
def sample(tmp_path_factory):
    """Four generated photos. Tests that change files copy it first."""
    write_sample(folder := tmp_path_factory.mktemp("sample"), 4, seed=1)
    return folder


@pytest.fixture(scope="package")
def backbone(tmp_path_factory):
    """Random weights, so that nothing is downloaded."""
    save_file(random_weights(weight_shapes()), (folder := tmp_path_factory.mktemp("backbone")) / "model.safetensors")
    return folder


@pytest.fixture(params=["paper", "semantic"])
def recover(request, run_cli, backbone):
    """Run one method on a folder's lazy masks."""

    def run(folder, out, *options):
        method = ("--method", request.param, "--backbone", backbone)
        return run_cli("recover", folder, "--masks", folder / "lazy_masks", "--out", out, *method, *options)

    run.method = request.param
    return run
