"""Questions to a store of 10 million events."""
import contextlib
import json
import os
import shutil
import statistics
import subprocess
import time

import wire
from busy import console_of
from calls import PlayedSandbox
from harness import BINARY, TRACES, eventually, fetch, query, write
from measuring import BUILD, load, running, seconds_for, settle, show, spread
from screening import median_ms
from test_fleet import OpenSearch

# The same question as a condition, and in SQL.
QUESTIONS = [("fd.name = /etc/shadow", "path = '/etc/shadow'"), ("fd.name contains id_rsa", "instr(path, 'id_rsa')"),
             ("evt.type = connect and fd.sport = 4444", "type = 'connect' AND port = 4444"), ("proc.exepath = /usr/bin/nc", "exe = '/usr/bin/nc'")]
# What each page of the console asks for as it opens.
PAGES = {"overview": [("overview", {}), ("alerts", {"limit": 10})], "alerts": [("choices", {}), ("alerts", {}), ("alerts", {"count": 1})],
         "causes": [("causes", {})], "audit": [("audit", {})], "sandboxes": [("sandboxes", {}), ("sandboxes", {"count": 1})],
         "calls": [("calls", {}), ("calls", {"count": 1})], "search": [("events", {"patience": "500ms"})],
         "sandbox": [("report", {"sandbox": "@2500", "limit": 200}), ("events", {"sandbox": "@2500"})]}


def fill(folder):
    db, traces = folder / "large.db", []
    for name in ("ok-c-build", "ok-node", "ok-git"):
        script = wire.Script(started=False)
        script.packets = wire.read_trace(TRACES / f"runsc-2026-08/{name}.trace.gz")[:5200]
        traces.append(script.save(folder / name))
    subprocess.run([BINARY, "replay", "--db", db, *traces * 1650, *[TRACES / "runsc-2026-08/bad-secret-direct.trace.gz"] * 50],
                   check=True, stdout=subprocess.DEVNULL)
    (events, sandboxes), = query(db, "SELECT last_event, last_sandbox FROM store")
    size = db.stat().st_size / events
    show(f"bytes per event, {events:,} in {sandboxes:,} sandboxes", f"{size:.1f}", "45", size <= 45 and events >= 1e7)
    return db


def time_pages(db):
    with console_of(db) as console:
        def seconds(requests):
            began = time.monotonic()
            for route, parameters in requests:
                console.api(route, **parameters)
            return time.monotonic() - began

        slowest, page = max((statistics.median(seconds(requests) for _ in range(3)), page) for page, requests in PAGES.items())
    show("the slowest page of the console", f"{slowest * 1000:.0f} ms ({page})", "1000 ms", slowest < 1)


def measure_queries(folder):
    db = fill(folder)

    def seconds(*command):
        return seconds_for(BINARY, *command, "--db", db, stderr=subprocess.DEVNULL)

    for what, command, most in [("one sandbox's report", ["report", "@2500"], 100), ("the newest alerts", ["alerts"], 100),
                                ("who read a rare file", ["sql", "who-read", "/etc/shadow"], 2000),
                                ("who read a file that all read", ["sql", "who-read", "/job.sh"], 2000), ("a backtest", ["backtest"], 5000)]:
        assert len(subprocess.check_output([BINARY, *command, "--db", db], stderr=subprocess.DEVNULL).splitlines()) > 2
        times = [seconds(*command) * 1000 for _ in range(3)]
        show(what, f"{spread(times, '.0f')} ms", f"{most} ms", statistics.median(times) < most)
    for condition, sql in QUESTIONS:
        pairs = [(seconds("events", "--format=json", "--where", condition), seconds("sql", f"SELECT * FROM events WHERE {sql}")) for _ in range(3)]
        ratios, ours = [ours / plain for ours, plain in pairs], statistics.median(ours for ours, _ in pairs)
        show(condition, f"{spread(ratios)} times SQL; {ours:.2f} s", "2 times, 2 s", statistics.median(ratios) <= 2 and ours < 2)
    time_pages(db)


def measure_pages(folder):
    """The same store, with 100,000 calls in one more sandbox. KEEP_STORE names a file for a copy, to profile with."""
    db = fill(folder)
    with running(folder, "--audit", db=db) as daemon, contextlib.closing(PlayedSandbox(daemon, "talk")) as sandbox:
        for n in range(100000):
            sandbox.call(f"call{n}", "/etc/hosts" if n % 500 else "/etc/shadow", f"/workspace/{n}", labels={"user": str(n % 50)})
        eventually(lambda: daemon.query("SELECT 1 FROM calls WHERE call = 'call99999' AND ended_ns"))
        daemon.stop()
    (middle,), = query(db, "SELECT started_ns FROM calls WHERE call = 'call50000'")
    one = {"sandbox": "@5001", "call": "call50000"}
    if os.environ.get("KEEP_STORE"):
        shutil.copy(db, os.environ["KEEP_STORE"])
    pages = {"a call's page": [("report", {**one, "limit": 200}), ("events", one)],
             **{f"the list of {name}": [("choices", {}), (name, {})] for name in ("alerts", "sandboxes", "calls")},
             "the list of events": [("events", {})], "events, half way down": [("events", {"before": 5000000})],
             "calls, half way down": [("choices", {}), ("calls", {"before": middle})],
             "calls that were withheld": [("choices", {}), ("calls", {"outcome": "withheld"})],
             "calls with a label": [("choices", {}), ("calls", {"label": "user=7"})],
             "counting the calls, after the page shows": [("calls", {"count": 1})]}
    with console_of(db) as console:
        for page, requests in pages.items():
            spent = median_ms(lambda: [console.api(route, **parameters) for route, parameters in requests], 5)
            show(page, f"{spent:.0f} ms", "100 ms", spent < 100)


def measure_fleet(folder):
    """What a real OpenSearch spends on shipped history. Run only when asked for, after scripts/test has installed it."""
    server = OpenSearch(folder)
    output = {"type": "opensearch", "url": server.url, "ship": {"events": True}}

    def held():
        fetch(f"{server.url}/_refresh", method="POST")
        return json.loads(fetch(f"{server.url}/sandwatch-*/_stats/docs,store")[1])["_all"]["primaries"]

    try:
        server.start()
        with running(folder, "--config", write(folder / "c.yaml", {"outputs": [output]})) as daemon:
            settle(daemon, int(load(daemon.socket, BUILD, 4, 3).communicate()[0]))
            (events,), = daemon.query("SELECT count(*) FROM events")
            eventually(lambda: time.sleep(3) or held().get("docs", {}).get("count") == events, within=600)
            fetch(f"{server.url}/_flush", method="POST")
            print(f"{events:,} records take {held()['store']['size_in_bytes'] / events:.0f} bytes each in OpenSearch")
    finally:
        server.stop()
