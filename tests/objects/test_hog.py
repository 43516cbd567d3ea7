import numpy as np
import pytest

from jshadow.objects import dense_hog, hog_descriptors

ANGLE = 150.0
PATCH = np.random.default_rng(0).uniform(0.1, 0.9, (18, 18, 3))

# Daylight moves log colour at right angles to the invariant direction.
_PLANE = np.array([[1, -1, 0] / np.sqrt(2), [1, 1, -2] / np.sqrt(6)])
DAYLIGHT = np.exp(1.5 * np.array([-np.sin(np.radians(ANGLE)), np.cos(np.radians(ANGLE))]) @ _PLANE)

CHANGES = {
    "intensity change": lambda light: 0.3 * light,
    "intensity shift": lambda light: light + 0.8,
    "intensity change and shift": lambda light: 0.3 * light + 0.8,
    "colour change": lambda light: light * DAYLIGHT,
    "colour change and shift": lambda light: light * DAYLIGHT + [0.9, 0.1, 0.5],
}

# Table 1: "p" holds for a change at any pixel, "d" if it covers the whole descriptor, and "-" never.
# The paper has "d" for II-HOG's two intensity shifts, but the logarithm comes before the gradient.
TABLE_1 = {"gray": "ddd--", "rgb": "ddddd", "intrinsic": "p--p-"}


def describe(image, representation, signed=False):
    return np.asarray(hog_descriptors(dense_hog(image, representation, ANGLE, signed)))


@pytest.mark.parametrize("representation", TABLE_1)
@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("edge_inside", [False, True])
def test_table_1(representation, change, edge_inside):
    changed = CHANGES[change](PATCH)
    if edge_inside:
        changed[:, :9] = PATCH[:, :9]
    distance = np.linalg.norm(describe(changed, representation) - describe(PATCH, representation))
    cell = TABLE_1[representation][list(CHANGES).index(change)]
    if cell == "p" or (cell == "d" and not edge_inside):
        assert distance < 2e-3
    else:
        assert distance > 5e-2


def test_ii_hog_survives_a_colour_change_unlike_daylight_only_over_the_whole_descriptor():
    tinted = PATCH * [0.4, 1, 0.4]
    np.testing.assert_allclose(describe(tinted, "intrinsic"), describe(PATCH, "intrinsic"), atol=1e-3)
    tinted[:, :9] = PATCH[:, :9]
    assert np.linalg.norm(describe(tinted, "intrinsic") - describe(PATCH, "intrinsic")) > 5e-2


def slow_descriptor(plane, top, left, signed):
    votes, spacing = np.zeros((4, 4, 8)), np.pi / (4 if signed else 8)
    for i, j in np.ndindex(16, 16):
        y, x = top + i + 1, left + j + 1
        gradient = plane[y, x + 1] - plane[y, x - 1], plane[y + 1, x] - plane[y - 1, x]
        bins = int(np.arctan2(gradient[1], gradient[0]) // spacing) + np.arange(2)
        votes[i // 4, j // 4, bins % 8] += np.linalg.solve([np.cos(bins * spacing), np.sin(bins * spacing)], gradient)
    return np.sqrt(votes.ravel() / (votes.sum() + 0.02))


@pytest.mark.parametrize("signed", [False, True])
def test_dense_descriptors_match_a_loop_over_pixels(signed):
    image = np.random.default_rng(1).uniform(0.1, 0.9, (23, 28, 3))
    direction = np.array([np.cos(np.radians(ANGLE)), np.sin(np.radians(ANGLE))]) @ _PLANE
    planes = [image @ [0.299, 0.587, 0.114], *np.moveaxis(image, -1, 0), np.exp(np.log(image) @ direction)]
    descriptors = describe(image, "fused", signed)
    assert descriptors.shape == (2, 3, 5 * 128)
    for row, column in np.ndindex(2, 3):
        expected = np.concatenate([slow_descriptor(plane, 4 * row, 4 * column, signed) for plane in planes])
        np.testing.assert_allclose(descriptors[row, column], expected, atol=2e-4)


def test_black_and_clipped_pixels_cast_no_vote_in_ii_hog():
    photo = np.full((18, 18, 3), (150, 100, 60), np.uint8)
    photo[4, 4], photo[9, 9, 0], photo[12, 3, 2] = 0, 255, 0
    assert not describe(photo, "intrinsic").any()
