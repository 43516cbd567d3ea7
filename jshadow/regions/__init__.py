"""Superpixels, and the histograms that describe them."""
