"""Photos and noisy masks in, recovered masks out: `recover_masks` for arrays, and `recover_folder` for files."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jshadow.recovery.api import recover_folder
    from jshadow.recovery.arrays import Recovered, recover_masks

_MODULES = {"Recovered": "arrays", "recover_folder": "api", "recover_masks": "arrays"}
__all__ = ["Recovered", "recover_folder", "recover_masks"]


def __getattr__(name: str) -> Any:
    """JAX loads when these names are first used, so that the command line can read `settings` quickly."""
    if name in __all__:
        return getattr(import_module(f"jshadow.recovery.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
