"""The one way into both methods, for files and for arrays alike."""

from jshadow.parallel import Tracker, untracked
from jshadow.recovery.driver import Driver, Photos, batch_length
from jshadow.recovery.paper import method as paper
from jshadow.recovery.plan import Plan
from jshadow.recovery.semantic import method as semantic
from jshadow.recovery.settings import Method, Settings
from jshadow.recovery.store import Store

_METHODS = {Method.PAPER: paper, Method.SEMANTIC: semantic}


def start_driver(photos: Photos, settings: Settings, store: Store, track: Tracker = untracked) -> Driver:
    """A driver whose batches suit the method and the devices."""
    return Driver(
        photos, store, track, batch_length(len(photos.names), _METHODS[settings.method].photo_bytes(settings))
    )


def make_plan(driver: Driver, settings: Settings) -> Plan:
    """Run the chosen method, up to the point where each photo can be revised on its own."""
    return _METHODS[settings.method].plan(driver, settings)
