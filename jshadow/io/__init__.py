"""Pixels, videos and outputs: files as they are stored, whatever they mean."""
