"""What being watched costs a tool call, under Debian 13's runsc."""
import contextlib
import os
import statistics
import time
import unittest.mock

from calls import IDLE, exec_command, idle_sandbox
from harness import PROJECT, eventually, write
from measuring import bare_reader, running, sandbox_name, seconds_for, show
from sandboxes import Sandbox

JOBS = [(["true"], 150, 1.15), (["python3", "-c", "import boto3, requests, asyncio, unittest"], 21, 1.05),
        (["grep", "-rc", "int", "/usr/include"], 15, 1.45), (["dd", "if=/dev/zero", "of=/tmp/out", "bs=64", "count=50000", "status=none"], 15, 1.25)]
THEFT = """import os
os.symlink("/etc/shadow", "/tmp/link")
os.read(os.open("/tmp/link", os.O_RDONLY), 99)
os._exit(0)"""


def newer_runsc():
    return unittest.mock.patch.dict(os.environ, PATH=f"{PROJECT}/build-runsc/usr/bin:{os.environ['PATH']}")


def unwatched(stack, folder, session=None):
    sandbox = Sandbox(folder, folder / "root", sandbox_name(), IDLE, session)
    stack.callback(sandbox.remove)
    return sandbox.create().start()


def measure_overhead(folder):
    """A held call against a plain exec in an untraced sandbox. The floor is a plain exec, traced into the bare reader."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(newer_runsc())
        daemon, (address, _) = stack.enter_context(running(folder)), stack.enter_context(bare_reader(folder))
        floor_session = write(folder / "floor.json", daemon.session.read_text().replace(str(daemon.socket), str(address)))
        plain, floor, ours = unwatched(stack, folder), unwatched(stack, folder, floor_session), idle_sandbox(daemon, sandbox_name())
        for job, turns, most in JOBS:
            ways = [*(["runsc", "--root", box.root, "exec", box.name, *job] for box in (plain, floor)),
                    exec_command(daemon, job, "--hold-output", sandbox=ours.name)]
            times = [[], [], []]
            for turn in range(turns * 3):
                way = (turn + turn // 3) % 3
                times[way].append(seconds_for(*ways[way]))
            base, least, held = map(statistics.median, times)
            show(" ".join(job)[:56], f"{held / base:.2f}; floor {least / base:.2f}; plain {base * 1000:.0f} ms", most, held <= most * base)


def measure_switch(folder):
    """Why reads are always traced: how long a theft through a new link takes, against asking a sandbox for more points."""
    with newer_runsc(), running(folder, "--audit", "--rules", write(folder / "r.yaml", [
            {"rule": "link", "desc": "-", "condition": "evt.type in (symlink, symlinkat)", "output": "-", "priority": "debug"}])) as daemon:
        box = idle_sandbox(daemon, sandbox_name())
        seconds_for(*exec_command(daemon, ["python3", "-c", THEFT], sandbox=box.name))
        (theft,), = eventually(lambda: daemon.query("""SELECT e.time_ns - l.time_ns FROM events l, events e
                                                       WHERE l.type LIKE 'symlink%' AND e.is_read AND e.path = '/etc/shadow'"""))
        began = time.monotonic()
        assert box.runsc("pause", box.name).returncode == 0
        show("from a new link to its read; to a pause by runsc", f"{theft / 1e6:.2f} ms; {(time.monotonic() - began) * 1000:.0f} ms")
