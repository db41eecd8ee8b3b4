"""The console, in a real browser, and its API."""
import json
import os
import shutil
import subprocess
import urllib.parse

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

from calls import call, idle_sandbox, rules_for
from harness import BINARY, SCENARIOS, eventually, fetch, free_port, write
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


def showing(browser, *parts):
    return eventually(lambda: all(part in browser.execute_script("return document.body.innerText") for part in parts))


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
    showing(browser, "1 events", MARKUP)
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


def test_the_api_of_a_file(history):
    with subprocess.Popen([BINARY, "console", "--db", history, "--listen", "0"], stdout=subprocess.PIPE, text=True) as console:
        try:
            url, token = console.stdout.readline().strip().split("?token=")

            def api(route, **parameters):
                status, body = fetch(f"{url}api/{route}?{urllib.parse.urlencode(parameters)}", token)
                return status, json.loads(body)

            assert url.startswith("http://127.0.0.1:")
            assert [fetch(url + path)[0] for path in ("", "main.js", "api/alerts", "metrics", "healthz")] == [401, 401, 401, 200, 200]
            assert fetch(url + "api/alerts", token + "x")[0] == 401 and fetch(url + "api/alerts", token, "DELETE")[0] == 405
            assert api("overview")[1]["sandboxes"] == len(api("sandboxes")[1]["rows"]) == 23
            assert [row["rule"] for row in api("alerts", sandbox="bad-fork")[1]["rows"]] == ["fork-storm"]
            assert (api("report", sandbox="none")[0], api("events", since="then")[0], api("sql", query="DELETE FROM gap")[0]) == (404, 400, 400)
            assert api("sql", query="SELECT * FROM events")[1]["truncated"]
            status, body = api("sql", query="WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n")
            assert status == 400 and "cut off" in body["error"]
        finally:
            console.terminate()
    assert console.returncode == 0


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
    showing(browser, "2 calls", "clean", "stopped", MARKUP)
    browser.find_element(By.LINK_TEXT, "bad").click()
    showing(browser, "Call bad in box", "kill-call: done", "/etc/shadow")
    assert "cat /etc/hosts" not in browser.execute_script("return document.body.innerText") and not browser.find_elements(By.TAG_NAME, "img")
