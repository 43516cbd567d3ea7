"""Masks as images or arrays. What their values mean is inferred once for a set, and passed on from then.

file ─ raw ─▶ RawMask ─ histogram ─▶ Histogram ─ inventory, infer ─▶ Encoding ─ decode ─▶ LabelMap
"""

from jshadow.formats.masks.encoding import PLAIN, Encoding, encode_labels, output_encoding, read_labels, write_labels
from jshadow.formats.masks.infer import infer_labels, read_mask, write_mask
from jshadow.formats.masks.values import MaskValues

__all__ = [
    "PLAIN",
    "Encoding",
    "MaskValues",
    "encode_labels",
    "infer_labels",
    "output_encoding",
    "read_labels",
    "read_mask",
    "write_labels",
    "write_mask",
]
