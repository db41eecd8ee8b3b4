"""Calls that are not execs: from the command line, through the API and its Python client, and in a Jupyter kernel."""
import asyncio
import contextlib
import json
import os
import socket
import subprocess
import sys

import pytest

from calls import PlayedSandbox, call, finished, idle_sandbox
from harness import BINARY, NO_HOST_CONFIG, PROJECT, eventually, fetch, free_port, json_lines, rows, rule, write
from neighbours import console_at
from sandboxes import SECRET_VALUE

sys.path.insert(0, str(PROJECT / "clients/python"))
import sandwatch  # noqa: E402

CALLS_TOKEN, CONSOLE_TOKEN = "calls-0123456789abcdef", "console-0123456789abcdef"
DENY = rule("no-pip", 'evt.type = call and call.input contains "pip install"', "packages may not be installed", action="deny")
NOBODY = 65534


@pytest.fixture
def serve(start, folder):
    def serving(*options, listen=None):
        address = listen or f"127.0.0.1:{free_port()}"
        token = write(folder / "calls-token", CALLS_TOKEN)
        daemon = start("--rules", "builtin:tool-calls", "--rules", write(folder / "deny.yaml", [DENY]), "--kill-deadline", "20s",
                       "--calls-listen", address, "--calls-token-file", token, *options)
        daemon.server, daemon.token = listen or f"http://{address}", str(token)
        return daemon
    return serving


def ask(daemon, *args, remote=False, **options):
    way = ["--server", daemon.server, "--token-file", daemon.token] if remote else ["--socket", daemon.socket]
    return finished([BINARY, NO_HOST_CONFIG, *args, *way], **options)


@pytest.mark.parametrize("way", ["control", "tcp", "unix"])
def test_begin_end_and_screen(serve, folder, way):
    daemon = serve(listen=str(folder / "calls.sock") if way == "unix" else None)
    box = daemon.run("box", "while read; do cat /root/.netrc >/dev/null; echo done; done", files={"root/.netrc": "machine a login b password Zk83hQ0pLm27vB\n"})
    remote = way != "control"
    name = eventually(lambda: ask(daemon, "call", "begin", "box", "--label", "user=7", "--input", "-", input="1 + 1", remote=remote).stdout.strip())
    assert json.loads(ask(daemon, "call", "end", "--call", name, remote=remote).stdout)["verdict"] == "clean"
    assert ask(daemon, "screen", "--call", name, input=f"a {SECRET_VALUE} b", remote=remote).stdout == "a [hidden: SERVICE_TOKEN] b"
    assert "SERVICE_TOKEN" in ask(daemon, "secrets", "list", "box", remote=remote).stdout
    assert ask(daemon, "call", "begin", "box", "--input", "-", input="!pip install x", remote=remote).returncode == 126
    assert ask(daemon, "call", "begin", "box", "--call", "reader", remote=remote).returncode == 0
    assert "open already" in ask(daemon, "call", "begin", "box", "--call", "reader", remote=remote).stderr
    box.go()
    eventually(lambda: "done" in box.output())
    for unreleased in ("reader", "unknown"):
        done = ask(daemon, "screen", "--call", unreleased, "--end", input="output", remote=remote)
        assert (done.returncode, done.stdout) == (125, "") and done.stderr
    eventually(lambda: daemon.query("SELECT output_status, input FROM calls WHERE call = ?", name) == [("redacted", "1 + 1")])


def test_a_declared_call_is_told_truly_afterwards(serve):
    port = free_port()
    daemon = serve("--listen", port)
    box = daemon.run("box", "read; for n in {1..1200}; do : </etc/passwd; done; echo done; read; exit 7")
    long_input = "x = 1\n" * 30000
    eventually(lambda: ask(daemon, "call", "begin", "box", "--call", "cell", "--input", "-", input=long_input).returncode == 0)
    box.go()
    eventually(lambda: "done" in box.output())
    assert ask(daemon, "screen", "--call", "cell", "--end", input=SECRET_VALUE).returncode == 0
    eventually(lambda: daemon.query("SELECT 1 FROM events WHERE type = 'screen' AND call = 'cell'"))
    kernel, = rows("tree", "box", "--db", daemon.db)
    assert (kernel["ended_ns"], kernel["call"]) == (None, None)
    for way in (["--call", "cell", "--where", "evt.type != openat"], ["--where", "call.id = cell and evt.type != openat"]):
        assert {"call", "screen"} <= {row["type"] for row in rows("events", "--db", daemon.db, *way)}
    assert console_at(daemon, port).api("sql", query="SELECT input FROM calls")["rows"] == [{"input": long_input}]


def test_no_exit_that_a_sandbox_claims_ends_a_declared_call(serve):
    daemon = serve("--audit")
    with contextlib.closing(PlayedSandbox(daemon, "box")) as box:
        assert ask(daemon, "call", "begin", "box", "--call", "cell").returncode == 0
        box.script.fork(0).by(0).exit()
        box.send()
        assert "open already" in ask(daemon, "call", "begin", "box", "--call", "cell").stderr


def test_a_forked_server_does_not_share_its_parents_connection(serve):
    daemon = serve()
    idle_sandbox(daemon)
    program = f"""import os, sandwatch
client = sandwatch.Client("{daemon.server}", token_file="{daemon.token}")
with client.call("box") as call:
    pass
child = os.fork()
assert all(call.screen(str(child)) == str(child) for _ in range(300))
assert not child or os.wait()[1] == 0"""
    done = finished([sys.executable, "-c", program], cwd=PROJECT / "clients/python")
    assert done.returncode == 0, done.stderr


def test_a_flood_of_connections_from_one_address_cuts_off_no_other(serve):
    daemon = serve()
    idle_sandbox(daemon)
    address = ("127.0.0.1", int(daemon.server.rsplit(":")[-1]))
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(socket.create_connection(address, timeout=60))
        server.send(b"POST /api/call/begin?sandbox=box HTTP/1.0\r\n")
        flood = [stack.enter_context(socket.create_connection(address, timeout=60, source_address=("127.0.0.2", 0))) for _ in range(100)]
        assert flood[0].recv(1) == b""
        server.send(f"Authorization: Bearer {CALLS_TOKEN}\r\nContent-Length: 0\r\n\r\n".encode())
        assert b" 200 " in server.recv(100)


def test_a_call_that_is_never_ended_expires(serve):
    daemon = serve()
    idle_sandbox(daemon)
    ask(daemon, "call", "begin", "box", "--call", "left", "--timeout", "100ms")
    eventually(lambda: daemon.query("SELECT 1 FROM calls WHERE call = 'left' AND ended_by = 'timeout'"))
    assert daemon.query("SELECT ended_ns - started_ns > 90e6 FROM calls") == [(1,)]
    assert ask(daemon, "screen", "--call", "left", input="x").returncode == 125


def test_each_token_opens_only_its_own_routes(serve, folder):
    console = f"127.0.0.1:{free_port()}"
    daemon = serve("--listen", console, "--token-file", write(folder / "console-token", CONSOLE_TOKEN))
    idle_sandbox(daemon)
    assert fetch(f"{daemon.server}/api/call/begin?sandbox=box", CALLS_TOKEN, "POST")[0] == 200
    assert fetch(f"{daemon.server}/api/call/begin?sandbox=box", CONSOLE_TOKEN, "POST")[0] == 401
    assert fetch(f"http://{console}/api/call/begin?sandbox=box", CONSOLE_TOKEN, "POST")[0] in (404, 405)
    assert fetch(f"{daemon.server}/api/sandboxes", CALLS_TOKEN)[0] == 404
    assert fetch(f"http://{console}/api/sandboxes", CALLS_TOKEN)[0] == 401


def test_the_client_over_tls_and_through_a_change_of_worker(serve, folder):
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=test", "-addext",
                    "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate], check=True, capture_output=True)
    daemon = serve("--tls-key", key, "--tls-certificate", certificate)
    idle_sandbox(daemon)
    url = daemon.server.replace("http:", "https:")
    client = sandwatch.Client(url, token_file=daemon.token, ca_file=str(certificate))
    client.add_secret("box", "LATER", "Zk83hQ0pLm27vB")

    async def turn():
        async with client.call("box", input="x") as declared:
            return await declared.ascreen("é Zk83hQ0pLm27vB")
    for upset in (lambda: None, daemon.replace_worker, daemon.upgrade):
        upset()
        assert asyncio.run(turn()) == "é [hidden: LATER]"
    with pytest.raises(sandwatch.Denied, match="no-pip"), client.call("box", input="pip install x"):
        pytest.fail("it ran")
    with pytest.raises(sandwatch.Error, match="limit"), client.call("box") as declared:
        declared.screen(bytes(17 << 20))
    with pytest.raises(sandwatch.Error) as absent, client.call("gone"):
        pytest.fail("it ran")
    assert absent.value.replace_sandbox
    with pytest.raises(sandwatch.Error, match="certificate"):
        sandwatch.Client(url, token_file=daemon.token).add_secret("box", "A", "Zk83hQ0pLm27vB")
    daemon.stop()
    with pytest.raises(sandwatch.Error):
        declared.screen("x")


@pytest.mark.parametrize("server, token, cause", [("http://127.0.0.1:80x", CALLS_TOKEN, "80x"), ("http://", CALLS_TOKEN, "host"),
                                                  ("http://127.0.0.1:1", f"{CALLS_TOKEN}\nmore", "one word")])
def test_a_client_that_is_set_up_wrongly_says_so_and_keeps_its_token(folder, server, token, cause):
    with pytest.raises(sandwatch.Error, match=cause) as raised:
        sandwatch.Client(server, token_file=str(write(folder / "token", token)))
    assert CALLS_TOKEN not in str(raised.value)


def test_open_calls_are_bounded(serve):
    daemon = serve()
    idle_sandbox(daemon)
    statuses = [fetch(f"{daemon.server}/api/call/begin?sandbox=box", CALLS_TOKEN, "POST")[0] for _ in range(257)]
    assert statuses == [200] * 256 + [429]


def test_exec_options(serve):
    daemon = serve()
    box = idle_sandbox(daemon)

    def result(script, *options):
        return json.loads(call(daemon, script, "--json", *options).stdout)
    done = result("echo $A $PWD $(id -u); echo b >&2; echo c; exit 3", "--env", "A=1", "--cwd", "/tmp", "--user", "1000", "--merge-output", "--call", "one")
    assert done == {"call": "one", "exit_status": 3, "ended_by": "exit", "output_status": "released", "stdout": "1 /tmp 1000\nb\nc\n", "stderr": "",
                    "truncated": False, "reason": None, "replace_sandbox": False}
    done = result("echo $SERVICE_TOKEN; yes | head -c 30M; echo end", "--truncate", "100")
    assert done["truncated"] and done["stdout"].startswith("[hidden: SERVICE_TOKEN]\ny\n") and done["stdout"].endswith("y\nend\n") and len(done["stdout"]) < 140
    done = result("echo begun; sleep 60", "--timeout", "6s")
    assert (done["exit_status"], done["ended_by"], done["stdout"]) == (124, "timeout", "begun\n")
    done = result("yes", "--max-output", "1MiB")
    assert done["exit_status"] == 125 and "limit of 1MiB" in done["reason"]
    assert result(f"wc -c <<'END'\n{'x' * 96000}\nEND")["stdout"] == "96001\n"
    result("python3 -m http.server -b 127.0.0.1 &")
    for _ in range(2):
        assert result("curl -s --retry 20 --retry-delay 1 --retry-connrefused -o /dev/null -w '%{http_code}' 127.0.0.1:8000")["stdout"] == "200"
    daemon.control("kill", "box")
    assert box.ended(within=10) and result("true")["replace_sandbox"]


def test_reload_waits_and_says_how_it_went(serve, folder):
    daemon = serve()
    assert "reloaded" in daemon.control("reload").stdout
    write(folder / "deny.yaml", "- rule: broken\n")
    assert "deny.yaml:1" in daemon.control("reload", status=1).stderr


@pytest.mark.tools
def test_the_client_installs_from_a_wheel_of_its_git_url(folder):
    pip = [sys.executable, "-m", "pip", "-q", "--disable-pip-version-check"]
    subprocess.run([*pip, "wheel", "--no-index", "--no-build-isolation", "-w", folder, f"git+file://{PROJECT}"], check=True)
    subprocess.run([*pip, "install", "--no-index", "--target", folder / "site", *folder.glob("*.whl")], check=True)
    assert (folder / "site/sandwatch/py.typed").exists()
    subprocess.run([sys.executable, "-c", "from sandwatch import call"], cwd=folder / "site", check=True)


@pytest.mark.tools
def test_the_jupyter_example(serve, folder):
    daemon = serve()
    example = PROJECT / "examples/jupyter"
    box = daemon.sandbox("box", "while cp /kernel.json /tmp/; do python3 -m ipykernel -f /tmp/kernel.json; done",
                         files={"kernel.json": (example / "kernel.json").read_text(), "root/.netrc": "machine a login b password Zk83hQ0pLm27vB\n"},
                         mounts=[{"destination": "/etc/matplotlibrc", "type": "bind", "source": "/etc/matplotlibrc", "options": ["rbind", "ro"]}])
    box.share_loopback().create().start()
    ordinary = ["import pandas; pandas.DataFrame({'a': [1, 2]}).a.sum()", "%matplotlib inline\nimport matplotlib.pyplot as p; p.plot([1, 2]); p.show()",
                *(f"open('/tmp/{n}', 'w').write('x' * {n})" if n % 20 else f"!echo {n}" for n in range(198))]
    cells = ["import os; kept = 7; os.environ['SERVICE_TOKEN']", "kept = 8 # pip install", "kept", *ordinary,
             "key = open('/root/.netrc').read()", "key[::-1]", "%restart", "1 + 1"]
    environment = {**os.environ, "SANDWATCH_SERVER": daemon.server, "SANDWATCH_TOKEN_FILE": daemon.token, "HOME": "/nonexistent"}
    for name, source in (("sandwatch", PROJECT / "clients/python/sandwatch"), ("", example)):
        subprocess.run(["cp", "-r", f"{source}/.", folder / name], check=True)
    done = finished([sys.executable, folder / "cells.py", "box", folder / "kernel.json"], input="\n# %%\n".join(cells), env=environment, user=NOBODY, cwd="/")
    assert done.returncode == 0, done.stderr + box.output()
    hidden, denied, kept, *released, read, reversed_, _, after = json_lines(done.stdout)
    assert hidden["text"] == "'[hidden: SERVICE_TOKEN]'" and "no-pip" in denied["error"] and kept["text"] == "7"
    assert [cell for cell in released if "error" in cell] == [] and released[0]["text"] == "3" and released[1]["images"] and len(released) == 200
    assert "withheld" in read["error"] and "%restart" in reversed_["error"] and after == {"text": "2", "images": []}, after
