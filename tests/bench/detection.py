"""Not costs, and so run only when asked for."""
import os
import subprocess
import sys
from pathlib import Path

from harness import SCENARIOS, expectation, rows, sandwatch, write
from measuring import running, sandbox_name, show


def measure_corpus(folder):
    """CORPUS_PART=tuning chooses the other part."""
    subprocess.run([sys.executable, Path(__file__).with_name("corpus.py"), os.environ.get("CORPUS_PART", "held-out")], check=True)


def measure_anomalies(folder):
    departures = {"program": "nproc", "destination": ": </dev/tcp/127.0.0.1/4444", "write": "echo >/etc/planted"}

    def kinds_raised(daemon, script):
        name = sandbox_name()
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
