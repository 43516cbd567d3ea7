import pytest

from jshadow.detection import Detector
from jshadow.errors import UserError
from jshadow.models.semantic import load_backbone


@pytest.fixture(scope="package")
def detector():
    try:
        load_backbone(None, "float32")
    except UserError as error:
        pytest.skip(str(error))
    return Detector()


@pytest.fixture
def run_cli(run_cli, detector, monkeypatch):
    """Commands share one loaded copy of the shipped model."""
    monkeypatch.setattr("jshadow.detection.detector.load_predictor", lambda *_: detector._predict)
    return run_cli
