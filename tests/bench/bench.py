"""Measures sandwatch beside a bare reader, in one run. docs/performance.md gives the method."""
import contextlib
import itertools
import json
import os
import resource
import socket
import statistics
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "integration"))
import wire  # noqa: E402
from calls import IDLE, WRAPPER, idle_sandbox, wrapper_environment  # noqa: E402
from harness import (BINARY, PROJECT, SCENARIOS, TRACES, Daemon, eventually, expectation, fetch, free_port, query, rows, rule,  # noqa: E402
                     sandwatch, scratch_folder, write)
from soak import soak  # noqa: E402
from test_fleet import OpenSearch  # noqa: E402

BUILD = TRACES / "runsc-2026-08/ok-c-build.trace.gz"
SHORT = TRACES / "runsc-2026-08/ok-lookalikes.trace.gz"
FALCO = PROJECT.parent / "shared/falco"
names = itertools.count()


def show(what, figure, target, met):
    print(f"{'met ' if met else 'MISS'}  {what:<58} {figure:<46} target: {target}", flush=True)


def cpu_seconds(pids):
    return sum(time.clock_gettime(~pid << 3 | 2) for pid in pids)  # each process's CPU clock, over all its threads


def pss_megabytes(pids):
    return sum(int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0]) for pid in pids) * 1024 / 1e6


def load(address, trace, *numbers):
    return subprocess.Popen([BINARY.parent / "tests/load", address, trace, *map(str, numbers)], stdout=subprocess.PIPE)


@contextlib.contextmanager
def running(folder, *options, **more):
    with contextlib.closing(Daemon(folder / str(next(names)), "--max-size", "0", *options, **more)) as daemon:
        daemon.start()
        daemon.pids = [daemon.process.pid, daemon.status()["worker_pid"]]
        yield daemon


def settle(daemon, packets):
    while (status := daemon.status())["packets"] < packets or status["sandboxes"]["watched"] or status["store"]["queued_bytes"]:
        time.sleep(0.2)
    assert (status["packets"], status["store"]["shed"], status["rejected"]) == (packets, 0, 0), status


def cost(folder, *options, connections=16, rounds=2, **more):
    """Microseconds of CPU for each packet, and the peak of memory."""
    with running(folder, *options, **more) as daemon:
        before, sender, peak = cpu_seconds(daemon.pids), load(daemon.socket, BUILD, connections, rounds), 0
        while sender.poll() is None:
            time.sleep(0.25)
            peak = max(peak, pss_megabytes(daemon.pids))
        packets = int(sender.stdout.read())
        settle(daemon, packets)
        return (cpu_seconds(daemon.pids) - before) / packets * 1e6, peak


def bare_cost(folder):
    address = folder / f"bare{next(names)}"
    with subprocess.Popen([BINARY.parent / "tests/bare-reader", address]) as reader:
        eventually(address.exists)
        before, packets = cpu_seconds([reader.pid]), int(load(address, BUILD, 16, 2).communicate()[0])
        spent = cpu_seconds([reader.pid]) - before
        reader.kill()
    return spent / packets * 1e6


def measure_cpu(folder):
    falco = ["--rules", FALCO / "falco_rules.yaml", "--rules", FALCO / "falco-incubating_rules.yaml"] if FALCO.is_dir() else None
    trials = [(bare_cost(folder), *cost(folder), cost(folder, *falco)[0] if falco else 0) for _ in range(7)]
    bare, ours, memory, with_falco = map(statistics.median, zip(*trials))
    show("CPU per event, 16 sandboxes", f"{ours / bare:.2f} times ({ours:.2f} us, bare {bare:.2f} us)", "2.0 times", ours <= 2 * bare)
    if falco:
        show("the same with both Falco files", f"{with_falco / bare:.2f} times ({with_falco:.2f} us)", "2.5 times", with_falco <= 2.5 * bare)
    else:
        print("skip  the same with both Falco files: they are not beside the project")
    show("memory, 16 busy sandboxes", f"{memory:.1f} MB", "40 MB", memory <= 40)


def measure_scale(folder):
    """Each trial is set against a base taken just before it, since the machine's speed drifts."""
    db = folder / "grown/history.db"
    for what, options in [("events", {"rounds": 10, "db": db}), ("sandboxes", {"connections": 160, "rounds": 1}),
                          ("stored history", {"rounds": 1, "db": db})]:
        growth = statistics.median(1 / cost(folder, rounds=1)[0] * cost(folder, **options)[0] for _ in range(5)) - 1
        show(f"cost per event with ten times the {what}", f"{growth:+.0%}", "within 25%", growth <= 0.25)


def measure_memory(folder):
    with running(folder) as daemon, contextlib.ExitStack() as stack:
        packets = wire.read_trace(SHORT)[:200]
        for _ in range(1000):
            wire.send(stack.enter_context(wire.connect(daemon.socket)), packets)
        eventually(lambda: daemon.query("SELECT sum(received) FROM sandboxes") == [(1000 * len(packets),)])
        memory = pss_megabytes(daemon.pids)
    show("memory, 1,000 connected", f"{memory:.1f} MB", "128 MB", memory <= 128)


def measure_live(folder):
    script = f"began=$EPOCHREALTIME\n{(SCENARIOS / 'ok-c-build.sh').read_text()}\necho $began $EPOCHREALTIME"
    with running(folder) as daemon:
        def seconds(traced):
            sandbox = daemon.run(f"bench{os.getpid()}-{next(names)}x", script, traced=traced)
            assert sandbox.ended(within=120)
            began, ended = map(float, sandbox.output().split()[-2:])
            return ended - began

        pairs = [{traced: seconds(traced) for traced in (n % 2, 1 - n % 2)} for n in range(24)]
        dropped = daemon.status()["dropped"]
    slowdowns = [pair[True] / pair[False] - 1 for pair in pairs]
    slowdown, error = statistics.mean(slowdowns), statistics.stdev(slowdowns) / len(pairs) ** 0.5
    show("live ok-c-build against untraced", f"{slowdown:+.1%} (standard error {error:.1%}), {dropped} dropped", "5%, none dropped",
         slowdown <= 0.05 and not dropped)


def measure_latency(folder):
    """This process plays a verified sandbox, which a runsc that does nothing pauses again and again."""
    rules = write(folder / "pause.yaml", [rule("mark", "evt.type = openat and fd.name = /mark", action="pause")])
    with running(folder, "--rules", rules, "--runsc", "true") as daemon:
        daemon.root.mkdir()
        write(daemon.root / "box_sandbox:box.state", {"id": "box", "status": "created", "sandbox": {"pid": os.getpid()}})
        script, flood = wire.Script(), load(daemon.socket, BUILD, 1, 2000)
        with wire.connect(daemon.socket) as client:
            wire.send(client, script.take())
            for _ in range(300):
                time.sleep(0.025)
                script.clock = time.time_ns()
                wire.send(client, script.open("/mark").take())
            eventually(lambda: len(daemon.alerts("mark")) == 300)
            assert flood.poll() is None
            flood.kill()
        delays = sorted(alert["action"]["start_delay_ms"] for alert in daemon.alerts("mark"))
    show("packet to action in a flood, 99th percentile", f"{delays[296]:.2f} ms (median {delays[150]:.2f})", "5 ms", delays[296] <= 5)


def measure_churn(folder):
    with running(folder) as daemon:
        memory, packets, began = [], 0, time.monotonic()
        for _ in range(3):
            packets += int(load(daemon.socket, SHORT, 1, 1200, 300).communicate()[0])  # it prints nothing if a handshake fails
            memory.append(pss_megabytes(daemon.pids))
        pace = 3600 / (time.monotonic() - began)
        settle(daemon, packets)
        whole = daemon.query("SELECT count(ended_ns), sum(received) FROM sandboxes") == [(3600, packets)]
    show("300 short sandboxes a second", f"{pace:.0f}/s, {'nothing' if whole else 'SOME'} lost, {memory[1]:.1f} then {memory[2]:.1f} MB",
         "nothing lost, no growth", whole and pace > 290 and memory[2] < memory[1] + 1)


def measure_queries(folder):
    db, traces = folder / "large.db", []
    for name in ("ok-c-build", "ok-node", "ok-git"):
        script = wire.Script(started=False)
        script.packets = wire.read_trace(TRACES / f"runsc-2026-08/{name}.trace.gz")[:5200]
        traces.append(script.save(folder / name))
    subprocess.run([BINARY, "replay", "--db", db, *traces * 1650, *[TRACES / "runsc-2026-08/bad-secret-direct.trace.gz"] * 50],
                   check=True, stdout=subprocess.DEVNULL)
    (events, sandboxes), = query(db, "SELECT last_event, last_sandbox FROM store")
    size = db.stat().st_size / events
    show(f"bytes per stored event, {events:,} in {sandboxes:,} sandboxes", f"{size:.1f}", "60", size <= 60 and events >= 1e7)
    for what, command, most in [("one sandbox's report", ["report", "@2500"], 100), ("the newest alerts", ["alerts"], 100),
                                ("who read a rare file", ["sql", "who-read", "/etc/shadow"], 2000),
                                ("who read a file that all read", ["sql", "who-read", "/job.sh"], 2000)]:
        began = time.monotonic()
        assert len(subprocess.check_output([BINARY, *command, "--db", db]).splitlines()) > 10
        spent = (time.monotonic() - began) * 1000
        show(what, f"{spent:.0f} ms", f"{most} ms", spent < most)


def measure_rules(folder):
    def seconds(count):
        (folder / str(count)).mkdir()
        for n in range(count):
            write(folder / f"{count}/{n}.yaml", [rule(f"r{n}", f"secret_read or (evt.type = openat and fd.name = /{n})")])
        began = time.monotonic()
        sandwatch("rules", "check", folder / str(count))
        return time.monotonic() - began

    few, many = seconds(100), seconds(500)
    show("loading 500 rule files against 100", f"{many / few:.1f} times ({many:.2f} s)", "6 times", many <= 6 * few)


def measure_calls(folder):
    """The wrapper's runs and runsc's alternate. Both sandboxes are traced, but runsc's is under a root that the daemon does
    not know, so that it is not slowed by the daemon's listing of each process that it did not see start."""
    port = free_port()
    with running(folder, "--listen", port) as daemon:
        ours, theirs = idle_sandbox(daemon, f"bench{os.getpid()}a"), daemon.sandbox(f"bench{os.getpid()}b", IDLE)
        theirs.root = folder / "unknown"
        theirs.create().start()
        environment, token = wrapper_environment(daemon), (daemon.folder / "events.sock.token").read_text()

        def seconds(*command):
            began = time.monotonic()
            subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, check=True)
            return time.monotonic() - began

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


def measure_corpus(folder):
    """Not a cost, and so run only when asked for. CORPUS_PART=tuning chooses the other part."""
    subprocess.run([sys.executable, Path(__file__).with_name("corpus.py"), os.environ.get("CORPUS_PART", "held-out")], check=True)


def measure_anomalies(folder):
    """Not a cost, and so run only when asked for."""
    departures = {"program": "nproc", "destination": ": </dev/tcp/127.0.0.1/4444", "write": "echo >/etc/planted"}

    def kinds_raised(daemon, script):
        name = f"bench{os.getpid()}-{next(names)}x"
        assert daemon.run(name, script).ended(within=200)
        daemon.await_end(name)
        return {alert["output_fields"].get("anomaly.kind") for alert in rows("alerts", "--db", daemon.db, "--sandbox", name)}

    for path in sorted(SCENARIOS.glob("*.sh")):
        if expectation(path.stem) != ["quiet"]:
            continue
        with running(folder) as daemon:
            for _ in range(5):
                kinds_raised(daemon, path.read_text())
            profile = sandwatch("learn", "--db", daemon.db).stdout
        with running(folder, "--profile", write(folder / "profile.yaml", profile)) as daemon:
            alarms = sum(bool(kinds_raised(daemon, path.read_text())) for _ in range(20))
            found = sum(kind in kinds_raised(daemon, f"{path.read_text()}\n{line}") for kind, line in departures.items())
        show(f"{path.stem}, in {len(profile.splitlines())} lines", f"{alarms} of 20 false, {found} of 3 found", "0 and 3", (alarms, found) == (0, 3))


def measure_fleet(folder):
    """What a real OpenSearch spends on shipped history. Run only when asked for, after scripts/test has installed it."""
    server = OpenSearch(folder)
    output = {"type": "opensearch", "url": server.url, "ship": {"events": True}}

    def held():
        fetch(f"{server.url}/_refresh", method="POST")
        return json.loads(fetch(f"{server.url}/sandwatch-*/_stats/docs,store")[1])["_all"]["primaries"]

    try:
        server.start()
        with running(folder, "--config", write(folder / "c.yaml", {"outputs": [output]})) as daemon:
            settle(daemon, int(load(daemon.socket, BUILD, 4, 3).communicate()[0]))
            (events,), = daemon.query("SELECT count(*) FROM events")
            eventually(lambda: time.sleep(3) or held().get("docs", {}).get("count") == events, within=600)
            fetch(f"{server.url}/_flush", method="POST")
            print(f"{events:,} records take {held()['store']['size_in_bytes'] / events:.0f} bytes each in OpenSearch")
    finally:
        server.stop()


def main():
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    for name in sys.argv[1:] or "cpu memory scale live latency churn queries rules calls soak".split():
        with scratch_folder() as folder:
            globals()[f"measure_{name}"](folder)


if __name__ == "__main__":
    main()
