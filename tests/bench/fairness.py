"""What one tenant, query or rule file costs the others, and how costs grow."""
import contextlib
import itertools
import json
import multiprocessing
import statistics
import subprocess
import threading
import time
from pathlib import Path

import neighbours
import wire
from calls import PlayedSandbox, idle_sandbox, verdict
from harness import BINARY, NO_HOST_CONFIG, Receiver, eventually, free_port, write
from measuring import pss_megabytes, running, sandbox_name, seconds_for, show
from screening import median_ms, serving
from wire import Script


@contextlib.contextmanager
def repeating(*noises):
    """Makes each noise again and again, with a short breath between."""
    over = threading.Event()

    def repeat(noise):
        while not over.wait(0.05):
            noise()
    threads = [threading.Thread(target=repeat, args=(noise,)) for noise in noises]
    for thread in threads:
        thread.start()
    try:
        yield
        assert all(thread.is_alive() for thread in threads)
    finally:
        over.set()
        for thread in threads:
            thread.join()


def talk(daemon):
    talker = PlayedSandbox(daemon, "talker")
    for _ in range(100000):
        talker.call("one-trace-id", "/data", labels={f"k{n}": "v" * 200 for n in range(16)})
        time.sleep(0.001)


def peak_megabytes(pids):
    return sum(int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) for pid in pids) * 1024 / 1e6


def measure_neighbours(folder):
    port, numbers = free_port(), itertools.count()
    rules = write(folder / "r.yaml", [neighbours.SLOW_RULE, neighbours.NOISY_RULE, *neighbours.policies(255)])
    with contextlib.ExitStack() as stack:
        siem = stack.enter_context(contextlib.closing(Receiver(lambda request: time.sleep(0.05) or 200)))
        daemon, client = stack.enter_context(serving(folder, "--audit", "--rules", rules, "--listen", port, "--webhook", siem.url,
                                                     "--max-size", "32MiB", prefix=["prlimit", f"--data={512 << 20}"]))
        console, innocent = neighbours.console_at(daemon, port), idle_sandbox(daemon, sandbox_name()).name

        slow, connection = Script("slow"), stack.enter_context(wire.connect(daemon.socket))
        daemon.feed(Script("quiet").open("/data"))
        daemon.feed(neighbours.warnings("loud"))

        talker = multiprocessing.Process(target=talk, args=(daemon,))
        talker.start()
        stack.callback(talker.kill)

        def verdict_ms():
            time.sleep(0.01)
            with client.call(innocent) as call:
                began = time.perf_counter()
            call.screen("1\n")
            return (time.perf_counter() - began) * 1000

        def alert_seconds():
            name, began = f"victim{next(numbers)}", time.monotonic()
            daemon.feed(Script(name).open("/etc/shadow"))
            while not any(request.status and f'"id":"{name}"'.encode() in request.body for request in siem.requests[-20:]):
                time.sleep(0.005)
            return time.monotonic() - began

        with repeating(lambda: wire.send(connection, neighbours.slow_commands(slow).take()),
                       lambda: time.sleep(1) or console.get("sql", query=neighbours.DOUBLING_QUERY), lambda: time.sleep(2) or daemon.reload()):
            slowest = statistics.quantiles([verdict_ms() for _ in range(1000)], n=100)[98]
            latest = max(alert_seconds() for _ in range(10))
        assert daemon.query("SELECT waiting > 100 FROM outputs") == [(1,)] and "retention" in daemon.gaps("talker")
        kept, peak = bool(daemon.query("SELECT 1 FROM events JOIN sandboxes USING (sandbox) WHERE id = 'quiet'")), peak_megabytes(daemon.pids)
        show("an innocent sandbox's verdict, 99th percentile", f"{slowest:.0f} ms", "50 ms", slowest <= 50)
        show("a critical alert's delivery, slowest of 10", f"{latest:.2f} s", "1 s", latest <= 1)
        show("a quiet sandbox's evidence", "kept" if kept else "lost", "kept", kept)
        show("the daemon's peak memory", f"{peak:.0f} MB", "256 MB", peak < 256 and not daemon.status()["worker_restarts"])


def show_growth(what, small, large, unit):
    show(f"ten times the {what}", f"{large / small:.1f} times ({large:.3g} {unit})", "12 times", large <= 12 * small)


def cost_of_rules(folder, items):
    rules = write(folder / "r.yaml", json.dumps(items))
    with running(folder, "--rules", rules) as daemon:
        return min(seconds_for(BINARY, "rules", "check", NO_HOST_CONFIG, rules) for _ in range(3)), pss_megabytes(daemon.pids)


def cost_of_calls(folder, count, labels=0):
    with running(folder, "--audit") as daemon, contextlib.closing(PlayedSandbox(daemon, "box")) as box:
        for n in range(count):
            box.call("one-trace-id", f"/data/{n}", labels={f"k{m}": "v" * 100 for m in range(labels)})
        box.call("last", "/data")
        eventually(lambda: daemon.query("SELECT count(ended_ns) FROM calls") == [(count + 1,)])
        asked = [BINARY, NO_HOST_CONFIG, "--db", daemon.db]
        return (median_ms(lambda: verdict(daemon, "one-trace-id"), 21),
                median_ms(lambda: seconds_for(*asked, "calls", "--where", "fd.name = /data/1"), 5),
                median_ms(lambda: seconds_for(*asked, "report", "--call", "last"), 5), pss_megabytes(daemon.pids))


def measure_growth(folder):
    for what, small, large in (("policies", neighbours.policies(25), neighbours.policies(250)),
                               ("list items", neighbours.long_list(7000), neighbours.long_list(70000))):
        for costs in zip(("loading", "memory"), cost_of_rules(folder, small), cost_of_rules(folder, large), ("s", "MB")):
            show_growth(f"{what}: {costs[0]}", *costs[1:])
    for name in ("allowed_domains", "secret_paths"):
        added = cost_of_rules(folder, neighbours.policies(list_name=name))[1] - cost_of_rules(folder, [])[1]
        show(f"memory for 256 policies that add to {name}", f"{added:+.1f} MB", "10 MB", added < 10)
    measures, units = ("a verdict on their id", "calls --where", "one call's report", "memory"), ("ms", "ms", "ms", "MB")
    for what, small, large in (("calls", (200,), (2000,)), ("labels", (200, 3), (200, 30))):
        for costs in zip(measures, cost_of_calls(folder, *small), cost_of_calls(folder, *large), units):
            show_growth(f"{what}: {costs[0]}", *costs[1:])
    for what, items in (("256 copies of 70,000 items", neighbours.long_list() + neighbours.policies(list_name="long")),
                        ("20,000 regular expressions", neighbours.regexes())):
        rules, began = write(folder / "r.yaml", json.dumps(items)), time.monotonic()
        assert subprocess.run([BINARY, "rules", "check", NO_HOST_CONFIG, rules], capture_output=True).returncode == 1
        spent = time.monotonic() - began
        show(f"refusing {what}", f"{spent:.2f} s", "1 s", spent < 1)
