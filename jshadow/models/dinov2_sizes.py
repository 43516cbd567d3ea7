"""The sizes of DINOv2 ViT-S/14. They are apart from the network, so that reading them does not import Flax."""

PATCH = 14  # The side of a token, in pixels.
WIDTH = 384  # The channels of a token.
DEPTH = 12  # Blocks.
HEADS = 6
PRETRAINED_GRID = 37  # Tokens a side, for which the positions were learnt.
