import numpy as np
import pytest
from flax import nnx


@pytest.fixture
def wake():
    """Give the parameters that start from zero random values, so that every layer affects the result."""

    def randomise(network, scale=0.05):
        random = np.random.default_rng(1)
        for _, node in nnx.iter_graph(network):
            if isinstance(node, nnx.Param) and not np.any(node[...]):
                node.set_value(scale * random.standard_normal(node.shape, np.float32))
        return network

    return randomise
