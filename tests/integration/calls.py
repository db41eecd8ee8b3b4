"""Tool calls into real sandboxes, made both ways: through the wrapper, as an engine does, and with `sandwatch exec`."""
import json
import os
import socket
import subprocess
import time
from contextlib import contextmanager

import wire

from harness import BINARY, NO_HOST_CONFIG, SANITIZER_REPORT, eventually, rule, write

WRAPPER = f"{BINARY}-runsc"
IDLE = "exec sleep 3000"
SECRET = "sensitive-file-read"
DENY_NMAP = rule("no-scanners", "evt.type = execve and proc.cmdline contains nmap", "%proc.cmdline is not allowed here", action="deny",
                 cooldown="1h")


def rules_for(folder, secret_action="kill-call", *more):
    return write(folder / "calls.yaml", [{"rule": SECRET, "action": secret_action, "override": {"action": "replace"}}, DENY_NMAP, *more])


def idle_sandbox(daemon, name="box", **options):
    sandbox = daemon.run(name, IDLE, **options)
    eventually(lambda: daemon.query("SELECT 1 FROM processes JOIN sandboxes USING (sandbox) WHERE id = ? AND name = 'sleep'", name))
    return sandbox


def finished(command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, errors="replace", timeout=120,
                          **{"stdin": subprocess.DEVNULL, **options} if "input" not in options else options)
    assert not SANITIZER_REPORT.search(done.stderr), done.stderr
    return done


def wrapper_environment(daemon, **settings):
    return {**os.environ, "SANDWATCH_CONFIG": str(write(daemon.folder / "wrapper.yaml", {"socket": str(daemon.socket), **settings}))}


def wrapped(daemon, *args, env=None, **options):
    return finished([WRAPPER, "--root", daemon.root, *args], env=env or wrapper_environment(daemon), **options)


def exec_command(daemon, script, *options, sandbox="box"):
    program = ["bash", "-c", script] if isinstance(script, str) else script
    return [BINARY, "exec", NO_HOST_CONFIG, "--socket", daemon.socket, *options, sandbox, "--", *program]


def call(daemon, script, *options, sandbox="box", **more):
    return finished(exec_command(daemon, script, *options, sandbox=sandbox), **more)


def held(daemon, script, *options, **more):
    return call(daemon, script, "--hold-output", *options, **more)


@contextmanager
def running(daemon, script, *options, **more):
    with subprocess.Popen(exec_command(daemon, script, *options, **more), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1) as process:
        try:
            yield process
        finally:
            process.kill()


def survivors(daemon):
    """The command lines of the sandbox's processes. A frozen sandbox would never answer."""
    done = call(daemon, "cat /proc/[0-9]*/cmdline | tr '\\0' ' '")
    assert "sleep 3000" in done.stdout, done.stderr
    return done.stdout


def verdict(daemon, name, of="--call"):
    done = finished([BINARY, "verdict", NO_HOST_CONFIG, "--socket", daemon.socket, of, name])
    answer = json.loads(done.stdout or done.stderr)
    assert done.returncode == (0 if answer["release"] else 3)
    return answer


class PlayedSandbox:
    """This process plays a verified sandbox and its wrapper, for more calls than runsc could make in time. Use it in audit mode."""

    def __init__(self, daemon, name, annotations=None):
        self.daemon, self.name, self.script, self.calls = daemon, name, wire.Script(name), 0
        daemon.root.mkdir(exist_ok=True)
        write(daemon.root / f"{name}_sandbox:{name}.state",
              {"id": name, "status": "running", "sandbox": {"pid": os.getpid()}, "spec": {"annotations": annotations or {}}})
        self.connection = wire.connect(daemon.socket)
        self.send()
        eventually(lambda: daemon.query("SELECT 1 FROM sandboxes WHERE id = ? AND verified", name))

    def send(self):
        wire.send(self.connection, self.script.take())

    def tell(self, call):
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as client:
            client.connect(f"{self.daemon.socket}.control")
            client.send(f"{json.dumps({'command': 'call', 'target': self.name, 'pid': os.getpid()})}\n{json.dumps(call)}".encode())
            assert json.loads(client.recv(4096)) == {}

    def call(self, name, *paths, labels=None, leaves=None):
        """`leaves` is the pid of a child that outlives it."""
        self.calls += 1
        call = {"key": self.calls, "id": name, "labels": labels or {}, "container": self.name, "path": "/usr/bin/cat", "args": ["cat", *paths[:1]],
                "env": [], "cwd": "/workspace", "pid": self.calls + 1}
        self.tell({**call, "step": 0})
        self.tell({**call, "step": 1})
        self.script.clock = time.time_ns()
        self.script.by(call["pid"])
        for path in paths:
            self.script.open(path).close(path)
        if leaves:
            self.script.fork(leaves).by(call["pid"])
        self.script.exit()
        self.send()

    def close(self):
        self.connection.close()
