"""How a user names a trained model. It is apart from the networks, so that asking does not import Flax."""

from pathlib import Path

CONFIG = "config.json"


def names_model(name: str | Path) -> bool:
    """Whether this is the word "shipped" or the folder of a run, and not a folder of predictions."""
    return name == "shipped" or (Path(name) / CONFIG).is_file()
