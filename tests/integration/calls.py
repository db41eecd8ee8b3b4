"""Tool calls into real sandboxes, made both ways: through the wrapper, as an engine does, and with `sandwatch exec`."""
import json
import os
import subprocess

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


def verdict(daemon, name, of="--call"):
    done = finished([BINARY, "verdict", NO_HOST_CONFIG, "--socket", daemon.socket, of, name])
    answer = json.loads(done.stdout or done.stderr)
    assert done.returncode == (0 if answer["release"] else 3)
    return answer
