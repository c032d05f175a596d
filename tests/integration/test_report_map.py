"""The report's map in a real browser. The tests skip if there is no Chromium on PATH."""

import base64
import sys

import numpy as np
import pytest

from tapatlas.core.legend import BLUE, VERMILION, Category
from tapatlas.core.reports.combination import combine_reports
from tapatlas.core.reports.document import Report, Section, Sparkline
from tapatlas.core.reports.maps import render_point_map
from tapatlas.tests.support.browser import Browser, find_chromium
from tapatlas.tests.support.cartography import add_stray, make_network

pytestmark = pytest.mark.skipif(
    sys.platform == "win32" or not find_chromium(), reason="requires Chromium and sh"
)

MARKUP_NAME = "</script><img src=x onerror=\"document.title='changed'\"> 湘湖"
LEGEND = [Category(1, "Homes (279)", BLUE), Category(2, "<i>Jobs</i> (1)", VERMILION)]
PANEL = ".map-panel"
JOBS_MARKER = f"{PANEL} circle[fill='{VERMILION}']"


def write_report(path, points):
    profile = Sparkline("", "", BLUE, np.array([0, 10, np.nan, 5, 0] * 4), np.array([5, 0, 0, 0, 0] * 4))
    points = points.assign(profile=[profile] * len(points))
    point_map = render_point_map(points, LEGEND, "Simulated.", "Riders", "Entries and exits")
    path.write_text(
        Report("Stops", ["Finding."], [Section("Map", [point_map])]).render_html(), encoding="utf-8"
    )
    return path


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("chromium"))
    yield browser
    browser.close()


@pytest.fixture(scope="module")
def report_path(tmp_path_factory):
    points = add_stray(make_network()).assign(value=1, note="")
    points.loc[100, ["name", "value", "size", "note"]] = [MARKUP_NAME, 2, 12_345, "<b>A note</b>"]
    points.loc[5, "name"] = "King's Cross Pâtisserie"
    return write_report(tmp_path_factory.mktemp("report") / "report.html", points)


@pytest.fixture
def page(browser, report_path):
    browser.open_file(report_path)
    yield browser
    assert not browser.get_events("Runtime.exceptionThrown")
    assert not browser.get_events("Log.entryAdded")  # includes violations of the content security policy
    requests = browser.get_events("Network.requestWillBeSent")
    assert {request["request"]["url"].partition(":")[0] for request in requests} <= {"file", "data"}


def get_tooltip(page):
    return page.evaluate("[...document.querySelector('.map-tooltip').children].map(part => part.textContent)")


def is_visible(page, selector):
    return page.evaluate(f"document.querySelector('{selector}').checkVisibility()")


def search(page, text):
    page.evaluate("document.querySelector('input').select()")
    page.send("Input.insertText", text=text)


def test_hover_shows_name_and_profile_as_text(page):
    page.send_mouse_event("mouseMoved", page.get_center(JOBS_MARKER))
    assert get_tooltip(page) == [
        MARKUP_NAME,
        "<i>Jobs</i>",
        "Riders: 12,345",
        "<b>A note</b>",
        "",
        "Entries and exits",
    ]
    heights = page.evaluate(
        "[...document.querySelector('.map-tooltip polyline').points].map(point => point.y)"
    )
    assert heights[:4] == [47, 2, 24.5, 47]
    assert page.evaluate("[document.title, document.images.length]") == ["Stops", 0]
    page.send_mouse_event("mouseMoved", (1, 1))
    assert get_tooltip(page) == []


def test_wheel_zooms_around_pointer_only_with_focus(page):
    position = page.get_center(JOBS_MARKER)
    page.send_mouse_event("mouseWheel", position, deltaX=0, deltaY=-100)
    assert not is_visible(page, "canvas")
    page.click(position)
    for _ in range(3):
        page.send_mouse_event("mouseWheel", position, deltaX=0, deltaY=-100)
    assert is_visible(page, "canvas")
    # A wheel event has whole pixels, and the zoom magnifies the remainder.
    assert page.get_center(".map-ring") == pytest.approx(position, abs=4)
    pixel = page.evaluate(
        "(() => { const canvas = document.querySelector('canvas'), box = canvas.getBoundingClientRect();"
        f"const [x, y] = {list(page.get_center('.map-ring'))};"
        "return [...canvas.getContext('2d').getImageData(x - box.x, y - box.y, 1, 1).data] })()"
    )
    assert f"#{bytes(pixel[:3]).hex()}" == VERMILION
    page.click(page.get_center("button[title='Reset the view']"))
    assert not is_visible(page, "canvas")


def test_drag_pans_map(page):
    position = page.get_center(JOBS_MARKER)
    page.click(position)
    center = np.array(page.get_center(PANEL))
    shift = (center - position) / 2
    page.click(tuple(center), tuple(center + shift))
    assert page.get_center(".map-ring") == pytest.approx(position + shift, abs=1.5)


@pytest.mark.parametrize(
    ("query", "expected"),
    [("kings cross pati", "King's Cross Pâtisserie"), ("湘湖", MARKUP_NAME), ("stop 279", "Stop 279")],
)
def test_search_centers_station(page, query, expected):
    search(page, query)
    page.press_key("Enter")
    assert get_tooltip(page)[0] == expected
    assert page.get_center(".map-ring") == pytest.approx(page.get_center(f"{PANEL} svg rect"), abs=1.5)


def test_search_ranks_exact_match_first_and_reports_no_match(page):
    search(page, "Stop 2")
    page.press_key("ArrowDown")
    assert page.evaluate("document.querySelector('[aria-selected=true]').textContent") == "Stop 20"
    page.click(page.get_center("[role=option]"))
    assert get_tooltip(page)[0] == "Stop 2"
    search(page, "nowhere")
    assert "No station" in page.evaluate("document.querySelector('.map-search').textContent")


def test_keyboard_selects_pans_and_zooms(page):
    for key in ("Tab", "Tab", "n", "n"):
        page.press_key(key)
    assert get_tooltip(page)[0] == "Stop 1"
    start = np.array(page.get_center(".map-ring"))
    page.press_key("ArrowLeft")
    panned = np.array(page.get_center(".map-ring"))
    assert panned - start == pytest.approx((80, 0), abs=1.5)
    page.press_key("+")
    center = np.array(page.get_center(f"{PANEL} svg rect"))
    assert page.get_center(".map-ring") == pytest.approx(center + 1.6 * (panned - center), abs=1.5)
    page.press_key("0")
    assert page.get_center(".map-ring") == pytest.approx(start, abs=1)
    page.press_key("Escape")
    assert get_tooltip(page) == []


def test_print_shows_static_map_without_controls(page):
    search(page, "Stop 7")
    page.press_key("Enter")
    page.send("Emulation.setEmulatedMedia", media="print")
    visibility = [
        is_visible(page, name) for name in (f"{PANEL} > svg", "canvas", "input", "button", ".map-tooltip")
    ]
    page.send("Emulation.setEmulatedMedia", media="")
    assert visibility == [True, False, False, False, False]
    assert base64.b64decode(page.send("Page.printToPDF")["data"]).startswith(b"%PDF")


def test_map_shows_without_script(browser, report_path):
    browser.send("Emulation.setScriptExecutionDisabled", value=True)
    browser.open_file(report_path)
    browser.send("Emulation.setScriptExecutionDisabled", value=False)
    assert browser.evaluate("document.querySelectorAll('input, button').length") == 0
    assert (
        browser.evaluate(f"document.querySelectorAll('{PANEL}:first-of-type svg svg circle').length") == 279
    )


def test_combined_report_with_windows_line_endings_is_explorable(page, report_path, tmp_path):
    path = tmp_path / "combined.html"
    path.write_text(
        combine_reports([report_path] * 2, "Both").render_html(), encoding="utf-8", newline="\r\n"
    )
    page.open_file(path)
    assert page.evaluate("document.querySelectorAll('input').length") == 2


def test_large_network_responds_quickly(page, tmp_path):
    path = write_report(tmp_path / "large.html", make_network(4000, 16_000).assign(value=1))
    page.open_file(path)
    page.send(
        "Performance.enable", timeDomain="threadTicks"
    )  # CPU time, which other processes do not inflate

    def get_task_seconds():
        metrics = page.send("Performance.getMetrics")["metrics"]
        return next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")

    actions = {
        "hover": lambda: page.send_mouse_event("mouseMoved", page.get_center(PANEL)),
        "zoom": lambda: page.click(page.get_center("button[title='Zoom in']")),
        "search": lambda: search(page, "Stop 19999"),
        "reveal": lambda: page.press_key("Enter"),
    }
    page.wait_for_frame()
    seconds = {}
    for name, action in actions.items():
        start = get_task_seconds()
        action()
        seconds[name] = get_task_seconds() - start
    page.send("Performance.disable")
    assert get_tooltip(page)[0] == "Stop 19999"
    assert max(seconds.values()) < 1, seconds
    assert path.stat().st_size < 5e6
