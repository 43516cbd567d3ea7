"""The formats of masks and boxes, one to a file."""
