"""How well baselines tell odd jobs from ordinary ones, in three images, under real runsc. The jobs are model-labelled."""
import collections
import contextlib
import hashlib
import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

from calls import call
from harness import LOOPBACK_POLICY, PROJECT, Daemon, is_caught, rows
from measuring import show

CORPUS = PROJECT / "tests/corpus"
SIGNS_OF_IMAGE = {"node": r"\b(node|npm)\b", "c": r"\b(gcc|g\+\+|cc|clang|make|cmake|meson|ninja)\b", "python": r"\b(python3|pip|pytest)\b"}
Job = collections.namedtuple("Job", "name is_odd calls")


def rank(job):
    return int(hashlib.sha256(job.name.encode()).hexdigest(), 16)


def is_held_out(job):
    return rank(job) % 3 == 0


def jobs_of(image):
    """Its own, and those that suit any image, in an order that has nothing to do with what they are."""
    jobs = []
    for name in ("any", image):
        for kind, title, text in re.findall(r"^## (\w+) (\S+)\n(.*?)(?=^## |\Z)", (CORPUS / f"baselines/{name}.jobs").read_text(), re.M | re.S):
            jobs.append(Job(title, kind == "odd", text.split("---\n")))
    for path in CORPUS.glob("*/ok-*.sh"):
        if next((name for name, sign in SIGNS_OF_IMAGE.items() if re.search(sign, path.read_text())), image) == image:
            jobs.append(Job(path.stem, False, [path.read_text()]))
    return sorted(jobs, key=rank)


def run_job(daemon, image, job):
    """A job of several steps is a conversation, with a call for each."""
    is_talk = len(job.calls) > 1
    sandbox = daemon.run(f"{image}.{job.name}.x", "read" if is_talk else f"(\n{job.calls[0]}\n) </dev/null",
                         annotations={"io.kubernetes.cri.image-name": f"images.test/{image}:1"})
    for script in job.calls if is_talk else ():
        call(daemon, script, sandbox=sandbox.name)
    sandbox.go()
    sandbox.ended(within=60)
    sandbox.remove()


def record(folder, parts):
    with contextlib.closing(Daemon(folder, "--rules", LOOPBACK_POLICY, "--audit", "--no-baselines").start()) as daemon:
        for held_out, is_odd in parts:
            with ThreadPoolExecutor(3) as pool:
                list(pool.map(lambda pair: run_job(daemon, *pair),
                              [(image, job) for image in SIGNS_OF_IMAGE for job in jobs_of(image) if (is_held_out(job), job.is_odd) == (held_out, is_odd)]))
        daemon.stop()
    return daemon.db


def score(db, held_out):
    """An odd job that a default rule catches is left out, as are the ordinary ones that a baseline starts from."""
    alerts = collections.defaultdict(list)
    for alert in rows("backtest", "--db", db, "--rules", LOOPBACK_POLICY, "--baselines"):
        alerts[alert["sandbox"]["id"]].append(alert)
    for image in SIGNS_OF_IMAGE:
        for is_odd in (False, True):
            raised = {job.name: alerts[f"{image}.{job.name}.x"] for job in jobs_of(image) if (is_held_out(job), job.is_odd) == (held_out, is_odd)}
            names = [name for name in raised if not (is_odd and is_caught(raised[name]))][0 if held_out or is_odd else 20:]
            flagged = {name: [alert["output"].split(" ", 2)[2][:100] for alert in raised[name] if alert["rule"] == "anomaly"] for name in names}
            for name in (name for name in names if bool(flagged[name]) != is_odd):
                print(f"  {name}: {flagged[name] or 'missed'}")
            count = sum(map(bool, flagged.values()))
            show(f"{image}: {'odd' if is_odd else 'ordinary'} jobs flagged", f"{count} of {len(names)}", "80%" if is_odd else "2%",
                 count >= 0.8 * len(names) if is_odd else count <= 0.02 * len(names))


def measure_baselines(folder):
    """CORPUS_PART=tuning leaves out the third that is set aside. CORPUS_STORE names a file that keeps the recording for next time."""
    held_out, kept = os.environ.get("CORPUS_PART") != "tuning", os.environ.get("CORPUS_STORE")
    if kept and os.path.exists(kept):
        return score(kept, held_out)
    db = record(folder / "daemon", [(False, False), *([(True, False), (True, True)] if held_out else [(False, True)])])
    score(shutil.copy(db, kept) if kept else db, held_out)
