"""What a recovery run can be told. This file imports nothing heavy, so the command line can read it."""

from dataclasses import dataclass, replace
from enum import StrEnum

from jshadow.errors import note

FEWEST_SUPERPIXELS, MOST_SUPERPIXELS = 10, 4000


class Method(StrEnum):
    """The ways to recover labels."""

    SEMANTIC = "semantic"
    PAPER = "paper"


@dataclass(frozen=True)
class Settings:
    """All that the recovered masks depend on, apart from the photos and their masks."""

    method: Method
    alpha: float  # The least share of the marked shadow that stays shadow.
    beta: float  # The least share of the rest that stays unmarked.
    superpixels: int | None = None  # The paper's method alone has them.
    seed: int = 0
    backbone: str | None = None
    prior: str | None = None  # "shipped", the folder of a training run, or a folder of predictions.


DEFAULTS = {
    Method.SEMANTIC: Settings(Method.SEMANTIC, alpha=0, beta=0),
    Method.PAPER: Settings(Method.PAPER, alpha=0.99, beta=0.95, superpixels=250),
}


class SettingError(ValueError):
    """Its message starts with the argument's name, which is also that of the command's option."""


def choose_settings(
    method: str,
    alpha: float | None = None,
    beta: float | None = None,
    superpixels: int | None = None,
    seed: int = 0,
    backbone: str | None = None,
    prior: str | None = None,
) -> Settings:
    """The method's defaults, with each value that is given in its place."""
    if method not in DEFAULTS:
        raise SettingError(f"method must be {' or '.join(repr(str(known)) for known in Method)}, not {method!r}.")
    settings = replace(DEFAULTS[Method(method)], seed=seed, backbone=backbone, prior=prior)
    if prior is not None and method != Method.SEMANTIC:
        raise SettingError("prior goes with the method 'semantic'.")
    for name, value, lowest, highest in (
        ("alpha", alpha, 0, 1),
        ("beta", beta, 0, 1),
        ("superpixels", superpixels, FEWEST_SUPERPIXELS, MOST_SUPERPIXELS),
    ):
        if value is not None:
            if not lowest <= value <= highest:
                raise SettingError(f"{name} must lie in [{lowest}, {highest}], not {value}.")
            settings = replace(settings, **{name: value})  # type: ignore[arg-type]
    if superpixels is not None and method != Method.PAPER:
        note("`superpixels=` has no effect: only the method 'paper' has superpixels.")
        return replace(settings, superpixels=None)
    return settings
