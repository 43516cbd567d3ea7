"""Whatever a person does, in whatever order, every output agrees with what they last said of each picture."""

import json
import random
from collections import defaultdict

import numpy as np
import pytest
from pycocotools import mask as rle

from jshadow.datasets.api import open_dataset
from jshadow.training.photos import load_photos
from tests.stubs import ADDED, BRUSH, BRUSHED, PROBABILITY, ROWS, SHAPE, Killer, Project, given_mask, pixels

pytestmark = pytest.mark.slow

NAMES = ["a", "b", "c", "d", "sub/a", "sub/b"]
UNLABELLED = 3  # The picture that has no mask.
OWN = ("draft", "accepted", "corrected")


class Model:
    """What the person last said of each picture."""

    def __init__(self):
        self.said = defaultdict(lambda: ("open", None))

    def mask(self, picture):
        verdict, own = self.said[picture]
        given = None if picture == UNLABELLED else given_mask(picture)
        proposed = ADDED if given is None else given | ADDED
        return own if verdict in OWN else proposed if verdict == "open" else given


class Person:
    """Does one random thing after another, and keeps the model in step."""

    def __init__(self, tmp_path, monkeypatch, seed):
        self.random, self.model, self.project = random.Random(seed), Model(), Project(tmp_path, monkeypatch, "")
        self.pictures, self.killer, self.log = {}, Killer(monkeypatch), []
        self.spoken = defaultdict(int)  # When each picture's verdict was given, by the number of the step.
        for picture, name in enumerate(NAMES[:4]):
            self.place(name, picture)
        self.recover()
        self.open_report()

    def say(self, picture, verdict, own=None):
        self.model.said[picture], self.spoken[picture] = (verdict, own), len(self.log)

    def place(self, name, picture):
        self.project.remove(name)
        self.project.place(name, picture, has_mask=picture != UNLABELLED)
        self.pictures[name] = picture

    def choose(self):
        return self.random.choice(sorted(self.pictures.items()))

    def recover(self, **options):
        if self.random.random() < 0.5:
            with self.killer.after(self.random.randrange(self.random.choice([40, 150]))):
                self.project.recover(unlabelled="fill", coco=True, **options)
        self.project.recover(unlabelled="fill", coco=True, **options)

    def review(self):
        undone = []
        with self.killer.after(None), self.project.review() as reviewer:
            for _ in range(3):
                name, picture = self.choose()
                (verdict, _), shown = self.model.said[picture], self.model.mask(picture)
                brushed = BRUSHED if shown is None else shown | BRUSHED
                outcomes = {
                    "accept": ("corrected" if verdict in ("draft", "corrected") else "accepted", shown),
                    "reject": ("rejected", None),
                    "reset": ("open", None),
                    "clear": ("corrected", np.zeros(SHAPE, bool)),
                    "brush": ("corrected" if verdict in ("accepted", "corrected") else "draft", brushed),
                }
                kind = self.random.choice([each for each in outcomes if each != "accept" or shown is not None])
                self.log[-1] += f" {kind} {name}"
                self.killer.steps_left = self.random.randrange(12) if self.random.random() < 0.15 else None
                undone = [(name, picture, self.model.said[picture], self.spoken[picture])]
                self.say(picture, *outcomes[kind])
                reviewer.act(name, **BRUSH | {"kind": kind})
                (_, _, earlier, _), undone = undone[0], []
                if self.killer.steps_left is None and self.random.random() < 0.3:
                    reviewer.post("undo")
                    reviewer.post("redo") if self.random.random() < 0.5 else self.say(picture, *earlier)
        with self.project.review() as reviewer:
            for name, picture, earlier, when in undone:  # An action that was cut short happens wholly, or not at all.
                if reviewer.session.workspace.entries[name].serial <= self.serials[name] or not self.holds(
                    reviewer, name
                ):
                    self.model.said[picture], self.spoken[picture] = earlier, when

    def holds(self, reviewer, name):
        picture = self.pictures[name]
        is_same = np.array_equal(self.project.mask(name), self.model.mask(picture))
        return is_same and reviewer.verdicts()[name] == self.model.said[picture][0]

    def paint(self):
        name, picture = self.choose()
        self.project.paint(name, mask := self.random.randrange(1, 90) > ROWS)
        self.say(picture, "corrected", mask)
        self.random.choice([self.recover, self.rearrange, self.review])()

    def delete(self):
        name, picture = self.choose()
        if self.model.said[picture][0] == "accepted":
            self.project.path(name).unlink()
            self.say(picture, "open")
            self.recover()

    def rearrange(self):
        """Photos move, swap names, leave, come back, or lose their name to another picture."""
        for _ in range(self.random.randrange(1, 4)):
            (name, picture), other = self.choose(), self.random.choice(NAMES)
            away = sorted(set(range(7)) - set(self.pictures.values()))
            action = self.random.choice(["move", "leave", "arrive"])
            if action == "arrive":
                self.place(other, self.random.choice(away))
            elif action == "move" and other in self.pictures:
                self.place(name, self.pictures[other])
                self.place(other, picture)
            elif action == "move" or len(self.pictures) > 3:
                self.project.remove(name)
                del self.pictures[name]
                if action == "move":
                    self.place(other, picture)
        self.log[-1] += f" {self.pictures}"
        self.recover()

    def open_report(self):
        self.report = (*self.project.report(), dict(self.pictures), len(self.log))

    def apply_the_reports_list(self):
        """The report may have been open since before the latest verdicts."""
        shown, save, pictures, opened = self.report
        if pictures == self.pictures:
            flipped = [name for name in shown if shown[name] in ("open", "rejected") and self.random.random() < 0.4]
            ticked = [name for name in shown if (shown[name] == "rejected") != (name in flipped)]
            self.log[-1] += f" {shown} {flipped}"
            for name, picture in ((name, pictures[name]) for name in flipped):
                verdict = self.model.said[picture][0]
                if name in ticked and verdict not in ("trusted", "rejected"):
                    self.say(picture, "rejected")
                elif name not in ticked and verdict == "rejected" and self.spoken[picture] <= opened:
                    self.say(picture, "open")
            self.recover(reject=save(*ticked))
        self.open_report()

    def trust(self):
        _, picture = self.choose()
        if self.model.said[picture][0] not in OWN:
            self.say(picture, "trusted")
        names = [name for name, picture in self.pictures.items() if self.model.said[picture][0] == "trusted"]
        self.recover(trusted=self.project.write_list(*names))

    def check(self):
        project, model = self.project, self.model
        verdicts = {name: model.said[picture][0] for name, picture in self.pictures.items()}
        masks = {name: model.mask(picture) for name, picture in self.pictures.items()}
        written = {name: mask for name, mask in masks.items() if mask is not None}
        files = {
            path.relative_to(project.out / "masks").as_posix()[:-4] for path in project.out.glob("masks/**/[!.]*.png")
        }
        np.testing.assert_equal({name: project.mask(name) for name in files}, written)

        summary, nothing = project.summary(), np.zeros(SHAPE, bool)
        given = {name: nothing if each == UNLABELLED else given_mask(each) for name, each in self.pictures.items()}
        assert project.verdicts() == project.report()[0] == verdicts
        for kind in ("draft", "accepted", "corrected", "rejected", "trusted"):
            assert set(summary[kind]) == {name for name in verdicts if verdicts[name] == kind}
        assert summary["changed_images"] == sum((mask != given[name]).any() for name, mask in written.items())
        assert summary["added_pixels"] == sum((mask > given[name]).sum() for name, mask in written.items())

        coco = json.loads((project.out / "annotations.json").read_text())
        exported = {image["id"]: nothing for image in coco["images"]}
        exported |= {each["image_id"]: rle.decode(as_rle(each["segmentation"])) > 0 for each in coco["annotations"]}
        np.testing.assert_equal({image["file_name"][:-4]: exported[image["id"]] for image in coco["images"]}, written)

        with project.review() as reviewer:
            assert reviewer.verdicts() == verdicts
            self.serials = {name: entry.serial for name, entry in reviewer.session.workspace.entries.items()}
            for name, mask in masks.items():
                for shown in (reviewer.shown(name), pixels(project.out / f"changes/{name}.png") & 2 > 0):
                    np.testing.assert_array_equal(shown, nothing if mask is None else mask)

        examples = open_dataset(project.out)
        loaded = zip(examples, load_photos(examples, max(SHAPE)).labelled, strict=True)
        drafts = {name for name in written if verdicts[name] == "draft" and self.pictures[name] == UNLABELLED}
        assert {example.name for example in examples} == set(written) - drafts
        for example, labelled in loaded:
            is_soft = verdicts[example.name] == "open" and (labelled[..., 3] == PROBABILITY).all()
            assert is_soft or np.array_equal(labelled[..., 3], 255 * written[example.name])


def as_rle(segmentation):
    is_listed = isinstance(segmentation["counts"], list)
    return rle.frPyObjects(segmentation, *segmentation["size"]) if is_listed else segmentation


@pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")
@pytest.mark.parametrize("seed", range(8))
def test_every_output_agrees_with_what_the_person_last_said(tmp_path, monkeypatch, seed):
    person = Person(tmp_path, monkeypatch, seed)
    person.check()
    steps = ["review"] * 4 + ["apply_the_reports_list", "rearrange"] * 2 + ["recover", "paint", "delete", "trust"]
    for _ in range(20):
        person.log.append(step := person.random.choice(steps))
        getattr(person, step)()
        print(person.log[-1])
        person.check()
