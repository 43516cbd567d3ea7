"""The report and the review page, in Chromium."""

import io
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from scipy import ndimage

from jshadow.data.sample import write_sample
from jshadow.formats.masks import read_mask

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def context(browser):
    """Its pages may raise no error, break no policy, and ask nothing of the network."""
    with browser.new_context(has_touch=True) as context:
        requests, errors = [], []
        context.set_default_timeout(20_000)
        context.on("request", lambda request: requests.append(request.url))
        context.on("weberror", lambda error: errors.append(error.error))
        context.on("console", lambda message: "Policy" in message.text and errors.append(message.text))
        yield context
    assert not errors
    assert all(url.startswith(("file:", "blob:", "http://127.0.0.1:")) for url in requests)


@pytest.fixture
def serve():
    servers = []

    def start(*arguments):
        for server in servers:
            server.kill()
            server.wait()
        command = [sys.executable, "-c", "from jshadow.cli import main; main()", "review", *map(str, arguments)]
        servers.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        return servers[-1].stdout.readline().strip()

    yield start
    servers[-1].kill()


def on_screen(page, x, y):
    """Where that pixel of a generated photo is."""
    box = page.locator("#photo-layer img").bounding_box()
    return box["x"] + (x + 0.5) * box["width"] / 256, box["y"] + (y + 0.5) * box["height"] / 192


def colour_at(page, x, y):
    left, top = on_screen(page, x, y)
    shot = page.screenshot(clip={"x": left, "y": top, "width": 1, "height": 1})
    return np.asarray(Image.open(io.BytesIO(shot)).convert("RGB"), int)[0, 0]


def middle_of(area):

    return np.unravel_index(ndimage.distance_transform_edt(np.pad(area, 1))[1:-1, 1:-1].argmax(), area.shape)[::-1]


def test_the_report_enlarges_searches_and_keeps_ticks_until_they_are_applied(context, run_cli, recovered):
    page, name = context.new_page(), recovered.most_changed()
    page.set_viewport_size({"width": 400, "height": 700})
    page.goto((recovered.out / "report.html").as_uri())
    assert sorted(page.locator("figure b").all_text_contents()) == sorted(recovered.names)
    expect(page.locator("code").first).to_contain_text("--method paper")
    for typed, count in (("影 \"'é' .PNG", 1), ("absent", 0)):
        page.get_by_role("searchbox").fill(typed)
        expect(page.locator("figure:visible")).to_have_count(count)
    expect(page.get_by_text("No photo matches")).to_be_visible()
    page.locator("summary").first.click()
    page.get_by_role("link", name=name).click()
    card = page.locator("figure", has=page.get_by_label(f"Enlarge {name}"))
    assert card.bounding_box()["y"] >= page.locator("nav").bounding_box()["height"]

    card.get_by_role("button").click()
    x, y = middle_of(recovered.mask(name) > recovered.given(name))
    tinted = colour_at(page, x, y)
    page.keyboard.press("o")
    plain = colour_at(page, x, y)
    assert tinted[2] > plain[2] + 60 and tinted[0] < plain[0]
    np.testing.assert_allclose(plain, np.asarray(Image.open(recovered.data / f"images/{name}.png"))[y, x], atol=15)
    page.keyboard.press("r")
    page.reload()
    expect(page.get_by_label(f"Reject the changes to {name}")).to_be_checked()
    expect(card).to_contain_text("To be rejected")
    with page.expect_download() as download:
        page.get_by_role("button", name="Save the rejected list (1)").click()
    download.value.save_as(rejected := recovered.data / "rejected.txt")

    assert run_cli(*recovered.command, "--reject", rejected).status == 0
    np.testing.assert_array_equal(recovered.mask(name), recovered.given(name))
    page.reload()
    expect(card).to_contain_text("Rejected: nothing was changed")
    assert "Added" not in card.inner_text() and "To be" not in card.inner_text()
    assert page.title() == "Label recovery: 4 photos"


def test_the_queue_by_keyboard_a_second_tab_and_a_killed_server(context, serve, recovered):
    page, other, name = context.new_page(), context.new_page(), recovered.most_changed()
    proposed, address = recovered.mask(name), serve(recovered.out)
    for tab in (page, other):
        tab.goto(address)
        expect(tab.locator("#accept")).to_be_enabled()
    first = page.locator("#name").text_content()
    for key in "raaa":  # Faster than the photos load.
        page.keyboard.press(key)
    expect(page.locator("#done")).to_have_text("4 of 4 reviewed")
    other.keyboard.press("n")
    expect(other.locator("#message")).to_contain_text("changed in another tab")
    expect(other.locator("#verdict")).to_have_text("rejected")
    np.testing.assert_array_equal(recovered.mask(first[:-4]), recovered.given(first[:-4]))

    address = serve(recovered.out)
    page.keyboard.press("n")
    expect(page.locator("#message")).to_contain_text("was not saved")
    page.goto(address)
    expect(page.locator("#done")).to_have_text("4 of 4 reviewed")
    page.keyboard.press("/")
    page.keyboard.insert_text(name)
    page.keyboard.press("Enter")
    page.keyboard.press("u")
    expect(page.locator("#done")).to_have_text("3 of 4 reviewed")
    np.testing.assert_array_equal(recovered.mask(name), proposed)

    page.keyboard.press("t")
    x, y = middle_of(proposed > recovered.given(name))
    page.touchscreen.tap(*on_screen(page, x, y))
    expect(page.locator("#verdict")).to_have_text("corrected")
    assert not recovered.mask(name)[y, x] and (recovered.mask(name) >= (proposed & recovered.given(name))).all()


def test_labelling_from_nothing_with_mouse_fingers_and_pen(context, serve, tmp_path):
    write_sample(tmp_path / "data", 1)
    truth, path = read_mask(tmp_path / "data/masks/scene000.png"), tmp_path / "out/masks/scene000.png"
    page = context.new_page()
    page.goto(serve("--images", tmp_path / "data/images", "--out", tmp_path / "out", "--model", "none"))
    x, y = middle_of(truth)

    def draw(*points):
        page.mouse.move(*on_screen(page, *points[0]))
        page.mouse.down()
        page.mouse.move(*on_screen(page, *points[-1]), steps=3)
        page.mouse.up()
        expect(page.locator("#ink polyline")).to_have_count(0)
        return read_mask(path)

    page.keyboard.press("s")
    grown = draw((x - 25, y), (x + 25, y))
    assert (grown & truth).sum() > 0.8 * (grown | truth).sum()
    page.mouse.move(*on_screen(page, x, y))
    page.mouse.wheel(0, -400)
    page.wait_for_function("() => viewer.scale > 6")
    for key in "db":
        page.keyboard.press(key)
    changed = np.argwhere(draw((x, y)) != grown)
    assert 0 < len(changed) < 10 and np.abs(changed - (y, x)).max() <= 1
    page.keyboard.press("Control+z")
    page.keyboard.press("u")
    expect(page.locator("#done")).to_have_text("0 of 1 reviewed")
    assert not path.exists()

    devtools = context.new_cdp_session(page)
    page.keyboard.press("s")
    left, top = on_screen(page, x, y)
    for kind, gap in (("touchStart", 20), ("touchMove", 40), ("touchEnd", None)):
        fingers = [{"x": left, "y": top + side * gap, "id": 1 + side} for side in (-1, 1)] if gap else []
        devtools.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    page.wait_for_function("() => viewer.scale > 12")
    for kind in ("mousePressed", "mouseReleased"):
        devtools.send(
            "Input.dispatchMouseEvent", {"type": kind, "x": left, "y": top, "button": "left", "pointerType": "pen"}
        )
    expect(page.locator("#verdict")).to_have_text("corrected")
    assert np.abs(np.argwhere(read_mask(path)) - (y, x)).max() <= 1  # The pinch drew nothing.
