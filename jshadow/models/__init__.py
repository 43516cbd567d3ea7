"""Flax modules and their pretrained weights."""
