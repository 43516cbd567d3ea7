"""A run's settings, and their defaults for two CPU cores and for a GPU."""

from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from jshadow.devices import is_cpu
from jshadow.models.layers import fastest_dtype
from jshadow.models.saved import STAGES

Optimiser = Literal["adam", "muon"]


@dataclass(frozen=True)
class Schedule:
    """How long and how fast one stage trains."""

    steps: int
    batch: int  # over all devices and hosts
    learning_rate: float


@dataclass(frozen=True)
class Settings:
    """The choices that define a training run."""

    model: str
    size: int
    schedules: dict[str, Schedule]  # by stage, in the order of training
    seed: int = 0
    validation: float = 0.05  # the share of the photos that is held out
    precision: str = field(default_factory=fastest_dtype)  # of the operands of products; all else is float32
    optimiser: Optimiser = "adam"


class Recipe(NamedTuple):
    """The default sizes and schedules for a kind of device."""

    semantic_size: int
    paper_size: int
    schedules: dict[str, Schedule]


RECIPES = {
    "cpu": Recipe(
        448,
        384,
        {"semantic": Schedule(1500, 4, 1e-3), "fcn": Schedule(800, 4, 1e-4), "patch": Schedule(12_000, 32, 1e-3)},
    ),
    "gpu": Recipe(
        448,
        640,
        {
            "semantic": Schedule(10_000, 16, 1e-3),
            "fcn": Schedule(20_000, 8, 5e-5),
            "patch": Schedule(100_000, 128, 1e-3),
        },
    ),
}


# Fine-tuning takes these shares of a recipe's steps and of its learning rate.
FINE_TUNING_STEPS, FINE_TUNING_RATE = 0.2, 0.5
FINE_TUNING_PASSES, LEAST_FINE_TUNING_STEPS = 8, 40  # With more passes, the semantic model overfits a small set.


def device_recipe() -> Literal["cpu", "gpu"]:
    """The recipe that suits JAX's default device."""
    return "cpu" if is_cpu() else "gpu"


def default_settings(
    model: str, recipe: str = "cpu", size: int | None = None, tuning_photos: int = 0, **changes: float | None
) -> Settings:
    """The recipe's settings. `changes` are fields of `Schedule` for every stage; None keeps the default.

    With `tuning_photos`, the defaults are those for fine-tuning a trained model on so many photos.
    """
    semantic_size, paper_size, schedules = RECIPES[recipe]
    if tuning_photos:
        schedules = {stage: _for_fine_tuning(stage, full, tuning_photos) for stage, full in schedules.items()}
    given: dict = {name: value for name, value in changes.items() if value is not None}
    return Settings(
        model,
        size or (semantic_size if model == "semantic" else paper_size),
        {stage: replace(schedules[stage], **given) for stage in STAGES[model]},
        optimiser="muon" if model == "semantic" else "adam",
    )


def _for_fine_tuning(stage: str, full: Schedule, photos: int) -> Schedule:
    steps = round(full.steps * FINE_TUNING_STEPS)
    if stage == "semantic":
        steps = min(steps, max(FINE_TUNING_PASSES * photos // full.batch, LEAST_FINE_TUNING_STEPS))
    return Schedule(steps, full.batch, full.learning_rate * FINE_TUNING_RATE)
