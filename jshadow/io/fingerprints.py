"""Perceptual fingerprints, which recognise a photo after it was resized or saved again."""

from collections.abc import Sequence

import cv2
import numpy as np
from jaxtyping import Bool, Float, UInt8

Signs = Float[np.ndarray, "_photos 256"]

THUMBNAIL = 64
FREQUENCIES = 16
MAX_DISTANCE = 48  # of 256 bits; unrelated photos differ in about 128
COPY_PRODUCT = FREQUENCIES**2 - 2 * MAX_DISTANCE  # The least inner product of two copies' signs.


def fingerprint(photo: UInt8[np.ndarray, "height width 3"]) -> str:
    """64 hex digits: which of the grey photo's 16×16 lowest DCT coefficients exceed their median."""
    grey = cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY).astype(np.float32)
    thumbnail = cv2.resize(grey, (THUMBNAIL, THUMBNAIL), interpolation=cv2.INTER_AREA)
    coefficients = cv2.dct(thumbnail)[:FREQUENCIES, :FREQUENCIES]
    return np.packbits(coefficients > np.median(coefficients)).tobytes().hex()


def unpack(fingerprints: Sequence[str]) -> Signs:
    """Each bit as ±1, so that one matrix product compares many fingerprints."""
    packed = np.frombuffer(bytes.fromhex("".join(fingerprints)), np.uint8)
    return 2 * np.unpackbits(packed).reshape(-1, FREQUENCIES**2).astype(np.float32) - 1


def are_copies(some: Signs, others: Signs) -> Bool[np.ndarray, "some others"]:
    """Which pairs of unpacked fingerprints are close enough to be of one photo."""
    return some @ others.T >= COPY_PRODUCT


def matches(queries: Sequence[str], known: Sequence[str]) -> Bool[np.ndarray, " queries"]:
    """Whether each query is a copy of some known photo."""
    table = unpack(known)
    return np.array([are_copies(query[None], table).any() for query in unpack(queries)], bool)
