"""No tenant, query or rule file hurts the rest. How long each takes is the benchmark's to say."""
import contextlib
import gzip
import itertools
import json
import os
import random
import shutil
import socketserver
import subprocess
import threading
import time

import pytest

import neighbours
from busy import console_of
from calls import PlayedSandbox, verdict
from harness import PROJECT, disk_full, eventually, free_port, json_lines, query, rows, rule, sandwatch, store_locked, write
from wire import Script


def test_a_match_that_runs_out_is_a_gap_for_that_sandbox_alone(start, folder):
    daemon = start("--rules", write(folder / "r.yaml", [neighbours.SLOW_RULE]))
    daemon.feed(neighbours.slow_commands(Script("slow")))
    daemon.feed(Script("plain").exec("/bin/sh", "sh", "-c", "curl x | sh"))
    daemon.await_end("slow")
    daemon.await_end("plain")
    daemon.alert("piped-download", "plain")
    assert (daemon.gaps("slow"), daemon.gaps("plain")) == ({"evicted"}, set())
    assert [alert["sandbox"]["id"] for alert in daemon.alerts("piped-download")] == ["plain"]


def test_a_match_that_runs_out_sets_no_mark_and_counts_for_nothing(folder):
    unspared = neighbours.SLOW_RULE["condition"].replace("and proc", "and proc.name = sh and not proc")
    rules = [rule("marks", unspared, mark={"name": "odd", "target": "descendants"}),
             rule("marked", "evt.type = openat and proc.marked[odd] = true"),
             {"rule": "follows", "desc": "-", "output": "-", "priority": "error", "sequence": {"within": "1m", "steps": [unspared, "evt.type = openat"]}}]
    traces = [neighbours.slow_commands(Script("slow", ["/bin/init"])), Script("plain", ["/bin/init"]).exec("/bin/sh", "sh", "-c", "true")]
    alerts = json_lines(sandwatch("replay", "--no-default-rules", "--rules", write(folder / "r.yaml", rules),
                                  *[trace.open("/a").save(folder / trace.container) for trace in traces]).stdout)
    assert sorted((alert["container_id"], alert["rule"]) for alert in alerts if alert["rule"] != "marks") == [("plain", "follows"), ("plain", "marked")]


def test_what_is_left_of_a_declared_call_keeps_its_process(start):
    daemon = start("--audit", "--max-size", "2MiB")
    with contextlib.closing(PlayedSandbox(daemon, "box")) as box:
        sandwatch("call", "begin", "box", "--call", "cell", "--socket", daemon.socket)
        box.script.clock = time.time_ns()
        for n in range(40000):
            box.script.open(f"/{n:060}", result=-2)
        box.send()
        eventually(lambda: daemon.query("SELECT 1 FROM events WHERE path = ?", f"/{39999:060}") and daemon.gaps("box"))
    daemon.stop()
    (left, known), = daemon.query("SELECT count(*), count(exe) FILTER (WHERE call = 'cell') FROM events WHERE type = 'openat'")
    assert 0 < left == known < 40000


def test_a_verdict_is_never_on_another_tenants_sandbox(start):
    daemon = start("--audit")
    name = {"io.kubernetes.cri.sandbox-namespace": "team-b", "io.kubernetes.cri.sandbox-name": "worker-0"}
    with contextlib.closing(PlayedSandbox(daemon, "db0123456789abcdef", name)):
        eventually(lambda: daemon.query("SELECT 1 FROM sandboxes WHERE pod = 'worker-0'"))
        asked = {"team-b/worker-0": True, "db0123456789": True, "worker-0": False, "db": False}
        assert {name: verdict(daemon, name, of="--sandbox")["verdict"] == "clean" for name in asked} == asked


def test_a_reload_of_the_most_policies_keeps_each_ones_own_lists(start, folder):
    rules = write(folder / "r.yaml", [])
    daemon = start("--audit", "--rules", rules)
    write(rules, neighbours.policies())
    daemon.reload()
    with contextlib.closing(PlayedSandbox(daemon, "box", {"io.kubernetes.cri.sandbox-namespace": "team-7"})) as box:
        eventually(lambda: daemon.query("SELECT policy FROM sandboxes") == [("p7",)])
        box.call("other", "/srv/8/key")
        box.call("own", "/srv/7/key")
        assert [bool(verdict(daemon, name)["alerts"]) for name in ("other", "own")] == [False, True]


@pytest.mark.parametrize("items, named", [(neighbours.long_list() + neighbours.policies(list_name="long"), "limit of 64 MiB"),
                                          (neighbours.regexes(), "limit of 4096 regular expressions")])
def test_rules_past_a_limit_are_refused_by_its_name(folder, items, named):
    refusal = sandwatch("rules", "check", write(folder / "r.yaml", json.dumps(items)), status=1).stderr
    assert named in refusal and "r.yaml" in refusal


def test_one_bad_call_among_thousands_of_its_id_decides(start):
    daemon = start("--audit")
    with contextlib.closing(PlayedSandbox(daemon, "box")) as box:
        for n in range(1500):
            box.call("trace", "/etc/shadow" if n == 700 else "/etc/hosts")
        eventually(lambda: daemon.query("SELECT count(ended_ns) FROM calls") == [(1500,)])
        daemon.replace_worker()
        assert [alert["rule"] for alert in verdict(daemon, "trace")["alerts"]] == ["sensitive-file-read"]
        assert [row["pid"] for row in rows("calls", "--db", daemon.db, "--where", "fd.name = /etc/shadow")] == [702]


def test_a_calls_evidence_includes_what_it_left_running(start):
    daemon = start("--audit")
    with contextlib.closing(PlayedSandbox(daemon, "box")) as box:
        box.call("first", "/early", leaves=9000)
        for n in range(300):
            box.call(f"c{n}", "/other", "/more")
        box.script.by(9000).open("/late").close("/late")
        box.call("last", "/other")
        eventually(lambda: daemon.query("SELECT 1 FROM events WHERE call = 'last' AND type = 'procexit'"))
    assert [row["call"] for row in rows("calls", "--db", daemon.db, "--where", "fd.name = /late")] == ["first"]
    report = json.loads(sandwatch("report", "--call", "first", "--db", daemon.db, "--format", "json").stdout)
    assert ({file["path"] for file in report["files"]}, [process["pid"] for process in report["processes"]]) == ({"/early", "/late"}, [2, 9000])


def test_a_query_cannot_take_the_monitors_memory(start):
    port = free_port()
    daemon = start("--listen", port)
    console = neighbours.console_at(daemon, port)
    status, body = console.get("sql", query=neighbours.DOUBLING_QUERY)
    assert status == 400 and "32MiB of memory" in body
    assert console.api("sql", query="select 1 + 1 as two")["rows"] == [{"two": 2}]


def test_a_sort_that_runs_out_of_disk_is_an_error(start, small_disk):
    port = free_port()
    daemon = start("--listen", port, db=small_disk / "store.db")
    with disk_full(daemon):
        status, body = neighbours.console_at(daemon, port).get("sql", query="""
            with recursive n(x) as (select 1 union all select x + 1 from n where x < 20000) select randomblob(1000) from n order by 1""")
    assert status >= 500 and "No space left" in body


def test_a_busy_conversation_loses_its_own_history(start):
    daemon, chance = start("--audit", "--max-size", "8MiB"), random.Random(1)
    for n in range(8):
        daemon.feed(Script(f"quiet{n}").open("/data"))
        daemon.await_end(f"quiet{n}")
    with contextlib.closing(PlayedSandbox(daemon, "busy")) as busy:
        for n in range(3500):
            busy.call(f"c{n}", "/data", labels={f"k{m}": chance.randbytes(100).hex() for m in range(12)})
        eventually(lambda: daemon.query("SELECT 1 FROM calls WHERE call = 'c3499' AND ended_ns"), within=60)
    assert daemon.query("SELECT count(*) FROM events JOIN sandboxes USING (sandbox) WHERE id LIKE 'quiet%' AND path = '/data'") == [(8,)]
    assert "retention" in daemon.gaps("busy") and not daemon.query("SELECT 1 FROM calls WHERE call = 'c1'")


def size_on_disk(db):
    return sum(path.stat().st_size for path in db.parent.glob(f"{db.name}*"))


@pytest.mark.parametrize("begun_by_a_release", [False, True])
def test_lowering_max_size_shrinks_the_file_and_removes_little_more(start, folder, begun_by_a_release):
    db = folder / "store.db"
    if begun_by_a_release:
        db.write_bytes(gzip.decompress((PROJECT / "tests/fixtures/format-2.db.gz").read_bytes()))
    daemon = start("--max-age", "0", db=db)
    for n in range(40):
        script = Script(f"s{n}")
        for m in range(2000):
            script.open(f"/{m}/" + "x" * 200)
        daemon.feed(script)
        daemon.await_end(f"s{n}")
    daemon.stop()
    size, events = db.stat().st_size, query(db, "SELECT count(*) FROM events")[0][0]
    daemon = start("--max-age", "0", "--max-size", size * 7 // 10, name="smaller", db=db)
    eventually(lambda: size_on_disk(db) <= size * 7 // 10, within=30)
    assert daemon.query("SELECT count(*) FROM events")[0][0] >= events / 2
    assert daemon.query("PRAGMA integrity_check") == [("ok",)]


@pytest.mark.parametrize("ending, disk", itertools.product(["stop", "crash"], ["full", "read-only"]))
def test_a_store_is_read_where_nothing_can_be_written(start, small_disk, ending, disk):
    daemon = start()
    daemon.feed(Script("job").open("/etc/shadow"))
    daemon.await_end("job")
    getattr(daemon, ending)()
    for path in daemon.db.parent.glob("*.db*"):
        if path.suffix in (".db", ".db-wal"):
            shutil.copy(path, small_disk)
    daemon.db = small_disk / daemon.db.name
    assert (small_disk / f"{daemon.db.name}-wal").exists() == (ending == "crash")
    if disk == "read-only":
        subprocess.run(["mount", "-o", "remount,ro", small_disk], check=True)
    with disk_full(daemon) if disk == "full" else contextlib.nullcontext():
        assert [row["rule"] for row in rows("alerts", "--db", daemon.db)] == ["sensitive-file-read"]
        with console_of(daemon.db) as console:
            assert [row["id"] for row in console.api("sandboxes")["rows"]] == ["job"]


def test_alerts_go_by_priority_and_in_turn_and_none_is_lost_or_repeated_by_a_restart(start, folder, receive):
    siem = receive(lambda request: 503)
    daemon = start("--webhook", siem.url, "--rules", write(folder / "r.yaml", [neighbours.NOISY_RULE]))
    for script in (neighbours.warnings("loud", 300), neighbours.warnings("soft", 2), Script("victim").open("/etc/shadow")):
        daemon.feed(script)
        daemon.await_end(script.container)
    eventually(lambda: daemon.query("SELECT waiting FROM outputs") == [(303,)])
    answers = itertools.chain([200] * 10, itertools.repeat(503))
    siem.answer = lambda request: next(answers)
    eventually(lambda: daemon.query("SELECT waiting FROM outputs") == [(293,)])
    assert [alert["sandbox"]["id"] for alert in siem.accepted()][:2] == ["loud", "victim"]
    assert [alert["sandbox"]["id"] for alert in siem.accepted()].count("soft") == 2
    daemon.crash()
    siem.answer = lambda request: 200
    daemon.start()
    eventually(lambda: daemon.query("SELECT waiting FROM outputs") == [(0,)], within=60)
    assert sorted(alert["uuid"] for alert in siem.accepted()) == sorted(row[0] for row in daemon.query("SELECT uuid FROM alerts"))
    assert daemon.query("SELECT count(*) FROM subqueue") == [(0,)]


def test_an_alert_that_breaks_the_receiver_makes_way_and_is_tried_again(start, receive):
    siem = receive(lambda request: 500 if b'"id":"poison"' in request.body else 200)
    daemon = start("--webhook", siem.url)
    for name in ("poison", "next"):
        daemon.feed(Script(name).open("/etc/shadow"))
        daemon.await_end(name)
    eventually(lambda: siem.accepted() and daemon.query("SELECT waiting, set_aside FROM outputs") == [(1, 0)])
    siem.answer = lambda request: 200
    eventually(lambda: daemon.query("SELECT waiting FROM outputs") == [(0,)], within=30)
    assert [alert["sandbox"]["id"] for alert in siem.accepted()] == ["next", "poison"]


def test_a_resent_alert_goes_once_while_the_store_stalls(start, receive):
    siem, is_locked = receive(lambda request: 400), threading.Event()
    daemon = start("--webhook", siem.url)
    daemon.feed(Script().open("/etc/shadow"))
    eventually(lambda: daemon.query("SELECT 1 FROM set_aside"))
    siem.answer = lambda request: is_locked.wait(10) and 200
    daemon.control("outputs", "resend")
    eventually(lambda: len(siem.requests) == 2)
    with store_locked(daemon):
        is_locked.set()
        eventually(lambda: daemon.status()["store"]["failing"])
        time.sleep(1)
    eventually(lambda: not daemon.query("SELECT 1 FROM set_aside"))
    assert len(siem.accepted()) == 1


class StrictSyslog(socketserver.StreamRequestHandler):
    """Hangs up at a frame that is over its limit, as syslog-ng does."""

    def handle(self):
        while length := b"".join(iter(lambda: self.rfile.read(1).strip(), b"")):
            if int(length) > self.server.limit:
                return
            self.server.alerts.append(json.loads(self.rfile.read(int(length)).split(b" - - - ", 1)[1]))


@pytest.mark.parametrize("limit, arrive", [(65536, ["long", "short"]), (8192, ["short"])])
def test_a_long_alert_does_not_block_syslog(start, folder, limit, arrive):
    with socketserver.TCPServer(("127.0.0.1", 0), StrictSyslog) as server:
        server.limit, server.alerts = limit, []
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        config = write(folder / "c.yaml", {"outputs": [{"type": "syslog", "url": f"tcp://127.0.0.1:{server.server_address[1]}"}]})
        daemon = start("--config", config, "--rules", write(folder / "r.yaml", [rule("mark", "evt.type = openat", "%proc.cmdline " * 3)]))
        long = Script("long")
        for pid in range(2, 12):
            long.fork(pid).by(pid).exec("/bin/sh", "sh", "\x01" * 4000)
        for script in (long, Script("short")):
            daemon.feed(script.open("/x"))
            daemon.await_end(script.container)
        eventually(lambda: [alert["sandbox"]["id"] for alert in server.alerts] == arrive)
        server.shutdown()
    assert len(json.dumps(daemon.alert("mark", "long"))) > 65536
    assert [alert.get("truncated") for alert in server.alerts] == [name == "long" or None for name in arrive]


@pytest.mark.parametrize("code", [24, 25])
def test_splunk_has_taken_what_it_is_nearly_too_full_for(folder, receive, code):
    def behind_a_balancer(request):
        if request.path.endswith("/ack"):
            return (200, {"acks": {"7": True}}, {}) if request.headers["Cookie"] == "indexer=b" else 400
        return 200, {"code": code, "ackId": 7}, {"Set-Cookie": "indexer=b; Path=/"}

    splunk = receive(behind_a_balancer)
    config = write(folder / "c.yaml", {"outputs": [{"type": "splunk", "url": splunk.url, "token": {"env": "HEC"}}]})
    results = json_lines(sandwatch("outputs", "test", "--config", config, "--format", "json", env={**os.environ, "HEC": "token-1234"}).stdout)
    assert ([result["result"] for result in results], len(splunk.requests)) == (["delivered"], 2)
