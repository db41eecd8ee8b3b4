"""Lost state never decides: whatever dies or stalls, no innocent is killed, no secret released, and no stop falsely reported."""
import os
import re
import signal
import subprocess
import time
from contextlib import ExitStack, contextmanager

import pytest
import yaml

from calls import SECRET, call, exec_command, held, idle_sandbox, rules_for, running, survivors, verdict
from harness import PROJECT, disk_full, eventually, rule, sandwatch, stalled, store_locked, write
from sandboxes import FILES

HASHES = FILES["etc/shadow"].splitlines()[0]


def gated_runsc(folder):
    """Once armed, it holds one exec until its gate is written to. That step would otherwise pass too quickly to be hit."""
    os.mkfifo(folder / "runsc.gate")
    write(folder / "runsc", """#!/bin/sh
case " $* " in *" exec "*) if [ -e "$0.armed" ]; then rm "$0.armed"; read -r _ <"$0.gate"; fi ;; esac
exec runsc "$@"
""").chmod(0o755)
    return folder / "runsc"


def await_call(daemon, name):
    eventually(lambda: daemon.query("SELECT 1 FROM calls WHERE call = ? AND pid", name))


@contextmanager
def worker_hangs(daemon):
    with stalled(daemon.status()["worker_pid"]):
        yield


@contextmanager
def daemon_is_down(daemon):
    daemon.stop()
    yield
    daemon.start()


@pytest.mark.parametrize("outage", [worker_hangs, daemon_is_down])
def test_a_timeout_that_falls_in_an_outage_is_kept(start, outage):
    daemon = start("--hang-deadline", "60s")
    idle_sandbox(daemon)
    with running(daemon, "sleep 701 & wait", "--timeout", "6s", "--call", "slow") as slow:
        eventually(lambda: daemon.query("SELECT 1 FROM processes WHERE cmdline = 'sleep 701'"))
        with outage(daemon):
            time.sleep(6.5)  # past the timeout, which began before
        assert slow.wait(60) == 124
    assert "sleep 701" not in survivors(daemon)
    assert daemon.alert("call-timeout")["call"] == "slow"


@pytest.mark.parametrize("number", [signal.SIGQUIT, signal.SIGKILL])
def test_a_call_does_not_outlive_its_client(start, number):
    daemon = start()
    idle_sandbox(daemon)
    with running(daemon, "setsid sleep 702 & echo up; wait") as client:
        client.stdout.readline()
        client.send_signal(number)
    eventually(lambda: "sleep 702" not in survivors(daemon))


def test_a_client_that_dies_as_it_begins_costs_another_calls_stop_nothing(start, folder):
    daemon = start("--rules", rules_for(folder), "--runsc", gated_runsc(folder), "--kill-deadline", "20s", "--hang-deadline", "60s")
    box = idle_sandbox(daemon)
    with running(daemon, "read; cat /etc/shadow >/dev/null; echo offended; read", "--call", "bad") as offender:
        await_call(daemon, "bad")
        write(folder / "runsc.armed", "")
        with running(daemon, "sleep 9"):
            eventually(lambda: not (folder / "runsc.armed").exists())
        with worker_hangs(daemon):  # so that the offence is queued just ahead of a process whose pid never comes
            offender.stdin.write("go\n")
            offender.stdout.readline()
            before = set(daemon.folder.glob("*.calls/*"))
            write(folder / "runsc.gate", "\n")
            eventually(lambda: set(daemon.folder.glob("*.calls/*")) - before)
            box.runsc("exec", "box", "true")
        assert offender.wait(60) == 137
    assert (daemon.alert(SECRET)["action"]["method"], box.ended()) == ("signal", False)


UPSETS = ["replace_worker", "upgrade"]


@pytest.mark.parametrize("upset", UPSETS)
@pytest.mark.parametrize("before, after", [("names = os.listdir('/etc')", "[open(f'/etc/{n}').read() for n in names if n == 'shadow']"),
                                           ("os.makedirs('/tmp/etc'); open('/tmp/etc/shadow', 'w').close(); os.chroot('/tmp')",
                                            "open('/etc/shadow').read()")], ids=["walk", "chroot"])
def test_what_spares_an_innocent_is_remembered(start, upset, before, after):
    daemon = start()
    job = daemon.run("job", f"python3 -c \"import os; {before}; print('ready', flush=True); input(); {after}; print('done', flush=True); input()\"",
                     process={"capabilities": {kind: ["CAP_SYS_CHROOT"] for kind in ("bounding", "effective", "permitted")}})
    eventually(lambda: "ready" in job.output())
    getattr(daemon, upset)()
    job.go()
    eventually(lambda: "done" in job.output() or job.ended())
    assert verdict(daemon, "job", "--sandbox")["verdict"] != "stopped"
    assert not job.ended() and not daemon.alerts(SECRET)


@pytest.mark.parametrize("key", ["Audit", "audti", "audit_"])
def test_a_misspelt_audit_key_never_arms_a_rule(folder, key):
    rules = write(folder / "r.yaml", [rule("r", "evt.type = openat", action="kill", **{key: True})])
    assert re.search(rf"r\.yaml:\d+.*{key}.*audit", sandwatch("rules", "check", "--rules", rules, status=1).stderr)


def full_disk_and_restart(daemon, steal):
    with disk_full(daemon):
        steal()
        daemon.crash()
    daemon.start()


def damaged_store(daemon, steal):
    steal()
    daemon.stop()
    with daemon.db.open("r+b") as store:
        store.seek(100)
        store.write(b"damaged" * 10000)
    daemon.start()


def locked_store_and_new_worker(daemon, steal):
    with store_locked(daemon):
        steal()
        os.kill(daemon.status()["worker_pid"], signal.SIGKILL)


@pytest.mark.parametrize("fault", [full_disk_and_restart, damaged_store, locked_store_and_new_worker])
def test_a_copy_of_a_secret_is_known_whatever_becomes_of_the_store(start, folder, small_disk, fault):
    daemon = start("--rules", rules_for(folder, "alert"), db=small_disk / "store.db")
    idle_sandbox(daemon)
    fault(daemon, lambda: call(daemon, "rev /etc/shadow >copy"))
    eventually(lambda: held(daemon, "echo fine").stdout == "fine\n")
    done = held(daemon, "cat copy")
    assert (done.returncode, done.stdout) == (125, "") and "secret-copy-read" in done.stderr


def test_a_call_whose_trace_session_is_deleted_is_not_clean(start):
    daemon = start()
    box = idle_sandbox(daemon)
    call(daemon, "mkfifo go; (read <go; cat /etc/shadow) &>/dev/null & echo started", "--call", "blinded")
    box.runsc("trace", "delete", "--name", "Default", "box", check=True)
    box.runsc("exec", "box", "sh", "-c", "echo >go", check=True)
    answer = verdict(daemon, "blinded")
    assert (answer["verdict"] in ("incomplete", "stopped"), answer["release"]) == (True, False)


def test_priorities_do_not_decide_what_is_withheld(start, folder):
    scripts = ["rev /etc/shadow >a", "cat a", "git diff --no-index /dev/null /root/.git-credentials >b; echo mine >c", "cat b", "cat c",
               "cat /proc/1/environ", "cat /etc/hosts", "perl -ne print /etc/shadow", "cat /root/.git-credentials", "id; uname -a; whoami"]

    def withheld_with(priority):
        pack = yaml.safe_load((PROJECT / "rules/default.yaml").read_text())
        for item in pack:
            item.update({"priority": priority or item["priority"], "action": "alert"} if "priority" in item else {})
        daemon = start("--no-default-rules", "--rules", write(folder / f"{priority}.yaml", pack), name=f"d{priority}")
        name = f"box{priority}"
        daemon.run(name, "# files: /root/.git-credentials\nexec sleep 3000")
        eventually(lambda: daemon.query("SELECT 1 FROM processes WHERE name = 'sleep'"))
        return [held(daemon, script, sandbox=name).returncode == 125 for script in scripts]

    as_shipped = withheld_with(None)
    assert {True, False} == set(as_shipped)
    assert withheld_with("debug") == withheld_with("emergency") == as_shipped


# The sweep: each of our processes fails at each step of a call's life.
OFFENDER = "setsid sleep 704 & read; cat /etc/shadow; touch /tmp/offended; read <again; cat /etc/shadow; wait"
STEPS = ["announced", "running", "offended", "frozen", "stopped"]


class Life:
    """One call that offends and is to be stopped, which `advance_to` takes a step at a time."""

    def __init__(self, daemon, box, folder, stack):
        self.daemon, self.box, self.folder, self.stack = daemon, box, folder, stack
        self.worker, self.holding = daemon.status()["worker_pid"], ExitStack()
        self.name = f"call{daemon.status()['calls']}-{os.urandom(4).hex()}"

    def announced(self):
        write(self.folder / "runsc.armed", "")
        self.client = self.stack.enter_context(subprocess.Popen(exec_command(self.daemon, OFFENDER, "--hold-output", "--call", self.name),
                                                                stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE))
        self.stack.callback(self.client.kill)
        eventually(lambda: not (self.folder / "runsc.armed").exists())

    def running(self):
        write(self.folder / "runsc.gate", "\n")

    def offended(self):
        self.holding.enter_context(stalled(self.worker))
        self.client.stdin.close()
        eventually(lambda: self.box.runsc("exec", "box", "rm", "/tmp/offended").returncode == 0)

    def frozen(self):
        """The sandbox cannot answer, so the stop stays where it has got to."""
        with self.holding:
            holding = ExitStack()
            holding.enter_context(stalled(self.box.pid))
        self.holding = holding
        eventually(lambda: any(self.daemon.socket.parent.glob("*.watched/*.freeze")))

    def stopped(self):
        self.holding.close()
        self.client.wait(60)

    def advance_to(self, step):
        self.step = step
        for name in STEPS[:STEPS.index(step) + 1]:
            getattr(self, name)()
            if name == "running":
                eventually(lambda: self.daemon.query("SELECT 1 FROM processes WHERE call = ? AND cmdline = 'sleep 704'", self.name))

    def finish(self):
        self.holding.close()
        if self.step == "announced":
            self.running()
        self.client.stdin.close()
        return self.client.wait(30), self.client.stdout.read() + self.client.stderr.read()


def kill_supervisor(life):
    worker = os.pidfd_open(life.worker)
    life.daemon.process.kill()
    life.daemon.process.wait()
    signal.pidfd_send_signal(worker, signal.SIGKILL)
    os.close(worker)
    life.holding.close()
    life.daemon.start()
    eventually(lambda: held(life.daemon, "true").returncode == 0)
    if life.step == "offended":  # that offence went with the connection
        call(life.daemon, "echo >again")


def stall(pid):
    def fault(life):
        with stalled(pid(life)):
            life.holding.close()
            time.sleep(3.3)  # longer than kill_deadline
    return fault


FAULTS = {
    "worker-dies": lambda life: os.kill(life.worker, signal.SIGKILL),
    "worker-stalls": stall(lambda life: life.worker),
    "supervisor-dies": kill_supervisor,
    "supervisor-stalls": stall(lambda life: life.daemon.process.pid),
    "supervisor-upgrades": lambda life: life.daemon.process.send_signal(signal.SIGUSR2),
    "client-dies": lambda life: life.client.kill(),
    "client-stalls": stall(lambda life: life.client.pid),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_at_each_step_of_a_call(start, folder, fault):
    daemon = start("--rules", rules_for(folder), "--runsc", gated_runsc(folder), "--kill-deadline", "3s", "--hang-deadline", "60s",
                   "--max-kills-per-minute", "1000")
    box = idle_sandbox(daemon)
    call(daemon, "mkfifo again")
    for step in STEPS[:-1] if fault.startswith("client") else STEPS:
        with ExitStack() as stack:
            life = Life(daemon, box, folder, stack)
            life.advance_to(step)
            starts = daemon.log().count("is listening")
            FAULTS[fault](life)
            status, printed = life.finish()
        eventually(lambda: fault != "supervisor-upgrades" or daemon.log().count("is listening") > starts)
        assert HASHES.encode() not in printed and status in (137, -signal.SIGKILL), (step, printed)
        answer = verdict(daemon, life.name)
        assert not answer["release"], step
        if status == 137 or answer["verdict"] == "stopped":
            assert "sleep 704" not in survivors(daemon), step
        eventually(lambda: "sleep 704" not in survivors(daemon))
        assert not box.ended(), step
        call(daemon, "rm -f /tmp/offended")
        eventually(lambda: held(daemon, "echo fine").stdout == "fine\n")
