"""Scores against careful labels."""
