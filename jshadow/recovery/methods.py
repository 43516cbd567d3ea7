"""The one way into both methods, for files and for arrays alike."""

from importlib import import_module
from types import ModuleType

from jshadow.parallel import Tracker, untracked
from jshadow.recovery.driver import Driver, Photos, batch_length
from jshadow.recovery.plan import Plan
from jshadow.recovery.settings import Settings
from jshadow.recovery.store import Store


def start_driver(photos: Photos, settings: Settings, store: Store, track: Tracker = untracked) -> Driver:
    """A driver whose batches suit the method and the devices."""
    batch = batch_length(len(photos.names), _method(settings).photo_bytes(settings))
    return Driver(photos, store, track, batch)


def make_plan(driver: Driver, settings: Settings) -> Plan:
    """Run the chosen method, up to the point where each photo can be revised on its own."""
    return _method(settings).plan(driver, settings)


def _method(settings: Settings) -> ModuleType:
    """The method's module. Only that one is imported, since each needs large libraries that the other does not."""
    return import_module(f"jshadow.recovery.{settings.method}.method")
