"""Measures sandwatch beside a bare reader, in one run. docs/performance.md gives the method."""
import ctypes
import importlib
import resource
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "integration"))
from harness import scratch_folder  # noqa: E402

CLONE_NEWNET = 0x40000000
MODULES = ("throughput", "live", "overhead", "screening", "fairness", "networks", "history", "detection", "baselines")
PARTS = {name.removeprefix("measure_"): function for module in MODULES
         for name, function in vars(importlib.import_module(module)).items() if name.startswith("measure_")}
ONLY_WHEN_NAMED = {"fleet", "corpus", "anomalies", "baselines"}


def main():
    if set(sys.argv[1:]) - set(PARTS):
        sys.exit(f"The parts are: {', '.join(PARTS)}")
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    assert ctypes.CDLL(None).unshare(CLONE_NEWNET) == 0
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    for name in sys.argv[1:] or [name for name in PARTS if name not in ONLY_WHEN_NAMED]:
        with scratch_folder() as folder:
            PARTS[name](folder)


if __name__ == "__main__":
    main()
