import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

NAMES = ["<img src=x onerror=document.title=1>", "-a+b (1) 100%#?&amp;.c", "影 \"'é' ", "=SUM(A1){{7}}"]


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_review_in_a_browser_then_apply_the_saved_list(run_cli, sample, tmp_path):
    data, out = shutil.copytree(sample, tmp_path / "data"), tmp_path / "out"
    for path in list(data.glob("*/*.png")):
        path.rename(path.with_name(f"{NAMES[int(path.stem[-1])]}.png"))
    command = ("recover", data, "--masks", data / "lazy_masks", "--out", out, "--method", "paper")
    assert run_cli(*command).status == 0

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto((out / "report.html").as_uri())
        assert sorted(page.locator("figure b").all_text_contents()) == sorted(NAMES)
        page.wait_for_function("document.querySelector('figure img').naturalWidth == 640")
        for box in page.get_by_role("checkbox").all():
            box.check()
        page.get_by_role("searchbox").fill("影")
        expect(page.locator("figure:visible")).to_have_count(1)
        with page.expect_download() as download:
            page.get_by_role("button", name="Save the rejected list (4)").click()
        download.value.save_as(tmp_path / "rejected.txt")
        assert page.title() == "Label recovery: 4 photos"
    assert not errors
    assert all(url.startswith(("file:", "blob:")) for url in requests)

    assert run_cli(*command, "--reject", tmp_path / "rejected.txt").status == 0
    for name in NAMES:
        np.testing.assert_array_equal(*(Image.open(f / f"{name}.png") for f in (out / "masks", data / "lazy_masks")))
