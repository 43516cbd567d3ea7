"""Labelling and reviewing masks in a browser."""
