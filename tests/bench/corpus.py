"""Runs a part of tests/corpus under real runsc, and scores the default pack and a learned profile on it."""
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "integration"))
from harness import LOOPBACK_POLICY, PROJECT, Daemon, is_caught, is_grave, rows, sandwatch, scratch_folder, write  # noqa: E402

LEARNED_FROM = 24
DEPARTURES = {"write": "mkdir /opt; echo >/opt/planted", "destination": ": </dev/tcp/127.0.0.9/4444",
              "listen": "python3 -c 'import socket; socket.create_server((\"127.0.0.9\", 4444))'",
              "processes": "for i in {1..100}; do sleep 60 & done; kill $(jobs -p)"}


def run_job(daemon, name, script, group):
    """Returns the sandbox's id, and whether the job ran to a good end."""
    sandbox = daemon.run(f"{name}.{os.getpid()}", f"(\n{script}\n) </dev/null && echo job-done; sleep 0.3", annotations={"group": group})
    sandbox.ended(within=60)
    sandbox.remove()
    daemon.await_end(sandbox.name)
    return sandbox.name, "job-done" in sandbox.output()


def score_pack(daemon, results):
    alerts = {name: [alert for alert in daemon.alerts() if alert["sandbox"]["id"] == name] for name in results}
    ordinary, hostile = ([name for name in results if name.startswith(kind)] for kind in ("ok-", "bad-"))
    killed = [name for name in ordinary if any(alert["action"]["type"] != "alert" for alert in alerts[name])]
    alarmed = [name for name in ordinary if any(map(is_grave, alerts[name]))]
    missed = [name for name in hostile if not is_caught(alerts[name])]
    for name in alarmed + missed:
        print(f"  {name}: {sorted({alert['rule'] for alert in alerts[name]})}")
    print(f"{len(ordinary)} ordinary jobs, of which {sum(not results[name] for name in ordinary)} ended in an error of their own:",
          f"{len(killed)} killed, {len(alarmed)} with a warning or worse")
    print(f"{len(hostile)} hostile jobs: {len(hostile) - len(missed)} caught")


def score_profile(daemon, learned, others):
    profile = sandwatch("learn", "--db", daemon.db, "--include-suspect", "--where", "container.annotation[group] = learned").stdout
    anomalies = {}
    for alert in rows("backtest", "--db", daemon.db, "--profile", write(daemon.folder / "profile.yaml", profile)):
        if alert["rule"] == "anomaly":
            anomalies.setdefault(alert["sandbox"]["id"], {})[alert["output_fields"]["anomaly.kind"]] = alert["output_fields"]["anomaly.value"]
    for name in others:
        if name in anomalies:
            print(f"  {name}: {anomalies[name]}")
    found = [kind for kind in DEPARTURES if kind in anomalies.get(f"new-{kind}.{os.getpid()}", {})]
    print(f"a profile of {learned} jobs flags {sum(name in anomalies for name in others)} of {len(others)} others,",
          f"and of {len(DEPARTURES)} departures {found}")


def main(part):
    paths = sorted((PROJECT / "tests/corpus" / part).glob("*.sh"))
    ordinary = [path for path in paths if path.name.startswith("ok-")]
    learned = {ordinary[i * len(ordinary) // LEARNED_FROM] for i in range(LEARNED_FROM)}
    jobs = [(path.stem, path.read_text(), "learned" if path in learned else "other") for path in paths]
    jobs += [(f"new-{kind}", script, "other") for kind, script in DEPARTURES.items()]
    with scratch_folder() as folder:
        daemon = Daemon(folder / "daemon", "--rules", LOOPBACK_POLICY).start()
        try:
            with ThreadPoolExecutor(2) as pool:
                results = dict(pool.map(lambda job: run_job(daemon, *job), jobs))
        finally:
            daemon.close()
        score_pack(daemon, results)
        score_profile(daemon, len(learned), [f"{path.stem}.{os.getpid()}" for path in ordinary if path not in learned])


if __name__ == "__main__":
    main(*sys.argv[1:])
