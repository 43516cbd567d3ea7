"""Sampling, augmentation, the sharded loop and checkpoints."""

from jshadow.training.api import train_model

__all__ = ["train_model"]
