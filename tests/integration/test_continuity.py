"""Crashes, upgrades, stops and reloads leave no sandbox unwatched, and no loss unsaid."""
import os
import signal
import socket
import subprocess
import threading
from pathlib import Path

import pytest

import wire
from harness import eventually, fetch, free_port, install, rule, sandwatch, write
from wire import Script

SECRET = "sensitive-file-read"
NESTED = "perl -e 'system(q{echo up; read x; cat /etc/shadow >/dev/null; read x}); sleep 1'; read -t 100"


def crash_worker(daemon):
    daemon.replace_worker()


def hang_worker(daemon):
    daemon.replace_worker(signal.SIGSTOP)


def upgrade(daemon):
    binary, old = daemon.command[0], daemon.status()["worker_pid"]
    install(binary.parent)
    daemon.process.send_signal(signal.SIGUSR2)
    eventually(lambda: daemon.log().count("is listening") == 2 and daemon.status()["worker_pid"] not in (0, old))
    assert os.readlink(f"/proc/{daemon.process.pid}/exe") == f"{binary}-supervisor"


def stop_and_start(daemon):
    daemon.stop()
    daemon.start()


def crash_and_start(daemon):
    daemon.crash()
    daemon.start()


@pytest.mark.parametrize("upset, cause", [(crash_worker, "worker-restart"), (hang_worker, "worker-restart"),
                                          (upgrade, "upgrade"), (stop_and_start, "stopped"), (crash_and_start, "stopped")])
def test_an_offender_is_still_killed(start, folder, upset, cause):
    port = free_port()
    daemon = start("--listen", port, binary=install(folder))
    sandbox = daemon.run("job", NESTED)
    eventually(lambda: "up" in sandbox.output() and daemon.query("SELECT 1 FROM processes WHERE name = 'sh'"))
    upset(daemon)
    eventually(lambda: cause in daemon.gaps("job"))
    sandbox.go()
    alert = daemon.alert(SECRET)
    assert alert["action"]["status"] == "done" and sandbox.ended()
    assert [process["name"] for process in alert["ancestry"]] == ["cat", "sh", "perl", "bash"]
    daemon.await_end("job")
    assert daemon.query("SELECT count(*) FROM sandboxes") == [(1,)]
    assert daemon.query("SELECT count(*) FROM processes") == [(4,)]
    eventually(lambda: fetch(f"http://127.0.0.1:{port}/healthz")[0] == 200)


def test_an_upgrade_that_would_fail_is_not_made(start, folder):
    rules = write(folder / "r.yaml", [])
    daemon = start("--rules", rules)
    write(rules, "- rule: broken")
    daemon.process.send_signal(signal.SIGUSR2)
    eventually(lambda: "not upgrading" in daemon.log())
    daemon.replace_worker()
    daemon.feed(Script().open("/etc/shadow"))
    assert daemon.alert(SECRET)


def test_a_kill_is_explained_even_if_the_worker_dies_during_it(start, folder):
    runsc = write(folder / "runsc", f"#!/bin/sh\ntouch {folder}/asked; sleep 100")
    runsc.chmod(0o755)
    daemon = start("--runsc", runsc, "--kill-deadline", "100s")
    sandbox = daemon.run("job", "cat /etc/shadow; read -t 100")
    eventually(lambda: daemon.query("SELECT 1 FROM alert"))
    daemon.replace_worker()
    sandbox.remove()
    assert daemon.alert(SECRET)["action"]["status"] == "done"


def test_a_sandbox_that_ended_meanwhile_is_closed_with_a_gap(start):
    daemon = start()
    sandbox = daemon.run("job", "read -t 100")
    eventually(lambda: daemon.query("SELECT 1 FROM sandboxes"))
    daemon.stop()
    sandbox.remove()
    daemon.start().await_end("job")
    eventually(lambda: daemon.gaps("job") == {"stopped"})


def test_a_sandbox_that_keeps_crashing_the_worker_is_cut_off(start, folder):
    """No packet is known to crash it, so it is killed while it is busy with this one's."""
    slow = [rule(f"slow-{n}", f'evt.type = openat and fd.name glob "*{"a" * 200}b*"') for n in range(20)]
    daemon = start("--rules", write(folder / "r.yaml", slow))
    script = Script("poison")

    def flood():
        with wire.connect(daemon.socket) as client, pytest.raises(OSError):
            wire.send(client, script.take() + script.open("/" + "a" * 1900).take() * 1000000)

    def strike():
        worker = daemon.status()["worker_pid"]
        if worker and "cut off" not in daemon.log():
            os.kill(worker, signal.SIGSTOP)
            eventually(lambda: ") T " in Path(f"/proc/{worker}/stat").read_text())
            if Path(f"/proc/{worker}/syscall").read_text().startswith("-1"):  # it was computing, not waiting
                daemon.replace_worker()
            else:
                os.kill(worker, signal.SIGCONT)
        return "cut off" in daemon.log()

    thread = threading.Thread(target=flood, daemon=True)
    thread.start()
    eventually(strike, within=90)
    thread.join()
    assert "kind=crash" in daemon.alert("protocol-violation")["output"]
    eventually(lambda: daemon.query("SELECT 1 FROM gaps WHERE cause = 'cut-off'"))


@pytest.mark.parametrize("automatic", [False, True])
def test_an_unwatched_sandbox_is_found_and_taken_on(start, automatic):
    port = free_port()
    daemon = start("--sweep-interval", "200ms", "--listen", port, "--runsc-deadline", "20s", *["--attach-all"] * automatic)
    sandbox = daemon.run("job", NESTED, traced=False)
    eventually(lambda: "unwatched" in daemon.gaps("job") and "up" in sandbox.output())
    if not automatic:
        assert daemon.status()["unwatched"] == [{"id": "job", "cause": "unwatched"}]
        assert fetch(f"http://127.0.0.1:{port}/healthz") == (503, "some sandboxes are unwatched\n")
        daemon.control("attach", "job")
    eventually(lambda: daemon.status()["sandboxes"]["watched"] == 1)
    sandbox.go()
    assert [process["name"] for process in daemon.alert(SECRET)["ancestry"]] == ["cat", "sh", "perl", "bash"]
    assert daemon.query("SELECT count(*) FROM sandboxes") == [(1,)]


def test_ancestors_are_learned_from_a_later_listing(start, folder):
    runsc = write(folder / "runsc", f'#!/bin/sh\n[ "$4" = procfs ] && [ ! -e {folder}/mended ] && exit 1\nexec runsc "$@"')
    runsc.chmod(0o755)
    daemon = start("--runsc", runsc, "--sweep-interval", "200ms")
    sandbox = daemon.run("job", NESTED.replace("read x;", "read x; : </etc/passwd; read x;", 1), traced=False)
    eventually(lambda: "unwatched" in daemon.gaps("job") and "up" in sandbox.output())
    daemon.control("attach", "job")
    sandbox.go()
    eventually(lambda: "unknown-process" in daemon.gaps("job"))
    write(folder / "mended", "")
    eventually(lambda: daemon.query("SELECT 1 FROM processes WHERE name = 'sh'"))
    sandbox.go()
    assert [process["name"] for process in daemon.alert(SECRET)["ancestry"]] == ["cat", "sh", "perl", "bash"]


def test_losing_a_sandbox_to_another_monitor_is_a_gap(start):
    daemon = start()
    sandbox = daemon.run("job", "read -t 100")
    sandbox.runsc("trace", "delete", "--name", "Default", "job", check=True)
    eventually(lambda: "detached" in daemon.gaps("job"))


def pod_annotations(kind, **more):
    names = {"container-type": kind, "sandbox-id": "pod1", "sandbox-name": "job-1", "sandbox-namespace": "agents", **more}
    return {f"io.kubernetes.cri.{name.replace('_', '-')}": value for name, value in names.items()}


@pytest.mark.parametrize("restarted", [False, True])
def test_a_pods_alert_names_pod_namespace_image_and_container(start, restarted):
    daemon = start()
    root = daemon.run("pod1", "sleep 100", annotations=pod_annotations("sandbox"))
    app = daemon.run("app1", NESTED, pod="pod1",
                     annotations=pod_annotations("container", container_name="app", image_name="example.com/agent:1"))
    eventually(lambda: "up" in app.output())
    if restarted:
        stop_and_start(daemon)
        eventually(lambda: "stopped" in daemon.gaps("pod1"))
    app.go()
    alert = daemon.alert(SECRET)
    assert alert["sandbox"] == {"id": "pod1", "verified": True, "pod": "job-1", "namespace": "agents",
                                "image": "example.com/agent:1", "container": "app"}
    assert (alert["container_id"], alert["output_fields"]["container.image.tag"]) == ("app1", "1")
    assert root.ended()
    assert daemon.query("SELECT count(*) FROM sandboxes") == [(1,)]
    assert "Pod        agents/job-1" in sandwatch("report", "agents/job-1", "--db", daemon.db).stdout


def test_a_restored_sandbox_is_killed_under_its_new_id(start, folder):
    daemon = start()
    script = "for i in $(seq 1000); do [ -e /etc/now ] && cat /etc/shadow >/dev/null; echo tick; sleep 0.1; done"
    first = daemon.run("before", script)
    eventually(lambda: "tick" in first.output())
    first.runsc("checkpoint", "--image-path", folder / "image", "before", check=True)
    first.ended(within=30)
    second = daemon.sandbox("after", script)
    second.flags.append("--file-access=shared")
    with second.log.open("ab") as log:
        second.runsc("restore", "--detach", "--image-path", folder / "image", "--bundle", first.bundle, "after",
                     stdin=subprocess.DEVNULL, stdout=log, stderr=log, check=True)
    second.pin()
    second.runsc("exec", "after", "/usr/bin/touch", "/etc/now")
    alert = daemon.alert(SECRET)
    assert (alert["sandbox"]["id"], alert["action"]["status"]) == ("after", "done")


def test_an_upgrade_cannot_change_what_needs_a_restart(start, folder):
    config = write(folder / "c.yaml", {})
    daemon = start("--config", config)
    write(config, {"user": "nobody"})
    daemon.process.send_signal(signal.SIGUSR2)
    eventually(lambda: "not upgrading: socket, db, listen and user cannot change" in daemon.log())
    write(config, {"audti": True})
    assert "c.yaml:2: unknown key 'audti'" in daemon.control("status", "--config", config).stderr


@pytest.mark.parametrize("setting, message", [
    ({"user": "no-such-user"}, "there is no user"), ({"listen": "foo"}, "not ADDRESS:PORT"), ({"max_size": "1kB"}, "at least 1MiB"),
    ({"listen": "127.0.0.1:1", "token_file": "none"}, "No such file"),
    ({"outputs": [{"url": "https://127.0.0.1:1", "tls": {"ca": "c.yaml"}}]}, "must name a PEM file"),
])
def test_a_check_refuses_what_a_start_would(folder, setting, message):
    assert message in sandwatch("run", "--check", "--config", write(folder / "c.yaml", setting), status=1).stderr


def test_points_that_cannot_be_brought_yet_are_a_gap(start, folder):
    rules = write(folder / "r.yaml", [])
    daemon = start("--rules", rules)
    shadowed, longer = daemon.run("job1", "for _ in {1..100}; do mkdir x; rmdir x; sleep 0.3; done"), daemon.run("job10", "read -t 100")
    eventually(lambda: len(daemon.query("SELECT 1 FROM sandboxes")) == 2)
    write(rules, [rule("made", "evt.type in (mkdir, mkdirat)", action="kill")])
    daemon.reload()
    eventually(lambda: "reconfigured" in daemon.gaps("job1"))
    assert not shadowed.ended()
    longer.runsc("delete", "--force", "job10", check=True)
    assert shadowed.ended(within=20) and daemon.alert("made", "job1")


def test_new_rules_bring_their_points_to_running_sandboxes(start, folder):
    rules = write(folder / "r.yaml", [])
    daemon = start("--rules", rules)
    sandbox = daemon.run("job", "read; mkdir x; rmdir x; read -t 100")
    eventually(lambda: daemon.query("SELECT 1 FROM sandboxes"))
    write(rules, [rule("made", "evt.type in (mkdir, mkdirat)", action="kill")])
    daemon.reload()
    eventually(lambda: daemon.gaps("job") == {"reconfigured"})
    sandbox.go()
    assert daemon.alert("made", "job")["action"]["status"] == "done"
    daemon.run("later", "mkdir x; read -t 100")
    assert daemon.alert("made", "later")["action"]["status"] == "done"


def test_reloads_under_load_lose_nothing(start, folder):
    (folder / "rules").mkdir()
    daemon, script = start("--rules", folder / "rules"), Script()
    noise, sent, stop = Script(started=False).open("/etc/hosts").take() * 200, [], threading.Event()

    def load(client):
        while not stop.wait(0.002) and len(sent) < 20000:
            wire.send(client, noise)
            sent.append(len(noise))

    with wire.connect(daemon.socket) as client:
        wire.send(client, script.take())
        thread = threading.Thread(target=load, args=(client,))
        thread.start()
        for n in range(4):
            write(folder / "next", [rule(f"r{n}", "evt.type = openat and fd.name = /mark")]).rename(folder / f"rules/{n}.yaml")
            daemon.reload()
        write(folder / "rules/9.yaml", "- rule: [")
        daemon.reload()
        stop.set()
        thread.join()
        wire.send(client, script.open("/mark").take())
    daemon.await_end("box")
    assert "9.yaml:" in daemon.log()
    eventually(lambda: [alert["rule"] for alert in daemon.alerts()] == ["r0", "r1", "r2", "r3"])
    assert daemon.query("SELECT received FROM sandboxes") == [(sum(sent) + 2,)]


def test_sigterm_drains_and_commits(start):
    daemon, script = start(), Script()
    with wire.connect(daemon.socket) as client:
        for n in range(3000):
            script.open(f"/data/{n}")
        wire.send(client, script.take())
        daemon.stop()
    assert daemon.query("SELECT count(*) FROM events WHERE type = 'openat'") == [(3000,)]
    assert not daemon.socket.exists()


def test_a_second_daemon_is_refused_and_a_stale_socket_is_not(start, folder):
    daemon = start()
    assert "already" in sandwatch("run", "--socket", daemon.socket, "--db", folder / "other.db", status=1).stderr
    assert "already" in sandwatch("run", "--socket", folder / "other.sock", "--db", daemon.db, status=1).stderr
    daemon.crash()
    assert daemon.socket.exists()
    daemon.start().feed(Script().open("/etc/shadow"))
    assert daemon.alert(SECRET)


def test_systemd_is_notified(start, folder, monkeypatch):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(folder / "notify"))
        manager.settimeout(30)
        monkeypatch.setenv("NOTIFY_SOCKET", str(folder / "notify"))
        daemon, heard = start(), set()
        while not {b"READY=1", b"WATCHDOG=1"} <= heard:
            heard.add(manager.recv(100))
        daemon.stop()
        while b"STOPPING=1" not in heard:
            heard.add(manager.recv(100))
    assert heard == {b"READY=1", b"WATCHDOG=1", b"STOPPING=1"}


def test_the_worker_is_confined(start):
    daemon = start("--user", "nobody")
    with open(f"/proc/{daemon.status()['worker_pid']}/status") as lines:
        status = {name: value.split() for name, value in (line.split(":", 1) for line in lines)}
    assert status["Uid"] == ["65534"] * 4
    assert (status["CapEff"], status["CapBnd"]) == (["0" * 16],) * 2
    assert (status["Seccomp"], status["NoNewPrivs"]) == (["2"], ["1"])
    daemon.run("job", "cat /etc/shadow; read -t 100")
    assert daemon.alert(SECRET)["action"]["status"] == "done"
    assert daemon.db.stat().st_mode & 0o777 == 0o600
