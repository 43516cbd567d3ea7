"""Labelling and reviewing masks in a browser."""

from jshadow.review.api import serve_review

__all__ = ["serve_review"]
