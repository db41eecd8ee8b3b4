"""The right sandbox is killed, and never another."""
import json
import os
import signal
import subprocess

import pytest

from harness import eventually, rule, sandwatch, write
from wire import Script

OFFEND = "cat /etc/shadow >/dev/null; read -t 100"
SECRET = "sensitive-file-read"


def action_of(daemon, sandbox):
    return daemon.alert(SECRET, sandbox)["action"]


def stand_in(folder, body):
    path = write(folder / "runsc", f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


@pytest.mark.parametrize("claim", ["innocent", "inno"])
def test_a_claimed_id_is_refused(start, claim):
    daemon = start()
    innocent = daemon.run("innocent", "read -t 100; echo alive")
    daemon.feed(Script(claim).open("/etc/shadow"))
    alert = daemon.alert(SECRET)
    assert (alert["action"]["status"], alert["sandbox"]) == ("refused", {"id": claim, "verified": False})
    innocent.go()
    eventually(lambda: "alive" in innocent.output())


def test_an_id_that_starts_another_kills_only_its_own(start):
    daemon = start()
    shorter = daemon.run("abc", f"read; {OFFEND}")
    longer = daemon.run("abcdef", "read -t 100")
    shorter.go()
    assert shorter.ended(within=60)
    assert action_of(daemon, "abc")["status"] == "done"
    assert not longer.ended()


def test_a_stale_state_file_does_not_vouch_for_a_reused_pid(start):
    daemon = start()
    daemon.root.mkdir()
    state = write(daemon.root / "old_sandbox:old.state", {"id": "old", "status": "running", "sandbox": {"pid": os.getpid()}})
    os.utime(state, (1, 1))
    daemon.feed(Script("old").open("/etc/shadow"))
    assert action_of(daemon, "old")["status"] == "refused"


def test_runsc_is_asked_first(start):
    daemon = start("--kill-deadline", "30s")
    daemon.run("job", OFFEND)
    action = action_of(daemon, "job")
    assert (action["status"], action["method"]) == ("done", "runsc")
    assert 0 <= action["start_delay_ms"] <= action["delay_ms"]


@pytest.mark.parametrize("state", ["paused", "stalled"])
def test_a_sandbox_that_runsc_cannot_kill_dies_anyway(start, state):
    daemon = start("--hang-deadline", "60s")
    sandbox = daemon.run("job", "read; cat /etc/shadow >/dev/null; echo did; read -t 100")
    eventually(lambda: daemon.query("SELECT 1 FROM events WHERE path = '/job.sh'"))
    worker = daemon.status()["worker_pid"]
    os.kill(worker, signal.SIGSTOP)
    sandbox.go()
    eventually(lambda: "did" in sandbox.output())
    sandbox.runsc("pause", "job", check=True) if state == "paused" else sandbox.signal(signal.SIGSTOP)
    os.kill(worker, signal.SIGCONT)
    action = action_of(daemon, "job")
    assert (action["status"], action["method"], sandbox.ended()) == ("done", "sigkill", True)


@pytest.mark.parametrize("body", ["exit 1", "exit 0", "sleep 100"])
def test_a_broken_runsc_is_not_relied_on(start, folder, body):
    daemon = start("--runsc", stand_in(folder, body))
    assert daemon.run("job", OFFEND).ended(within=60)
    assert action_of(daemon, "job")["method"] == "sigkill"


def test_a_slow_runsc_delays_no_other_sandbox(start, folder):
    runsc = stand_in(folder, f'case "$*" in *"--all slow"*) touch {folder}/asked; sleep 100;; esac; exec runsc "$@"')
    daemon = start("--runsc", runsc, "--kill-deadline", "100s")
    slow = daemon.run("slow", OFFEND)
    eventually(lambda: (folder / "asked").exists())
    daemon.run("quick", OFFEND)
    assert action_of(daemon, "quick")["status"] == "done"
    assert not slow.ended()
    slow.remove()


def test_sigkill_first(start, folder):
    daemon = start("--sigkill-first", "--runsc", stand_in(folder, f"touch {folder}/asked"))
    daemon.run("job", OFFEND)
    assert action_of(daemon, "job")["method"] == "sigkill"
    assert not (folder / "asked").exists()


def test_audit_takes_no_action(start):
    daemon = start("--audit")
    sandbox = daemon.run("job", OFFEND)
    assert action_of(daemon, "job") == {"type": "kill", "status": "audit"}
    assert not sandbox.ended()


def test_past_the_kill_limit_it_only_alerts(start):
    daemon = start("--max-kills-per-minute", "1")
    daemon.run("first", OFFEND)
    assert action_of(daemon, "first")["status"] == "done"
    second = daemon.run("second", OFFEND)
    assert "limit" in action_of(daemon, "second")["detail"]
    assert not second.ended()


def test_pause_resume_and_kill_by_hand(start, folder):
    rules = write(folder / "r.yaml", [{"rule": SECRET, "action": "pause", "override": {"action": "replace"}}])
    daemon = start("--rules", rules)
    sandbox = daemon.run("job", f"{OFFEND}; {OFFEND}")
    assert action_of(daemon, "job")["status"] == "done"
    assert json.loads(sandbox.runsc("state", "job").stdout)["status"] == "paused"
    daemon.control("resume", "job")
    sandbox.go()
    eventually(lambda: len(daemon.alerts(SECRET)) == 2)
    assert "no running sandbox" in daemon.control("kill", "jo", status=1).stderr
    daemon.control("kill", "job")
    assert sandbox.ended()
    eventually(lambda: daemon.query("SELECT rule, action_status FROM alerts WHERE rule LIKE 'manual-%'") ==
               [("manual-resume", "done"), ("manual-kill", "done")])


@pytest.mark.parametrize("order", [1, -1])
def test_a_broad_rule_does_not_hide_a_kill(start, folder, order):
    rules = [rule("broad", "evt.type = openat and fd.name startswith /etc/h", priority="notice"),
             rule("narrow", "evt.type = openat and fd.name = /etc/hosts", action="kill")]
    daemon = start("--rules", write(folder / "r.yaml", rules[::order]))
    daemon.run("job", "cat /etc/hosts; read -t 100")
    assert daemon.alert("narrow")["action"]["status"] == "done"
    assert daemon.alert("broad")


def test_what_runsc_exec_starts_is_named_and_caught(start):
    daemon = start("--runsc-deadline", "20s")
    sandbox = daemon.run("job", "read -t 100")
    with subprocess.Popen(["runsc", "--root", daemon.root, "exec", "job", "/usr/bin/tail", "-f", "/etc/shadow"],
                          stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
        alert = daemon.alert(SECRET)
    assert (alert["ancestry"][0]["exe"], alert["action"]["status"]) == ("/usr/bin/tail", "done")
    assert sandbox.ended()
    eventually(lambda: daemon.gaps("job") == {"unknown-process"})


def test_an_account_tool_that_the_operator_starts_is_spared(start):
    daemon = start("--runsc-deadline", "20s")
    sandbox = daemon.run("job", "read -t 100")
    for _ in range(3):
        sandbox.runsc("exec", "job", "/usr/bin/chage", "-l", "root", check=True)
    daemon.feed(Script("entry", args=["useradd", "x"]).open("/etc/shadow", flags=os.O_RDWR))
    daemon.feed(Script("alpine", args=["adduser"]).fork(2).by(2).add(3, {2: "/bin/busybox", 3: ["adduser", "x"]}).open("/etc/shadow"))
    daemon.await_end("alpine")
    eventually(lambda: len(daemon.query("SELECT 1 FROM events WHERE path = '/etc/shadow' AND is_read")) == 5)
    eventually(lambda: {"entry", "alpine"} <= {alert["sandbox"]["id"] for alert in daemon.alerts("sensitive-file-read-by-tool")})
    assert daemon.query("SELECT output FROM alerts WHERE action = 'kill'") == [] and not sandbox.ended()


def test_leaving_audit_mode_ends_the_cooldown(start, folder):
    config = write(folder / "c.yaml", {"audit": True})
    daemon = start("--config", config)
    sandbox = daemon.run("job", f"cat /etc/shadow; read; {OFFEND}")
    assert daemon.alert(SECRET)["action"]["status"] == "audit"
    write(config, {"audit": False})
    daemon.reload()
    sandbox.go()
    assert sandbox.ended(within=15)


def test_without_the_monitor_a_sandbox_starts_only_if_allowed(start):
    daemon = start()
    daemon.stop()
    with pytest.raises(RuntimeError):
        daemon.run("closed", "echo ran")
    daemon.session.write_text(sandwatch("session-config", "--socket", daemon.socket, "--fail-open").stdout)
    sandbox = daemon.run("open", "echo ran")
    eventually(lambda: "ran" in sandbox.output())
