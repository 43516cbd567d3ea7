"""Training 200 features on Penn-Fudan against scikit-learn's AdaBoost, on the same G-HOG descriptors."""

from functools import partial

import jax
import numpy as np
from sklearn.ensemble import AdaBoostClassifier
from sklearn.tree import DecisionTreeClassifier

from benchmarks.data.objects import load
from jshadow.objects import DenseHog, Settings, hog_descriptors, train_detector
from jshadow.objects.boosting import Samples, boost
from jshadow.objects.hog import BLOCK, kind_channels
from jshadow.objects.pyramid import Octaves
from jshadow.objects.sampling import Sampler
from jshadow.objects.sizes import height_range
from jshadow.objects.training import describe
from jshadow.throughput.timing import time_once


def main() -> None:
    frames, truth = load("penn-fudan/train")
    detector, seconds = time_once(lambda: train_detector(frames, truth, Settings("gray")))
    print(f"jshadow, all of training with mining and compilation: {seconds:.1f} s", flush=True)

    random = np.random.default_rng(0)
    octaves = [Octaves.of(frame, 1) for frame in frames]
    sampler = Sampler(octaves, truth, detector.window, height_range(detector.heights)[0], 0.6, random)
    crops = sampler.objects(3000, 2)[0], sampler.random_background(6000)
    pixels, owners = map(np.concatenate, zip(*crops, strict=True))
    is_object = np.arange(9000) < 3000
    hog = describe(pixels, "gray", 0.0, detector.signed)
    _, seconds = time_once(
        lambda: boost(Samples(*jax.device_put((*hog, is_object, owners))), kind_channels("gray"), 200, random)
    )
    print(f"jshadow, 200 rounds: {seconds:.1f} s", flush=True)

    descriptors = np.asarray(hog_descriptors(DenseHog(*(np.moveaxis(part, -1, 0) for part in hog))))
    for name, table, columns, rounds in [
        ("√n of all descriptors' values a round, its fastest usual setting", descriptors, "sqrt", 20),
        ("defaults, only descriptors that do not overlap", descriptors[:, ::BLOCK, ::BLOCK], None, 3),
    ]:
        table = np.asfortranarray(table.reshape(len(table), -1))
        stump = DecisionTreeClassifier(max_depth=1, max_features=columns)
        peer = AdaBoostClassifier(stump, n_estimators=rounds, random_state=0)
        each = time_once(partial(peer.fit, table, is_object))[1] / rounds
        print(f"scikit-learn, {name}: {each:.3f} s a round over {rounds}, so {200 * each:.0f} s for 200", flush=True)


if __name__ == "__main__":
    main()
