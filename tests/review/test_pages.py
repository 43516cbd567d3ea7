"""The report and the review page, in Chromium. The server can be slowed, so that the person is quicker than it."""

import io
import json
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack

import flask
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from werkzeug.serving import make_server

from jshadow.data.sample import generate_scene
from jshadow.review.opening import open_session
from jshadow.review.server import create_app
from tests.stubs import ADDED, SHAPE, Project, given_mask, pixels

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")]
LINE = (70, 70), (110, 70)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser):
    """It may raise no error, break no policy, and ask nothing of the network."""
    with browser.new_context(has_touch=True) as context:
        requests, errors = [], []
        context.set_default_timeout(20_000)
        expect.set_options(20_000)
        context.on("request", lambda request: requests.append(request.url))
        context.on("weberror", lambda error: errors.append(error.error))
        context.on("console", lambda message: "Policy" in message.text and errors.append(message.text))
        yield context.new_page()
    assert not errors
    assert all(url.startswith(("file:", "blob:", "http://127.0.0.1:")) for url in requests)


class Server:
    """While `saves` or `photos` is cleared, such requests wait. With `is_full`, saves fail."""

    def __init__(self, page):
        self.page, self.stack, self.is_full = page, ExitStack(), False
        self.saves, self.photos = threading.Event(), threading.Event()
        self.release()

    def release(self):
        self.saves.set()
        self.photos.set()

    def start(self, *arguments):
        app = create_app(self.stack.enter_context(open_session(*arguments)), "secret")

        @app.before_request
        def wait():
            is_save = flask.request.method == "POST"
            if is_save or flask.request.path.endswith(".jpg"):
                (self.saves if is_save else self.photos).wait()
            if is_save and self.is_full:
                self.is_full = False
                raise OSError("No space left on device")

        server = make_server("127.0.0.1", 0, app, threaded=True)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        self.stack.callback(server.shutdown)
        self.page.goto(f"http://127.0.0.1:{server.port}/secret/")


@pytest.fixture
def server(page):
    with (server := Server(page)).stack:
        yield server
        server.release()


@pytest.fixture
def labelling(server, tmp_path, monkeypatch):
    project = Project(tmp_path, monkeypatch)
    server.start(project.out, project.data / "images", "none")
    ready(server.page, "a")
    return project


def ready(page, name):
    expect(page.locator("#name")).to_have_text(f"{name}.png")
    expect(page.locator("#reject")).to_be_enabled()


def saved(page):
    expect(page.locator("#saving")).to_have_text("Saved")


def on_screen(page, x, y):
    box = page.locator("#photo-layer").bounding_box()
    return box["x"] + (x + 0.5) * box["width"] / SHAPE[1], box["y"] + (y + 0.5) * box["height"] / SHAPE[0]


def draw(page, *points):
    page.mouse.move(*on_screen(page, *points[0]))
    page.mouse.down()
    page.mouse.move(*on_screen(page, *points[-1]), steps=3)
    page.mouse.up()


def colour_at(page, x, y):
    left, top = on_screen(page, x, y)
    shot = page.screenshot(clip={"x": left, "y": top, "width": 1, "height": 1})
    return np.asarray(Image.open(io.BytesIO(shot)).convert("RGB"), int)[0, 0]


def test_the_report_enlarges_searches_and_keeps_ticks_until_they_are_applied(page, awkward):
    name = awkward.names[0]
    page.set_viewport_size({"width": 400, "height": 700})
    page.goto((awkward.out / "report.html").as_uri())
    assert sorted(page.locator("figure b").all_text_contents()) == sorted(awkward.names)
    expect(page.locator("code").first).to_have_text("jshadow recover <data>")
    for typed, count in (("影 \"'é' .PNG", 1), ("absent", 0)):
        page.get_by_role("searchbox").fill(typed)
        expect(page.locator("figure:visible")).to_have_count(count)
    expect(page.get_by_text("No photo matches")).to_be_visible()
    page.locator("summary").first.click()
    page.get_by_role("link", name=name).click()
    card = page.locator("figure", has=page.get_by_label(f"Enlarge {name}"))
    assert card.bounding_box()["y"] >= page.locator("nav").bounding_box()["height"]

    card.get_by_role("button").click()
    expect(page.locator("#mask-layer img")).to_be_visible()
    tinted = colour_at(page, 20, 88)
    page.keyboard.press("o")
    plain = colour_at(page, 20, 88)
    assert tinted[2] > plain[2] + 40 and tinted[0] < plain[0]
    page.keyboard.press("r")
    page.reload()
    expect(card).to_contain_text("To be rejected")

    with awkward.review() as reviewer:  # The page does not know of this.
        reviewer.act(awkward.names[1], "reject")
    with page.expect_download() as download:
        page.get_by_role("button", name="Save the rejected list (1)").click()
    download.value.save_as(rejected := awkward.folder / "rejected.txt")
    assert set(awkward.recover(reject=rejected)["rejected"]) == set(awkward.names[:2])
    page.reload()
    expect(card).to_contain_text("Rejected: nothing was changed")
    assert page.title() == "Label recovery: 4 photos" and "To be" not in card.inner_text()

    card.get_by_role("checkbox").uncheck()
    with page.expect_download() as download:
        page.get_by_role("button", name="Save the rejected list (1)").click()
    assert awkward.recover(reject=download.value.path())["rejected"] == [awkward.names[1]]


def test_strokes_and_verdicts_that_outrun_the_server_each_reach_their_own_photo(page, server, labelling):
    server.saves.clear()
    page.keyboard.press("b")
    for number, name in enumerate("abc"):
        ready(page, name)
        draw(page, (70, 20 * number + 20), (110, 20 * number + 20))
        page.keyboard.press("a")
    expect(page.locator("#saving")).to_have_text("Saving…")
    assert not page.evaluate("dispatchEvent(new Event('beforeunload', {cancelable: true}))")
    server.release()
    saved(page)
    expect(page.locator("#done")).to_have_text("3 of 4 done: 3 drawn")
    assert [np.argwhere(labelling.mask(name))[:, 0].mean().round() for name in "abc"] == [20, 40, 60]
    assert page.evaluate("dispatchEvent(new Event('beforeunload', {cancelable: true}))")


def test_nothing_is_taken_for_a_photo_that_is_still_loading(page, server, labelling):
    server.photos.clear()
    page.get_by_role("option", name="d.png").click()
    page.mouse.move(*on_screen(page, *LINE[0]))
    page.mouse.down()
    page.keyboard.press("n")
    server.release()
    ready(page, "d")
    page.mouse.move(*on_screen(page, *LINE[1]))
    page.mouse.up()
    expect(page.get_by_role("alert")).to_contain_text("that stroke was not taken")
    expect(page.locator("#saving")).to_be_empty()
    assert not (labelling.out / "masks").exists()


def test_a_failed_stroke_stops_the_verdict_behind_it_and_its_error_stays(page, server, project):
    server.start(project.out)
    ready(page, "a")
    server.saves.clear()
    server.is_full = True
    page.keyboard.press("s")
    draw(page, *LINE)
    page.keyboard.press("a")
    ready(page, "b")
    server.release()
    expect(page.locator("#saving")).to_have_text("Not saved")
    page.keyboard.press("a")
    saved(page)
    expect(page.locator("#done")).to_have_text("1 of 4 done: 1 accepted")
    expect(page.get_by_role("alert")).to_contain_text("a.png: the stroke was not saved. No space left")
    page.keyboard.press("Escape")
    expect(page.get_by_role("alert")).to_be_hidden()


def test_a_double_click_judges_one_photo(page, server, project):
    server.start(project.out)
    ready(page, "a")
    page.locator("#accept").dblclick(delay=100)
    ready(page, "b")
    page.evaluate(
        "for (const key of 'rr') document.body.dispatchEvent(new KeyboardEvent('keydown', {key, bubbles: true}))"
    )
    ready(page, "c")
    saved(page)
    expect(page.locator("#done")).to_have_text("2 of 4 done: 1 accepted, 1 rejected")


def test_the_margin_labels_nothing_and_a_stroke_finishes_nothing(page, labelling):
    stage = page.locator("#stage").bounding_box()
    page.mouse.click(stage["x"] + 3, stage["y"] + 3)
    page.keyboard.press("a")
    expect(page.locator("#message")).to_contain_text("no mask to accept")
    expect(page.locator("#saving")).to_be_empty()
    truth = generate_scene(0, SHAPE)[1]
    y, x = np.median(np.argwhere(truth), axis=0)
    draw(page, (x - 12, y), (x + 12, y))
    expect(page.locator("#done")).to_have_text("0 of 4 done: 1 draft")
    assert (labelling.mask("a") & truth).sum() > 0.7 * (labelling.mask("a") | truth).sum()
    assert not {"Before", "After", "kept", "Reject"} & set(page.locator("body").inner_text().split())


def test_undo_and_redo_go_back_across_photos(page, server, project):
    server.start(project.out)
    ready(page, "a")
    page.keyboard.press("t")
    page.touchscreen.tap(*on_screen(page, 20, 88))
    page.keyboard.press("a")
    ready(page, "b")
    for button, verdict, mask in (("undo", "draft", False), ("undo", "", True), ("redo", "draft", False)):
        page.locator(f"#{button}").click()
        ready(page, "a")
        expect(page.locator("#verdict")).to_have_text(verdict)
        np.testing.assert_array_equal(project.mask("a"), given_mask(0) | (ADDED & mask))


def test_a_second_tab_cannot_judge_a_mask_that_it_does_not_show(page, server, project):
    server.start(project.out)
    (other := page.context.new_page()).goto(page.url)
    for tab in (other, page):
        ready(tab, "a")
    page.keyboard.press("n")
    saved(page)
    other.keyboard.press("a")
    expect(other.get_by_role("alert")).to_contain_text("changed in another tab")
    assert not project.mask("a").any()


def test_a_review_ends_with_what_to_do_next_even_if_a_photo_is_damaged(page, server, awkward):
    names = sorted(awkward.names)
    (awkward.data / f"images/{names[1]}.png").write_text("damaged")
    server.start(awkward.out)
    expect(page.locator("#order")).to_contain_text("largest share of pixels changed")
    expect(page.locator("#queue [role=option]").first).to_contain_text(f"{ADDED.mean():.1%}")
    for name, key in zip(names, "araa", strict=True):
        ready(page, name)
        page.keyboard.press(key)
    expect(page.get_by_role("dialog")).to_contain_text("Every photo is done")
    for words in ("Changed 3 of 4 masks", str(awkward.out / "masks"), f"jshadow train {awkward.out}", "<data>"):
        expect(page.get_by_role("dialog")).to_contain_text(words)
    assert awkward.summary()["rejected"] == [names[1]]


def test_two_fingers_zoom_and_a_resting_palm_does_not_disturb_the_pen(page, labelling):
    devtools = page.context.new_cdp_session(page)
    left, top = on_screen(page, 64, 48)
    scale = page.evaluate("viewer.scale")

    def touch(kind, *offsets):
        fingers = [{"x": left, "y": top + offset, "id": number} for number, offset in enumerate(offsets)]
        devtools.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})

    def pen(kind, offset):
        place = {"x": left + offset, "y": top, "button": "left", "buttons": int(kind != "mouseReleased")}
        devtools.send("Input.dispatchMouseEvent", {"type": kind, "pointerType": "pen", **place})

    page.keyboard.press("b")
    touch("touchStart", -20, 20)
    touch("touchMove", -40, 40)
    touch("touchEnd")
    page.wait_for_function(f"() => viewer.scale > {1.9 * scale}")
    scale = page.evaluate("viewer.scale")
    touch("touchStart", 100)
    pen("mousePressed", 0)
    touch("touchMove", 130)
    pen("mouseMoved", 100)
    pen("mouseReleased", 100)
    touch("touchEnd")
    saved(page)
    marked = np.argwhere(labelling.mask("a"))
    assert page.evaluate("viewer.scale") == scale and np.ptp(marked[:, 1]) > 5 and abs(marked[:, 0] - 48).max() <= 1


@pytest.mark.parametrize("size", [(700, 400), (400, 700)])
def test_a_small_screen_shows_the_messages_and_buttons_for_a_finger(page, server, project, size):
    page.set_viewport_size({"width": size[0], "height": size[1]})
    server.start(project.out)
    ready(page, "a")
    server.is_full = True
    page.keyboard.press("a")
    for part in ("#errors", "#message", "#saving", "#stage"):
        expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
    for button in page.locator("main button").all():
        expect(button).to_be_in_viewport(ratio=0.99)
        assert min(button.bounding_box()[side] for side in ("width", "height")) >= 44
    assert page.locator("#stage").bounding_box()["height"] > 200


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_however_the_command_ends_its_export_is_never_stale(page, project, ending):
    project.recover(coco=True)
    # As in a terminal: a shell's background jobs ignore Ctrl-C.
    start = "import signal as s; s.signal(s.SIGINT, s.default_int_handler); from jshadow.cli import main; main()"
    command = [sys.executable, "-c", start, "review", project.out]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            page.goto(process.stdout.readline())
            ready(page, "a")
            page.keyboard.press("n")
            saved(page)
        finally:
            process.send_signal(ending)
    assert not pixels(project.path("a")).any()
    if ending == signal.SIGKILL:
        assert not (project.out / "annotations.json").exists()
        page.locator("#undo").click()
        expect(page.get_by_role("alert")).to_contain_text("The server has stopped")
    else:
        assert len(json.loads((project.out / "annotations.json").read_text())["annotations"]) == 3
        assert project.summary()["corrected"] == ["a"]
