"""OpenCV's stock people detector, run in the peers' environment: a JSON request in, a JSON reply out."""

import json
import sys
import time

import cv2
import numpy as np

if __name__ == "__main__":
    request = json.load(sys.stdin)
    hog = cv2.HOGDescriptor()
    hog.setSVMDetector(cv2.HOGDescriptor.getDefaultPeopleDetector())
    with np.load(request["frames"]) as stored:
        frames = [np.ascontiguousarray(stored[name][..., ::-1]) for name in stored.files]
    hog.detectMultiScale(frames[0], **request["options"])  # Warms up.
    start = time.perf_counter()
    found = [hog.detectMultiScale(frame, **request["options"]) for frame in frames]
    seconds = time.perf_counter() - start
    detections = [[np.reshape(boxes, (-1, 4)).tolist(), np.ravel(scores).tolist()] for boxes, scores in found]
    print(json.dumps({"seconds": seconds, "detections": detections}))
