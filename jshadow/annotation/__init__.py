"""Lazy labelling (section 6 and Fig. 1): a few strokes in, a mask out."""

from jshadow.annotation.api import annotate_folder
from jshadow.annotation.segment import grow_strokes

__all__ = ["annotate_folder", "grow_strokes"]
