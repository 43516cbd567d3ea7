"""Simulated annotation noise, applied to careful masks. Sizes are shares of the mask's diagonal."""

import cv2
import numpy as np
from scipy import ndimage
from skimage.measure import label as label_pieces
from skimage.segmentation import felzenszwalb

from jshadow.annotation.segment import grow_strokes
from jshadow.io.images import fit_within, resize


def lazy(photo: np.ndarray, mask: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A watershed from strokes in the middles of the largest shadows, and from a hatching of the rest."""
    lit_seed, shadow_seed, ridge = 1, 2, -1
    depths, clearances = (cv2.distanceTransform(side.astype(np.uint8), cv2.DIST_L2, 3) for side in (mask, ~mask))
    tilt, (rows, columns) = random.uniform(0, np.pi), np.indices(mask.shape)
    is_hatched = (rows * np.sin(tilt) + columns * np.cos(tilt)) % (max(mask.shape) / 14) < 3
    seeds = np.where(is_hatched & (clearances > 5), lit_seed, 0).astype(np.int32)

    _, shadows, statistics, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    areas = statistics[1:, cv2.CC_STAT_AREA]
    largest_first = np.argsort(-areas)
    done_before = areas[largest_first].cumsum() - areas[largest_first]
    for number in 1 + largest_first[done_before < random.uniform(0.35, 0.85) * areas.sum()]:
        own_depths = np.where(shadows == number, depths, 0)
        seeds[own_depths >= min(0.4 * own_depths.max(), 14)] = shadow_seed

    # OpenCV's watershed leaves the outermost pixels out.
    blurred = np.pad(cv2.GaussianBlur(photo, (0, 0), 1.5), ((1, 1), (1, 1), (0, 0)), "edge")
    basins = cv2.watershed(blurred, np.pad(seeds, 1))[1:-1, 1:-1]
    is_beside = cv2.dilate((basins == shadow_seed).astype(np.uint8), np.ones((2, 2), np.uint8)) > 0
    return (basins == shadow_seed) | ((basins == ridge) & is_beside)


def polygons(photo: np.ndarray, mask: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Outlines clicked with few corners."""
    tolerance = random.uniform(0.006, 0.014) * np.hypot(*mask.shape)
    contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE)
    corners = [cv2.approxPolyDP(contour, tolerance, closed=True) for contour in contours]
    return cv2.fillPoly(np.zeros(mask.shape, np.uint8), [points for points in corners if len(points) > 2], 1) > 0


def spilled(photo: np.ndarray, mask: np.ndarray, random: np.random.Generator, reach: float = 0.012) -> np.ndarray:
    """A broad brush that runs over the edge by a varying amount."""
    reaches = cv2.resize(random.uniform(0, reach, (6, 6)), mask.shape[::-1]) * np.hypot(*mask.shape)
    return cv2.distanceTransform((~mask).astype(np.uint8), cv2.DIST_L2, 5) <= reaches


def blobs(photo: np.ndarray, mask: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Up to three false shadows."""
    painted = mask.astype(np.uint8)
    for _ in range(random.integers(4)):
        centre, axes = (random.random(2) * mask.shape[::-1], random.uniform(0.04, 0.14, 2) * np.hypot(*mask.shape))
        cv2.ellipse(painted, (tuple(centre), tuple(axes), random.uniform(0, 180)), 1, cv2.FILLED)
    return painted > 0


def emptied(photo: np.ndarray, mask: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """One photo in twelve is skipped."""
    return mask & (random.random() > 1 / 12)


def shrunk(photo: np.ndarray, mask: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A timid brush that stays inside the edge."""
    return ~spilled(photo, ~mask, random, reach=0.006)


def shifted(photo: np.ndarray, mask: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Drawn on a frame that was displaced by 0.6% to 1.5%. Nothing is ever fitted on this kind."""
    angle, length = random.uniform(0, 2 * np.pi), random.uniform(0.006, 0.015) * np.hypot(*mask.shape)
    move = np.column_stack([np.eye(2), length * np.array([np.cos(angle), np.sin(angle)])])
    return cv2.warpAffine(mask.astype(np.uint8), move, mask.shape[::-1], borderMode=cv2.BORDER_REPLICATE) > 0


def wobbly(photo: np.ndarray, labels: np.ndarray, random: np.random.Generator, reach: float = 0.01) -> np.ndarray:
    """An unsteady hand, whose outlines stray to either side. It takes a mask, or a map of classes."""
    knots, deviation = random.integers(5, 20), random.uniform(0.3, 1) * reach * np.hypot(*labels.shape)
    strays = random.normal(0, deviation, (knots, knots, 2)).astype(np.float32)
    places = np.indices(labels.shape, np.float32)[::-1].transpose(1, 2, 0)
    places = places + cv2.resize(strays, labels.shape[::-1], interpolation=cv2.INTER_CUBIC)
    warped = cv2.remap(labels.astype(np.uint8), places, None, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
    return warped.astype(labels.dtype)


def missed(photo: np.ndarray, labels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Careful outlines, but whole pieces are overlooked: any but the largest, each by chance."""
    pieces = label_pieces(labels, connectivity=2)
    areas = np.bincount(pieces.ravel(), labels.ravel() > 0)
    is_missed = (random.random(len(areas)) < random.uniform(0.15, 0.6)) & (areas < areas.max())
    return labels * ~is_missed[pieces]


def confused(photo: np.ndarray, labels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """In a map of classes, one piece in seven is given another class."""
    pieces = label_pieces(labels, connectivity=2)
    is_wrong = (random.random(pieces.max() + 1) < 1 / 7) & (np.arange(pieces.max() + 1) > 0)
    others = random.integers(1, max(2, labels.max() + 1), len(is_wrong), labels.dtype)
    return np.where(is_wrong[pieces], others[pieces], labels)


def scribble(area: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Up to `count` strokes, each from the point of `area` farthest from its outline and from earlier strokes."""
    strokes, diagonal = np.zeros(area.shape, np.uint8), np.hypot(*area.shape)
    safe = ndimage.binary_erosion(area, iterations=2)
    for number in range(count):
        room = cv2.distanceTransform(np.pad(area & (strokes == 0), 1).view(np.uint8), cv2.DIST_L2, 5)[1:-1, 1:-1]
        if number and room.max() < 0.008 * diagonal:
            break
        centre = np.array(np.unravel_index(room.argmax(), room.shape))[::-1]
        candidates = []
        for angle in random.uniform(0, np.pi, 6):
            reach = random.uniform(0.05, 0.15) * diagonal * np.array([np.cos(angle), np.sin(angle)])
            ends = [np.round(centre + sign * reach).astype(int).tolist() for sign in (-1, 1)]
            pieces, _ = ndimage.label(cv2.line(np.zeros_like(strokes), *ends, 1, 4) & safe)
            candidates.append((pieces > 0) & (pieces == pieces[centre[1], centre[0]]))
        strokes |= max(candidates, key=np.count_nonzero)
    return strokes > 0


def strokes(photo: np.ndarray, mask: np.ndarray, random: np.random.Generator, others: int = 5) -> np.ndarray:
    """`jshadow annotate` on one or two hurried strokes in the shadow, and five on the rest."""
    shadow, other = scribble(mask, random.integers(1, 3), random), scribble(~mask, others, random)
    return grow_strokes(photo, shadow, other) if other.any() else mask


def overrun(photo: np.ndarray, mask: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The same with only three strokes on the rest, so that the shadow often runs over."""
    return strokes(photo, mask, random, others=3)


def thresholded(photo: np.ndarray, mask: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Whatever is dark, by a level somewhat under Otsu's."""
    grey = cv2.GaussianBlur(cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY), (0, 0), random.uniform(0.5, 2.5))
    return grey < random.uniform(0.6, 0.95) * cv2.threshold(grey, 0, 255, cv2.THRESH_OTSU)[0]


def broken(mask: np.ndarray, another: np.ndarray, turn: int) -> np.ndarray:
    """Wrong as a whole: inverted, mirrored, upside down, another photo's or empty, in turn."""
    return np.ascontiguousarray([~mask, mask[:, ::-1], mask[::-1], resize(another, mask.shape), mask & False][turn % 5])


def twigs(photo: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The photo with thin, faint shadows added, and their exact mask."""
    lines, diagonal = np.zeros(photo.shape[:2], np.uint8), np.hypot(*photo.shape[:2])
    for _ in range(random.integers(6, 40)):
        start = random.random(2) * lines.shape[::-1]
        corners = start + np.cumsum(random.normal(0, 0.06, 2) + random.normal(0, 0.03, (5, 2)), axis=0) * diagonal
        cv2.polylines(lines, [corners.astype(np.int32)], False, 1, int(random.integers(1, 7)))
    shade = cv2.GaussianBlur(lines.astype(np.float32), (0, 0), random.uniform(0.5, 1.5)) * random.uniform(0.05, 0.35)
    return (photo * (1 - shade[..., None])).astype(np.uint8), lines > 0


def things(photo: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Not shadows at all: the segments of a photo's middle, which stand in for an outlined object."""
    small = resize(photo, fit_within(photo.shape, 240))
    segments = felzenszwalb(small, scale=random.uniform(100, 400), min_size=100)
    rows, columns = np.indices(segments.shape) / np.reshape(segments.shape, (2, 1, 1)) - 0.5
    is_central = np.hypot(rows, columns) < random.uniform(0.25, 0.4)
    shares = np.bincount(segments.ravel(), is_central.ravel()) / np.bincount(segments.ravel())
    return resize((shares >= min(0.5, shares.max()))[segments], photo.shape)


NOISES = {
    noise.__name__: noise
    for noise in (polygons, spilled, shrunk, blobs, emptied, missed, wobbly, shifted, strokes, overrun, thresholded)
}
