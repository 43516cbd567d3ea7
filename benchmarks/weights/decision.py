"""Refit the semantic method's decision, on training photos alone, and write its `decision.safetensors`."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
import typer

from benchmarks.data.noisy_sets import Noisy, noisy_set
from jshadow import devices
from jshadow.cli.common import enable_compilation_cache
from jshadow.cpu import keep_freed_memory
from jshadow.detection import Detector
from jshadow.io.fingerprints import fingerprint, matches
from jshadow.io.tensors import write_tensors
from jshadow.recovery.methods import start_driver
from jshadow.recovery.pipeline import open_photos
from jshadow.recovery.placing import SHADOW
from jshadow.recovery.semantic import decision, described
from jshadow.recovery.semantic.consulted import consult_set
from jshadow.recovery.semantic.decision import Rule, Terms, Weights
from jshadow.recovery.semantic.propose import Case, weigh
from jshadow.recovery.settings import DEFAULTS, Method
from jshadow.recovery.store import FolderStore
from jshadow.regions.canvas import Canvas

PIXELS = 2000  # Sampled in each photo.
HIDDEN = 22
STEPS, PHOTOS_A_STEP, PIXELS_A_PHOTO = 8000, 256, 6
# Noise on the context, in its standard deviations. Without it, the network learns to recognise photos and sets.
JITTER, SET_JITTER = 0.5, 0.1
RESAMPLED_SETS, RESAMPLED_SIZE = 16, 50  # Each set also stands for smaller ones, whose medians scatter.
# The kind of mask, the sets' size, their number, and their weight in the fit.
SETS = [
    ("lazy", None, 1, 2.0),
    ("lazy", 100, 2, 1.0),
    ("careful", None, 1, 3.0),
    ("careful", 60, 2, 1.4),
    ("strokes", None, 1, 1.7),
    ("strokes", 60, 1, 0.4),
    ("overrun", 150, 1, 0.6),
    ("mixed", 150, 1, 1.0),
    ("mixed", 30, 2, 0.3),
    ("thresholded", 190, 2, 0.15),
    *((kind, 50, 2, 0.5) for kind in ("polygons", "spilled", "shrunk", "blobs", "shadow-free")),
    ("emptied", 80, 1, 0.2),
    ("mostly-shadow-free", 50, 1, 0.2),
    ("careful-twigs", 30, 2, 0.7),
    ("twigs", 30, 1, 0.2),
    ("things", 40, 1, 0.2),
    *(("lazy", size, number, 0.25) for size, number in ((1, 60), (4, 10), (12, 5))),
    *(("careful", size, number, 0.7) for size, number in ((1, 60), (4, 10), (12, 5))),
    *((kind, size, number, 0.1) for kind in ("strokes", "careful-twigs") for size, number in ((1, 20), (8, 3))),
    *((kind, 1, 10, 0.03) for kind in ("polygons", "spilled", "blobs", "things")),
]
FILLED_KINDS = ("careful", "lazy", "strokes", "thresholded")  # Sets from which photos are also labelled from nothing.
WEIGHT_WITH_PRIOR = {"thresholded": 3.0}  # Without a prior, nothing can be learned from a threshold's errors.


class Sample(NamedTuple):
    """One row for each photo."""

    terms: np.ndarray  # photos × pixels × terms
    context: dict[str, np.ndarray]
    given: np.ndarray
    careful: np.ndarray
    area: np.ndarray
    is_unseen: np.ndarray  # Whether the prior is that of a detector which never saw the photo.
    number: np.ndarray  # Of the photo, among all.


class Priors:
    """Stands in for a `Detector` that has seen no photo: `run` where that holds, and otherwise the shipped model."""

    def __init__(self, run: Path) -> None:
        self.run, self.shipped = Detector(run), Detector()
        self.seen, self.folder, self.model = self.run.model.fingerprints(), run, self

    def fingerprints(self) -> list[str]:
        return []

    def is_unseen(self, photo: np.ndarray) -> bool:
        return not matches([fingerprint(photo)], self.seen)[0]

    def probability(self, photo: np.ndarray) -> np.ndarray:
        return (self.run if self.is_unseen(photo) else self.shipped).probability(photo)


def at_pixels(photo: tuple[Case, jax.Array], *, canvas: Canvas) -> tuple[jax.Array, dict[str, jax.Array]]:
    terms, context = weigh(photo[0], canvas=canvas)
    return jnp.stack([term.ravel()[photo[1]] for term in terms], axis=-1), context


sample_batch = devices.batched(at_pixels, static=["canvas"])


def sample(examples: list[Noisy], priors: Priors, scratch: Path, rules: list[Rule]) -> list[Sample]:
    """The terms, the context, the given label and the careful label at random pixels, under each rule."""
    settings = replace(DEFAULTS[Method.SEMANTIC], prior="any")
    driver = start_driver(open_photos(examples), settings, FolderStore(scratch / ".work"))
    photos = described.describe_photos(driver, settings)
    consulted, canvas = consult_set(driver, photos, settings), photos.canvas
    sound = [index for index in driver.own if not consulted.evidence(index).fault]

    def where(index: int) -> np.ndarray:
        return np.random.default_rng(examples[index].number).integers(np.prod(canvas.shape), size=PIXELS)

    def row(index: int, weighed: tuple[np.ndarray, dict]) -> Sample:
        placed = photos.placed(index)
        labels = (placed.marks == SHADOW, canvas.place(examples[index].careful_mask()))
        is_unseen = priors.is_unseen(placed.upright((64, 64)))
        sampled = (plane.flat[where(index)] for plane in labels)
        return Sample(*weighed, *sampled, placed.shape.prod(), is_unseen, examples[index].number)

    def under(rule: Rule) -> Sample:
        def load(index: int) -> tuple[Case, np.ndarray]:
            case = consulted.case(index)
            return case._replace(evidence=case.evidence._replace(rule=np.int32(rule))), where(index)

        rows = driver.run("", sound, load, lambda batch: sample_batch(batch, canvas=canvas), row)
        return jax.tree.map(lambda *column: np.stack(column), *rows)

    return list(map(under, rules))


def concatenate(parts: list[Sample]) -> Sample:
    return jax.tree.map(lambda *columns: np.concatenate(columns), *parts)


def collect(scratch: Path, run: Path) -> dict[Rule, list[tuple[str, float, Sample]]]:
    """For mending and for filling: each kind of set, its weight and its pixels."""
    priors = Priors(run)
    described.Detector = lambda *_: priors
    described.dinov2.load_dinov2 = cache(described.dinov2.load_dinov2)
    found = {Rule.MEND: [], Rule.FILL: []}
    for line, (kind, size, number, weight) in enumerate(SETS):
        rules = [Rule.MEND, Rule.FILL] if kind in FILLED_KINDS and (size or 100) >= 12 else [Rule.MEND]
        sets = [
            sample(noisy_set("train", kind, scratch, size, 100 * line + i), priors, scratch, rules)
            for i in range(number)
        ]
        for rule, parts in zip(rules, zip(*sets, strict=True), strict=True):
            found[rule].append((kind, weight, concatenate(parts)))
    return found


def is_used(name: str, rule: Rule) -> bool:
    if rule in (Rule.FILL, Rule.FILL_WITH_PRIOR) and name.startswith("own_"):
        return False
    return rule >= Rule.MEND_WITH_PRIOR or "prior" not in name


def resampled(pixels: Sample, names: list[str], random: np.random.Generator) -> np.ndarray:
    """Several contexts for each photo, with the set's medians taken over random parts of it."""
    contexts = np.column_stack([pixels.context[name] for name in names])[:, None].repeat(RESAMPLED_SETS, axis=1)
    usual = [column for column, name in enumerate(names) if name.startswith("usual_")]
    own = [names.index(names[column].replace("usual_", "own_")) for column in usual]
    sets = np.unique(contexts[:, 0, usual], axis=0, return_inverse=True)[1].ravel()
    for number in np.flatnonzero(np.bincount(sets) >= RESAMPLED_SIZE / 2):
        signs = contexts[(sets == number) & pixels.given.any(axis=1), 0][:, own]
        for draw in range(1, RESAMPLED_SETS):
            medians = np.median(random.choice(signs, RESAMPLED_SIZE), axis=0)
            contexts[np.ix_(sets == number, [draw], usual)] = medians
    return contexts


def fit(sets: list[tuple[str, float, Sample]], rule: Rule, chosen: Callable = lambda number: number >= 0) -> Weights:
    """One rule's weights, from the photos whose numbers are `chosen`."""
    has_prior, is_filling = rule >= Rule.MEND_WITH_PRIOR, rule in (Rule.FILL, Rule.FILL_WITH_PRIOR)
    pixels, names = concatenate([one for *_, one in sets]), sorted(sets[0][2].context)
    chances = []
    for kind, weight, one in sets:
        # A detector is too good on its own training photos, so the others count for more.
        each = np.sqrt(one.area) * (1 + 2 * has_prior * one.is_unseen)
        chances.append((WEIGHT_WITH_PRIOR.get(kind, weight) if has_prior else weight) * each / each.sum())
    chances = np.concatenate(chances) * chosen(pixels.number)
    random = np.random.default_rng(0)
    contexts = resampled(pixels, names, random)
    context = contexts.reshape(-1, len(names))
    term_scales = np.array([is_used(name, rule) for name in Terms._fields]) / pixels.terms.std(axis=(0, 1))
    context_scales = np.array([is_used(name, rule) for name in names]) / np.maximum(context.std(axis=0), 1e-3)
    term_means, context_means = pixels.terms.mean(axis=(0, 1)), context.mean(axis=0)
    constant, limits = names.index("constant"), np.stack([context.min(axis=0), context.max(axis=0)])
    jitter = np.array([SET_JITTER if name.startswith("usual") else JITTER for name in names]) * context.std(axis=0)

    def unscaled(parameters: dict) -> Weights:
        """The optimiser works on standardised inputs."""
        terms, shifts = parameters["terms"] * term_scales[:, None], parameters["context"] * context_scales[:, None]
        bias = parameters["bias"] - term_means @ terms - context_means @ shifts
        hidden = parameters["hidden"]
        if is_filling:  # The mask has no say, so both outputs are one.
            terms, shifts, bias, hidden = (
                each.at[..., -1].set(each[..., -2]) for each in (terms, shifts, bias, hidden)
            )
        return Weights(terms, shifts.at[constant].add(bias), hidden, limits)

    def loss(
        parameters: dict, terms: jax.Array, contexts: jax.Array, given: jax.Array, careful: jax.Array
    ) -> jax.Array:
        weights = unscaled(parameters)
        odds = jax.vmap(lambda t, c: decision.log_odds(Terms(*t.T), c, weights))(terms, contexts)
        return optax.sigmoid_binary_cross_entropy(jnp.where(given, odds[:, 1], odds[:, 0]), careful).mean()

    optimiser = optax.adamw(optax.warmup_cosine_decay_schedule(0, 0.02, 50, STEPS), weight_decay=0.03)

    @jax.jit
    def train(parameters: dict, data: tuple, photos: jax.Array) -> dict:
        def step(state: tuple, batch: tuple) -> tuple[tuple, None]:
            (parameters, moments), (rows, key), (terms, contexts, given, careful) = state, batch, data
            at = (
                rows[:, None],
                jax.random.randint(jax.random.fold_in(key, 2), (PHOTOS_A_STEP, PIXELS_A_PHOTO), 0, PIXELS),
            )
            drawn = contexts[rows, jax.random.randint(key, rows.shape, 0, RESAMPLED_SETS)]
            noisy = drawn + jitter * jax.random.normal(jax.random.fold_in(key, 1), drawn.shape)
            gradient = jax.grad(loss)(parameters, terms[at], noisy, given[at], careful[at].astype(float))
            updates, moments = optimiser.update(gradient, moments, parameters)
            return (optax.apply_updates(parameters, updates), moments), None

        keys = jax.random.split(jax.random.key(0), STEPS)
        return jax.lax.scan(step, (parameters, optimiser.init(parameters)), (photos, keys))[0][0]

    is_hidden = np.arange(HIDDEN + 2) < HIDDEN
    start = {
        "terms": 0.25 * random.normal(size=(len(Terms._fields), HIDDEN + 2)) * is_hidden,
        "context": 0.05 * random.normal(size=(len(names), HIDDEN + 2)) * is_hidden,
        "bias": np.append(np.zeros(HIDDEN), [-2 if is_filling else -5, 4]),
        "hidden": 0.06 * random.normal(size=(HIDDEN, 2)),
    }
    photos = random.choice(len(chances), (STEPS, PHOTOS_A_STEP), p=chances / chances.sum())
    trained = train(jax.tree.map(jnp.float32, start), (pixels.terms, contexts, pixels.given, pixels.careful), photos)
    return jax.device_get(unscaled(trained))


def fit_and_save(found: dict[Rule, list]) -> None:
    rules = [fit(found[Rule(rule % 2)], rule) for rule in Rule]
    write_tensors(decision.WEIGHTS, jax.tree.map(lambda *each: np.float32(each), *rules)._asdict())


def main(scratch: Path, run: Path) -> None:
    """SCRATCH keeps the features between runs. RUN is a detector that has not seen some of `sbu/train`."""
    keep_freed_memory()
    enable_compilation_cache()
    fit_and_save(collect(scratch, run))


if __name__ == "__main__":
    typer.run(main)
