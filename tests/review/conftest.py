import shutil

import numpy as np
import pytest

from jshadow import cli
from jshadow.data.sample import write_sample
from jshadow.formats.masks import read_mask

NAMES = ["<img src=x onerror=document.title=1>", "-a+b (1) 100%#?&amp;.c", "影 \"'e\u0301' ", "=SUM(A1){{7}}"]


class Recovered:
    """Four generated photos with awkward names, and their recovery."""

    names = NAMES

    def __init__(self, folder):
        self.data, self.out = folder / "data", folder / "out"
        self.command = ["recover", self.data, "--masks", self.data / "lazy_masks", "--out", self.out]
        self.command += ["--method", "paper"]

    def given(self, name):
        return read_mask(self.data / f"lazy_masks/{name}.png")

    def mask(self, name):
        return read_mask(self.out / f"masks/{name}.png")

    def most_changed(self):
        return max(NAMES, key=lambda name: np.count_nonzero(self.mask(name) != self.given(name)))


@pytest.fixture(scope="package")
def original(tmp_path_factory):
    found = Recovered(folder := tmp_path_factory.mktemp("recovered"))
    write_sample(found.data, 4, seed=1)
    for path in list(found.data.glob("*/*.png")):
        path.rename(path.with_name(f"{NAMES[int(path.stem[-1])]}.png"))
    with pytest.raises(SystemExit) as stop:
        cli.run(list(map(str, found.command)))
    assert not stop.value.code
    return folder


@pytest.fixture
def recovered(original, tmp_path):
    return Recovered(shutil.copytree(original, tmp_path / "copy"))
