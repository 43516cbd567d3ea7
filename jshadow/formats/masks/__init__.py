"""Masks in files. What their values mean is decided once for a set, from all of its files.

`layer` decodes a file, `census` says which values it holds, and `deciding` (for drawn masks) or `predictions` turns
a set's censuses into the `convention` by which each of its files is read.
"""

from jshadow.formats.masks.convention import write_mask
from jshadow.formats.masks.deciding import MaskValues, read_mask

__all__ = ["MaskValues", "read_mask", "write_mask"]
