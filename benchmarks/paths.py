"""Where the data and the peers are."""

import os
from pathlib import Path

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("JSHADOW_DATA", ROOT.parent / "shared" / "data"))  # Made by `benchmarks.data.build`.
PEER_PYTHON = ROOT / ".venv-peers" / "bin" / "python"  # Made by `make peers`.
