"""Each exec is seen from its start, can be refused or stopped alone, and has a verdict that a server can rely on."""
import json
import os
import re
import signal
import socket
import subprocess

from concurrent.futures import ThreadPoolExecutor

import jsonschema
import pytest

from calls import (SECRET, WRAPPER, call, exec_command, finished, held, idle_sandbox, rules_for, survivors, verdict, wrapped, wrapper_environment)
from harness import PROJECT, eventually, fetch, free_port, rows, rule, sandwatch, write

HASHES = "madeUpHash"


@pytest.fixture
def daemon(start, folder):
    daemon = start("--rules", rules_for(folder), "--kill-deadline", "20s", "--runsc-deadline", "10s")
    daemon.box = idle_sandbox(daemon)
    return daemon


def stored_call(daemon, name, columns="verdict, exit_status"):
    return eventually(lambda: daemon.query(f"SELECT {columns} FROM calls WHERE call = ? AND ended_ns", name))[0]


def test_200_brief_calls_each_appear_once_under_their_own_id(start, folder):
    seen = rule("seen", "evt.type = execve and call.is_first_process = true", "%call.id %proc.exepath %proc.args %call.label[n]")
    daemon = start("--rules", write(folder / "r.yaml", [seen]), "--runsc-deadline", "10s")
    names = [idle_sandbox(daemon, f"box{n}").name for n in range(3)]
    environment = wrapper_environment(daemon)
    programs = [("echo", "/usr/bin/echo"), ("/bin/true", "/usr/bin/true"), ("busybox", "/usr/bin/busybox")]

    def make(n):
        own = [f"SANDWATCH_CALL=c{n}", f"SANDWATCH_LABELS=n={n}"]
        args = [programs[n % 7 % 3][0], "true", f"word {n}"]
        if n % 2:
            process = write(folder / f"{n}.json", {"args": args, "cwd": "/", "env": ["PATH=/usr/bin", *own], "user": {"uid": 0, "gid": 0}})
            return wrapped(daemon, "exec", "--process", process, names[n % 3], env=environment).returncode
        return wrapped(daemon, "exec", "--env", own[0], f"-env={own[1]}", names[n % 3], *args, env=environment).returncode

    with ThreadPoolExecutor(10) as pool:
        assert set(pool.map(make, range(200))) == {0}
    assert {verdict(daemon, f"c{n}")["verdict"] for n in range(0, 200, 9)} == {"alerted"}
    eventually(lambda: daemon.query("SELECT count(*) FROM calls WHERE exit_status = 0") == [(200,)] and len(daemon.alerts()) >= 200)
    assert sorted(alert["output"].split(" ", 2)[2].split(" container_id")[0] for alert in daemon.alerts()) == sorted(
        f"c{n} {programs[n % 7 % 3][1]} true word {n} {n}" for n in range(200))
    eventually(lambda: daemon.query("SELECT count(*) FROM processes WHERE call NOTNULL AND exit_status = 0") == [(200,)])
    assert sorted(daemon.query("SELECT call, id, exe FROM processes p JOIN calls USING (call, sandbox, pid) JOIN sandboxes USING (sandbox)")) == sorted(
        (f"c{n}", names[n % 3], programs[n % 7 % 3][1]) for n in range(200))
    assert daemon.query("SELECT count(*) FROM events WHERE call NOTNULL AND type = 'execve' AND pid > 1") == [(200,)]
    assert daemon.query("SELECT * FROM gaps") == []


def test_calls_that_start_together_are_not_mixed_up(daemon):
    with ThreadPoolExecutor(12) as pool:
        list(pool.map(lambda n: call(daemon, ["cat", f"/own/{n}"], "--call", f"c{n}"), range(60)))
    eventually(lambda: len(daemon.query("SELECT 1 FROM events WHERE path LIKE '/own/%'")) == 60)
    assert sorted(daemon.query("SELECT call, path FROM events WHERE path LIKE '/own/%'")) == sorted((f"c{n}", f"/own/{n}") for n in range(60))


@pytest.mark.parametrize("runs", [40, pytest.param(500, marks=pytest.mark.tools)])
def test_a_secret_is_never_released_and_innocent_output_always_is(start, folder, runs):
    daemon = start("--rules", rules_for(folder, "alert"), "--runsc-deadline", "10s")
    daemon.run("box", "for _ in {1..100000}; do ls /usr/bin >/dev/null; done")
    eventually(lambda: daemon.status()["sandboxes"]["watched"])
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda n: held(daemon, ["cat", "/etc/shadow" if n % 2 else "/etc/hosts"]), range(2 * runs)))
    assert {(done.returncode, done.stdout) for done in results[1::2]} == {(125, "")}
    assert {(done.returncode, done.stdout, done.stderr) for done in results[::2]} == {(0, "127.0.0.1 localhost\n", "")}
    assert all(SECRET in done.stderr and HASHES not in done.stderr for done in results[1::2])


def test_stdio_and_the_exit_status_are_the_calls_own(daemon):
    for run in (held, call):
        done = run(daemon, "tr a-z A-Z; echo warning >&2; exit 7", input="$(x) `y`\n")
        assert (done.returncode, done.stdout, done.stderr) == (7, "$(X) `Y`\n", "warning\n")
    done = wrapped(daemon, "exec", "box", "bash", "-c", "cat; echo warning >&2; exit 7", input="text")
    assert (done.returncode, done.stdout, done.stderr) == (7, "text", "warning\n")
    assert held(daemon, ["node", "-e", "process.exit(9)"], "--call", "threads").returncode == 9
    assert stored_call(daemon, "threads") == ("clean", 9)


def test_held_output_cannot_leave_by_a_socket_on_stdin(daemon):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.sendall(b"typed\n")
        assert held(daemon, "read line; echo $line", stdin=theirs).stdout == "typed\n"
        assert held(daemon, "perl -ne print /etc/shadow >&0", stdin=theirs).returncode == 125
        theirs.close()
        assert ours.recv(100) == b""


def test_ps_is_released_unless_it_prints_environments(daemon):
    assert [held(daemon, script).returncode for script in ("ps", "ps aux", "ps -ef", "ps auxe")] == [0, 0, 0, 125]


def test_past_the_size_limit_nothing_is_printed_and_that_is_said(daemon):
    assert len(held(daemon, "head -c 300000 /dev/zero", "--max-output", "300000").stdout) == 300000
    done = held(daemon, "head -c 300001 /dev/zero", "--max-output", "300000")
    assert (done.returncode, done.stdout) == (125, "") and "more than the limit of" in done.stderr


def test_a_denied_call_never_starts_however_often_it_is_tried(daemon, folder):
    for n in range(3):
        done = call(daemon, "touch /tmp/ran # nmap", "--call", f"d{n}")
        assert done.returncode == 126 and "no-scanners: bash -c touch /tmp/ran # nmap is not allowed here" in done.stderr
    done = wrapped(daemon, "--log", folder / "log", "exec", "--detach", "box", "touch", "/tmp/ran", "nmap")
    assert done.returncode == 126 and "no-scanners" in json.loads((folder / "log").read_text())["msg"]
    assert call(daemon, "test -e /tmp/ran").returncode == 1
    eventually(lambda: [(alert["action"]["type"], alert["action"]["status"]) for alert in daemon.alerts()] == [("deny", "done")] * 4)
    assert verdict(daemon, "d1")["verdict"] == "stopped" and stored_call(daemon, "d1") == ("stopped", None)


def test_padding_hides_nothing_from_deny(daemon):
    assert held(daemon, f"# {'日' * 30000}\necho nmap").returncode == 126
    assert held(daemon, ["true", *["x" * 100000] * 15, "nmap"]).returncode == 126
    for padding in ("\x01" * 100000, "monero " * 14000):  # the first swells in JSON, and the second is searched by a regex
        assert held(daemon, ["true", *[padding] * 15]).returncode == 0


def test_a_token_that_its_own_tool_printed_to_a_file_stays_withheld(start):
    daemon = start()
    daemon.run("box", "# files: /root/.git-credentials\nexec sleep 3000")
    eventually(lambda: daemon.query("SELECT 1 FROM processes WHERE name = 'sleep'"))
    assert held(daemon, "git diff --no-index /dev/null /root/.git-credentials >/tmp/x; echo mine >/tmp/y").returncode == 125
    assert "secret-copy-read" in held(daemon, "tail -1 /tmp/x").stderr
    assert held(daemon, "cat /tmp/y").stdout == "mine\n"


def test_deny_on_a_later_event_kills_the_call(daemon):
    assert call(daemon, "a=n; env true ${a}map; sleep 100").returncode == 137
    assert daemon.alert("no-scanners")["action"]["type"] == "kill-call" and not daemon.box.ended()


def test_kill_call_ends_detached_processes_and_spares_the_rest(daemon):
    assert call(daemon, "setsid sleep 701 &>/dev/null &").returncode == 0
    for n in range(2):  # the second comes within the rule's cooldown
        done = call(daemon, "(setsid sleep 702 &>/dev/null &); trap '' TERM; cat /etc/shadow >/dev/null; sleep 703", "--call", f"bad{n}")
        assert done.returncode == 137 and SECRET in done.stderr
    eventually(lambda: [(alert["call"], alert["action"]["status"]) for alert in daemon.alerts()] == [("bad0", "done"), ("bad1", "done")])
    left = survivors(daemon)
    assert "sleep 701" in left and "sleep 702" not in left and "sleep 703" not in left


@pytest.mark.parametrize("storm", ["for (1..20000) { fork and exit }", "for (1..4) { fork } for (1..2000) { fork and exit }", "fork for 1..8; 1 for 1..3e7"],
                         ids=["a-moving-pid", "many-moving-pids", "spinning"])
def test_kill_call_wins_against_a_call_that_forks(start, folder, storm):
    storms = rule("storm", "evt.type = clone and call.id = storm", threshold={"count": 100, "within": "1m"}, action="kill-call", cooldown="1m")
    daemon = start("--rules", write(folder / "r.yaml", [storms]), "--kill-deadline", "30s")
    sandbox = idle_sandbox(daemon)
    call(daemon, ["bash", "-c", f"perl -e '{storm}' &>/dev/null; sleep 100"], "--call", "storm")
    action = eventually(lambda: daemon.alerts("storm"), within=60)[0]["action"]
    assert (action["status"], action["method"]) == ("done", "signal")
    assert "perl" not in survivors(daemon) and not sandbox.ended()


def test_kill_call_falls_back_to_kill(start, folder):
    daemon = start("--rules", rules_for(folder), "--hang-deadline", "60s")
    daemon.run("no-call", "cat /etc/shadow; read -t 100")
    assert daemon.alert(SECRET, "no-call")["action"]["type"] == "kill"

    stalled = idle_sandbox(daemon)
    with subprocess.Popen(exec_command(daemon, "read; cat /etc/shadow; sleep 100"), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as running:
        eventually(lambda: daemon.query("SELECT 1 FROM calls WHERE pid"))
        worker = daemon.status()["worker_pid"]
        os.kill(worker, signal.SIGSTOP)
        running.stdin.close()
        running.stdout.readline()
        stalled.signal(signal.SIGSTOP)
        os.kill(worker, signal.SIGCONT)
        assert running.wait(60) == 137
    action = daemon.alert(SECRET, "box")["action"]
    assert (action["type"], action["status"], action["method"], stalled.ended()) == ("kill-call", "done", "sigkill", True)
    assert verdict(daemon, "box", "--sandbox")["verdict"] == "stopped"


def test_a_kill_stops_the_sandboxes_innocent_calls_too(start):
    daemon = start()
    idle_sandbox(daemon)
    with subprocess.Popen(exec_command(daemon, "echo partial; sleep 100", "--hold-output", "--call", "innocent"), stdout=subprocess.PIPE) as innocent:
        eventually(lambda: daemon.query("SELECT 1 FROM calls WHERE pid"))
        done = held(daemon, ["cat", "/etc/shadow"])
        assert (done.returncode, done.stdout, innocent.wait(60), innocent.stdout.read()) == (137, "", 137, b"")
    assert verdict(daemon, "innocent")["verdict"] == verdict(daemon, "box", "--sandbox")["verdict"] == "stopped"


@pytest.mark.parametrize("options", [[], ["--audit"]])
def test_a_timeout_ends_the_whole_call(start, options):
    daemon = start(*options)
    idle_sandbox(daemon)
    done = held(daemon, "setsid sleep 704 & sleep 705", "--timeout", "700ms")
    assert done.returncode == 124 and "time limit" in done.stderr
    assert "sleep 70" not in survivors(daemon)


def test_an_interrupted_exec_ends_its_call(daemon):
    with subprocess.Popen(exec_command(daemon, "echo up; sleep 706"), stdout=subprocess.PIPE) as running:
        running.stdout.readline()
        eventually(lambda: daemon.query("SELECT 1 FROM calls WHERE pid"))
        running.terminate()
        assert running.wait(60) == 143
    assert "sleep 706" not in survivors(daemon)


def test_the_pack_withholds_a_secret_whoever_reads_it(daemon):
    assert "Last password change" in held(daemon, ["chage", "-l", "root"], "--call", "own-tool").stdout
    assert (verdict(daemon, "own-tool")["release"], verdict(daemon, "own-tool")["release_if_screened"]) == (False, True)
    for script, name in [("perl -ne print /etc/shadow", "password-file-read-by-script"), ("cat /proc/1/environ", "process-environment-read")] * 2:
        done = held(daemon, script if "environ" in script else script.split())
        assert (done.returncode, done.stdout) == (125, "") and name in done.stderr
    assert not daemon.box.ended()


def test_an_alert_that_withholds_nothing_is_released(start, folder):
    daemon = start("--rules", write(folder / "r.yaml", [rule("noted", "file.read = /etc/hosts", cooldown="1h")]))
    idle_sandbox(daemon)
    for name in ("first", "in-cooldown"):
        assert held(daemon, "cat /etc/hosts /etc/hosts", "--call", name).stdout
        answer = verdict(daemon, name)
        assert (answer["verdict"], answer["release"], answer["alerts"][0]["count"]) == ("alerted", True, 2)


def test_the_reason_cannot_carry_the_secret(start, folder):
    daemon = start("--rules", rules_for(folder, "alert", rule("echoed", "evt.type = execve and proc.name = true", "%proc.cmdline", priority="error")))
    idle_sandbox(daemon)
    done = held(daemon, 'env true "$(cat /etc/shadow)"')
    assert done.returncode == 125 and "echoed" in done.stderr and HASHES not in done.stderr


@pytest.mark.parametrize("upset", ["none", "replace_worker", "upgrade"])
def test_a_file_written_after_a_secret_was_read_is_a_secret(start, folder, upset):
    daemon = start("--rules", rules_for(folder, "alert"))
    idle_sandbox(daemon)
    call(daemon, "echo mine >before; cat /etc/shadow >copy; ln -s /tmp/real link; base64 copy >link; cp /usr/bin/true tool", "--call", "thief")
    stored_call(daemon, "thief")
    getattr(daemon, upset, int)()
    for script in ("cat copy", "cat /tmp/real", "ln -s copy other; cat other", "./tool", "cp copy second", "cat second", "mv second /tmp; cat /tmp/second",
                   "mkdir /tmp/d; mv -t /tmp/d /tmp/second; cat /tmp/d/second", "mv /tmp/d/second /tmp/third -f; cat /tmp/third",
                   "cd /tmp/d; ln /tmp/third; cat third", "mkdir /tmp/e; ln --target-directory=/tmp/e /tmp/third; cat /tmp/e/third"):
        done = held(daemon, script)
        assert (done.returncode, done.stdout) == (125, ""), script
        assert "secret-copy" in done.stderr
    assert held(daemon, "cat before").stdout == "mine\n"


def test_a_background_process_is_charged_to_its_own_call(start, folder):
    daemon = start("--rules", rules_for(folder, "alert"))
    idle_sandbox(daemon)
    assert held(daemon, "mkfifo go done; (setsid bash -c 'read <go; cat /etc/shadow >/dev/null; : </etc/hosts; touch /dev/null' &>/dev/null &)",
                "--call", "earlier").returncode == 0
    assert verdict(daemon, "earlier")["verdict"] == "clean"
    await_it = "while pgrep -f 'touc[h] /dev/null' >/dev/null; do sleep 0.1; done"
    assert held(daemon, f"echo >go; {await_it}; echo fine", "--call", "beside").returncode == 125
    assert daemon.alert(SECRET)["call"] == "earlier"
    assert (verdict(daemon, "earlier")["release"], verdict(daemon, "beside")["alerts"]) == (False, [])
    assert held(daemon, "echo fine").stdout == "fine\n"


def test_a_gap_during_a_call_makes_it_incomplete(daemon):
    done = held(daemon, "echo >$'\\xe9'; echo text", "--call", "blind")
    assert (done.returncode, done.stdout) == (0, "text\n")
    answer = verdict(daemon, "blind")
    assert (answer["verdict"], answer["release"], answer["gaps"]) == ("incomplete", False, [{"cause": "unencodable"}])
    assert held(daemon, "echo text").stdout == "text\n"
    assert verdict(daemon, "never-made")["verdict"] == "incomplete"


def test_a_call_in_an_unwatched_sandbox_is_incomplete(start):
    daemon = start()
    daemon.run("box", "sleep 100", traced=False)
    done = held(daemon, "echo text")
    assert (done.returncode, done.stdout) == (125, "")


def test_an_id_used_twice_has_the_worst_verdict(daemon):
    call(daemon, "true nmap", "--call", "twice")
    stored_call(daemon, "twice")
    daemon.replace_worker()
    assert held(daemon, "echo fine", "--call", "twice").stdout == "fine\n"
    assert verdict(daemon, "twice")["verdict"] == "stopped"


def test_in_audit_mode_the_verdict_is_the_same_and_nothing_is_withheld(start, folder):
    daemon = start("--audit", "--rules", rules_for(folder))
    idle_sandbox(daemon)
    done = held(daemon, "cat /etc/shadow # nmap", "--call", "bad")
    assert done.returncode == 0 and HASHES in done.stdout
    answer = verdict(daemon, "bad")
    assert (answer["verdict"], answer["release"]) == ("stopped", True)
    eventually(lambda: {(alert["action"]["type"], alert["action"]["status"]) for alert in daemon.alerts()} == {("deny", "audit"), ("kill-call", "audit")})


@pytest.mark.parametrize("upset", ["replace_worker", "upgrade"])
def test_calls_outlast(daemon, upset):
    script = "(setsid sleep 707 &>/dev/null &); read; cat /etc/shadow; sleep 100"
    with subprocess.Popen(exec_command(daemon, script, "--call", "long", "--label", "user=7"), stdin=subprocess.PIPE) as running:
        eventually(lambda: daemon.query("SELECT 1 FROM processes WHERE call = 'long' AND cmdline = 'sleep 707'"))
        assert verdict(daemon, "long")["verdict"] == "running"
        getattr(daemon, upset)()
        running.stdin.close()
        assert running.wait(60) == 137
    alert = daemon.alert(SECRET)
    assert (alert["call"], alert["call_labels"], alert["action"]["method"]) == ("long", {"user": "7"}, "signal")
    assert "sleep 707" not in survivors(daemon)


def test_no_call_fails_or_leaks_while_workers_are_replaced(start, folder):
    daemon = start("--rules", rules_for(folder, "alert"), "--runsc-deadline", "10s")
    idle_sandbox(daemon)
    at_once, upsets = 4, (daemon.replace_worker, daemon.upgrade, daemon.replace_worker)
    with ThreadPoolExecutor(at_once) as pool:
        results = pool.map(lambda n: held(daemon, ["cat", "/etc/shadow" if n % 2 else "/etc/hosts"]), range(120))
        for n, upset in enumerate(upsets):
            eventually(lambda: daemon.query("SELECT count(*) FROM calls")[0][0] > 20 * (n + 1), within=60)
            upset()
        results = list(results)
    assert {(done.returncode, done.stdout) for done in results[1::2]} == {(125, "")}
    withheld = [done for done in results[::2] if (done.returncode, done.stdout) != (0, "127.0.0.1 localhost\n")]
    assert all("did not see all" in done.stderr for done in withheld), {done.stderr for done in withheld}
    assert len(withheld) <= at_once * len(upsets), "only a call that is under way at an upset may be withheld"
    eventually(lambda: daemon.query("SELECT count(*) FROM calls WHERE ended_ns ISNULL") == [(0,)], within=60)


def test_verdicts_over_http_and_on_a_whole_sandbox(start):
    port = free_port()
    daemon = start("--listen", port)
    token = (daemon.folder / "events.sock.token").read_text()
    assert daemon.run("once", "cat /etc/hosts").ended(within=60) and daemon.run("nosy", "perl -ne print /etc/shadow").ended(within=60)
    idle_sandbox(daemon)
    call(daemon, "true", "--call", "fine")
    for _ in range(2):
        answers = [json.loads(fetch(f"http://127.0.0.1:{port}/api/verdict?{query}", token)[1]) for query in ("call=fine", "sandbox=once", "sandbox=nosy")]
        assert [(answer["verdict"], answer["release"]) for answer in answers] == [("clean", True), ("clean", True), ("alerted", False)]
        daemon.await_end("nosy")
        stored_call(daemon, "fine")
        daemon.replace_worker()
    assert [fetch(f"http://127.0.0.1:{port}/api/verdict{query}", key)[0] for query, key in (("", token), ("?call=fine", None))] == [400, 401]


def test_a_detached_exec_with_an_engines_own_pid_files(daemon, folder):
    trace = "4bf92f3577b34da6a3ce929d0e0e4736"
    process = write(folder / "p.json", {"args": ["sh", "-c", "sleep 0.2; exit 5"], "cwd": "/tmp", "user": {"uid": 1000, "gid": 1000},
                                        "env": ["PATH=/usr/bin", f"TRACEPARENT=00-{trace}-00f067aa0ba902b7-01"]})
    write(folder / "inner", "99999")
    subprocess.run([WRAPPER, f"--root={daemon.root}", "--log-format", "json", "--debug=false", "exec", "--process", process, "--detach",
                    "--pid-file", folder / "outer", "--internal-pid-file", folder / "inner", "box"],
                   env=wrapper_environment(daemon), stdout=subprocess.DEVNULL, check=True)
    assert (folder / "outer").read_text().isdigit()
    assert stored_call(daemon, trace, "pid, exit_status, verdict") == (int((folder / "inner").read_text()), 5, "clean")
    eventually(lambda: daemon.query("SELECT exe, uid, cwd FROM processes WHERE call = ? AND ppid = 0", trace) == [("/usr/bin/dash", 1000, "/tmp")])


def test_a_call_in_a_pods_second_container(start, folder):
    daemon = start("--rules", rules_for(folder), "--kill-deadline", "20s")
    annotations = {"io.kubernetes.cri.sandbox-id": "pod1", "io.kubernetes.cri.container-type": "sandbox"}
    pod = daemon.run("pod1", "sleep 100", annotations=annotations)
    daemon.run("app1", "sleep 100", pod="pod1", annotations={**annotations, "io.kubernetes.cri.container-type": "container"})
    assert held(daemon, "echo fine", sandbox="app1").stdout == "fine\n"
    assert call(daemon, "sleep 100 & cat /etc/shadow; wait", sandbox="app1").returncode == 137
    alert = daemon.alert(SECRET)
    assert (alert["container_id"], alert["action"]["method"], pod.ended()) == ("app1", "signal", False)


def test_a_call_that_cannot_start_holds_nothing_up(daemon):
    done = held(daemon, ["no-such-program"], "--call", "absent")
    assert done.returncode == 125 and "no-such-program" in done.stderr
    assert wrapped(daemon, "exec", "--env", "SANDWATCH_CALL=absent", "box", "no-such-program").returncode != 0
    assert verdict(daemon, "absent")["verdict"] == "clean"


def test_the_wrapper_adds_the_trace_configuration(daemon):
    sandbox = daemon.sandbox("bare", "cat /etc/shadow; read -t 100", traced=False)
    subprocess.run([WRAPPER, "--root", daemon.root, *sandbox.flags, "run", "--bundle", sandbox.bundle, "bare"], stdin=sandbox.stdin,
                   stdout=subprocess.DEVNULL, env=wrapper_environment(daemon), timeout=60)
    assert daemon.alert(SECRET, "bare")["action"]["status"] == "done"


def test_bad_input_is_explained(daemon, folder):
    huge, broken = write(folder / "huge", {"args": ["x" * 5000000]}), write(folder / "broken", '{\n"args": [}')
    for args, message in [(["--env", "SANDWATCH_CALL=two words", "box", "true"], "SANDWATCH_CALL: 'two words' is not a call's id"),
                          (["--env", "SANDWATCH_LABELS=a=1,b", "box", "true"], "SANDWATCH_LABELS: 'b' is not KEY=VALUE"),
                          (["--process", huge, "box"], "larger than the limit"), (["--process", broken, "box"], "broken:2:"),
                          (["nowhere", "true"], "no container under"), (["box"], "names no program")]:
        done = wrapped(daemon, "exec", *args)
        assert done.returncode == 125 and message in done.stderr, done.stderr
    for options, sandbox, message in [(["--call", "a\x1b[2J"], "box", "--call:"), (["--label", "=x"], "box", "--label:"),
                                      ([], "nowhere", "no running sandbox")]:
        done = call(daemon, "true", *options, sandbox=sandbox)
        assert done.returncode == 125 and message in done.stderr and "\x1b" not in done.stderr
    assert daemon.status()["calls"] == 0


@pytest.mark.parametrize("state", ["down", "stuck"])
def test_without_the_daemon_the_wrapper_follows_fail_open(daemon, state):
    daemon.stop() if state == "down" else daemon.process.send_signal(signal.SIGSTOP)
    with ThreadPoolExecutor(3) as pool:
        ours = pool.submit(held, daemon, "echo ran")
        closed = wrapped(daemon, "exec", "box", "echo", "ran")
        opened = wrapped(daemon, "exec", "box", "echo", "ran", env=wrapper_environment(daemon, fail_open=True))
    daemon.process.send_signal(signal.SIGCONT)
    assert (closed.returncode, closed.stdout, opened.stdout, ours.result().returncode) == (125, "", "ran\n", 125)
    assert ("not running" if state == "down" else "did not answer") in closed.stderr
    assert finished([WRAPPER, "--root", daemon.root, "state", "box"], env=wrapper_environment(daemon, no_such_key=1)).stderr == ""


def test_doctor_says_when_execs_bypass_the_wrapper(daemon):
    options = ["doctor", "--socket", daemon.socket, "--db", daemon.db, "--runsc-root", daemon.root]
    call(daemon, "true")
    assert "ok    tool calls" in sandwatch(*options).stdout
    daemon.box.runsc("exec", "box", "true", check=True)
    eventually(lambda: re.search("warn +tool calls +1 calls, and 1 execs that bypassed", sandwatch(*options).stdout))


def test_calls_in_forensics_outputs_and_profiles(start, folder, receive):
    ocsf, ecs = receive(), receive()
    config = write(folder / "c.yaml", {"outputs": [{"name": "a", "url": ocsf.url, "format": "ocsf"}, {"name": "b", "url": ecs.url, "format": "ecs"}]})
    daemon = start("--config", config, "--rules", rules_for(folder))
    idle_sandbox(daemon)
    call(daemon, "cat /etc/hosts; true --password hunter2", "--call", "good", "--label", "user=7")
    stored_call(daemon, "good")
    assert "/usr/bin/cat: [/usr/bin/bash]" in eventually(lambda: sandwatch("learn", "--db", daemon.db).stdout)
    call(daemon, "head /etc/shadow; sleep 9", "--call", "bad")
    stored_call(daemon, "bad")
    eventually(lambda: ocsf.accepted() and ecs.accepted())
    assert ocsf.accepted()[0]["metadata"]["correlation_uid"] == ecs.accepted()[0]["sandwatch"]["call"]["id"] == "bad"
    jsonschema.validate(daemon.alert(SECRET), json.loads((PROJECT / "schema/alert.schema.json").read_text()))
    db = ["--db", daemon.db]
    assert [(row["call"], row["verdict"], row["labels"]) for row in rows("calls", *db)] == [("good", "clean", {"user": "7"}), ("bad", "stopped", {})]
    assert [row["call"] for row in rows("calls", *db, "--where", "file.read = /etc/shadow")] == ["bad"]
    assert {row["call"] for row in rows("events", *db, "--call", "good")} == {row["call"] for row in rows("events", *db, "--where", "call.label[user] = 7")}
    assert (len(rows("alerts", *db, "--call", "bad")), rows("alerts", *db, "--call", "good")) == (1, [])
    tree, report = (sandwatch(command, *db, "--call", "good").stdout for command in ("tree", "report"))
    assert "[call good]" in tree and "shadow" not in tree + report and "/etc/hosts" in report and "hunter2" not in report
    assert "in call bad" in sandwatch("report", "box", *db).stdout
    assert [alert["action"]["type"] for alert in rows("backtest", *db, "--rules", write(folder / "t.yaml", [
        rule("t", "evt.type = execve and call.is_first_process = true and call.id = good", action="deny")]), "--no-default-rules")] == ["deny"]


@pytest.mark.parametrize("then", ["kill", "resume"])
def test_a_paused_sandbox_waits_only_so_long(start, folder, then):
    daemon = start("--rules", rules_for(folder, "pause"), "--pause-timeout", "2s", "--after-pause", then)
    by_hand = idle_sandbox(daemon, "by-hand")
    daemon.control("pause", "by-hand")
    sandbox = daemon.run("job", "cat /etc/shadow; read -t 100")
    daemon.alert(SECRET)
    daemon.upgrade()
    action = daemon.alert("pause-timeout", "job")["action"]
    assert (action["type"], action["status"], sandbox.ended()) == (then, "done", then == "kill")
    assert daemon.status()["paused"] == [{"id": "by-hand"}] and not by_hand.ended()
