"""What real sandboxes pay."""
import contextlib
import json
import os
import socket
import statistics
import time
import unittest.mock

from calls import IDLE, WRAPPER, idle_sandbox, wrapper_environment
from harness import PROJECT, SCENARIOS, fetch, free_port, sandwatch, write
from measuring import bare_reader, cpu_seconds, running, sandbox_name, seconds_for, show
from sandboxes import Sandbox
from soak import soak

TIMED_BUILD = f"began=$EPOCHREALTIME\n{(SCENARIOS / 'ok-c-build.sh').read_text()}\necho $began $EPOCHREALTIME"
ROUNDS = 30


def build_seconds(folder, root, session):
    with contextlib.ExitStack() as stack:
        sandbox = Sandbox(folder, root, sandbox_name(), TIMED_BUILD, session)
        stack.callback(sandbox.remove)
        assert sandbox.create().start().ended(within=120)
    began, ended = map(float, sandbox.output().split()[-2:])
    return ended - began


def mean_and_error(values):
    return statistics.mean(values), statistics.stdev(values) / len(values) ** 0.5


def compare_builds(folder, runsc):
    """The floor is the same trace configuration into the bare reader. Each round takes the three in another order."""
    with running(folder) as daemon, bare_reader(folder) as (address, _):
        floor_session = write(folder / "floor.json", daemon.session.read_text().replace(str(daemon.socket), str(address)))
        ways = [("untraced", folder / "root", None), ("floor", folder / "root", floor_session), ("ours", daemon.root, daemon.session)]
        before = cpu_seconds(daemon.pids)
        rounds = [{way: build_seconds(folder, root, session) for way, root, session in (ways * 2)[n % 3:n % 3 + 3]} for n in range(ROUNDS)]
        spent, status = (cpu_seconds(daemon.pids) - before) / ROUNDS, daemon.status()
    (ours, error), (floor, floor_error) = (mean_and_error([times[way] / times["untraced"] - 1 for times in rounds]) for way in ("ours", "floor"))
    show(f"slowdown of a C build under {runsc}", f"{ours:+.1%} (standard error {error:.1%}), {status['dropped']} dropped", "5%, none dropped",
         ours <= 0.05 and not status["dropped"])
    show("  the floor", f"{floor:+.1%} (standard error {floor_error:.1%})")
    show("  the daemon's CPU, and the build's time", f"{spent:.2f} s, {statistics.mean(times['ours'] for times in rounds):.1f} s")
    show("  points", f"{status['packets'] // ROUNDS:,}", "30,000", status["packets"] <= 30000 * ROUNDS)


def measure_live(folder):
    compare_builds(folder, "this host's runsc")
    with unittest.mock.patch.dict(os.environ, PATH=f"{PROJECT}/build-runsc/usr/bin:{os.environ['PATH']}"):
        compare_builds(folder, "Debian 13's runsc")


def measure_calls(folder):
    """The wrapper's runs and runsc's alternate. Both sandboxes are traced, but runsc's is under a root that the daemon does
    not know, so that it is not slowed by the daemon's listing of each process that it did not see start."""
    port = free_port()
    with running(folder, "--listen", port) as daemon:
        ours, theirs = idle_sandbox(daemon, sandbox_name()), daemon.sandbox(sandbox_name(), IDLE)
        theirs.root = folder / "unknown"
        theirs.create().start()
        environment, token = wrapper_environment(daemon), (daemon.folder / "events.sock.token").read_text()

        def seconds(*command):
            return seconds_for(*command, env=environment)

        def by_socket(name):
            with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as client:
                client.connect(f"{daemon.socket}.control")
                client.send(b'{"command":"verdict"}\n' + json.dumps({"call": name}).encode())
                return client.recv(4096).decode()

        def verdict_seconds(name, ask):
            seconds(WRAPPER, "--root", daemon.root, "exec", "--env", f"SANDWATCH_CALL={name}", ours.name, "cat", "/etc/hosts")
            began = time.monotonic()
            answer = ask(name)
            spent = time.monotonic() - began
            assert json.loads(answer)["verdict"] == "clean"
            return spent

        def exec_true(program, sandbox):
            return seconds(program, "--root", sandbox.root, "exec", sandbox.name, "true")

        wrapper, bare = map(statistics.median, zip(*[(exec_true(WRAPPER, ours), exec_true("runsc", theirs)) for _ in range(300)]))
        show("the wrapper, on runsc exec true", f"{wrapper / bare - 1:+.1%} ({wrapper * 1000:.1f} ms, bare {bare * 1000:.1f})", "10%", wrapper <= 1.1 * bare)
        for what, ask in [("socket", by_socket), ("API", lambda name: fetch(f"http://127.0.0.1:{port}/api/verdict?call={name}", token)[1]),
                          ("command", lambda name: sandwatch("verdict", "--socket", daemon.socket, "--call", name).stdout)]:
            delays = sorted(verdict_seconds(f"{what}{n}", ask) * 1000 for n in range(300))
            show(f"a verdict by the {what}, 99th percentile", f"{delays[296]:.1f} ms (median {delays[150]:.1f})", "10 ms", delays[296] <= 10)


def measure_soak(folder):
    """It fails outright if anything is lost. SOAK_SEED chooses another order."""
    show("ten minutes of mixed faults", soak(folder, int(os.environ.get("SOAK_SEED", 1)), steps=1300), "all accounted for", True)
