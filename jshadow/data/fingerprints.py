"""Perceptual fingerprints, which recognise a photo after it was resized or saved again."""

from collections.abc import Sequence

import cv2
import numpy as np
from jaxtyping import Bool, UInt8

THUMBNAIL = 64
FREQUENCIES = 16
MAX_DISTANCE = 48  # of 256 bits; unrelated photos differ in about 128


def fingerprint(photo: UInt8[np.ndarray, "height width 3"]) -> str:
    """64 hex digits: which of the grey photo's 16×16 lowest DCT coefficients exceed their median."""
    grey = cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY).astype(np.float32)
    thumbnail = cv2.resize(grey, (THUMBNAIL, THUMBNAIL), interpolation=cv2.INTER_AREA)
    coefficients = cv2.dct(thumbnail)[:FREQUENCIES, :FREQUENCIES]
    return np.packbits(coefficients > np.median(coefficients)).tobytes().hex()


def distances(query: str, known: Sequence[str]) -> np.ndarray:
    """The number of bits in which `query` differs from each known fingerprint."""
    words = np.frombuffer(bytes.fromhex(query), np.uint64)
    table = np.frombuffer(bytes.fromhex("".join(known)), np.uint64).reshape(len(known), len(words))
    return np.bitwise_count(table ^ words).sum(axis=1)


def matches(queries: Sequence[str], known: Sequence[str]) -> Bool[np.ndarray, " queries"]:
    """Whether each query is a copy of some known photo."""
    return np.array([(distances(query, known) <= MAX_DISTANCE).any() for query in queries], bool)
