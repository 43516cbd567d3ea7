"""Recovered masks against the careful ones. SCRATCH keeps the features between runs.

The split `held` is for choosing settings, and `test` for the report.
"""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import typer
from scipy.stats import spearmanr

from benchmarks.data.noisy_sets import KINDS, Noisy, generated_set, noisy_set, read_mask, read_plane, real_set
from benchmarks.paths import DATA
from jshadow.cli.common import enable_compilation_cache
from jshadow.io.images import read_photo
from jshadow.io.outputs import file_digest
from jshadow.labels import SHADOW, label_map
from jshadow.metrics import count_pixels, pool
from jshadow.parallel import thread_map
from jshadow.recovery.driver import Labelled, Photos
from jshadow.recovery.methods import make_plan, start_driver
from jshadow.recovery.plan import Plan
from jshadow.recovery.settings import choose_settings
from jshadow.recovery.store import FolderStore

app = typer.Typer(help=__doc__, callback=enable_compilation_cache)
_MIXED = 128  # In the truth of `outlines`, the pixels that belong to both sides.


class Outcome(NamedTuple):
    """Of each photo, before and after. The last axis of `counts` is that of `Counts`."""

    counts: np.ndarray
    estimates: np.ndarray
    is_untouched: np.ndarray
    causes: np.ndarray

    def rates(self) -> np.ndarray:
        """Before and after: the BER and the wrong pixels, in per cent."""
        scores = [pool(self.counts[:, when]).scores() for when in range(2)]
        return np.array([[each["ber"], 100 - each["accuracy"]] for each in scores])

    def errors(self) -> np.ndarray:
        shadow, missed, lit, false = np.moveaxis(self.counts, -1, 0)
        return (missed + false) / (shadow + lit)

    def iou_losses(self) -> np.ndarray:
        shadow, missed, _, false = np.moveaxis(self.counts, -1, 0)
        return -np.diff((shadow - missed + 1) / (shadow + false + 1))[:, 0]

    def of(self, chosen: np.ndarray | slice) -> "Outcome":
        return Outcome(*(column[chosen] for column in self))

    def __str__(self) -> str:
        before, after = self.rates()
        cuts, losses, errors = (
            100 * (1 - after / np.maximum(before, 1e-9)).clip(-9.99),
            self.iou_losses(),
            self.errors(),
        )
        ranks = [spearmanr(self.estimates[:, i], errors[:, i])[0] if np.ptp(errors[:, i]) else np.nan for i in range(2)]
        causes = {str(cause): int(n) for cause, n in zip(*np.unique_counts(self.causes), strict=True) if cause}
        return (
            "{:.2f} / {:.2f} to {:.2f} / {:.2f} (cut {:.0f}% / {:.0f}%)".format(*before, *after, *cuts)
            + f" | {self.is_untouched.mean():.0%} untouched"
            + f" | of {len(losses)}, {np.sum(losses > 0.1)} lose 0.1 of IoU, the worst {losses.max():.2f}"
            + " | errors {:.2%}, {:.2%}; estimated {:.2%}, {:.2%};".format(*errors.mean(0), *self.estimates.mean(0))
            + " ranks {:.2f}, {:.2f} | {}".format(*ranks, causes)
        )


def plan_for(examples: Sequence[Noisy], method: str, scratch: Path, trusted: Collection[int] = ()) -> Plan:
    """The method `prior` is the semantic one with the shipped detector."""

    def read(index: int) -> Labelled:
        photo, mask, _ = examples[index]
        return read_photo(photo), mask and label_map(read_mask(mask))

    names = [each.photo.stem for each in examples]
    pair_keys = [f"{each.photo} {each.mask and file_digest(each.mask)}" for each in examples]
    is_trusted = [index in trusted for index in range(len(examples))]
    photos = Photos(names, read, is_trusted, [str(each.photo) for each in examples], pair_keys)
    settings = choose_settings("semantic", prior="shipped") if method == "prior" else choose_settings(method)
    return make_plan(start_driver(photos, settings, FolderStore(scratch / ".work")), settings)


def recover(
    examples: Sequence[Noisy], scratch: Path, method: str = "semantic", trusted: Collection[int] = ()
) -> Outcome:
    plan = plan_for(examples, method, scratch, trusted)

    def score(index: int) -> tuple:
        revision, truth = plan.revise(index), read_plane(examples[index].truth)
        before, after = (np.broadcast_to(np.equal(each, SHADOW), truth.shape) for each in revision[:2])
        is_mixed = (truth == _MIXED) & ("outlines" in examples[index].truth.parts)
        counts = [count_pixels(truth > 125, mask, is_mixed) for mask in (before, after)]
        estimates = np.array([revision.error_before, revision.error_after], float)
        return counts, estimates, np.array_equal(before, after), "not judged" if plan.abstention else revision.cause

    return Outcome(*map(np.array, zip(*thread_map(score, range(len(examples))), strict=True)))


def joined(outcomes: Sequence[Outcome]) -> Outcome:
    return Outcome(*map(np.concatenate, zip(*outcomes, strict=True)))


@app.command()
def noise(scratch: Path, split: str = "test", kinds: list[str] = KINDS, methods: list[str] = ("semantic",)) -> None:
    """Each kind of simulated noise, as BER / wrong pixels."""
    for kind in kinds:
        for method in methods:
            print(f"{kind}, {method}: {recover(noisy_set(split, kind, scratch), scratch, method)}", flush=True)


@app.command()
def small(scratch: Path, split: str = "test") -> None:
    """The split, dealt at random into sets of 4, 8, 12 and 30 photos."""
    for kind in ("lazy", "careful"):
        examples = noisy_set(split, kind, scratch)
        for count in (4, 8, 12, 30):
            order = np.random.default_rng(count).permutation(len(examples))
            sets = order[: len(order) // count * count].reshape(-1, count)
            print(f"{kind}, sets of {count}: {joined([recover([examples[i] for i in s], scratch) for s in sets])}")


@app.command()
def reviewed(scratch: Path, split: str = "test") -> None:
    """One half of a lazy set, before and after the other is corrected: every second mask, or the worst-ranked."""
    examples = noisy_set(split, "lazy", scratch)
    first = recover(examples, scratch)
    remaining = first.estimates[:, 1]
    for name, is_done in (
        ("every second", np.arange(len(examples)) % 2 == 0),
        ("worst", remaining > np.median(remaining)),
    ):
        corrected = [
            each._replace(mask=each.truth) if done else each for each, done in zip(examples, is_done, strict=True)
        ]
        second = recover(corrected, scratch, trusted=set(np.flatnonzero(is_done)))
        print(f"{name}, before: {first.of(~is_done)}\n{name}, after: {second.of(~is_done)}")


@app.command()
def fill(scratch: Path, split: str = "test") -> None:
    """Every fourth photo of a set with lazy masks has none. Only those are scored."""
    examples = noisy_set(split, "lazy", scratch)
    examples[::4] = [example._replace(mask=None) for example in examples[::4]]
    for method in ("semantic", "prior"):
        print(f"{method}: {recover(examples, scratch, method).of(np.s_[::4])}")


@app.command()
def others(scratch: Path, first_style: int = 1000) -> None:
    """Masks of other things: people's outlines of cells and of objects, and generated sets in unseen styles."""
    for name in ("fluorescence", "phase"):
        for masks in ("crowd_masks", "other_crowd_masks", "masks"):
            print(f"{name} {masks}: {recover(real_set(DATA / 'classes/cells' / name, masks), scratch)}", flush=True)
    print(f"outlines: {recover(real_set(DATA / 'outlines', 'other_masks'), scratch)}")
    print(f"people: {recover(real_set(DATA / 'penn-fudan/test', 'masks'), scratch)}")
    for kind in ("rims", "lines"):
        outcomes = [recover(generated_set(kind, first_style + style, scratch), scratch) for style in range(8)]
        worst = max(np.diff(each.rates()[:, 0])[0] for each in outcomes)
        print(f"{kind}, eight sets, whose BER rises by at most {worst:.2f}: {joined(outcomes)}", flush=True)


if __name__ == "__main__":
    app()
