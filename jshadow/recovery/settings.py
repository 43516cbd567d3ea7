"""What a recovery run can be told. This file imports nothing heavy, so the command line can read it."""

from dataclasses import dataclass
from enum import StrEnum

from jshadow.errors import UserError

FEWEST_SUPERPIXELS, MOST_SUPERPIXELS = 10, 4000


class Method(StrEnum):
    SEMANTIC = "semantic"
    PAPER = "paper"


@dataclass(frozen=True)
class Settings:
    method: Method
    alpha: float  # The least share of the marked shadow that stays shadow.
    beta: float  # The least share of the rest that stays unmarked.
    superpixels: int
    seed: int = 0
    backbone: str | None = None

    def __post_init__(self) -> None:
        if not (0 <= self.alpha <= 1 and 0 <= self.beta <= 1):
            raise UserError(f"--alpha and --beta must lie in [0, 1], not {self.alpha} and {self.beta}.")
        if not FEWEST_SUPERPIXELS <= self.superpixels <= MOST_SUPERPIXELS:
            raise UserError(f"--superpixels must lie in [{FEWEST_SUPERPIXELS}, {MOST_SUPERPIXELS}].")


DEFAULTS = {
    Method.SEMANTIC: Settings(Method.SEMANTIC, alpha=0.7, beta=0.9, superpixels=1000),
    Method.PAPER: Settings(Method.PAPER, alpha=0.99, beta=0.95, superpixels=250),
}
