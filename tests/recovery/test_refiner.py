"""The refiner's inputs and its file."""

import json

import jax
import numpy as np
import pytest
from sklearn.metrics import r2_score

from jshadow.data.sample import generate_scene
from jshadow.io.tensors import read_tensors, write_tensors
from jshadow.labels import label_map
from jshadow.models.pretrained import PINS
from jshadow.recovery.semantic import evidence, stages, weights
from jshadow.recovery.semantic.canvas import GRID, SIDE, TOKENS, Marks, marks_of, to_canvas
from jshadow.recovery.semantic.statistics import r_squared, tally
from jshadow.regions.bilateral import nearby_means


def case_of(seed, classes):
    random, (photo, _, lazy) = np.random.default_rng(seed), generate_scene(seed)
    scores, prior = (random.integers(256, size=(len(classes), side, side), dtype=np.uint8) for side in (GRID, SIDE))
    affinity = random.integers(-50, 127, (TOKENS**2,) * 2, np.int8)
    return evidence.Case(to_canvas(photo), marks_of(label_map(lazy), classes), scores, affinity, prior, np.True_)


def columns_of(case, index):
    marks = Marks(case.marks.shares[index], case.marks.known)
    return case._replace(marks=marks, scores=case.scores[index], prior=case.prior[index])


def test_the_file_names_its_inputs_and_its_backbone():
    stored = json.loads(read_tensors(weights.WEIGHTS)[1]["jshadow"])
    shapes = jax.eval_shape(evidence.gather_evidence, columns_of(case_of(0, (1,)), 0))
    counts = [shapes.pixels.shape[2], shapes.cells.shape[2], len(shapes.photo)]
    assert [len(set(stored["inputs"][level])) for level in ("pixel", "cell", "photo")] == counts
    assert stored["backbone"]["digest"] == PINS["facebook/dinov2-small"].digest


def test_weights_for_other_inputs_are_refused(tmp_path, monkeypatch):
    arrays, metadata = read_tensors(weights.WEIGHTS)
    write_tensors(tmp_path / "other", arrays, {"jshadow": metadata["jshadow"].replace("log_red", "red")})
    monkeypatch.setattr(weights, "WEIGHTS", tmp_path / "other")
    with pytest.raises(ValueError, match="fitted on other inputs"):
        weights.load_refiner()


@pytest.mark.slow
def test_classes_take_turns_through_the_same_weights():
    case, refiner, survey = case_of(0, (0, 1)), weights.load_refiner(), jax.jit(stages.survey)
    together = survey(case, refiner).embedding
    apart = np.concatenate([survey(columns_of(case, np.s_[i : i + 1]), refiner).embedding for i in range(2)])
    np.testing.assert_allclose(together, apart, atol=0.1)
    assert np.abs(together[0] - together[1]).max() > 0.5


def test_tallies_add_up_to_the_r_squared_of_the_set():
    random = np.random.default_rng(0)
    shares, known = random.random((2, 3, GRID, GRID), np.float32)
    predicted = (shares + random.normal(0, 0.1, shares.shape)).clip(0, 1)
    total = sum(map(jax.jit(tally), predicted, shares, known))
    expected = r2_score(shares.ravel(), predicted.ravel(), sample_weight=known.ravel())
    assert jax.jit(r_squared)(total) == pytest.approx(expected, abs=1e-3)


def test_cells_hold_their_own_pixels():
    planes = np.arange(2 * SIDE**2, dtype=np.float32).reshape(2, SIDE, SIDE)
    cells = evidence.to_cells(planes)
    np.testing.assert_array_equal(cells[3, 5, 1], planes[1, 12:16, 20:24].ravel())
    np.testing.assert_array_equal(evidence.from_cells(cells), planes)


def test_nearby_means_move_a_misplaced_outline_to_the_edge():
    columns = np.broadcast_to(np.arange(80), (40, 80))
    mask = (columns < 43)[None].astype(np.float32)
    means = jax.jit(nearby_means)(np.where(columns < 40, 0.8, 2.0), mask, np.ones_like(mask))
    np.testing.assert_array_equal(means[0] > 0.5, columns < 40)
