"""What the parts of the benchmark share."""
import contextlib
import itertools
import os
import statistics
import subprocess
import time
from pathlib import Path

from harness import BINARY, TRACES, Daemon, eventually

BUILD = TRACES / "runsc-2026-08/ok-c-build.trace.gz"
SHORT = TRACES / "runsc-2026-08/ok-lookalikes.trace.gz"
names = itertools.count()


def show(what, figure, target=None, met=True):
    verdict = "met " if met else "MISS"
    print(f"{verdict if target else '    '}  {what:<58} {figure:<52} {f'target: {target}' if target else ''}", flush=True)


def spread(values, form=".2f"):
    """The median, and the middle half."""
    low, median, high = statistics.quantiles(values, n=4, method="inclusive")
    return f"{median:{form}} ({low:{form}} to {high:{form}})"


def sandbox_name():
    return f"bench{os.getpid()}-{next(names)}x"


def seconds_for(*command, **options):
    began = time.monotonic()
    subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, check=True, **options)
    return time.monotonic() - began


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


@contextlib.contextmanager
def bare_reader(folder):
    address = folder / f"bare{next(names)}"
    with subprocess.Popen([BINARY.parent / "tests/bare-reader", address]) as reader:
        try:
            eventually(address.exists)
            yield address, reader.pid
        finally:
            reader.kill()


def settle(daemon, packets):
    while (status := daemon.status())["packets"] < packets or status["sandboxes"]["watched"] or status["store"]["queued_bytes"]:
        time.sleep(0.1)
    assert (status["packets"], status["store"]["shed"], status["rejected"]) == (packets, 0, 0), status
