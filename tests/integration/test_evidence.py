"""No alert is lost without a gap, no sandbox costs another its evidence, and health tells the truth."""
import contextlib
import os
import signal
import socket
import sqlite3
import threading

import pytest

import wire
from harness import disk_full, eventually, fetch, free_port, install, rule, sandwatch, store_locked, write
from soak import soak
from test_faults import noise, unwritable
from wire import Script

SECRET = "sensitive-file-read"
OFFEND = "cat /etc/shadow >/dev/null; read -t 100"


@pytest.fixture
def disk(small_disk):
    return small_disk / "store.db"


def stored_kills(daemon):
    return [name for name, in daemon.query("SELECT id FROM alerts JOIN sandboxes USING (sandbox) WHERE action = 'kill' AND action_status = 'done'")]


def test_a_kill_on_a_full_disk_is_stored_and_outlasts_a_restart(start, disk):
    daemon = start(db=disk)
    with disk_full(daemon):
        daemon.feed(noise("flood", 40000))
        assert daemon.run("job", OFFEND).ended(within=60)
        eventually(lambda: stored_kills(daemon) == ["job"])
        daemon.crash()
    assert stored_kills(daemon.start()) == ["job"]


def test_an_alert_that_could_not_be_stored_before_a_stop_is_a_gap(start):
    daemon = start()
    with store_locked(daemon):
        daemon.run("job", OFFEND)
        daemon.alert(SECRET)
        daemon.stop(status=1)
    daemon.start()
    eventually(lambda: daemon.query("SELECT lost FROM gaps WHERE cause = 'undelivered'") == [(1,)])


@pytest.mark.parametrize("fault", [disk_full, unwritable])
def test_minor_alerts_do_not_crowd_out_a_kill(start, folder, disk, fault):
    rules = write(folder / "r.yaml", [rule("chatter", "evt.type = openat and fd.name startswith /n", "%fd.name", priority="informational")])
    daemon = start("--rules", rules, db=disk, stdout=os.open(os.devnull, os.O_WRONLY))
    with fault(daemon):
        for n in range(6):
            daemon.feed(noise(f"n{n}", 900, width=2000))
        assert daemon.run("job", OFFEND).ended(within=60)
    eventually(lambda: stored_kills(daemon) == ["job"], within=60)
    eventually(lambda: daemon.query("SELECT (SELECT sum(count) FROM alerts WHERE rule = 'chatter') + "
                                    "(SELECT total(lost) FROM gaps WHERE cause = 'undelivered')") == [(5400,)], within=60)


def test_a_disk_that_fills_below_max_size_is_relieved_by_retention(start, disk):
    daemon = start(db=disk)
    daemon.feed(noise("old", 60000))
    daemon.await_end("old")
    with disk_full(daemon):
        for n in range(6):
            daemon.feed(noise(f"n{n}", 4000).open("/etc/shadow"))
            daemon.await_end(f"n{n}")
        eventually(lambda: daemon.query("SELECT count(*) FROM alerts") == [(6,)])
        assert daemon.query("SELECT 1 FROM gaps WHERE cause = 'retention'")


def test_a_long_lived_flood_costs_a_neighbour_nothing(start):
    daemon, hog, neighbour = start("--max-size", "16MiB"), Script("hog"), Script("neighbour")

    def flood(client):
        for n in range(60000):
            wire.send(client, hog.by(1).fork(n + 2).by(n + 2).exec("/bin/tool", f"{n:300}").exit().take())

    with wire.connect(daemon.socket) as loud, wire.connect(daemon.socket) as quiet:
        thread = threading.Thread(target=flood, args=(loud,))
        thread.start()
        eventually(lambda: "retention" in daemon.gaps("hog"), within=120)
        for n in range(2500):
            wire.send(quiet, neighbour.open(f"/{n}").take())
        thread.join()
    daemon.await_end("neighbour")
    assert daemon.query("SELECT count(*) FROM events JOIN sandboxes USING (sandbox) WHERE id = 'neighbour' AND type = 'openat'") == [(2500,)]
    assert daemon.gaps("neighbour") == set()


def test_packets_that_die_with_a_worker_are_counted(start):
    port = free_port()
    daemon, script = start("--listen", port), noise("busy", 500)
    with wire.connect(daemon.socket) as client:
        with store_locked(daemon):
            wire.send(client, script.take())
            eventually(lambda: daemon.status()["packets"] == 501)
            daemon.replace_worker()
        wire.send(client, script.open("/after").take())
    daemon.await_end("busy")
    eventually(lambda: daemon.query("SELECT sum(received) + (SELECT total(lost) FROM gaps WHERE cause = 'worker-restart') FROM sandboxes") == [(502,)])
    events, = [line.split()[1] for line in fetch(f"http://127.0.0.1:{port}/metrics")[1].splitlines() if line.startswith("sandwatch_events_total")]
    assert int(events) >= 502


@pytest.mark.parametrize("setting, message", [({"max_size": 500}, "at least 1MiB"), ({"max_age": "6M"}, "months")])
def test_a_reload_refuses_what_a_check_would(start, folder, setting, message):
    daemon = start("--config", write(folder / "c.yaml", {}))
    daemon.feed(Script().open("/etc/shadow"))
    daemon.await_end("box")
    assert message in sandwatch("run", "--check", "--config", write(folder / "c.yaml", setting), status=1).stderr
    daemon.reload()
    assert daemon.status()["reload_failures"] == 1 and message in daemon.log()
    assert daemon.query("SELECT count(*) FROM alerts") == [(1,)]


def health(port):
    return fetch(f"http://127.0.0.1:{port}/healthz")


def test_health_with_every_slot_taken(start):
    port = free_port()
    daemon = start("--listen", port, "--max-sandboxes", "1")
    with wire.connect(daemon.socket) as client:
        wire.send(client, Script().take())
        eventually(lambda: health(port)[0] == 503)
        assert daemon.status()["problems"] == health(port)[1].splitlines()
    eventually(lambda: health(port)[0] == 200)


def test_slow_clients_do_not_keep_out_a_health_check(start):
    port = free_port()
    start("--listen", port)
    with contextlib.ExitStack() as stack:
        for _ in range(400):
            stack.enter_context(socket.create_connection(("127.0.0.1", port))).send(b"GET / HT")
        with socket.create_connection(("127.0.0.1", port), timeout=10) as probe:
            probe.send(b"GET /healthz HTTP/1.0\r\n\r\n")
            assert b" 200 " in probe.recv(100)


def test_health_with_no_worker(start, folder):
    port = free_port()
    daemon = start("--listen", port, "--user", "nobody", binary=install(folder))
    daemon.db.parent.chmod(0o500)
    os.kill(daemon.status()["worker_pid"], signal.SIGKILL)
    eventually(lambda: "cannot write to" in daemon.status().get("worker_error", ""))
    assert health(port) == (503, "no worker is running\n")
    assert "cannot write to" in sandwatch("doctor", "--socket", daemon.socket, "--db", daemon.db, status=1).stdout
    daemon.db.parent.chmod(0o700)
    eventually(lambda: health(port)[0] == 200)


def test_status_does_not_call_a_shedding_store_well(start):
    daemon = start()
    with store_locked(daemon):
        daemon.feed(noise("flood", 60000))
        eventually(lambda: daemon.status()["store"]["shed"])
        assert "store      ok" not in daemon.control("status").stdout


def test_a_query_is_cut_off_even_within_one_step(start):
    port = free_port()
    daemon = start("--listen", port)
    pattern = "printf('%.*c',1000,'a')||'b'"
    slow = "+".join(f"(printf('%.*c',{2000000 - n},'a')LIKE'%'||{pattern})" for n in range(40))
    status, body = fetch(f"http://127.0.0.1:{port}/api/sql?query=SELECT+" + "".join(f"%{ord(c):02x}" for c in slow),
                         token=(daemon.folder / "events.sock.token").read_text())
    assert status == 400 and "cut off" in body
    daemon.crash()


def test_sql_cannot_reach_the_tokenizer(history):
    assert "fts3_tokenizer" in sandwatch("sql", "SELECT fts3_tokenizer('simple')", "--db", history, status=1).stderr


def test_the_reason_for_a_kill_outlives_a_worker_that_had_not_stored_it(start, receive):
    siem = receive()
    daemon = start("--webhook", siem.url)
    with contextlib.closing(sqlite3.connect(daemon.db, timeout=30, isolation_level=None)) as lock:
        lock.execute("BEGIN IMMEDIATE")
        assert daemon.run("bad", "cat /etc/shadow; read").ended(within=30)
        daemon.replace_worker()
    alert, = eventually(lambda: [alert for alert in siem.accepted() if alert["rule"] == "sensitive-file-read"])
    assert (alert["sandbox"]["id"], alert["action"]["status"]) == ("bad", "done")
    assert daemon.query("SELECT id FROM alerts JOIN sandboxes USING (sandbox) WHERE action = 'kill'") == [("bad",)]


@pytest.mark.live
def test_a_short_soak(folder):
    assert soak(folder, seed=int(os.environ.get("SOAK_SEED", 1)), steps=55).startswith("10 offenders")
