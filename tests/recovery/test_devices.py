import jax
import pytest

from jshadow.data.sample import generate_scene
from jshadow.formats.masks import write_mask
from jshadow.io.images import write_png
from jshadow.recovery import recover_masks

pytestmark = pytest.mark.slow


def test_photos_of_new_sizes_compile_nothing(recover, sample, tmp_path):
    def write(folder, shapes):
        for seed, shape in enumerate(shapes):
            photo, _, lazy = generate_scene(seed, shape)
            write_png(folder / f"images/{seed}.png", photo)
            write_mask(folder / f"lazy_masks/{seed}.png", lazy)
        (folder / "masks").mkdir()
        return folder

    def count(event, seconds, **details):
        compiled.extend([details] * event.endswith("backend_compile_duration"))

    compiled = []
    assert recover(write(tmp_path / "first", [(96, 128), (128, 96)] * 2), tmp_path / "one").status == 0
    jax.monitoring.register_event_duration_secs_listener(count)
    try:
        others = write(tmp_path / "second", [(111, 200), (301, 90), (77, 77), (250, 333)])
        assert recover(others, tmp_path / "two").status == 0
        assert not compiled
        jax.jit(lambda x: x + 1)(1)
        assert len(compiled) == 1
    finally:
        jax.monitoring.unregister_event_duration_listener(count)


def test_vmapped_batches_give_the_masks_that_single_photos_give(backbone, monkeypatch):
    photos, _, lazy = zip(*(generate_scene(seed, (96, 128)[:: (-1) ** seed]) for seed in range(3)), strict=True)
    single = recover_masks(photos, lazy, backbone=backbone).masks
    monkeypatch.setattr("jshadow.recovery.methods.batch_length", lambda *_: 4)
    batched = recover_masks(photos, lazy, backbone=backbone).masks
    assert any((mask != given).mean() > 0.005 for mask, given in zip(single, lazy, strict=True))
    assert max((one != other).mean() for one, other in zip(single, batched, strict=True)) < 0.001
