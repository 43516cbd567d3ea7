import jax
import numpy as np

from jshadow import devices
from jshadow.data.sample import generate_scene
from jshadow.formats.masks import write_mask
from jshadow.io.images import write_png
from jshadow.recovery import recover_masks
from jshadow.recovery.driver import Driver, Photos, batch_length
from jshadow.recovery.store import MemoryStore


def test_a_gpus_batch_lengths_come_from_a_ladder_and_fit_its_memory(monkeypatch):
    monkeypatch.setattr(devices, "is_cpu", lambda: False)
    monkeypatch.setattr(devices, "working_bytes", lambda: 50 << 30)
    assert {batch_length(photos, 48 << 20) for photos in range(1, 500)} == {1, 4, 16, 64}
    monkeypatch.setattr(devices, "working_bytes", lambda: 3 << 30)
    assert [batch_length(4085, megabytes << 20) for megabytes in (48, 400, 4000)] == [16, 1, 1]


def test_the_driver_gives_each_photo_its_own_result_from_padded_batches():
    driver = Driver(Photos(range(10), *[None] * 5), MemoryStore(), batch=4)
    stage = devices.batched(lambda pair, offset: {"sum": pair[0].sum() + pair[1] + offset})
    results = driver.run(
        "", driver.own, lambda i: (np.full(3, i), np.int32(1)), lambda batch: stage(batch, 100), lambda *found: found
    )
    assert results == [(index, {"sum": 3 * index + 101}) for index in range(10)]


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
    single = recover_masks(photos, lazy, superpixels=300, backbone=backbone).masks
    monkeypatch.setattr("jshadow.recovery.methods.batch_length", lambda *_: 4)
    batched = recover_masks(photos, lazy, superpixels=300, backbone=backbone).masks
    assert any((mask != given).mean() > 0.005 for mask, given in zip(single, lazy, strict=True))
    assert max((one != other).mean() for one, other in zip(single, batched, strict=True)) < 0.001
