import numpy as np
import pytest
from skimage import color, measure

from jshadow.colour import lab_planes, rgb_to_lab
from jshadow.data.sample import generate_scene
from jshadow.regions import cells
from jshadow.regions.canvas import Canvas, restore
from jshadow.regions.connectivity import connect
from jshadow.regions.histograms import region_histograms, region_means
from jshadow.regions.lsc import segment, superpixels

CANVAS = Canvas.for_superpixels(250)


def test_colour_conversions():
    rgb = np.random.default_rng(0).random((500, 3), np.float32) ** 3
    np.testing.assert_allclose(rgb_to_lab(rgb), color.rgb2lab(rgb), atol=2e-3)
    photo = (255 * rgb).astype(np.uint8).reshape(20, 25, 3)
    np.testing.assert_allclose(lab_planes(photo), np.moveaxis(color.rgb2lab(photo), -1, 0), atol=2e-3)


def test_regions_of_cells_have_the_areas_that_numpy_counts():
    canvas, random = Canvas(rows=3, columns=4, cell=6), np.random.default_rng(0)
    choice = np.pad(random.integers(9, size=(6, 12), dtype=np.uint8), 6, constant_values=4)
    numbers = np.asarray(cells.region_numbers(choice, canvas))
    areas = cells.region_sums(cells.to_cells(choice, canvas), np.ones((3, 4, 36, 1), np.float32))
    np.testing.assert_array_equal(areas.ravel(), np.bincount(numbers.ravel()))


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(300, 420), (420, 300)])
def test_superpixels_follow_shadow_edges(shape):
    photo, truth, _ = generate_scene(3, shape)
    regions = superpixels(photo)
    assert regions.shape == shape
    assert 230 <= len(np.unique(regions)) <= 250
    assert np.mean((region_means(regions, truth) > 0.5)[regions] != truth) < 0.008
    np.testing.assert_array_equal(regions, superpixels(photo))


@pytest.mark.parametrize("kind", ["scene", "noise", "black"])
def test_regions_are_connected_and_numbered_without_gaps(kind):
    photo = {
        "scene": generate_scene(0)[0],
        "noise": np.random.default_rng(0).integers(0, 256, (*CANVAS.shape, 3), np.uint8),
        "black": np.zeros((1, 9, 3), np.uint8),
    }[kind]
    regions, _ = segment(CANVAS.place(photo), CANVAS, 250)
    assert measure.label(regions + 1, connectivity=1).max() == regions.max() + 1 == len(np.unique(regions)) <= 250


def test_a_fragment_joins_the_neighbour_of_its_own_colour():
    clusters = np.repeat([[0, 0, 0, 1, 2, 2, 2, 2]], 2, axis=0)
    lab = np.broadcast_to(np.float32([10, 10, 10, 14, 80, 80, 80, 80]), (3, 2, 8))
    np.testing.assert_array_equal(connect(clusters, lab, 2)[0], [0, 0, 0, 0, 1, 1, 1, 1])


@pytest.mark.parametrize("shape", [(50, 70), (70, 50), (60, 60)])
def test_restore_undoes_place(shape):
    mask = generate_scene(1, shape)[1]
    np.testing.assert_array_equal(restore(CANVAS.place(mask), shape), mask)


def test_histograms_match_numpy():
    random = np.random.default_rng(0)
    regions, planes = random.integers(0, 3, (9, 9)), random.integers(0, 5, (2, 9, 9))
    expected = [[np.histogram(p[regions == r], 5, (0, 5), density=True)[0] for p in planes] for r in range(3)]
    ours = region_histograms(regions, 4, planes, 5)
    np.testing.assert_allclose(ours, np.vstack([np.reshape(expected, (3, 10)), np.zeros(10)]), atol=1e-6)
