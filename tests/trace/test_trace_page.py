"""The page, in headless Chromium. Starting one is slow, so these are steps of one test."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import trio
from trace_support import HOSTILE, eventful_trace, kernels

import aiocl

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")

MIDDLE_OF_BAR = """title => {
    const record = trace.records.find((record) => record.title === title);
    timeline.frame([record], 1);
    timeline.draw();
    return { x: timeline.x((record.bar.start + record.bar.end) / 2), y: record.bar.y };
}"""
COLOUR_AT = """({ x, y }) => {
    const pixel = timeline.canvas.getContext("2d").getImageData(x, y + 6, 1, 1).data;
    return "#" + [...pixel.slice(0, 3)].map((n) => n.toString(16).padStart(2, "0")).join("");
}"""
RECTANGLES_IN_A_FRAME = """() => {
    const pen = CanvasRenderingContext2D.prototype, original = pen.rect;
    let count = 0;
    pen.rect = function (...values) { count++; original.apply(this, values); };
    timeline.draw();
    return count;
}"""


async def long_trace():
    async with aiocl.open_context(trace=True) as ctx:
        bump, _, x = await kernels(ctx)
        queue = ctx.create_queue()
        for number in range(10_000):
            queue.enqueue_kernel(bump, (4,), args=[x], label=f"step-{number}.")
    return ctx.trace


async def advising_trace():
    """A needless wait, a possible hazard, and a user's text in every new place."""
    async with aiocl.open_context(trace=True) as ctx:
        bump, _, x = await kernels(ctx)
        y, one, two = (
            ctx.create_buffer(4, np.int32, label=HOSTILE),
            *(ctx.create_queue() for _ in "ab"),
        )
        first = one.enqueue_kernel(bump, (4,), args=[x], label=HOSTILE)
        two.enqueue_kernel(bump, (4,), args=[y], wait_for=[first], label="patient")
        async with ctx.scope(label=f"request {HOSTILE}") as scope:
            scope.create_queue().enqueue_fill(y, 0, label="intruder")
    return ctx.trace


def shown(page):
    return page.evaluate("timeline.to - timeline.from")


def shows_failures_and_findings(page):
    expect(page.locator("#totals")).to_have_text("4 commands on 2 queues2 failures1 finding")
    panel = page.locator("#panel")
    expect(panel).to_contain_text("past the end")
    expect(panel.locator("pre.finding")).to_contain_text("hazard: ")
    expect(panel).to_contain_text("Critical path")
    spot = page.evaluate(MIDDLE_OF_BAR, "overrun")
    assert page.evaluate(COLOUR_AT, spot) == page.evaluate("timeline.colors.failed")


def shows_details_on_a_click(page):
    page.locator("#timeline").click(position=page.evaluate(MIDDLE_OF_BAR, "racer"))
    expect(page.locator("#panel h2")).to_have_text("racer")
    expect(page.locator("#panel dl")).to_contain_text("trace_support.py:")
    page.locator("#timeline").click(position=page.evaluate(MIDDLE_OF_BAR, "overrun"))
    page.get_by_role("button", name="gate wait list").click()
    expect(page.locator("#panel")).to_contain_text("set by a callback")
    page.evaluate("select(trace.records.find((record) => record.title === 'victim'))")
    expect(page.get_by_role("button", name="overrun wait list (assumed)")).to_be_visible()


def keeps_labels_as_text(page):
    page.locator("#search").fill("ONERROR command")
    expect(page.locator("#panel h3")).to_have_text("1 found")
    page.locator("#search").press("Enter")
    assert page.locator("#panel h2").text_content() == HOSTILE
    page.locator("#timeline").hover(position=page.evaluate(MIDDLE_OF_BAR, HOSTILE))
    expect(page.locator("#tip")).to_contain_text("<img src=x")
    assert page.locator("img").count() == 0


def zooms_and_pans(page):
    page.get_by_role("button", name="All", exact=True).click()
    whole = shown(page)
    page.get_by_role("button", name="Zoom in").click()
    assert shown(page) == pytest.approx(whole / 2)
    page.keyboard.press("0")
    page.mouse.move(500, 300)
    page.locator("#timeline").dispatch_event("wheel", {"deltaY": -600, "clientX": 500})
    assert shown(page) < whole / 4
    before = page.evaluate("timeline.from")
    page.mouse.down()
    page.mouse.move(400, 300, steps=2)
    page.mouse.up()
    assert page.evaluate("timeline.from") > before


def opens_on_the_commands(page):
    bars = "trace.records.filter((record) => record.kind === '%s').map((record) => record.bar)"
    start, end = page.evaluate("[timeline.from, timeline.to]")
    (build,) = page.evaluate(f"{bars % 'build'}.map((bar) => bar.start)")
    times = page.evaluate(f"{bars % 'command'}.flatMap((bar) => [bar.start, bar.end])")
    assert build < start <= min(times) <= max(times) <= end


def advises(page):
    def section(heading):
        return page.locator("section", has=page.get_by_role("heading", name=heading))

    expect(page.locator("#totals")).to_contain_text("1 possible hazard1 needless wait")
    expect(section("Possible hazards")).to_contain_text("possible hazard: `intruder`")
    expect(section("Overlap")).to_contain_text("overlapped")
    expect(section("Running time by kernel")).to_contain_text("bump \N{MULTIPLICATION SIGN} 2")
    expect(section("Running time by label")).to_contain_text("patient")
    expect(section("Running time by scope")).to_contain_text("request </script><img")
    expect(section("Needless waits")).to_contain_text("waits for </script><img")
    section("Needless waits").get_by_role("button", name="patient").click()
    expect(section("Comes after")).to_contain_text("needless, saves")
    expect(section("Writes")).to_contain_text("end bytes 0 to 15")
    section("Possible hazards with").get_by_role("button", name="intruder").click()
    expect(page.locator("#panel dl")).to_contain_text("Scoperequest </script><img")
    for words, count in (("request fill", 1), ("needless", 1), ("possible hazard", 2)):
        page.locator("#search").fill(words)
        expect(page.locator("#panel h3")).to_have_text(f"{count} found")
    assert page.locator("img").count() == 0


def stays_usable_when_long(page):
    expect(page.locator("#totals")).to_have_text("10,000 commands on 1 queue")
    page.get_by_role("button", name="Commands").click()
    assert 0 < page.evaluate(RECTANGLES_IN_A_FRAME) < 2 * page.viewport_size["width"]
    page.locator("#search").fill("step")
    expect(page.locator("#panel h3")).to_have_text("10,000 found")
    assert page.locator("body *").count() < 500
    page.locator("#search").fill("step-7777.")
    page.locator("#search").press("Enter")
    expect(page.locator("#panel")).to_contain_text("step-7776.")
    assert page.evaluate("timeline.from <= choice.selected.bar.start")
    assert shown(page) < page.evaluate("trace.span") / 10


def test_the_page(tmp_path):
    eventful = trio.run(eventful_trace, HOSTILE)
    eventful.save(tmp_path / "eventful.html")
    trio.run(advising_trace).save(tmp_path / "advising.html")
    aiocl.Trace.load(Path(__file__).with_name("format_1.json")).save(tmp_path / "old.html")
    trio.run(long_trace).save(tmp_path / "long.html")
    with aiocl.open_context(trace=tmp_path / "empty.html"):
        pass
    problems, requests = [], []
    expect.set_options(timeout=30_000)
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=CHROMIUM).new_page()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: message.type == "error" and problems.append(message))
        page.on("request", lambda request: requests.append(request.url))

        page.goto((tmp_path / "eventful.html").as_uri())
        shows_failures_and_findings(page)
        shows_details_on_a_click(page)
        keeps_labels_as_text(page)
        zooms_and_pans(page)
        page.goto((tmp_path / "advising.html").as_uri())
        opens_on_the_commands(page)
        advises(page)
        page.goto((tmp_path / "old.html").as_uri())
        shows_failures_and_findings(page)
        page.goto((tmp_path / "long.html").as_uri())
        stays_usable_when_long(page)
        page.goto((tmp_path / "empty.html").as_uri())
        expect(page.locator("#totals")).to_have_text("0 commands on 0 queues")
        assert len(requests) == 5  # the pages themselves

        page.goto("about:blank")
        page.set_content(f"<p>A notebook</p>{eventful._repr_html_()}")
        expect(page.frame_locator("iframe").locator("#totals")).to_contain_text("4 commands")
    assert problems == []
