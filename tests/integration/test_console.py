"""The console, in a real browser."""
import contextlib
import os
import re
import shutil
import urllib.parse

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select

from busy import LONG_PATH, LOOK_ALIKES, console_of
from calls import PlayedSandbox, call, idle_sandbox, rules_for
from harness import SCENARIOS, eventually, free_port, sandwatch, write
from neighbours import console_at
from wire import Script

MARKUP = "<img src=x onerror=document.title='owned'>"


@pytest.fixture
def browser(folder):
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ("headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking", "disable-component-update",
                 "disable-sync", "no-proxy-server", "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                 f"user-data-dir={folder}/browser", "window-size=1400,1000", *["no-sandbox"] * (os.geteuid() == 0)):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        yield driver


def text_of(browser):
    return browser.execute_script("return document.body.innerText")


def showing(browser, *parts):
    try:
        eventually(lambda: all(part in text_of(browser) for part in parts), within=40)
    except AssertionError:
        pytest.fail(f"{[part for part in parts if part not in text_of(browser)]} not in: {text_of(browser)[:1500]}")


def at_rest(browser):
    eventually(lambda: browser.execute_script("return document.querySelector('main')?.ariaBusy") == "false", within=40)


def visit(browser, console, view, *parts):
    browser.get("about:blank")
    browser.get(f"{console.url}?token={console.token}#/{view}")
    showing(browser, *parts)
    at_rest(browser)


def follow(browser, text, *parts):
    """By the keyboard."""
    old = browser.find_element(By.CSS_SELECTOR, "main > *")
    browser.find_element(By.LINK_TEXT, text).send_keys(Keys.ENTER)
    eventually(lambda: browser.find_element(By.CSS_SELECTOR, "main > *") != old)
    showing(browser, *parts)
    at_rest(browser)


@pytest.mark.tools
def test_from_an_alert_to_the_story_with_no_sql(start, folder, browser):
    port = free_port()
    daemon = start("--listen", f"127.0.0.1:{port}", "--profile", write(folder / "p.yaml", [{"profile": "p", "listens": []}]))
    daemon.run("job", (SCENARIOS / "bad-reverse-shell.sh").read_text() + "read -t 100")
    daemon.run("idle", "read -t 100")
    daemon.feed(Script(MARKUP).exec(MARKUP).open("/root/.ssh/id_" + MARKUP))
    daemon.await_end("job")
    daemon.await_end(MARKUP)

    browser.get(f"http://127.0.0.1:{port}/")
    browser.find_element(By.NAME, "token").send_keys(daemon.socket.with_suffix(".sock.token").read_text() + "\n")
    showing(browser, "Overview", "healthy", "idle", "reverse-shell")
    assert browser.find_elements(By.CSS_SELECTOR, "svg.events rect")
    browser.find_element(By.LINK_TEXT, "job").click()
    showing(browser, "Sandbox job", "kill: done", "bash (1) → sh", "127.0.0.1:4444", "Timeline", "/workspace/ready", "new listen")
    browser.refresh()
    showing(browser, "Sandbox job")

    browser.find_element(By.LINK_TEXT, "Search").click()
    showing(browser, "Search events")
    browser.find_element(By.NAME, "where").send_keys("secret_read\n")
    showing(browser, "1 event,", MARKUP)
    browser.find_element(By.LINK_TEXT, MARKUP).click()
    showing(browser, f"Sandbox {MARKUP}")
    for page, part in (("alerts", "sensitive-file-read"), ("sandboxes", "running"), ("sql?query=new-programs", "/usr/bin/dash"),
                       ("search?where=fd.nam%3D1", "did you mean")):
        browser.get(f"http://127.0.0.1:{port}/#/{page}")
        showing(browser, part)
        assert not browser.find_elements(By.TAG_NAME, "img")

    colour = "return getComputedStyle(document.body).backgroundColor"
    before = browser.execute_script(colour)
    browser.find_element(By.ID, "theme").click()
    assert browser.execute_script(colour) != before
    loaded = browser.execute_script("return performance.getEntriesByType('resource').map(entry => entry.name)")
    assert {urllib.parse.urlsplit(url).netloc for url in loaded} == {f"127.0.0.1:{port}"}


@pytest.mark.tools
def test_from_the_list_of_calls_to_one_calls_story(start, folder, browser):
    port = free_port()
    daemon = start("--listen", port, "--rules", rules_for(folder))
    idle_sandbox(daemon)
    call(daemon, "cat /etc/hosts", "--call", "good")
    call(daemon, "cat /etc/shadow; sleep 9", "--call", "bad", "--label", f"user={MARKUP}")
    eventually(lambda: daemon.query("SELECT 1 FROM processes WHERE call = 'bad' AND ppid = 0 AND ended_ns"))
    browser.get(f"http://127.0.0.1:{port}/?token={daemon.socket.with_suffix('.sock.token').read_text()}")
    browser.find_element(By.LINK_TEXT, "Calls").click()
    showing(browser, "2 calls", "released", "killed", MARKUP)
    browser.find_element(By.LINK_TEXT, "bad").click()
    showing(browser, "Call bad in box", "kill-call: done", "/etc/shadow")
    assert "cat /etc/hosts" not in browser.execute_script("return document.body.innerText") and not browser.find_elements(By.TAG_NAME, "img")


def check_signing_in(browser, busy, folder):
    sandwatch("export", "notebook", folder / "copy.db", "--db", busy.daemon.db)
    browser.get(f"{busy.url}#/alerts?rule=sensitive-file-read")
    browser.find_element(By.NAME, "token").send_keys("not-the-token\n")
    showing(browser, "That token is wrong")
    browser.find_element(By.NAME, "token").send_keys(busy.token + "\n")
    showing(browser, "501 alerts")
    with console_of(folder / "copy.db") as copy:
        visit(browser, copy, "", "no daemon is writing")
        follow(browser, "Sandboxes", "not in this record")
    browser.get(f"{busy.url}#/sandboxes")
    showing(browser, "2,002 sandboxes", "running")


def check_lists(browser, busy, folder):
    visit(browser, busy, "alerts?limit=900", "2,001 alerts", "would have been killed")
    follow(browser, "Older", "job1100\t")
    follow(browser, "Older", "job0\t")
    assert not browser.find_elements(By.LINK_TEXT, "Older")
    follow(browser, "Newer", "job1100\t")
    visit(browser, busy, "alerts", "2,001 alerts")
    follow(browser, "Group repeats", "2 causes")
    follow(browser, "1,500", "1,500 alerts")
    follow(browser, "Exception", "name: alert-", "/usr/bin/curl")
    browser.find_element(By.CSS_SELECTOR, "[data-command=copy]").click()
    assert "- rule:" in browser.execute_script("return String(getSelection())")
    for view, name, value, title in [("alerts", "priority", "Critical", "501 alerts"), ("alerts", "policy", "notebooks", "1 alert,"),
                                     ("alerts", "outcome", "alert:none", "1,500 alerts"), ("calls", "label", "user=3", "100 calls")]:
        visit(browser, busy, view, "newest first")
        Select(browser.find_element(By.NAME, name)).select_by_value(value)
        showing(browser, f"\n{title}")
    visit(browser, busy, "audit", "501 actions were held back", "notebooks")
    browser.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(folder)})
    browser.find_element(By.LINK_TEXT, "CSV").click()
    assert eventually(lambda: list(folder.glob("sandwatch-audit-*.csv")))[0].read_text().startswith("rule,policy")
    visit(browser, busy, "search?where=proc.env[HOME]%20exists", "needs more than history may hold")


def check_the_timeline(browser, busy, folder):
    visit(browser, busy, "alerts?policy=notebooks", "1 alert,")
    browser.find_element(By.CSS_SELECTOR, "a[title='Open the timeline here']").click()
    showing(browser, "Call call500", "Call call501", "Files (10,990)", "All 1,000 calls")
    assert "/etc/shadow" in browser.find_element(By.CSS_SELECTOR, "tr[aria-current]").text
    follow(browser, "Earlier", "Call call485")
    follow(browser, "Later", "Call call500")
    follow(browser, "Later", "Call call515")


def check_values(browser, busy, folder):
    visit(browser, busy, "sandbox?sandbox=odd", r"/tmp/\u0441\u043e\u0440", r"/tmp/c\u202eop", r"/tmp/c\xffop", r"/tmp/c\xfeop")
    assert len(browser.find_elements(By.CSS_SELECTOR, "[data-key=files] tbody tr")) == len(LOOK_ALIKES) + 1 and LONG_PATH not in text_of(browser)
    browser.find_element(By.CSS_SELECTOR, "details.long summary").send_keys(Keys.ENTER)
    showing(browser, LONG_PATH)
    visit(browser, busy, "sql?query=" + urllib.parse.quote("SELECT ?1 + ?2"), "Give a value")
    browser.find_element(By.NAME, "parameter").send_keys("9007199254740992")
    browser.find_element(By.NAME, "parameter2").send_keys("1\n")
    showing(browser, "9007199254740993")


def check_the_zone(browser, busy, folder):
    browser.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": "Pacific/Kiritimati"})
    visit(browser, busy, "calls?call=call0", "Times: Pacific/Kiritimati", "1 call,")
    local = browser.find_element(By.CSS_SELECTOR, "tbody td").text
    browser.find_element(By.NAME, "since").send_keys(local + "\n")
    eventually(lambda: "%2B14%3A00" in browser.current_url)
    showing(browser, "\n1 call,")
    browser.find_element(By.ID, "zone").click()
    (utc,), = busy.daemon.query("SELECT datetime(started_ns / 1000000000, 'unixepoch') FROM calls WHERE call = 'call0'")
    showing(browser, "Times: UTC", utc)
    assert utc != local


def check_a_narrow_window(browser, busy, folder):
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {"width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": False})
    for view in ("", "alerts", "alerts?group=cause", "sandboxes", "calls", "search", "audit", "sql?query=busiest",
                 "sandbox?sandbox=odd", "sandbox?call=call500"):
        visit(browser, busy, view)
        assert browser.execute_script("return [document.documentElement, ...document.querySelectorAll('section, .scroll')]"
                                      ".every(box => box.scrollWidth <= box.clientWidth)"), view
    browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def check_a_long_search(browser, busy, folder):
    """With no patience, the server answers after each run of events."""
    hurry = "const ask = fetch; window.fetch = (url, options) => ask(url.replace('patience=300ms', 'patience=0'), options)"
    visit(browser, busy, "")
    browser.execute_script(f"{hurry}; location.hash = '#/search?where=evt.num%3C0'")
    showing(browser, "Searched", "Loading")
    browser.execute_script("document.querySelector('[data-command=cancel]').click()")
    showing(browser, "was cancelled at", "Older")


def check_that_pages_are_live(browser, busy, folder):
    visit(browser, busy, "calls", "1,000 calls")
    browser.find_element(By.NAME, "where").send_keys("half typed")
    row = browser.find_element(By.LINK_TEXT, "call950")
    top = "return arguments[0].getBoundingClientRect().top"
    browser.execute_script("arguments[0].scrollIntoView()", row)
    before = browser.execute_script(top, row)
    busy.notebook.call("fresh", "/tmp/x")
    showing(browser, "1,001 calls", "fresh")
    assert abs(browser.execute_script(top, row) - before) < 1 and browser.find_element(By.NAME, "where").get_property("value") == "half typed"
    busy.daemon.stop()
    showing(browser, "not answering")
    busy.daemon.start()
    eventually(lambda: "not answering" not in text_of(browser), within=40)


@pytest.mark.tools
def test_working_an_incident_on_a_busy_host(browser, busy, folder):
    """One test, since the store and the browser take a while to start."""
    for check in (check_signing_in, check_lists, check_the_timeline, check_values, check_the_zone, check_a_narrow_window, check_a_long_search,
                  check_that_pages_are_live):
        check(browser, busy, folder)


def test_the_page_of_baselines_says_what_is_common_and_rare(start, browser):
    port = free_port()
    daemon = start("--listen", port)
    for name, script in (("one", "true"), ("two", "mkdir -p '/etc/<b>x'; : >'/etc/<b>x/y'")):
        assert daemon.run(name, script, annotations={"org.opencontainers.image.ref.name": "lab.test/tools:1"}).ended(within=60)
    eventually(lambda: daemon.query("SELECT sandboxes FROM baselines") == [(2,)])
    console = console_at(daemon, port)
    visit(browser, console, "baselines", "1 baseline", "learning")
    follow(browser, "lab.test/tools", "Rare", "/etc/<b>x", "1 of 2", "Common", "bash")
    visit(browser, console, "sandbox?sandbox=two", "Not judged for anomalies: the baseline lab.test/tools was still learning")


def test_a_calls_page_tells_of_the_call(start, folder, browser):
    port = free_port()
    daemon = start("--listen", port, "--audit=actions", "--rules", rules_for(folder))
    idle_sandbox(daemon)
    call(daemon, ["sh", "-c", "cat; echo $SERVICE_TOKEN"], "--hold-output", "--record-input", "--call", "leaky", "--label", "user=ann", input="typed in\n")
    call(daemon, "cat /etc/shadow", "--call", "thief")
    eventually(lambda: daemon.query("SELECT count(ended_ns) FROM calls") == [(2,)])
    visit(browser, console_at(daemon, port), "calls", "audit mode: nothing is stopped", "would have been stopped", "sensitive-file-read")
    Select(browser.find_element(By.NAME, "outcome")).select_by_visible_text("redacted")
    showing(browser, "1 call,")
    follow(browser, "leaky", "redacted", "Why: ", "and ran for", "user=ann", "sh -c 'cat; echo $SERVICE_TOKEN'", "typed in")
    assert "is running" not in text_of(browser)
    assert "call=leaky" in browser.find_element(By.LINK_TEXT, "Download the database").get_attribute("href")


def test_the_console_says_when_the_daemon_or_a_download_has_gone(start, browser):
    port = free_port()
    daemon = start("--listen", port)
    console = console_at(daemon, port)
    visit(browser, console, "sql?query=SELECT+1", "1 row\n")
    browser.execute_script("document.querySelector('a[download]').href = 'api/sql?format=csv&query=SELECT+absent'")
    browser.find_element(By.LINK_TEXT, "CSV").click()
    showing(browser, "The download failed: no such column")
    visit(browser, console, "", "healthy", "live")
    daemon.stop()
    showing(browser, "not answering")
    assert not {"healthy", "live", "running."} & set(text_of(browser).lower().split())


def type_into(browser, name, *keys):
    field = browser.find_element(By.NAME, name)
    field.clear()
    field.send_keys(*keys)
    return field


def test_times_and_conditions_as_they_are_typed(start, browser):
    port = free_port()
    daemon = start("--listen", port)
    daemon.feed(Script().open("/etc/shadow"))
    daemon.await_end("box")
    browser.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": "America/Sao_Paulo"})
    visit(browser, console_at(daemon, port), "alerts?since=1h", "1 alert,")
    assert re.search(r"since=\d{4}-\d\d-\d\d \d\d:\d\d:\d\d -03:00", urllib.parse.unquote_plus(browser.current_url))
    follow(browser, "Link to just these", "1 alert,")
    assert "until=" in browser.current_url
    for typed, sent in (("2026-01-31 09:30 Asia/Tokyo", "2026-01-31 09:30 +09:00"), ("Sat 2026-01-31 09:30", "2026-01-31 09:30 -03:00")):
        type_into(browser, "since", typed, Keys.ENTER)
        eventually(lambda: f"since={sent}" in urllib.parse.unquote_plus(browser.current_url))
        at_rest(browser)
    field = type_into(browser, "where", "evt.type = openat and proc.exep")
    showing(browser, "proc.exepath the executable")
    field.send_keys(Keys.TAB, "containz x", Keys.ENTER)
    showing(browser, "did you mean 'contains'?", "evt.type = openat and proc.exepath containz x\n" + " " * 39 + "^")


def test_the_audit_pages_host_row_opens_what_it_counts(start, folder, browser):
    port = free_port()
    daemon = start("--listen", port, "--audit", "--rules", write(folder / "r.yaml", [{"policy": "own", "match": {"annotations": {"a": "b"}}}]))
    for name, annotations in (("hosts", {}), ("owned", {"a": "b"})):
        assert daemon.run(name, "sleep 0.5; cat /etc/shadow", annotations=annotations).ended(within=60)
    eventually(lambda: daemon.query("SELECT count(*) FROM alerts WHERE action_status = 'audit'") == [(2,)])
    visit(browser, console_at(daemon, port), "audit", "2 actions were held back")
    browser.find_element(By.XPATH, "//tr[td[contains(., \"the host's\")]]//a").click()
    showing(browser, "1 alert,", "hosts")
    assert "owned" not in text_of(browser)


def test_the_reader_keeps_their_place(start, browser):
    port = free_port()
    daemon = start("--listen", port, "--audit")
    with contextlib.closing(PlayedSandbox(daemon, "box")) as box:
        for n in range(120):
            box.call(f"call{n}", "/etc/shadow", "/data", labels={"conversation": "c" * 40})
        eventually(lambda: daemon.query("SELECT count(*) FROM events WHERE type = 'procexit'") == [(120,)])
        console, first_row = console_at(daemon, port), "return document.querySelector('[data-key=timeline] tbody tr:not(.group)').dataset.key"
        visit(browser, console, "sandbox?sandbox=box", "Timeline")
        first = browser.execute_script(first_row)
        box.call("latest", "/newest")
        eventually(lambda: "/newest" in browser.find_element(By.CSS_SELECTOR, "[data-key=timeline]").get_attribute("textContent"), within=40)
        assert browser.execute_script(first_row) == first

        visit(browser, console, "calls", "121 calls")
        link = browser.find_element(By.LINK_TEXT, "call20")
        browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", link)
        place = browser.execute_script("return scrollY")
        link.click()
        showing(browser, "Call call20")
        browser.back()
        eventually(lambda: place > 1000 and browser.execute_script("return scrollY") == place)

        for width in (820, 1000, 1200):
            browser.set_window_size(width, 900)
            for view in ("alerts", "calls", "sandboxes", "search", "audit"):
                visit(browser, console, view)
                assert browser.execute_script("return [...document.querySelectorAll('section')].every((s) => s.scrollWidth <= s.clientWidth)"), (view, width)
