"""Sampling, augmentation, the sharded loop and checkpoints."""
