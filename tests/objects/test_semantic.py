import json

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from jshadow import lssvm
from jshadow.errors import UserError
from jshadow.io.tensors import read_tensors, write_tensors
from jshadow.objects import detect_objects, load_detector, overlap_ratio
from jshadow.objects.semantic import training

pytestmark = pytest.mark.slow


def test_lambda_is_the_one_that_refitting_without_each_fold_would_choose(monkeypatch):
    monkeypatch.setattr(training, "FEATURES", 20)
    random = np.random.default_rng(0)
    x, folds = random.normal(3, 1, (40, 20)), np.arange(40) // 10
    y = x[:, :2] + random.normal(size=(40, 2))
    unit = 40 * x.var(axis=0).mean()

    def loss(reg):
        models = (Ridge(reg * unit).fit(x[folds != fold], y[folds != fold]) for fold in range(4))
        return sum(np.sum((model.predict(x[folds == f]) - y[folds == f]) ** 2) for f, model in enumerate(models))

    model, reg, _ = training._fit_by_folds([lssvm.moments(x[folds == fold], y[folds == fold]) for fold in range(4)])
    assert reg == min(training.REGS, key=loss) and reg not in (training.REGS[0], training.REGS[-1])
    np.testing.assert_allclose(model.coefficients, Ridge(reg * unit).fit(x, y).coef_.T, atol=1e-4)


def test_the_commands_train_and_run_it_on_frames_of_any_size(pretrained, run_cli, project, scenes, tmp_path):
    data, model = ("--images", project / "frames", "--boxes", project / "groundtruth.txt"), tmp_path / "model"
    options = ("--frames", "1-6", "--representation", "semantic", "--samples", 40, "--features", 9)
    outcome = run_cli("objects", "train", *data, *options, "--out", model)
    assert outcome.status == 0 and "`features` has no effect" in outcome.stderr
    scores = json.loads(run_cli("objects", "evaluate", *data, "--frames", "7-", "--model", model, "--json").stdout)
    assert scores["eer"] == 100
    assert run_cli("objects", "evaluate", *data, "--model", model, "--features", 5).status == 2

    # Three frames side by side need several views, and one of thrice the size another scale.
    (frames, truth), detector = scenes(5, 3), load_detector(model)
    (found,) = detect_objects(detector, [np.hstack(frames)])
    expected = np.vstack([frame.boxes + np.array([160 * place, 0] * 2) for place, frame in enumerate(truth)])
    assert len(found.boxes) == 3 and overlap_ratio(found.boxes, expected).max(axis=0).min() > 0.5
    large = frames[0].repeat(3, axis=0).repeat(3, axis=1)
    (found,) = detect_objects(detector, [large], min_height=100)
    assert overlap_ratio(found.boxes, 3 * truth[0].boxes)[0, 0] > 0.5

    arrays, metadata = read_tensors(model)
    write_tensors(model, {**arrays, "bias": arrays["bias"][:3]}, metadata)
    with pytest.raises(UserError, match="wrong shapes"):
        load_detector(model)
