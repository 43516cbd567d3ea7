"""What a recovery run can be told. This file imports nothing heavy, so the command line can read it."""

from dataclasses import dataclass, replace
from enum import StrEnum

FEWEST_SUPERPIXELS, MOST_SUPERPIXELS = 10, 4000
_ALPHA_WITH_PRIOR, _BETA_WITH_PRIOR = 0.25, 0.8  # An error that a whole set shares can be most of what it marks.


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
    superpixels: int
    seed: int = 0
    backbone: str | None = None
    prior: str | None = None  # "shipped", or the folder of a training run.
    budgets_bind_all: bool = False  # Whether they hold for broken masks too, as those that the user has set do.
    same_scene: float = 0.935  # The cosine between signatures above which `semantic` takes photos for one scene.


DEFAULTS = {
    Method.SEMANTIC: Settings(Method.SEMANTIC, alpha=0.7, beta=0.9, superpixels=1000),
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
    settings = replace(
        DEFAULTS[Method(method)], seed=seed, backbone=backbone, budgets_bind_all=(alpha, beta) != (None, None)
    )
    if prior is not None:
        if method != Method.SEMANTIC:
            raise SettingError("prior goes with the method 'semantic'.")
        settings = replace(settings, prior=prior, alpha=_ALPHA_WITH_PRIOR, beta=_BETA_WITH_PRIOR)
    for name, value, lowest, highest in (
        ("alpha", alpha, 0, 1),
        ("beta", beta, 0, 1),
        ("superpixels", superpixels, FEWEST_SUPERPIXELS, MOST_SUPERPIXELS),
    ):
        if value is not None:
            if not lowest <= value <= highest:
                raise SettingError(f"{name} must lie in [{lowest}, {highest}], not {value}.")
            settings = replace(settings, **{name: value})  # type: ignore[arg-type]
    return settings
