import json

import numpy as np
import pytest
from PIL import Image

from jshadow.errors import UserError
from jshadow.io.images import read_photo, write_png
from jshadow.objects import estimate_angle, intrinsic_image, log_chromaticity
from jshadow.objects.pictures import intrinsic_photo

BASIS = np.array([[1, -1, 0] / np.sqrt(2), [1, 1, -2] / np.sqrt(6)])
CAMERA = (610, 540, 450)


def planck(wavelengths, kelvin):
    metres = np.array(wavelengths) * 1e-9
    radiance = metres**-5 / np.expm1(1.4388e-2 / (metres * kelvin))
    return radiance / radiance.max()


def true_angle(wavelengths):
    x, y = BASIS @ np.log(planck(wavelengths, 4000) / planck(wavelengths, 11000))
    return (np.degrees(np.arctan2(y, x)) + 90) % 180


def render(wavelengths, seed=0, surfaces=5):
    """Patches in sunlight, crossed by stripes that only the sky lights; with sensor noise, as 8-bit sRGB."""
    random = np.random.default_rng(seed)
    reflectance = np.kron(random.uniform(0.15, 0.9, (surfaces, surfaces, 3)), np.ones((24, 24, 1)))
    shade = (np.indices(reflectance.shape[:2]).sum(axis=0) // 17 % 2)[..., None]
    light = reflectance * np.where(shade, 0.35 * planck(wavelengths, 11000), planck(wavelengths, 4000))
    light = (light + random.normal(0, 0.001, light.shape)).clip(0.004, 1)
    return np.round(255 * (1.055 * light ** (1 / 2.4) - 0.055)).astype(np.uint8)


def test_equations_1_to_5():
    light = np.random.default_rng(0).uniform(0.01, 1, (50, 3))
    chi = np.log(light / light.prod(axis=1, keepdims=True) ** (1 / 3)) @ BASIS.T
    np.testing.assert_allclose(log_chromaticity(light), chi, atol=1e-5)
    np.testing.assert_allclose(intrinsic_image(light, 30), np.exp(chi @ [3**0.5 / 2, 0.5]), rtol=1e-5)


def test_eight_bit_photos_are_linearised():
    photo = np.random.default_rng(0).integers(11, 250, (50, 3), np.uint8)
    light = ((photo / 255 + 0.055) / 1.055) ** 2.4
    np.testing.assert_allclose(intrinsic_image(photo, 30), intrinsic_image(light, 30), rtol=1e-4)


@pytest.mark.parametrize("camera", [CAMERA, (650, 600, 420), (690, 485, 460), (640, 520, 440)])  # 128° to 172°
@pytest.mark.parametrize("seed", range(3))
def test_finds_the_angle_of_planckian_scenes(camera, seed):
    assert estimate_angle([render(camera, seed)]).angle == pytest.approx(true_angle(camera), abs=2)


@pytest.mark.parametrize("camera", [(540, 610, 450), (610, 450, 540)])  # Channels out of order: 21° and 81°.
def test_a_few_frames_overrule_what_daylight_makes_plausible(camera):
    frames = [render(camera, seed) for seed in range(4)]
    assert estimate_angle(frames).angle == pytest.approx(true_angle(camera), abs=2)


def test_pools_frames_with_few_surfaces_and_different_white_balance():
    gains = np.random.default_rng(0).uniform(0.8, 1, (8, 3))
    frames = [(render(CAMERA, seed, surfaces=2) * gains[seed]).astype(np.uint8) for seed in range(8)]
    estimate = estimate_angle([*frames, np.zeros((9, 9, 3), np.uint8)])
    assert estimate.photos == 8
    assert estimate.angle == pytest.approx(true_angle(CAMERA), abs=2)


def test_black_and_clipped_pixels_do_no_harm():
    photo = render(CAMERA)
    photo[:30], photo[30:50, :, 0], photo[50:60, :, 2] = 0, 255, 0
    assert estimate_angle([photo]).angle == pytest.approx(true_angle(CAMERA), abs=2)
    assert np.isfinite(intrinsic_image(photo, 150)).all()
    values = intrinsic_photo(photo, 150)
    assert np.isnan(values[:60]).all()
    np.testing.assert_array_equal(values[60:], intrinsic_photo(render(CAMERA), 150)[60:])


def test_grey_photos_have_no_angle():
    with pytest.raises(UserError, match="grey"):
        estimate_angle([render(CAMERA)[..., :1].repeat(3, axis=2)])


@pytest.mark.parametrize(
    ("name", "shadowed", "lit", "other_surface"),
    [
        ("canon.tif", np.s_[215:240, 480:540], np.s_[95:125, 470:530], np.s_[30:70, 203:211]),
        ("path.jpg", np.s_[230:290, 100:130], np.s_[230:290, 20:65], np.s_[165:195, 240:300]),
        ("path.jpg", np.s_[165:195, 150:185], np.s_[165:195, 240:300], np.s_[230:290, 20:65]),
    ],
)
def test_removes_real_shadows(shared, name, shadowed, lit, other_surface):
    photo = read_photo(shared / "intrinsic" / name)
    angle = estimate_angle([photo]).angle

    def shadow_against_material(picture):
        dark, bright, other = (np.nanmedian(np.log(picture[part])) for part in (shadowed, lit, other_surface))
        return abs(dark - bright) / abs(other - bright)

    assert shadow_against_material(photo.mean(axis=2)) > 0.5
    assert shadow_against_material(intrinsic_photo(photo, angle)) < 0.2


def test_command_writes_pictures_and_the_curve(run_cli, tmp_path):
    write_png(tmp_path / "in" / "a.b.png", photo := render(CAMERA))
    write_png(tmp_path / "in" / "night" / "black.png", np.zeros((1, 5, 3), np.uint8))
    outcome = run_cli("intrinsic", tmp_path / "in", "--out", tmp_path / "out", "--json")
    assert json.loads(outcome.stdout) == {"angle": pytest.approx(true_angle(CAMERA), abs=2), "images": 2}
    patches = np.asarray(Image.open(tmp_path / "out" / "a.b.png")).reshape(5, 24, 5, 24)
    assert patches.std(axis=(1, 3)).mean() < 0.1 * patches.std()
    assert (tmp_path / "out" / "entropy-curve.png").exists()
    assert Image.open(tmp_path / "out" / "night" / "black.png").size == (5, 1)

    run_cli("intrinsic", tmp_path / "in" / "a.b.png", "--out", tmp_path / "raw", "--angle", 20, "--raw", "--linear")
    np.testing.assert_allclose(Image.open(tmp_path / "raw" / "a.b.tif"), intrinsic_image(photo / 255, 20), rtol=1e-5)


def test_command_never_overwrites(run_cli, tmp_path):
    for name in ("a/x.png", "b/x.png"):
        write_png(tmp_path / name, render(CAMERA))
    assert "overwrite the input" in run_cli("intrinsic", tmp_path / "a", "--out", tmp_path / "a").stderr
    clash = run_cli("intrinsic", tmp_path / "a", tmp_path / "b", "--out", tmp_path / "out")
    assert clash.status == 2
    assert "two inputs" in clash.stderr
