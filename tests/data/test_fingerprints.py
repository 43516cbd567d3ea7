import io

import numpy as np
from PIL import Image

from jshadow.data.fingerprints import distances, fingerprint, matches
from jshadow.data.images import find_images, read_photo
from jshadow.data.sample import generate_scene


def saved_again(photo, size, quality):
    Image.fromarray(photo).resize(size, Image.Resampling.BICUBIC).save(file := io.BytesIO(), "JPEG", quality=quality)
    return read_photo(Image.open(file))


def check_copies_match_their_own_photo_alone(photos):
    known = [fingerprint(photo) for photo in photos]
    for size, quality in (((160, 160), 40), ((700, 500), 80)):
        copies = [fingerprint(saved_again(photo, size, quality)) for photo in photos]
        half = len(photos) // 2
        assert matches(copies, known[:half]).tolist() == [True] * half + [False] * (len(photos) - half)


def test_generated_photos_are_recognised_after_resizing_and_saving():
    check_copies_match_their_own_photo_alone([generate_scene(seed)[0] for seed in range(16)])


def test_real_photos_are_recognised_after_resizing_and_saving(shared):
    check_copies_match_their_own_photo_alone([read_photo(p) for p in find_images(shared / "sbu/train/images")[::5]])


def test_distance_counts_differing_bits():
    first, second = (np.random.default_rng(seed).bytes(32).hex() for seed in range(2))
    assert distances(first, [first, second]).tolist() == [0, (int(first, 16) ^ int(second, 16)).bit_count()]
    assert matches([first], []).tolist() == [False]
