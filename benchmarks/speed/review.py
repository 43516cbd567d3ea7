"""How quickly the review page answers, in Chromium: python -m benchmarks.speed.review

A stroke is timed from the pointer's release until the saved mask has been drawn, and a verdict until it is saved and
the next photo is on screen. It needs `chromium` on PATH.
"""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks.paths import DATA
from jshadow.io.images import read_photo, stretch, write_jpeg
from jshadow.io.listing import find_files

# Milliseconds from the next event of a kind until the page's work is done and a frame has been drawn.
STOPWATCH = """kind => { window.took = new Promise(resolve => addEventListener(kind, async event => {
    await saver.idle;
    while (!visit) await new Promise(resolve => setTimeout(resolve));
    requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - event.timeStamp)));
}, {once: true})) }"""


@contextmanager
def labelling(browser: Browser, images: Path, model: str) -> Iterator[Page]:
    command = [Path(sys.executable).with_name("jshadow"), "review", "--images", images, "--model", model]
    start = time.perf_counter()
    with subprocess.Popen([*command, "--out", f"{images}-out"], stdout=subprocess.PIPE, text=True) as server:
        try:
            page = browser.new_page()
            page.goto(server.stdout.readline())
            page.wait_for_selector("#mask-layer img")
            print(f"  first photo after {time.perf_counter() - start:.1f} s")
            yield page
            page.close()
        finally:
            server.kill()


def measure(page: Page) -> None:
    random, times = np.random.default_rng(0), {"stroke": [], "next photo": []}
    for _ in range(5):
        box = page.locator("#photo-layer").bounding_box()
        for key in "sdsd":
            page.keyboard.press(key)
            start, end = random.uniform(0.2, 0.8, (2, 2)) * (box["width"], box["height"]) + (box["x"], box["y"])
            page.mouse.move(*start)
            page.mouse.down()
            page.mouse.move(*end, steps=10)
            time.sleep(0.5)  # As long as a person draws.
            page.evaluate(STOPWATCH, "pointerup")
            page.mouse.up()
            times["stroke"].append(page.evaluate("took"))
        page.evaluate(STOPWATCH, "keydown")
        page.keyboard.press("a")
        times["next photo"].append(page.evaluate("took"))
    for name, values in times.items():
        print(f"  {name}: median {statistics.median(values):.0f} ms, longest {max(values):.0f} ms", flush=True)


def main() -> None:
    photos = [read_photo(path) for path in find_files(DATA / "unlabelled")[:7]]
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for shape, count in (((480, 640), 7), ((3000, 4000), 7), ((480, 640), 5000)):
            print(f"{count} photos of {shape[1]}×{shape[0]}")
            images = Path(scratch) / f"{shape[0]}-{count}"
            for number, photo in enumerate(photos):
                write_jpeg(images / f"{number}.jpg", stretch(photo, shape))
            for number in range(len(photos), count):
                (images / f"{number}.jpg").hardlink_to(images / f"{number % len(photos)}.jpg")
            with labelling(browser, images, "shipped") as page:
                measure(page)


if __name__ == "__main__":
    main()
