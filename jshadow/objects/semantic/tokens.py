"""What the semantic detector reads from the backbone."""

from jaxtyping import Array, Float, UInt8

from jshadow.models.dinov2 import Dinov2
from jshadow.objects.semantic.detector import FEATURES, LAYERS


def tokens_of(backbone: Dinov2, view: UInt8[Array, "height width 3"]) -> Float[Array, "patches features"]:
    """The features of each patch of a view: its tokens from several layers, side by side."""
    return backbone(view[None], LAYERS).reshape(-1, FEATURES)
