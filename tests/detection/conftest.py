import cv2
import numpy as np
import pytest

from jshadow.detection import Detector


@pytest.fixture(scope="package")
def detector(pretrained):
    return Detector()


def by_darkness(photo):
    """Enough for generated scenes, whose shadows are darker than any lit ground."""
    brightest = cv2.blur(photo.max(axis=2), (5, 5)).astype(np.float32)
    return 1 / (1 + np.exp((brightest - 122) / 6))


@pytest.fixture(scope="package")
def predictor(request):
    """The shipped model's, or where the hub is away, a stand-in with which the commands are still tested."""
    try:
        return request.getfixturevalue("detector")._predict
    except pytest.skip.Exception:
        return by_darkness


@pytest.fixture
def predict_with(monkeypatch):
    return lambda predictor: monkeypatch.setattr("jshadow.detection.detector.load_predictor", lambda *_: predictor)


@pytest.fixture
def run_cli(run_cli, predictor, predict_with):
    """Commands share one loaded copy of the model."""
    predict_with(predictor)
    return run_cli
