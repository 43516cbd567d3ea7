import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from jshadow.annotation.correct import bin_colours
from jshadow.annotation.segment import grow_strokes
from jshadow.annotation.star import geodesic_parents, star_cut
from jshadow.annotation.strokes import Stroke, apply_stroke
from jshadow.data.sample import generate_scene
from jshadow.formats.masks import read_mask
from jshadow.io.images import resize

ROWS, COLUMNS = np.indices((150, 200))
STROKED = (np.hypot(ROWS - 60, COLUMNS - 60) < 35) | (abs(ROWS - 60) < 12) & (abs(COLUMNS - 100) < 40)
UNSTROKED = np.hypot(ROWS - 120, COLUMNS - 175) < 8
WHITE = (abs(ROWS - 60) < 2) & (abs(COLUMNS - 55) < 20)
RED = (abs(ROWS - 125) < 2) & (abs(COLUMNS - 60) < 50)


@given(st.integers(0, 2**16))
def test_the_cut_is_the_best_star_convex_set(seed):
    random = np.random.default_rng(seed)
    grid = np.arange(12).reshape(3, 4)
    edges = np.hstack([[grid[:, :-1].ravel(), grid[:, 1:].ravel()], [grid[:-1].ravel(), grid[1:].ravel()]])
    gains, bonds = random.normal(size=12), random.random(17) / 2
    inside, outside = (np.arange(12) == node for node in random.permutation(12)[:2])
    parents = geodesic_parents(edges, random.random(17) + 0.01, inside)

    def value(chosen):
        allowed = chosen[inside].all() and not chosen[outside].any() and chosen[parents[chosen & ~inside]].all()
        return gains @ chosen - bonds @ (chosen[edges[0]] != chosen[edges[1]]) if allowed else -np.inf

    best = max(value(code >> np.arange(12) & 1 > 0) for code in range(4096))
    assert value(star_cut(gains, edges, bonds, parents, inside, outside)) == pytest.approx(best, abs=1e-5)


@pytest.mark.slow
def test_strokes_on_a_layer_on_black_and_over_the_photo(run_cli, tmp_path):
    photo = np.random.default_rng(0).normal([170, 160, 130], 6, (150, 200, 3))
    photo[STROKED | UNSTROKED] *= 0.4
    photo[:15, :100], photo[:15, 100:] = 255, (230, 20, 20)  # White and red that are not strokes.
    photo = photo.astype(np.uint8)
    sheets = {"layer.png": np.zeros((150, 200, 4), np.uint8), "black.bmp": 0 * photo, "over.jpg": photo.copy()}
    for folder in ("images", "strokes"):
        (tmp_path / folder).mkdir()
    Image.fromarray(photo).save(tmp_path / "images/not yet drawn.png")
    for name, sheet in sheets.items():
        sheet[WHITE], sheet[RED] = 255, (237, 28, 36, 255)[: sheet.shape[2]]
        Image.fromarray(sheet).save(tmp_path / "strokes" / name, quality=90)
        Image.fromarray(photo).save((tmp_path / "images" / name).with_suffix(".png"))
    command = ("annotate", "--images", tmp_path / "images", "--strokes", tmp_path / "strokes", "--out")
    assert run_cli(*command, tmp_path / "out").status == run_cli(*command, tmp_path / "out").status == 0
    masks = sorted((tmp_path / "out").glob("*.png"))
    assert [path.stem for path in masks] == ["black", "layer", "over"]
    for path in masks:
        assert np.mean(read_mask(path) != STROKED) < 0.004

    assert "could overwrite" in run_cli(*command, tmp_path / "strokes").stderr
    Image.fromarray(UNSTROKED).save(masks[0])
    outcome = run_cli(*command, tmp_path / "out")
    assert outcome.status == 0 and "Kept 1 edited" in outcome.stderr and "Passed over 1 photo(s)" in outcome.stderr
    np.testing.assert_array_equal(read_mask(masks[0]), UNSTROKED)


@pytest.fixture
def annotate(run_cli, tmp_path, monkeypatch):
    """The command on one photo, with the white strokes themselves for a mask."""
    monkeypatch.setattr("jshadow.annotation.api.grow_strokes", lambda photo, shadow, other: shadow)
    photo = np.random.default_rng(0).normal([170, 160, 130], 3, (150, 200, 3)) * np.where(STROKED, 0.4, 1)[..., None]

    def run(sheet, *options, turns=0):
        for folder in ("images", "strokes"):
            (tmp_path / folder).mkdir(exist_ok=True)
        (exif := Image.Exif())[0x0112] = [1, 6, 3, 8][turns]
        Image.fromarray(np.rot90(photo.astype(np.uint8), turns)).save(tmp_path / "images/a.png", exif=exif)
        Image.fromarray(sheet.astype(np.uint8)).save(tmp_path / "strokes/a.png")
        folders = ("--images", tmp_path / "images", "--strokes", tmp_path / "strokes", "--out", tmp_path / "out")
        outcome = run_cli("annotate", *folders, *options)
        return outcome.stderr if outcome.status else read_mask(tmp_path / "out/a.png")

    run.photo = photo
    return run


def painted(background, shadow, other):
    return np.select([WHITE[..., None], RED[..., None]], [shadow, other], background)


@pytest.mark.parametrize(
    ("shadow", "other"),
    [
        ((255, 255, 207), (219, 0, 0)),
        ((128, 128, 128), (128, 0, 0)),
        ((255, 255, 255, 90), (255, 0, 0, 90)),
        ((255, 255, 255, 70), (255, 0, 0, 255)),
    ],
)
def test_cream_dark_and_translucent_strokes(annotate, shadow, other):
    np.testing.assert_array_equal(annotate(painted(0, shadow, other)), WHITE)


def test_other_paints_are_listed_and_can_be_named(annotate):
    sheet = painted(0, (0, 255, 0), (0, 0, 255))
    assert "#0000ff, #00ff00" in annotate(sheet)
    np.testing.assert_array_equal(annotate(sheet, "--shadow-value", "#00ff00"), WHITE)


@pytest.mark.parametrize("turns", [1, 2])
@pytest.mark.parametrize("is_over_photo", [False, True])
def test_strokes_on_a_rotated_photo_drawn_either_way(annotate, turns, is_over_photo):
    sheet = painted(annotate.photo if is_over_photo else 0, (255, 255, 255), (255, 0, 0))
    for drawn in (sheet, np.rot90(sheet, turns)):
        np.testing.assert_array_equal(annotate(drawn, turns=turns), WHITE)


def test_every_kernel_lowers_for_cuda(cuda_programs):
    photo, truth, _ = generate_scene(0)
    assert grow_strokes(photo, truth, ~truth).any()
    assert len(cuda_programs) == 3


def test_bad_strokes_are_named_together(run_cli, tmp_path):
    photo = generate_scene(0, (150, 200))[0]
    for folder, names in (("images", "ab"), ("strokes", "abc")):
        (tmp_path / folder).mkdir()
        for name in names:
            Image.fromarray(photo[: 50 if (folder, name) == ("strokes", "b") else None]).save(
                tmp_path / folder / f"{name}.png"
            )
    outcome = run_cli(
        "annotate", "--images", tmp_path / "images", "--strokes", tmp_path / "strokes", "--out", tmp_path / "o"
    )
    assert outcome.status == 2
    for cause in ("a.png: has no red stroke", "b.png: is 200×50", "c.png: has no photo"):
        assert cause in outcome.stderr


@pytest.mark.parametrize("scale", [1, 6])
def test_one_more_stroke_changes_its_own_shadow_and_respects_earlier_strokes(scale):
    shape = (150 * scale, 200 * scale)
    stroked, unstroked = (resize(area, shape) for area in (STROKED, UNSTROKED))
    grain = np.random.default_rng(0).normal([170, 160, 130], 6, (*shape, 3))
    colours = bin_colours((grain * np.where(stroked | unstroked, 0.4, 1)[..., None]).astype(np.uint8))
    white = Stroke(scale * np.array([[35, 60], [75, 60]]), 3 * scale, is_shadow=True)
    grown = apply_stroke(colours, np.zeros(shape, bool), white)
    assert np.mean(grown != stroked) < 0.005

    red = Stroke(scale * np.array([[105, 0], [105, 150]]), 3 * scale, is_shadow=False)
    stopped = apply_stroke(colours, unstroked, white, earlier=[red])
    np.testing.assert_array_equal(stopped[:, 104 * scale :], unstroked[:, 104 * scale :])
    erased = apply_stroke(colours, grown | unstroked, Stroke(scale * np.array([[171, 120], [179, 120]]), scale, False))
    assert erased[unstroked].mean() < 0.05 and (erased >= grown).all()
