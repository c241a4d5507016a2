"""The page in headless Chromium, used as a person uses it, on a desktop and on a phone."""

import os
import re
import shutil
import signal
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.mosquitto import MOSQUITTO, Mosquitto
from edge_runtime.core.model_engine import ModelEngine
from edge_runtime.store.folder import StateFolder
from edge_runtime.store.frame_writer import FrameWriter
from tests.support.machine import SENSORS, machine
from tests.support.processes import wait_for
from tests.support.site import ODD_CLASSES, ODD_MODEL, ODD_SENSOR, ODD_TOPIC, TOKEN, running_site

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = "--disable-background-networking --disable-component-update --disable-sync --no-first-run"
SIZES = {
    "desktop": {"viewport": {"width": 1200, "height": 900}},
    "phone": {"viewport": {"width": 340, "height": 700}, "has_touch": True, "color_scheme": "dark"},
}
# 01:00 in Berlin, on a night when 02:00 to 03:00 comes twice.
NIGHT = datetime(2024, 10, 26, 23, tzinfo=UTC).timestamp()
MINUTES = 240
SIGNED_IN = {"Authorization": f"Bearer {TOKEN}".encode()}
MODELS = """
[models.room]
classes = ["empty", "occupied"]
places = ["desktop", "phone", "attic"]
trigger = ["light"]
label_window = "210m"
sensors.light = { topic = "{place}/light", field = "lux" }

[models.pump]
task = "watch"
warm_up = "400 frames"
trigger = ["humidity"]
""" + "".join(
    f'sensors.{name} = {{ topic = "pump", field = "{name}", stand_in = true }}\n'
    for name in SENSORS
)

pytestmark = pytest.mark.skipif(not (CHROMIUM and MOSQUITTO), reason="needs chromium and mosquitto")
expect.set_options(timeout=60_000)


def store_the_night(config):
    """A frame a minute at each place. The light is on in the second hour and in the fourth."""
    state = StateFolder(config.state_dir)
    state.prepare()
    (room,) = (model for model in config.models if model.name == "room")
    state.model_for(room).save_names()
    for place in room.places:
        engine = ModelEngine(place)
        writer = FrameWriter(state.model_for(room).at(place.place).frames(), 10**9)
        for minute in range(MINUTES):
            engine.sensors[0].take(minute % 7 + 400.0 * (minute // 60 % 2), 60 * minute, 0)
            engine.tick(60 * minute, NIGHT + 60 * minute)
            writer.append(engine.latest.stored)
        writer.close()


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=CHROMIUM, args=QUIET.split(), chromium_sandbox=os.geteuid() != 0
        )


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """With a token, and without a learner."""
    folder, token = tmp_path_factory.mktemp("site"), f'token = "{TOKEN}"'
    with (
        Mosquitto() as broker,
        running_site(folder, broker.port, token, models=MODELS, prepare=store_the_night) as site,
    ):
        site.broker = broker
        yield site


@pytest.fixture
def visit(browser):
    """Opens a browser on a site. None may have a script error, or ask anything of another site."""
    faults = []

    def open_page(site, size, token=TOKEN, **query):
        context = browser.new_context(timezone_id="Europe/Berlin", locale="en-GB", **SIZES[size])
        page = stack.enter_context(context).new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Content Security" in line.text and faults.append(line))
        page.on("request", lambda r: r.url.startswith((site.url, "data:")) or faults.append(r))
        page.goto(f"{site.url}?{urlencode(query)}")
        if token:
            page.fill("#token", token)
            page.press("#token", "Enter")
        return page

    with ExitStack() as stack:
        yield open_page
    assert faults == []


def the_night(place):
    return {"model": f"room/{place}", "from": NIGHT, "to": NIGHT + 60 * MINUTES}


def labelled_minutes(site, place):
    with site.gateway.folder("room").labels() as labels:
        rows = [row for row in labels.after(0) if row.frame.place == place]
    return {round((row.frame.time - NIGHT) / 60): row.target for row in rows}


def press(page, part, name):
    page.locator(part).get_by_role("button", name=name, exact=True).first.click()


def drag(page, first, last, down=0):
    """Across the night's timeline, with a finger if there is one, from a minute to a minute."""
    lane = page.locator(".u-over").nth(1)
    lane.evaluate("lane => lane.scrollIntoView({block: 'center'})")
    box = lane.bounding_box()
    minutes = [(first + (last - first) * step / 4, down * step / 4) for step in range(5)]
    points = [(box["x"] + box["width"] * at / MINUTES, box["y"] + 5 + dy) for at, dy in minutes]
    if page.viewport_size == SIZES["phone"]["viewport"]:
        touch = page.context.new_cdp_session(page)
        for at, (x, y) in enumerate([*points, points[-1]]):
            kind = "touchMove" if at else "touchStart"
            touch.send(
                "Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y}]}
            )
        touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    else:
        page.mouse.move(*points[0])
        page.mouse.down()
        page.mouse.move(*points[-1])
        page.mouse.up()


def teach(page, first, last, label):
    drag(page, first - 0.5, last + 0.5)
    press(page, "#label-range", label)


@contextmanager
def paused(process):
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


@pytest.mark.parametrize("size", SIZES)
def test_teaching_then_finding_and_undoing_a_wrong_label(site, visit, size):
    page = visit(site, size, **the_night(size))
    message = page.locator("#message")
    teach(page, 130, 159, "empty")  # the second time that it is 02:10
    expect(message).to_contain_text(re.compile("Saved: .*2:10:00.CET to 2:39:00.CET is “empty”"))
    teach(page, 70, 99, "occupied")
    expect(message).to_contain_text(re.compile("Saved: .*2:10:00.CEST"))
    right = dict.fromkeys(range(130, 160), "empty") | dict.fromkeys(range(70, 100), "occupied")
    assert labelled_minutes(site, size) == right

    teach(page, 40, 52, "occupied")
    expect(message).to_contain_text("13 moments")
    page.reload()
    wrong = page.locator("#labels .item", has_text="Contradicted")
    expect(wrong).to_contain_text(re.compile("1:40:00.*such readings are labelled “empty”"))
    expect(page.locator("#timeline .doubt")).to_have_count(1)
    wrong.get_by_role("button", name="Undo").click()
    expect(message).to_contain_text(re.compile("Removed “occupied” from .*1:40:00"))
    expect(page.locator("#labels .item")).to_have_count(2)
    assert labelled_minutes(site, size) == right

    teach(page, 150, 169, "occupied")
    expect(page.locator("#question")).to_contain_text("replaces 10 moments labelled “empty”")
    assert labelled_minutes(site, size) == right
    press(page, "#question", "Replace")
    expect(message).to_contain_text("20 moments")
    # The list has it too, and the page keeps nothing of its own about what was replaced.
    press(page, "#message" if size == "phone" else "#labels .item:has-text('20 moments')", "Undo")
    expect(message).to_contain_text("is labelled as it was before")
    assert labelled_minutes(site, size) == right

    rows = [row.bounding_box() for row in page.locator(".u-over").all()]
    assert len({(row["x"], row["width"]) for row in rows}) == 1  # so the axis is true for all
    chosen = page.locator("#chosen-words").text_content()
    if size == "phone":
        drag(page, 20, 24, down=-150)  # a scroll
    expect(page.locator("#chosen-words")).to_have_text(chosen)
    assert page.evaluate("() => document.documentElement.scrollWidth <= innerWidth")


def test_the_past_can_be_read_to_the_minute_and_says_what_is_too_old(site, visit):
    page = visit(site, "desktop", **the_night("attic"))
    teach(page, 1, 15, "empty")
    expect(page.locator("#message")).to_contain_text(re.compile("Not saved.*left from .*1:00:"))
    teach(page, 10, 50, "empty")
    expect(page.locator("#question")).to_contain_text("Part of this is too old")
    press(page, "#question", "Save")
    expect(page.locator("#message .warn")).to_contain_text("Saved in part")
    assert sorted(labelled_minutes(site, "attic"))[-21:] == list(range(30, 51))

    page.fill("#from", "2024-10-27T03:01")
    page.fill("#to", "2024-10-27T03:01:30")
    press(page, "#chosen", "Zoom to it")
    page.reload()
    expect(page.locator("#shown")).to_contain_text("3:00:56")
    page.locator(".u-over").last.click()
    expect(page.locator("#chosen-words")).to_have_text(re.compile("Chosen: .*3:01:00.CET$"))
    page.mouse.move(0, 0)
    expect(page.locator("#timeline .row").first).to_contain_text("3:01:00")
    expect(page.locator("#timeline .row").last).to_contain_text(f"light{400 + 181 % 7}")


def test_sensors_say_what_is_wrong_and_a_new_model_what_comes_next(site, visit):
    site.office.publish("office/air", {"SCD30": {"CO2_ppm": 500}})
    page = visit(site, "phone", model="office")
    expect(page.locator("#next-step")).to_contain_text("First, get readings")
    expect(page.locator("#sensors")).to_contain_text('Nearest fields: "SCD30.CO2_ppm"')
    site.office.frame("empty")
    site.office.next_prediction(lambda: site.office.publish("office/light", "ERR timeout"))
    first = page.locator("#sensors .sensor").first
    expect(first).to_contain_text(re.compile("^light.*Unreadable.*ERR timeout.*check the device"))
    expect(first).not_to_contain_text("map")
    page.locator("#label-now").get_by_role("button", name="empty").dblclick()
    expect(page.locator("#next-step h2")).to_have_text("Now teach it “occupied”")
    expect(page.locator("#message")).to_contain_text(re.compile(r"Saved: [\d:]+ is “empty”"))


def test_an_alarm_names_its_suspects_and_can_be_called_normal(site, visit):
    rows = machine(830)
    rows[800:] += [0, 0.8, -4, 0, 0, 0]
    for row in rows.tolist():
        site.office.publish("pump", dict(zip(SENSORS, row, strict=True)), qos=0)
    site.gateway.wait_for(lambda: len(site.office.messages["edge/pump/prediction"]) == len(rows))
    page = visit(site, "desktop")
    expect(page.locator(".tile")).to_have_count(6)
    page.locator(".tile").first.click()
    expect(page.locator("#state")).to_have_text("alarm")
    for part in ("#latest", "#alarms"):
        expect(page.locator(part)).to_contain_text("current is too low: expected")
    expect(page.locator("#estimates")).to_contain_text(re.compile("90% range.*edge/pump/value/"))
    expect(page.locator("#alarms")).to_contain_text(re.compile("Ongoing.*It read "))
    press(page, "#latest", "This is normal")
    expect(page.locator("#message")).to_contain_text("counts as normal")
    expect(page.locator("#alarms")).to_contain_text("Accepted as normal")
    (alarm,) = site.json("/api/status?model=pump", **SIGNED_IN)["alarms"]
    _, again = site.label({"id": alarm["id"], "label": "normal"}, "pump", **SIGNED_IN)
    assert (again["changed"], again["version"]) == (0, 2)
    assert site.gateway.status("pump")["suspects"] == []
    press(page, "#message", "Undo")
    expect(page.locator("#message")).to_contain_text("Undone")
    assert site.gateway.status("pump")["sensor_model_version"] == 3
    expect(page.locator("#alarms")).to_contain_text("This was normal")


def test_a_paused_gateway_or_broker_is_announced_in_sight(site, visit):
    pages = [visit(site, size, **the_night("attic")) for size in SIZES]

    def all_show(word):
        for page in pages:
            # Well before any socket would time out.
            expect(page.locator("#connection")).to_have_text(word, timeout=25_000)
            page.locator("footer").scroll_into_view_if_needed()
            if word != "Connected":
                expect(page.locator("#cut-off")).to_be_in_viewport()

    all_show("Connected")
    with paused(site.broker.process):
        with paused(site.gateway.process):
            all_show("No answer")
            press(pages[1], "#label-now", "empty")
            expect(pages[1].locator("#message")).to_contain_text("Not saved")
        all_show("No broker")
        assert site.request("/health").status == 503
    all_show("Connected")


def test_signing_out_empties_every_tab_and_odd_names_stay_text(site, visit):
    page = visit(site, "phone", "not the token", model="gone")
    expect(page.locator("#sign-in-outcome")).to_have_text("That is not the token.")
    page.fill("#token", TOKEN)
    page.press("#token", "Enter")
    expect(page.locator("#problems")).to_contain_text("no model or place named “gone”")
    expect(page.locator("#label-now")).to_be_hidden()

    site.office.publish(ODD_TOPIC, "<img src=x onerror=alert(1)>")
    page.get_by_role("link", name="See what it has").click()
    page.get_by_role("link", name=ODD_MODEL).click()
    expect(page.locator("#label-now button")).to_have_text(ODD_CLASSES)
    expect(page.locator("#sensors")).to_contain_text("<img src=x onerror")
    expect(page.locator("#timeline")).to_contain_text(ODD_SENSOR)
    site.office.publish(ODD_TOPIC, "1")
    expect(page.locator("#sensors .badge")).to_have_text("OK")
    page.locator("#label-now button").first.tap()
    expect(page.locator("#labels")).to_contain_text(ODD_CLASSES[0])
    assert page.locator(":is(main, #message) :is(img, b, i)").count() == 0
    assert "jagen" not in page.content() + page.url

    other = page.context.new_page()
    other.goto(site.url)
    press(other, "footer", "Sign out")
    for tab in (page, other):
        expect(tab.locator("#sign-in")).to_be_visible()
        assert not re.search("Küche|pump|Gateway ", tab.content())


def test_a_learned_model_asks_about_its_least_sure_moments(tmp_path, broker, visit):
    with running_site(tmp_path, broker.port, top="") as site:
        site.office.teach()
        labelled_until = site.office.frame("empty")["time"]
        wait_for(lambda: site.office.frame("occupied")["time"] > labelled_until + 1)
        page = visit(site, "desktop", None, model="office")
        expect(page.locator("#state")).to_have_text("occupied")
        expect(page.locator("#influence .bar")).to_have_count(2)
        expect(page.locator("#versions")).to_contain_text("in use")
        expect(page.locator("#timeline .mark", has_text="1")).to_be_visible()

        offered = int(page.locator("#uncertain .item").first.get_attribute("data-key"))
        press(page, row := f'#uncertain [data-key="{offered}"]', "occupied")
        expect(page.locator(row)).to_have_count(0)
        assert site.gateway.labels("office")[offered] == "occupied"
        expect(page.locator("#learning")).to_contain_text("41 labelled moments stored, 41 learned")
        press(page, "#labels", "Undo")
        expect(page.locator("#learning")).to_contain_text("40 labelled moments stored, 40 learned")
        expect(page.locator("#versions")).to_contain_text("Back to")

        site.gateway.stop()
        expect(page.locator("#cut-off")).to_contain_text("does not answer")
