"""Stopping one call costs neither its sandbox nor another call, whatever state the sandbox or the daemon is in."""
import os
import select
import signal
from contextlib import suppress

from calls import SECRET, call, held, idle_sandbox, rules_for, running, verdict
from harness import eventually, rule, store_locked

KILL_ID = rule("no-id", "evt.type = execve and proc.name = id", action="kill-call")


def test_a_call_is_stopped_in_a_paused_sandbox_which_stays_paused(start):
    daemon = start()
    box = idle_sandbox(daemon)
    with running(daemon, "echo up; sleep 100", "--call", "slow") as slow:
        slow.stdout.readline()
        eventually(lambda: daemon.query("SELECT 1 FROM calls WHERE pid"))
        daemon.control("pause", "box")
        slow.terminate()
        assert slow.wait(60) == 128 + signal.SIGTERM
    assert not box.ended()
    daemon.control("resume", "box")
    eventually(lambda: daemon.query("SELECT exit_status FROM calls WHERE call = 'slow'") == [(137,)])
    assert call(daemon, "echo alive").stdout == "alive\n"


def test_a_timeout_spares_an_unwatched_sandbox(start):
    daemon = start()
    box = daemon.run("box", "echo up; sleep 100", traced=False)
    eventually(lambda: call(daemon, "true").returncode == 0)
    done = call(daemon, ["sleep", "99"], "--timeout", "500ms")
    assert (done.returncode, box.ended()) == (124, False) and "could not" not in done.stderr
    assert call(daemon, ["pgrep", "-f", "sleep 99"]).returncode == 1


def test_an_exit_that_a_dead_worker_took_with_it_is_not_waited_for(start, folder):
    daemon = start("--rules", rules_for(folder), "--kill-deadline", "20s")
    box = idle_sandbox(daemon)
    with running(daemon, "head -1; echo exited; read; cat /etc/shadow >/dev/null; sleep 100") as offender:
        eventually(lambda: daemon.query("SELECT 1 FROM processes WHERE name = 'head'"))
        with store_locked(daemon):
            offender.stdin.write("go\n")
            assert offender.stdout.readline() + offender.stdout.readline() == "go\nexited\n"
            assert call(daemon, "true").returncode == 0  # its verdict comes after the exit has been read
            os.kill(daemon.status()["worker_pid"], signal.SIGKILL)
        assert daemon.query("SELECT exit_status FROM processes WHERE name = 'head'") == [(None,)]
        offender.stdin.write("go\n")
        assert offender.wait(60) == 137
    assert (daemon.alert(SECRET)["action"]["method"], box.ended()) == ("signal", False)


def test_a_sandbox_that_a_dead_supervisor_left_frozen_is_thawed(start):
    daemon = start("--hang-deadline", "60s")
    idle_sandbox(daemon)
    with running(daemon, "echo up; sleep 100") as slow:
        slow.stdout.readline()
        eventually(lambda: daemon.query("SELECT 1 FROM calls WHERE pid"))
        worker = os.pidfd_open(daemon.status()["worker_pid"])
        signal.pidfd_send_signal(worker, signal.SIGSTOP)
        slow.terminate()
        eventually(lambda: any(daemon.socket.parent.glob("*.watched/*.freeze")))
        daemon.process.kill()
        daemon.process.wait()
        with suppress(ProcessLookupError):
            signal.pidfd_send_signal(worker, signal.SIGKILL)
        select.select([worker], [], [], 60)
        os.close(worker)
    daemon.start()
    assert call(daemon, "echo alive").stdout == "alive\n"


def test_the_limit_counts_a_sandbox_once_and_a_call_that_it_spares_is_left_alone(start, folder):
    daemon = start("--rules", rules_for(folder, "alert", KILL_ID), "--max-kills-per-minute", "2", "--kill-deadline", "20s")
    for name in ("greedy", "second", "box"):
        idle_sandbox(daemon, name)
    assert [held(daemon, "id; sleep 20", sandbox=name).returncode for name in ("greedy", "greedy", "greedy", "second")] == [137] * 4
    with running(daemon, "id >/dev/null; read; echo whole", "--call", "spared") as spared:
        assert daemon.alert("no-id", "box")["action"]["status"] == "audit"
        assert call(daemon, "sleep 100", "--timeout", "500ms").returncode == 124
        assert (spared.communicate("go\n", 60)[0], spared.returncode) == ("whole\n", 0)
    assert verdict(daemon, "spared")["verdict"] == "alerted"
