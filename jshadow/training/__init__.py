"""Sampling, augmentation, the sharded loop and checkpoints."""

from jshadow.training.datasets import train_model

__all__ = ["train_model"]
