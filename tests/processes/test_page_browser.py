"""The page in headless Chromium, used as a person uses it."""

import os
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.processes import wait_for
from tests.support.site import ODD_CLASSES, ODD_MODEL, ODD_SENSOR, ODD_TOPIC, TOKEN, running_site

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = "--disable-background-networking --disable-component-update --disable-sync --no-first-run"

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=CHROMIUM, args=QUIET.split(), chromium_sandbox=os.geteuid() != 0
        )


def open_page(browser, site, **options):
    """A tab, and a list of its script errors, policy violations and requests to other places."""
    page, faults = browser.new_page(timezone_id="Asia/Kathmandu", **options), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
    page.on("request", lambda sent: sent.url.startswith((site.url, "data:")) or faults.append(sent))
    page.goto(site.url)
    return page, faults


def test_it_shows_a_learned_model_and_takes_all_three_kinds_of_label(tmp_path, broker, browser):
    with running_site(tmp_path, broker.port, top="") as site:
        office, gateway = site.office, site.gateway
        office.teach()
        for truth in ("empty", "occupied"):
            frames = [office.frame(truth) for _ in range(5)]
        page, faults = open_page(browser, site)
        expect(page.locator("#state")).to_have_text("occupied")
        expect(page.locator("#sensors tr")).to_have_text([re.compile(r"^(co2|light)\d.*OK$")] * 2)
        expect(page.locator("#influence .bar")).to_have_count(2)
        expect(page.locator("#versions")).to_contain_text("in use")
        expect(page.locator("#learning")).to_contain_text("40 labelled moments stored, 40 learned")
        expect(page.locator(".legend")).to_contain_text("occupied")

        offered = site.json("/api/uncertain")["frames"][0]["id"]
        assert offered not in gateway.labels("office")
        page.locator(".moment").first.get_by_role("button", name="empty").click()
        expect(page.locator(".moment").first).to_contain_text("Saved: 1 moment labelled empty")
        assert gateway.labels("office")[offered] == "empty"

        newest = office.frame("occupied")["id"]
        page.locator("#label-now").get_by_role("button", name="occupied").click()
        expect(page.locator("#now-outcome")).to_have_text("Saved: 1 moment labelled occupied.")
        assert gateway.labels("office")[newest] == "occupied"
        expect(page.locator("#quality .bar")).to_contain_text(["This model", "commonest", "last"])

        box = wait_for(page.locator(".chart svg").first.bounding_box)  # None while it is redrawn
        page.mouse.move(box["x"] + box["width"] - 1, box["y"] + 5)
        page.mouse.down()
        page.mouse.move(0, box["y"] + 5)
        page.mouse.up()
        page.select_option("#range-class", "empty")
        page.get_by_role("button", name="Save label").click()
        expect(page.locator("#range-outcome")).to_contain_text("Saved")
        assert gateway.labels("office")[frames[0]["id"]] == "empty"

        page.fill("#from", "2020-01-01T10:00")
        page.fill("#to", "2020-01-01T11:00")
        page.get_by_role("button", name="Save label").click()
        expect(page.locator("#range-outcome")).to_contain_text(re.compile("Not saved.*too old"))
        gateway.stop()
        expect(page.locator("#problems")).to_contain_text("does not answer")
        assert faults == []
        page.close()


def test_a_phone_signs_in_and_odd_names_stay_text(tmp_path, broker, browser):
    with running_site(tmp_path, broker.port, f'token = "{TOKEN}"') as site:
        phone = {"viewport": {"width": 340, "height": 700}, "has_touch": True}
        page, faults = open_page(browser, site, color_scheme="dark", **phone)
        page.fill("#token", "not the token")
        page.press("#token", "Enter")
        expect(page.locator("#sign-in-outcome")).to_have_text("That is not the token.")
        page.fill("#token", TOKEN)
        page.press("#token", "Enter")
        expect(page.locator("#state")).to_have_text("No answer yet")

        site.office.publish(ODD_TOPIC, "<img src=x onerror=alert(1)>")
        site.office.frame("empty")  # so the message before it has been handled
        page.select_option("#model", ODD_MODEL)
        expect(page.locator("#label-now button")).to_have_text(ODD_CLASSES)
        expect(page.locator("#sensors")).to_contain_text(ODD_SENSOR)
        expect(page.locator("#sensors")).to_contain_text("<img src=x onerror")
        expect(page.locator(".chart")).to_contain_text(ODD_SENSOR)
        page.locator("#label-now button").first.tap()
        expect(page.locator("#now-outcome")).to_contain_text("so '<b>on</b>' would teach nothing")
        site.office.publish(ODD_TOPIC, "1")
        page.locator("#label-now button").first.tap()
        expect(page.locator("#now-outcome")).to_have_text("Saved: 1 moment labelled <b>on</b>.")
        assert list(site.gateway.labels(ODD_MODEL).values()) == ODD_CLASSES[:1]
        assert page.locator("main :is(img, b, i)").count() == 0
        assert page.evaluate("() => document.documentElement.scrollWidth") == 340
        assert "jagen" not in page.content() + page.url

        page.get_by_role("button", name="Sign out").click()
        expect(page.locator("#sign-in")).to_be_visible()
        assert faults == []
        page.close()
