"""A training run from examples to a finished folder, stage by stage, resuming where it stopped."""

import shutil
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict, replace
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jshadow import hosts
from jshadow.datasets.examples import Example
from jshadow.detection.predictors import load_fcn
from jshadow.errors import UserError, note
from jshadow.io.fingerprints import matches
from jshadow.io.output_folder import OutputFolder
from jshadow.io.outputs import atomic_path, refuse_overwriting, write_json
from jshadow.io.tensors import read_tensors
from jshadow.models import dinov2
from jshadow.models.pretrained import weights_digest
from jshadow.models.saved import CONFIG, FINGERPRINTS, FORMAT, SavedModel
from jshadow.parallel import Tracker, untracked
from jshadow.training import history
from jshadow.training.checkpoints import Checkpoints
from jshadow.training.loop import Row, fit
from jshadow.training.photos import hold_out, load_photos
from jshadow.training.recipes import Settings
from jshadow.training.sampling import Labelled
from jshadow.training.tasks import build_task

_RUN_FILES = (CONFIG, FINGERPRINTS, history.METRICS, history.CURVES)
_DERIVED_KEYS = ("format", "validation_photos")  # Of the configuration. They are no settings.


def train(
    examples: Sequence[Example],
    out: Path,
    settings: Settings,
    backbone: Path | None = None,
    prior: Path | None = None,
    track: Tracker = untracked,
    init: SavedModel | None = None,
) -> SavedModel:
    """Train in `out`, which every host must see.

    `prior` is a run whose FCN the stacked-CNN reuses, and `init` a finished model to fine-tune.
    """
    if init and init.config["model"] != settings.model:
        raise UserError(f"{init.folder}: is a {init.config['model']} model, so it cannot start a {settings.model} one.")
    if init and prior:
        raise UserError("Give --init or --prior, not both.")
    for schedule in settings.schedules.values():
        if schedule.batch % jax.device_count():
            raise UserError(f"--batch {schedule.batch} does not divide among {jax.device_count()} devices.")
    refuse_overwriting([out], [path for example in examples for path in example.files])
    _refuse_other_contents(out)
    if _has_progress(out):  # A checkpoint holds the state of its own optimiser. Format 1 knew only Adam.
        settings = replace(settings, optimiser=SavedModel.open(out).config.get("optimiser", "adam"))
    outputs = OutputFolder(out, "train")
    outputs.check({out / name: None for name in _RUN_FILES}, inputs=[], keep_edits=False)
    photos = load_photos(examples, settings.size, track)
    held = hold_out(photos.fingerprints, settings.validation, settings.seed)
    config = {"format": FORMAT, **asdict(settings), "photos": len(examples), "data_sha256": photos.digest}
    config["validation_photos"] = [example.name for example, is_held in zip(examples, held, strict=True) if is_held]
    if settings.model == "semantic":  # Its weights are stored without the backbone's, and mean nothing with another.
        config["backbone_sha256"] = weights_digest(dinov2.REPOSITORY, backbone)
    config["init_sha256"] = init and init.digest()
    # What the first model has seen, this one has seen too.
    inherited = init.fingerprints() if init else []
    if seen := matches(list(compress(photos.fingerprints, held)), inherited).sum():
        note(f"The first model has seen {seen} of the validation photos, so their score flatters the new one.")
    source = _open_prior(prior, config) if prior else None
    if source:
        config["schedules"]["fcn"] = source.config["schedules"]["fcn"]
    run = SavedModel(out, config)
    is_leader = hosts.is_leader()  # The only host that writes, except for Orbax's checkpoints.

    def log(stage: str, row: Row) -> None:
        if is_leader:
            history.record(outputs, stage, row)
            if "validation_loss" in row or row["step"] == settings.schedules[stage].steps:
                history.draw_curves(outputs)

    hosts.wait_for_all()
    with outputs.locked() if is_leader else nullcontext():
        if is_leader:
            _begin(run, outputs, list(dict.fromkeys(photos.fingerprints + inherited)), source)
        hosts.wait_for_all()
        for stage, schedule in settings.schedules.items():
            if run.weights_path(stage).exists():
                continue
            labelled = photos.labelled
            if (settings.model, stage) == ("stacked", "patch"):
                labelled = _with_prior(labelled, run, track)
            training = [photo for photo, is_held in zip(labelled, held, strict=True) if not is_held]
            validation = [photo for photo, is_held in zip(labelled, held, strict=True) if is_held]
            task = build_task(
                stage, settings, training, validation, backbone, photos.has_unlabelled, photos.soft_share, init
            )
            checkpoints = Checkpoints(out / "checkpoints" / stage)
            fit(task, schedule, settings.seed, checkpoints, partial(log, stage), track)
            if is_leader:
                run.save(stage, task.network)
            hosts.wait_for_all()
            checkpoints.delete()
    return run


def _refuse_other_contents(out: Path) -> None:
    if (out / CONFIG).exists():
        if SavedModel.open(out).is_finished():
            raise UserError(f"{out}: holds a finished run. Choose another --out, or delete the folder.")
    elif out.is_dir() and any(not path.name.startswith(".") for path in out.iterdir()):
        raise UserError(f"{out}: is not empty, and not a run. Choose another --out.")


def _has_progress(out: Path) -> bool:
    return any(out.glob("*.safetensors")) or any(out.glob("checkpoints/*/*"))


def _differences(first: dict[str, Any], second: dict[str, Any]) -> list[str]:
    names = {"schedules": "steps, batch or learning rate", "data_sha256": "photos or masks"}
    names["backbone_sha256"] = "backbone"
    names["schedules"] += "; without --recipe, they follow the device"
    names["precision"] = f"--precision {second.get('precision')}"  # Its default differs between machines.
    names["init_sha256"] = "--init"
    stored = {**first, "init_sha256": None, **second}  # Earlier formats lack some keys.
    return [names.get(key, key) for key in first if key not in _DERIVED_KEYS and first[key] != stored[key]]


def _open_prior(folder: Path, config: dict[str, Any]) -> SavedModel:
    source = SavedModel.open(folder)
    if config["model"] != "stacked" or not source.weights_path("fcn").exists():
        raise UserError(f"{folder}: --prior takes a run with a finished FCN, and goes with --model stacked.")
    shared = {key: config[key] for key in ("size", "seed", "validation", "data_sha256")}
    if differences := _differences(shared, source.config):
        raise UserError(f"{folder}: was trained with other settings ({'; '.join(differences)}).")
    return source


def _begin(run: SavedModel, outputs: OutputFolder, fingerprints: list[str], prior: SavedModel | None) -> None:
    """Start the folder, or check that it holds this very run."""
    out = run.folder
    has_progress = _has_progress(out)
    if has_progress and (differences := _differences(run.config, SavedModel.open(out).config)):
        raise UserError(
            f"{out}: holds an unfinished run with other settings ({'; '.join(differences)}). "
            "Repeat its command to resume it, or choose another --out."
        )
    if not has_progress:
        history.remove(outputs)
    for name, content in ((CONFIG, run.config), (FINGERPRINTS, fingerprints)):
        with outputs.writing(out / name) as partial_file:
            write_json(partial_file, content)
    if prior and not run.weights_path("fcn").exists():
        history.write_history(outputs, [row for row in history.read_history(prior.folder) if row["stage"] == "fcn"])
        read_tensors(prior.weights_path("fcn"))  # Damage must not be copied.
        with atomic_path(run.weights_path("fcn")) as copy:
            shutil.copyfile(prior.weights_path("fcn"), copy)


def _with_prior(photos: Sequence[Labelled], run: SavedModel, track: Tracker) -> list[Labelled]:
    """Put the FCN's shadow probability between each photo's colours and its labels."""
    predictor = load_fcn(run)
    return [
        np.dstack([predictor.with_prior(photo[..., :3]), photo[..., 3:]])
        for photo in track(photos, "Predicting the prior")
    ]
