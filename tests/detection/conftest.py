import pytest

from jshadow.detection import Detector


@pytest.fixture(scope="package")
def detector(pretrained):
    return Detector()


@pytest.fixture
def run_cli(run_cli, detector, monkeypatch):
    """Commands share one loaded copy of the shipped model."""
    monkeypatch.setattr("jshadow.detection.detector.load_predictor", lambda *_: detector._predict)
    return run_cli
