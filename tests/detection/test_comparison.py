import json

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import f1_score, jaccard_score

from jshadow.data.sample import write_sample
from jshadow.formats.masks import read_mask
from jshadow.metrics import Counts, compare, pool


def test_the_interval_is_scipys_paired_bootstrap():
    random = np.random.default_rng(0)
    hard = random.integers(0, 300, 40)
    first, second = ([Counts(1000, int(each + random.integers(more)), 4000, 50) for each in hard] for more in (20, 60))

    def difference(photos):
        ours, theirs = (pool(counts[photo] for photo in photos).scores()["ber"] for counts in (first, second))
        return ours - theirs

    expected = stats.bootstrap([np.arange(40)], difference, n_resamples=2000, method="percentile", rng=random)
    found = compare(first, second)["ber"]
    assert found.difference == pytest.approx(difference(range(40)))
    np.testing.assert_allclose([found.low, found.high], expected.confidence_interval, atol=0.03)


def test_a_model_is_compared_with_predictions_by_iou_and_f1(run_cli, detector, tmp_path):
    write_sample(tmp_path, 3)
    command = ("evaluate", tmp_path, "--pred", tmp_path / "lazy_masks", "--against", "shipped", "--threshold", 0.8)
    scores = json.loads(run_cli(*command, "--json").stdout)
    truth, lazy = (np.ravel([*map(read_mask, sorted(tmp_path.glob(f"{kind}/*")))]) for kind in ("masks", "lazy_masks"))
    found = np.ravel([detector(photo, 0.8) for photo in sorted(tmp_path.glob("images/*"))])
    assert (scores["iou"], scores["f1"]) == pytest.approx(
        (100 * jaccard_score(truth, lazy), 100 * f1_score(truth, lazy))
    )
    f1 = scores["comparison"]["f1"]
    assert f1["difference"] == pytest.approx(scores["f1"] - 100 * f1_score(truth, found))
    assert f1["low"] <= f1["difference"] <= f1["high"]
    assert f"{f1['low']:+.2f} to {f1['high']:+.2f}" in run_cli(*command).stdout
