"""The dashboard, in Chromium."""

import re
import types
import uuid
from urllib.parse import urlsplit

import pytest

from support.browser import chromium, expect, watched_page
from support.machines import ask, booted, pixels
from support.raw_api import RawApi
from support.waiting import wait_until

pytestmark = pytest.mark.release_only
MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>"


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def origin(server):
    return server.cli("dashboard", "--no-token").stdout.strip().rstrip("/")


@pytest.fixture
def visitor(browser, origin):
    with watched_page(browser, origin) as opened:
        yield opened


@pytest.fixture
def page(server, visitor):
    visitor.goto(server.cli("dashboard").stdout.strip())
    expect(visitor.get_by_label("Project")).to_have_value("default")
    return visitor


def rows(page, table):
    return page.get_by_role("table", name=table).locator("tbody tr")


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).click()


def test_the_overview_follows_the_node_and_the_link_leaves_no_token(
    server, page, sync_client, small
):
    assert server.token not in page.url and page.context.cookies() == []
    sandboxes = page.get_by_label("Sandboxes", exact=True)
    expect(sandboxes.locator("strong")).to_have_text("0")
    job = uuid.uuid4().hex
    sync_client.run_many(small, 3, job=job)[0].pause()
    expect(sandboxes).to_have_text("Sandboxes31 paused")
    expect(rows(page, "Nodes")).to_contain_text(re.compile(r"ready\s*3 of "))
    expect(rows(page, "Jobs").first.locator("td")).to_contain_text([job, "2", "1", "0"])
    chart = page.get_by_label("Sandboxes over time")
    plot = chart.locator(".u-over")
    plot.hover(position={"x": plot.bounding_box()["width"] - 1, "y": 20})
    expect(chart.locator(".u-legend")).to_contain_text("all3paused1")

    follow(page, "Images")
    page.get_by_placeholder("Name").fill(f"{small}:latest")
    digest = sync_client.images.inspect(small).digest
    expect(rows(page, "Images").filter(has_text=digest[7:19]).first).to_be_visible()
    expect(page.get_by_label("Cached")).to_contain_text("limit")


def test_a_flagged_rollout_is_found_and_what_it_wrote_stays_text(page, sync_client, small):
    job = f"{uuid.uuid4().hex}{MARKUP}"
    _, sandbox = sync_client.run_many(small, 2, job=job, labels={"note": MARKUP})
    sandbox.run_shell(f"echo '{MARKUP}'; printf 'a\\033[2J\\377\\342\\200\\256b' >&2")
    sandbox.write_file("/repo/<img src=x onerror=alert(1)>/conftest.py", MARKUP)
    sandbox.grade("true", include=["/repo"])
    sandbox.annotate("reward", MARKUP)

    rows(page, "Jobs").filter(has_text=job).get_by_role("link", name="1 flagged").click()
    expect(rows(page, "Sandboxes")).to_have_count(1)
    expect(rows(page, "Sandboxes")).to_contain_text(f"note={MARKUP}grade flag × 1")
    follow(page, sandbox.id[:12])
    steps = page.locator(".step")
    expect(steps.first.locator("pre:not(.command)")).to_have_text(
        [MARKUP, "a\\u{1b}[2J\ufffd\\u{202e}b"]
    )
    expect(steps.last).to_contain_text("conftest.py was added, and left out")
    expect(page.locator(".facts")).to_contain_text(f'reward="{MARKUP}"')
    sandbox.exec(["sh", "-c", "exit 7"])
    expect(steps.last).to_contain_text("exit 7")

    follow(page, "Events")
    expect(rows(page, "Events")).to_contain_text("grade_flag/repo/<img src=x onerror=alert(1)>/")
    sandbox.pause()
    follow(page, "Changes")
    expect(page.get_by_role("heading", level=2)).to_contain_text("paused")
    assert sandbox.info().state == "paused"
    page.get_by_role("button", name="With a patch").click()
    expect(page.locator("pre")).to_contain_text(f"+{MARKUP}")
    expect(rows(page, "Changes").last).to_contain_text("/conftest.py")
    assert page.locator("body img, body script").count() == 0


@pytest.mark.through_api
def test_the_terminal_is_a_shell_that_ends_with_its_tab(page, origin, sync_client, small):
    sandbox = sync_client.run_container(small)
    page.goto(f"{origin}/#/sandboxes/{sandbox.id}/terminal")
    page.get_by_role("button", name="Open a shell").click()
    screen = page.locator(".xterm-rows")
    expect(screen).to_contain_text("#")
    page.locator(".xterm-helper-textarea").focus()
    page.keyboard.type("echo '<b>'$((6 * 7)) | tee /typed\n")
    expect(screen).to_contain_text("<b>42")
    wait_until(lambda: sandbox.exec(["cat", "/typed"]).stdout == "<b>42\n", "the file")
    follow(page, "Trajectory")
    wait_until(lambda: not any(each.running for each in sandbox.processes()), "the shell to end")
    typed = b"".join(step.content for step in sandbox.trajectory() if step.kind == "feed")
    assert b"tee /typed" in typed


def test_a_machines_screen_is_shown_and_takes_keys(server, page, origin, sync_client):
    machine = sync_client.run_fullvm(server.disk("grub"))
    booted(machine)
    page.goto(f"{origin}/#/sandboxes/{machine.id}/screen")
    page.get_by_role("button", name="Take control").click()
    canvas = page.locator(".live canvas")
    expect(canvas).to_have_attribute("width", "720")

    def shows_text():
        levels = pixels(canvas.screenshot()).convert("L").histogram()
        return levels[0] > 10 * sum(levels[100:]) > 0

    wait_until(shows_text, "GRUB's prompt to be drawn")
    canvas.click()
    start = machine.read_console().end
    for key in ("n", "o", "t", "e", "=", "v", "Enter"):
        page.keyboard.press(key, delay=20)
    machine.expect_console("\n\rgrub> ", after=start)
    assert ask(machine, "echo $note") == "v"
    machine.pause()
    expect(page.get_by_role("alert")).to_contain_text("The connection has ended")


def test_a_token_shows_only_what_it_may_see(server, visitor, origin, sync_client, small):
    project = uuid.uuid4().hex
    sync_client.access.set_project(project)
    sync_client.access.set_principal(f"{project}:viewer", rights=[])
    token = sync_client.access.issue_token(f"{project}:viewer")
    others = sync_client.run_container(small, job="not theirs")

    visitor.goto(origin)
    for secret, shown in (
        ("wrong", visitor.get_by_role("alert")),
        (token.secret, visitor.get_by_label("Project")),
    ):
        visitor.get_by_label("Token").fill(secret)
        visitor.get_by_role("button", name="Sign in").click()
        expect(shown).to_be_visible()
    expect(visitor.locator("main")).to_contain_text("only to an operator")
    expect(visitor.locator("main")).to_contain_text("No sandbox has a job")
    visitor.goto(f"{origin}/#/sandboxes/{others.id}")
    expect(visitor.get_by_role("alert")).to_contain_text("no sandbox")
    sync_client.access.revoke_token(token.id)
    expect(visitor.get_by_label("Token")).to_be_visible()


@pytest.mark.through_api
def test_nothing_that_a_sandbox_serves_is_at_its_origin(server, origin, sync_client, debian):
    sandbox = sync_client.run_container(debian)
    sandbox.write_file("/site/index.html", MARKUP)
    sandbox.spawn(["python3", "-m", "http.server", "8000", "-d", "/site"])
    url = urlsplit(sandbox.port_url(8000))
    assert url.netloc != urlsplit(origin).netloc
    api = RawApi(server)
    wait_until(lambda: api.call("GET", url.path, headers={}).body == MARKUP.encode(), "the page")
    assert api.call("GET", "/").status == 404

    door = RawApi(types.SimpleNamespace(url=origin, token=server.token))
    for path in (
        url.path,
        url.path.replace("proxy", "%70roxy"),
        "/v1/.." + url.path,
        "/" + url.path,
    ):
        assert door.call("GET", path).status in (400, 404), path
    file = f"/v1/sandboxes/{sandbox.id}/files?path=/site/index.html"
    assert door.call("GET", file, headers={}).status == 401
    assert door.call("GET", file).headers["Content-Type"] == "application/octet-stream"


def test_it_can_be_switched_off(make_server):
    server = make_server(dashboard={"enabled": False})
    assert "no dashboard" in server.cli("dashboard", check=False).stderr
    assert "the dashboard is at" not in server.log
