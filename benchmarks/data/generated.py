"""Generated sets whose masks do not follow a photo's strongest edges. All photos of a set share a `style`."""

import cv2
import numpy as np

from jshadow.io.images import resize


def soft_spots(style: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Bright or dark spots that fade out, and their mask. The set decides how much of the faint rim belongs to it."""
    of_set = np.random.default_rng([style, 1])
    side, most, falloff = of_set.integers(48, 320), of_set.choice([1, 1, 3, 8]), of_set.uniform(0.7, 3)
    ground, level = of_set.uniform(10, 245), np.exp(of_set.uniform(np.log(0.01), np.log(0.6)))
    contrast = of_set.uniform(0.3, 1) * ((255 if ground < 128 else 0) - ground) * of_set.uniform(0.75, 1, 3)
    contrast = contrast if of_set.random() < 0.4 else contrast[:1].repeat(3)
    grain, roughness = of_set.uniform(0.5, 8), of_set.uniform(0, 0.25)

    strength = np.zeros((side, side))
    for _ in range(random.integers(1, most + 1)):
        offsets = np.indices(strength.shape) / side - 0.5 - random.uniform(-1, 1, (2, 1, 1)) * (0.4 - 0.3 / most)
        turn = np.linalg.qr(random.normal(size=(2, 2)))[0] / random.uniform(0.15, 0.4, (2, 1)) * most**0.4
        distance = np.hypot(*np.tensordot(turn, offsets, 1)) * (1 + roughness * _ripples(random, side, 8))
        strength = np.maximum(strength, np.clip(1 - distance**2, 0, 1) ** falloff)
    mottle = grain * (random.normal(size=strength.shape) + _ripples(random, side, 6))
    photo = ground + random.uniform(0.7, 1) * strength[..., None] * contrast + mottle[..., None]
    return photo.clip(0, 255).astype(np.uint8), strength > level


def traced_lines(style: int, ground: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Thin, winding lines on a photo, such as cracks or vessels, and a tracing that is a little off their width."""
    of_set = np.random.default_rng([style, 2])
    shape = (round(side := of_set.uniform(400, 1200)), round(side * of_set.uniform(0.8, 1.3)))
    widest, count, widening = of_set.integers(2, 12), of_set.integers(2, 45), of_set.integers(-1, 3)
    depth, blur = of_set.choice([-1, -1, 1]) * of_set.uniform(0.08, 0.6), of_set.uniform(0.5, 2)
    ground = resize(resize(ground, (of_set.choice([3, 8, 40, 400]),) * 2), shape) * np.float32(0.6) + 50

    lines, tracing = np.zeros(shape, np.uint8), np.zeros(shape, np.uint8)
    for _ in range(random.integers(count // 2, count) + 1):
        headings = random.uniform(0, 2 * np.pi) + np.cumsum(random.normal(0, 0.25, random.integers(8, 40)))
        steps = 0.02 * side * np.column_stack([np.cos(headings), np.sin(headings)])
        corners = [(random.random(2) * shape[::-1] + np.cumsum(steps, axis=0)).astype(np.int32)]
        width = int(widest ** random.random() + 0.5)
        cv2.polylines(lines, corners, False, int(random.integers(70, 256)), width)
        cv2.polylines(tracing, corners, False, 1, int(max(1, width + widening)))
    gain = 1 + np.float32(depth / 255) * cv2.GaussianBlur(lines.astype(np.float32), (0, 0), blur)
    grain = of_set.uniform(0, 4) * random.standard_normal((*shape, 1), np.float32)
    return (ground * gain[..., None] + grain).clip(0, 255).astype(np.uint8), tracing > 0


def _ripples(random: np.random.Generator, side: int, knots: int) -> np.ndarray:
    return cv2.resize(random.normal(size=(knots, knots)), (side, side), interpolation=cv2.INTER_CUBIC)
