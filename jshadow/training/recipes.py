"""A run's settings, and their defaults for two CPU cores and for a GPU."""

from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from jshadow.devices import is_cpu
from jshadow.models.layers import fastest_dtype
from jshadow.models.saved import STAGES

Optimiser = Literal["adam", "muon"]


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch: int  # over all devices and hosts
    learning_rate: float


@dataclass(frozen=True)
class Settings:
    model: str
    size: int
    schedules: dict[str, Schedule]  # by stage, in the order of training
    seed: int = 0
    validation: float = 0.05  # the share of the photos that is held out
    precision: str = field(default_factory=fastest_dtype)  # of the operands of products; all else is float32
    optimiser: Optimiser = "adam"


class Recipe(NamedTuple):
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


def device_recipe() -> Literal["cpu", "gpu"]:
    return "cpu" if is_cpu() else "gpu"


def default_settings(
    model: str, recipe: str = "cpu", size: int | None = None, is_fine_tuning: bool = False, **changes: float | None
) -> Settings:
    """The recipe's settings. `changes` are fields of `Schedule` for every stage; None keeps the default."""
    semantic_size, paper_size, schedules = RECIPES[recipe]
    if is_fine_tuning:
        schedules = {
            stage: Schedule(round(full.steps * FINE_TUNING_STEPS), full.batch, full.learning_rate * FINE_TUNING_RATE)
            for stage, full in schedules.items()
        }
    given: dict = {name: value for name, value in changes.items() if value is not None}
    return Settings(
        model,
        size or (semantic_size if model == "semantic" else paper_size),
        {stage: replace(schedules[stage], **given) for stage in STAGES[model]},
        optimiser="muon" if model == "semantic" else "adam",
    )
