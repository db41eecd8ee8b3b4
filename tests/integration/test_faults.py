"""When the disk or stdout fails, detection goes on, and the loss is on record."""
import contextlib
import os
import random
import resource
import sqlite3
import threading
import time

import pytest

import wire
from harness import disk_full, eventually, fetch, free_port, query, rule, sandwatch, store_locked, write
from wire import Script

SECRET = "sensitive-file-read"


def noise(name, count, width=200):
    script = Script(name)
    for n in range(count):
        script.open(f"/{name}/{n}/" + "x" * width)
    return script


@contextlib.contextmanager
def unwritable(daemon):
    """A mount cannot be made read-only under open files, so every write is made to fail this way."""
    worker = daemon.status()["worker_pid"]
    resource.prlimit(worker, resource.RLIMIT_FSIZE, (4096, resource.RLIM_INFINITY))
    yield
    resource.prlimit(worker, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)


@pytest.mark.parametrize("fault", [disk_full, unwritable, store_locked])
def test_detection_outlasts_the_disk(start, small_disk, receive, fault):
    webhook, port = receive(), free_port()
    daemon = start("--webhook", webhook.url, "--listen", port, db=small_disk / "store.db")
    with fault(daemon):
        daemon.feed(noise("flood", 40000))
        eventually(lambda: fetch(f"http://127.0.0.1:{port}/healthz") == (503, "events cannot be stored\n"))
        assert daemon.run("job", "cat /etc/shadow; read -t 100").ended(within=60)
        alert = daemon.alert(SECRET)
        assert alert["action"]["status"] == "done"
    eventually(lambda: fetch(f"http://127.0.0.1:{port}/healthz")[0] == 200)
    daemon.feed(Script("later").open("/fine"))
    daemon.await_end("later")
    (kept, lost), = daemon.query("""SELECT (SELECT count(*) FROM events WHERE sandbox = s.sandbox),
        (SELECT sum(lost) FROM gaps WHERE sandbox = s.sandbox AND cause = 'shed') FROM sandboxes s WHERE id = 'flood'""")
    assert lost > 0 and kept + lost == 40000 + 4
    eventually(lambda: [sent["uuid"] for sent in webhook.accepted()] == [alert["uuid"]])


def test_a_blocked_stdout_stalls_nothing(start, folder, receive):
    reader, writer = os.pipe()
    rules, webhook = write(folder / "r.yaml", [rule("all", "evt.type = openat", "%fd.name")]), receive()
    config = write(folder / "c.yaml", {"outputs": [{"url": webhook.url, "min_priority": "critical"}]})
    daemon = start("--rules", rules, "--config", config, stdout=writer)
    for n in range(3):
        daemon.feed(noise(f"n{n}", 500, width=3000))
    eventually(lambda: daemon.status()["stdout_dropped"])
    assert daemon.run("job", "cat /etc/shadow; read -t 100").ended(within=60)
    eventually(lambda: [alert["rule"] for alert in webhook.accepted()] == [SECRET])
    daemon.stop()
    os.close(reader)
    os.close(writer)


def test_sigkill_at_random_moments_loses_no_delivered_alert(start, receive):
    webhook, chance = receive(), random.Random(8)
    daemon = start("--webhook", webhook.url)

    def load():
        with contextlib.suppress(OSError, AssertionError):
            for n in range(2000):
                daemon.feed(noise("busy", 100, width=20).open("/etc/shadow"))

    for _ in range(5):
        thread = threading.Thread(target=load)
        thread.start()
        eventually(webhook.accepted)
        time.sleep(chance.uniform(0.1, 0.6))
        daemon.crash()
        thread.join()
        delivered = {alert["uuid"] for alert in webhook.accepted()}
        daemon.start()
        assert daemon.query("PRAGMA integrity_check") == [("ok",)]
        assert delivered <= {row[0] for row in daemon.query("SELECT uuid FROM alerts")}
    assert delivered


def test_a_corrupt_store_is_set_aside_untouched(start):
    daemon = start()
    daemon.feed(noise("old", 2000))
    daemon.stop()
    damaged = daemon.db.read_bytes()[:100] + b"\xa5" * (daemon.db.stat().st_size - 100)
    daemon.db.write_bytes(damaged)
    daemon.start().feed(Script("new").open("/etc/shadow"))
    daemon.await_end("new")
    aside, = [path for path in daemon.db.parent.glob("*.corrupt-*") if path.suffix[1:].isdigit()]
    assert aside.read_bytes() == damaged
    assert daemon.query("SELECT cause FROM gaps") == [("corrupt-store",)]


@pytest.mark.parametrize("kind", ["text", "foreign", "newer"])
@pytest.mark.parametrize("command", ["run", "alerts", "console"])
def test_a_file_that_is_not_ours_is_refused_untouched(folder, kind, command):
    db = folder / "some.db"
    if kind == "text":
        db.write_text("notes " * 100)
    else:
        if kind == "newer":
            sandwatch("replay", Script().save(folder / "t"), "--db", db)
        with contextlib.closing(sqlite3.connect(db)) as connection:
            connection.executescript("PRAGMA user_version = 99; CREATE TABLE theirs(x)")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    error = sandwatch(command, "--db", db, "--socket", folder / "s", status=1).stderr
    assert ("newer" if kind == "newer" else "not a sandwatch database") in error
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def size_on_disk(daemon):
    return sum(path.stat().st_size for path in daemon.db.parent.iterdir())


def test_a_noisy_sandbox_pushes_out_only_its_own_history(start):
    daemon = start("--max-size", "8MiB")
    daemon.feed(noise("quiet", 200))
    daemon.feed(noise("guilty", 200).open("/etc/shadow"))
    daemon.feed(noise("noisy", 120000))
    daemon.await_end("noisy")
    counts = dict(daemon.query("SELECT id, count(path) FROM events JOIN sandboxes USING (sandbox) WHERE type = 'openat' GROUP BY 1"))
    assert (counts["quiet"], counts["guilty"]) == (200, 201)
    assert "retention" in daemon.gaps("noisy") and daemon.gaps("quiet") == set()
    assert daemon.query("SELECT count(*) FROM events WHERE type = 'openat' AND path IS NULL") == [(0,)]
    assert size_on_disk(daemon) < 20 << 20  # unchecked, it would be 35 MB


@pytest.mark.parametrize("step", [
    lambda script, n: script.by(1).fork(2).by(2),
    lambda script, n: script.fork(n + 2).by(n + 2),
    lambda script, n: script.fork(n + 2).exit().by(n + 2),
], ids=["one-pid-again-and-again", "evicted", "an-endless-line"])
def test_processes_that_never_exit_do_not_fill_the_store(start, step):
    daemon = start("--max-size", "24MiB", "--no-default-rules")
    daemon.feed(noise("quiet", 200))
    script = Script("noisy")
    with wire.connect(daemon.socket) as client:
        for n in range(8000):
            wire.send(client, step(script, n).exec("/bin/tool", "x" * 4000).take())
        eventually(lambda: daemon.query("SELECT 1 FROM gaps WHERE cause = 'retention'"))
        daemon.feed(noise("late", 200))
        daemon.await_end("late")
    counts = dict(daemon.query("SELECT id, count(path) FROM events JOIN sandboxes USING (sandbox) WHERE type = 'openat' GROUP BY 1"))
    assert counts == {"quiet": 200, "late": 200}


def test_sandboxes_with_alerts_are_kept_longest(start):
    daemon = start("--max-size", "3MiB")
    daemon.feed(noise("guilty", 100).open("/etc/shadow"))
    for n in range(150):
        daemon.feed(noise(f"n{n}", 100))
    daemon.await_end("n149")
    eventually(lambda: not daemon.query("SELECT 1 FROM sandboxes WHERE id = 'n0'"))
    assert daemon.query("SELECT count(*) FROM events JOIN sandboxes USING (sandbox) WHERE id = 'guilty'") == [(105,)]
    assert daemon.query("SELECT 1 FROM gaps WHERE sandbox IS NULL AND cause = 'retention'")


def test_an_open_reader_cannot_make_the_wal_grow(start):
    daemon = start("--max-size", "8MiB")
    with contextlib.closing(sqlite3.connect(f"file:{daemon.db}?mode=ro", uri=True)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM events").fetchall()
        daemon.feed(noise("flood", 150000))
        eventually(lambda: daemon.status()["store"]["shed"] and not daemon.status()["sandboxes"]["watched"])
        assert size_on_disk(daemon) < 20 << 20
    eventually(lambda: "shed" in daemon.gaps("flood"))


def test_age_spares_an_alert_until_it_is_delivered(start, receive):
    webhook = receive(lambda request: 503)
    daemon = start("--max-age", "1s", "--alert-max-age", "1s", "--webhook", webhook.url)
    daemon.feed(Script("guilty").open("/etc/shadow"))
    daemon.await_end("guilty")
    daemon.feed(Script("plain").open("/x"))
    eventually(lambda: query(daemon.db, "SELECT s.id, last_sandbox FROM sandboxes s, store") == [("guilty", 2)])
    webhook.answer = lambda request: 200
    eventually(lambda: webhook.accepted() and not daemon.query("SELECT 1 FROM sandboxes"))
    assert daemon.query("SELECT count(*) FROM events") == [(0,)]
