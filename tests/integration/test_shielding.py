"""Nothing that went before shields an offender, and no step of the clock makes one."""
import contextlib
import json
import os
import platform
import signal
import subprocess
import time

import pytest

import wire
from harness import eventually, replay, rule, write
from wire import Script

SECRET = "sensitive-file-read"
OFFEND = "cat /etc/shadow >/dev/null; read -t 100"
AGAIN_AND_AGAIN = "for _ in {1..600}; do cat /etc/shadow >/dev/null; sleep 0.1; done"


def with_action(folder, action):
    return write(folder / "r.yaml", [{"rule": SECRET, "action": action, "override": {"action": "replace"}}])


def state_of(sandbox):
    return json.loads(sandbox.runsc("state", sandbox.name).stdout)["status"]


def outcomes(daemon):
    return [(alert["action"]["type"], alert["action"]["status"]) for alert in daemon.alerts(SECRET)]


def test_a_sandbox_that_its_engine_resumes_is_paused_again(start, folder):
    daemon = start("--rules", with_action(folder, "pause"))
    sandbox = daemon.run("job", f"{OFFEND}; {OFFEND}")
    daemon.alert(SECRET)
    assert daemon.status()["paused"] == [{"id": "job"}] and "paused     job" in daemon.control("status").stdout
    sandbox.runsc("resume", "job", check=True)
    sandbox.go()
    eventually(lambda: outcomes(daemon) == [("pause", "done")] * 2)
    assert state_of(sandbox) == "paused"


def test_a_rule_that_now_kills_does_so_at_once(start, folder):
    daemon = start("--rules", with_action(folder, "alert"))
    sandbox = daemon.run("job", AGAIN_AND_AGAIN)
    daemon.alert(SECRET)
    with_action(folder, "kill")
    daemon.reload()
    assert sandbox.ended(within=15)


def test_a_limited_kill_is_made_once_it_is_allowed(start, folder):
    daemon = start("--config", write(folder / "c.yaml", {"max_kills_per_minute": 1}))
    assert daemon.run("first", OFFEND).ended(within=60)
    second = daemon.run("second", AGAIN_AND_AGAIN)
    assert "limit" in daemon.alert(SECRET, "second")["action"]["detail"]
    write(folder / "c.yaml", {"max_kills_per_minute": 2})
    daemon.reload()
    assert second.ended(within=15)
    eventually(lambda: outcomes(daemon) == [("kill", "done"), ("kill", "audit"), ("kill", "done")])


def test_a_refused_kill_is_made_once_the_sandbox_is_identified(start, folder):
    daemon = start()
    sandbox = daemon.sandbox("job", AGAIN_AND_AGAIN)
    sandbox.root = folder / "elsewhere"
    sandbox.create().start()
    assert daemon.alert(SECRET)["action"]["status"] == "refused"
    daemon.root.symlink_to(sandbox.root)
    assert sandbox.ended(within=15)


@pytest.mark.parametrize("action", ["kill", "pause"])
def test_the_limit_outlasts_an_upgrade(start, folder, action):
    daemon = start("--max-kills-per-minute", "1", "--rules", with_action(folder, action))
    daemon.run("first", OFFEND)
    assert daemon.alert(SECRET, "first")["action"]["status"] == "done"
    daemon.upgrade()
    second = daemon.run("second", OFFEND)
    assert "limit" in daemon.alert(SECRET, "second")["action"]["detail"]
    assert state_of(second) == "running"


def test_a_kill_during_an_upgrade_is_reported_as_done(start, folder):
    runsc = write(folder / "runsc", f'#!/bin/sh\n[ "$3" = kill ] && touch {folder}/asked && until [ -e {folder}/go ]; do sleep 0.02; done\nexec runsc "$@"')
    runsc.chmod(0o755)
    daemon = start("--runsc", runsc, "--kill-deadline", "60s")
    sandbox = daemon.run("job", OFFEND)
    eventually((folder / "asked").exists)
    worker = daemon.status()["worker_pid"]
    daemon.process.send_signal(signal.SIGUSR2)
    eventually(lambda: "starting or stopping" in subprocess.run([daemon.command[0], "outputs", "resend", "--socket", daemon.socket],
                                                                capture_output=True, text=True).stderr)
    os.kill(worker, signal.SIGKILL)
    write(folder / "go", "")
    assert sandbox.ended(within=30)
    assert daemon.alert(SECRET)["action"]["status"] == "done"


def test_a_kill_does_not_wait_for_the_roots_to_be_read(start):
    """Two gigabytes of stale state are so slow to read that a kill which waited would miss its deadline."""
    daemon = start("--sweep-interval", "100ms")
    sandbox = daemon.run("job", f"read; {OFFEND}")
    stale = write(daemon.folder / "stale", {"status": "stopped", "spec": {"filler": ["x"] * 20000}})
    for n in range(12000):
        os.link(stale, daemon.root / f"old{n}_sandbox:old{n}.state")
    for _ in range(20):
        assert daemon.status()["worker_restarts"] == 0
    sandbox.go()
    assert sandbox.ended(within=15)


@pytest.fixture
def freezable_disk(folder):
    disk, image = folder / "disk", folder / "image"
    disk.mkdir()
    subprocess.run(["/usr/sbin/mkfs.ext4", "-q", image, "128M"], check=True, capture_output=True)
    subprocess.run(["mount", "-o", "loop", image, disk], check=True)
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


@contextlib.contextmanager
def frozen(disk):
    subprocess.run(["/usr/sbin/fsfreeze", "--freeze", disk], check=True)
    try:
        yield
    finally:
        subprocess.run(["/usr/sbin/fsfreeze", "--unfreeze", disk], check=True)


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGUSR2])
def test_a_stalled_disk_and_a_signal_stop_no_kill(freezable_disk, start, receive, number):
    webhook = receive()
    daemon = start("--webhook", webhook.url, db=freezable_disk / "store.db")
    with frozen(freezable_disk):
        assert daemon.run("first", OFFEND).ended(within=15)
        daemon.process.send_signal(number)
        eventually(lambda: daemon.status()["store"]["failing"])
        assert daemon.run("second", OFFEND).ended(within=15)
    eventually(lambda: {alert["sandbox"]["id"] for alert in webhook.accepted()} == {"first", "second"}, within=40)
    eventually(lambda: daemon.log().count("is listening") == (2 if number == signal.SIGUSR2 else 1))


@pytest.fixture
def tiny_folder(folder):
    (folder / "run").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256k", "none", folder / "run"], check=True)
    yield folder / "run"
    subprocess.run(["umount", "--lazy", folder / "run"], check=True)


def test_an_upgrade_outlasts_a_full_socket_folder(tiny_folder, start, folder):
    rules = write(folder / "r.yaml", [])
    daemon = start("--rules", rules, socket=tiny_folder / "s")
    sandbox = daemon.run("job", f"read; {OFFEND}")
    with contextlib.suppress(OSError):
        (tiny_folder / "filler").write_bytes(bytes(1 << 20))
    write(rules, [rule("made", "evt.type = mkdir")])
    daemon.upgrade()
    sandbox.go()
    assert sandbox.ended(within=30)


BURST = [rule("burst", "evt.type = openat and fd.name = /data", threshold={"count": 3, "within": "300ms"}, action="kill")]


@pytest.mark.tools
def test_a_backward_step_of_the_clock_makes_no_burst(start, folder):
    offset = write(folder / "offset", "+0")
    daemon = start("--rules", write(folder / "r.yaml", BURST), prefix=[
        "env", f"LD_PRELOAD=/usr/lib/{platform.machine()}-linux-gnu/faketime/libfaketimeMT.so.1", f"FAKETIME_TIMESTAMP_FILE={offset}",
        "FAKETIME_NO_CACHE=1", "FAKETIME_DONT_FAKE_MONOTONIC=1"])
    script = Script()
    with wire.connect(daemon.socket) as client:
        wire.send(client, script.open("/first").take())
        eventually(lambda: daemon.query("SELECT 1 FROM events WHERE path = '/first'"))
        write(folder / "next", "-1h").rename(offset)
        for _ in range(4):
            time.sleep(0.4)
            script.clock = time.time_ns() - 3600 * 10**9
            wire.send(client, script.open("/data").take())
        wire.send(client, script.open("/etc/shadow").take())
        assert daemon.alert(SECRET) and not daemon.alerts("burst")
        wire.send(client, script.open("/data").open("/data").open("/data").take())
        assert daemon.alert("burst")


def test_nor_does_one_in_a_recording(folder):
    script = Script().open("/first").wait(-3600)
    for _ in range(4):
        script.wait(1).open("/data")
    assert replay(script.save(folder / "t"), "--rules", write(folder / "r.yaml", BURST)) == []
