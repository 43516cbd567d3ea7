"""A small dataset, a recovery method that takes no time, and a person at the review's server."""

import csv
import io
import json
import re
from contextlib import contextmanager, suppress
from html import unescape
from pathlib import Path

import numpy as np
from PIL import Image

from jshadow import workspace
from jshadow.data.sample import generate_scene
from jshadow.io.images import resize, write_png
from jshadow.io.record import Record
from jshadow.labels import VOID, label_map
from jshadow.recovery import recover_folder
from jshadow.recovery.plan import Plan, Revision
from jshadow.review.opening import open_session
from jshadow.review.server import create_app
from jshadow.workspace.lists import SHOWN_REJECTED

SHAPE = (96, 128)
ROWS, COLUMNS = np.indices(SHAPE)
ADDED = (ROWS >= 80) & (COLUMNS < 40)  # What the method adds to every mask that it may change.
BRUSH = {"kind": "brush", "points": [[60.5, 5.5], [100.5, 5.5]], "width": 1, "shadow": True}
BRUSHED = (ROWS == 5) & (COLUMNS >= 60) & (COLUMNS <= 100)
PROBABILITY = 77


def given_mask(picture):
    return (abs(ROWS - 40) < 10) & (abs(COLUMNS - 20 - 5 * picture) < 12)


def pixels(path):
    return np.array(Image.open(path))


class StubMethod:
    """Stands in for `make_plan`. It adds `ADDED`, and notes what it was given."""

    def __init__(self):
        self.abstention, self.extras, self.seen = "", {}, {}

    def __call__(self, driver, _):
        photos = driver.photos
        read = [photos.read(index) for index in driver.everything]
        given = [labels for _, labels in read]
        self.seen = {name: (given[index], photos.trusted[index]) for index, name in enumerate(photos.names)}

        def revise(index):
            before = given[index]
            after = label_map(ADDED) if before is None else np.where(ADDED & (before != VOID), np.uint8(1), before)
            after = before if photos.trusted[index] or self.abstention else after
            revision = Revision(before, after, probability=np.full(SHAPE, PROBABILITY, np.uint8))
            return revision._replace(**self.extras.get(photos.names[index], {}))

        clusters = [np.array(driver.everything)]
        return Plan(revise, lambda index, shape: resize(read[index][0], shape), clusters, [{}], self.abstention)


class Project:
    """A dataset in `folder/data`, and its workspace in `folder/out`."""

    def __init__(self, folder, monkeypatch, names="abcd"):
        self.folder, self.data, self.out, self.names = folder, folder / "data", folder / "out", list(names)
        self.method = StubMethod()
        monkeypatch.setattr("jshadow.recovery.pipeline.make_plan", self.method)
        for picture, name in enumerate(names):
            self.place(name, picture)

    def place(self, name, picture, has_mask=True):
        write_png(self.data / f"images/{name}.png", generate_scene(picture, SHAPE)[0])
        if has_mask:
            write_png(self.data / f"masks/{name}.png", given_mask(picture) * np.uint8(255))

    def move(self, name, to):
        for path in self.data.glob(f"*/{name}.png"):
            (target := self.data / path.relative_to(self.data).parts[0] / f"{to}.png").parent.mkdir(exist_ok=True)
            path.rename(target)

    def remove(self, name):
        for kind in ("images", "masks"):
            (self.data / f"{kind}/{name}.png").unlink(missing_ok=True)

    def recover(self, **options):
        return recover_folder(self.data, **{"out": self.out, **options})

    def path(self, name):
        return self.out / f"masks/{name}.png"

    def mask(self, name):
        return np.atleast_3d(pixels(self.path(name)))[..., 0] > 127 if self.path(name).exists() else None

    def paint(self, name, mask):
        Image.fromarray(np.dstack([mask * np.uint8(255)] * 3)).save(self.path(name))

    def summary(self):
        return json.loads((self.out / "summary.json").read_text())

    def table(self):
        with (self.out / "changes.csv").open() as file:
            return {row["name"]: row for row in csv.DictReader(file)}

    def verdicts(self):
        return {name: row["verdict"] for name, row in self.table().items()}

    def write_list(self, *lines):
        (path := self.folder / f"list-{len(list(self.folder.glob('list-*')))}.txt").write_text("\n".join(lines))
        return path

    def report(self):
        """The verdicts that the report shows now, and a function that saves its list with some photos ticked."""
        page = (self.out / "report.html").read_text()
        cards = re.findall(r'<figure [^>]*data-name="([^"]*)"[^>]*data-verdict="(\w+)"', page)
        shown, header = {unescape(name): verdict for name, verdict in cards}, re.search('"(# jshadow[^"]*)"', page)[1]

        def save(*ticked):
            old = [name for name in ticked if shown[name] == "rejected"]
            return self.write_list(header, *(name for name in ticked if name not in old), SHOWN_REJECTED, *old)

        return shown, save

    @contextmanager
    def review(self, *arguments, **options):
        with open_session(self.out, *arguments) as session:
            yield Reviewer(session, create_app(session, "secret", **options).test_client())


class Reviewer:
    def __init__(self, session, client):
        self.session, self.client = session, client

    def address(self, name):
        return f"/secret/photos/{self.session.names.index(name)}"

    def state(self, name):
        return self.client.get(self.address(name)).json

    def shown(self, name):
        return pixels(io.BytesIO(self.client.get(f"{self.address(name)}/masks.png").data)) & 2 > 0

    def rows(self):
        return {row["file"].rpartition(".")[0]: row for row in self.client.get("/secret/photos").json["photos"]}

    def verdicts(self):
        return {name: row["verdict"] for name, row in self.rows().items()}

    def act(self, name, kind=None, status=200, **action):
        sent = {"kind": kind, "version": self.state(name)["version"], **action}
        response = self.client.post(self.address(name), json=sent)
        assert response.status_code == status, response.json
        return response.json

    def post(self, word):
        return self.client.post(f"/secret/{word}", json={}).json


class Killed(BaseException):
    pass


class Killer:
    """Ends a command after a given number of its changes to the disk. From then on nothing works, or is tidied up."""

    def __init__(self, monkeypatch):
        self.steps_left = None
        changes = [
            (Path, "replace"),
            (Path, "rename"),
            (Path, "unlink"),
            (Record, "put"),
            (workspace.folder, "append_entry"),
        ]
        for owner, name in changes:
            monkeypatch.setattr(owner, name, self._mortal(getattr(owner, name)))

    def _mortal(self, function):
        def step(*arguments, **options):
            if self.steps_left is not None:
                self.steps_left -= 1
                if self.steps_left < 0:
                    raise Killed
            return function(*arguments, **options)

        return step

    @contextmanager
    def after(self, steps):
        self.steps_left = steps
        with suppress(Killed):
            yield
        self.steps_left = None
