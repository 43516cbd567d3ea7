import io

import numpy as np
from PIL import Image

from jshadow.data.sample import generate_scene
from jshadow.io.fingerprints import MAX_DISTANCE, fingerprint, matches
from jshadow.io.images import read_photo
from jshadow.io.listing import find_files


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
    check_copies_match_their_own_photo_alone([read_photo(p) for p in find_files(shared / "sbu/train/images")[::5]])


def test_a_copy_may_differ_in_the_stated_number_of_bits():
    first = np.random.default_rng(0).bytes(32).hex()
    near, far = (f"{int(first, 16) ^ ((1 << bits) - 1):064x}" for bits in (MAX_DISTANCE, MAX_DISTANCE + 1))
    assert matches([near, far], [first]).tolist() == [True, False]
    assert matches([first], []).tolist() == [False]
