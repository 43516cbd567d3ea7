"""Lazy labelling (section 6 and Fig. 1): a few strokes in, a mask out."""
