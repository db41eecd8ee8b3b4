"""Baselines that learn themselves, from real sandboxes."""
import gzip

from concurrent.futures import ThreadPoolExecutor

import pytest

import neighbours
from calls import call
from harness import PROJECT, eventually, fetch, free_port, rows, rule, sandwatch, write

VARIED = ["ls /", "date", "seq 3 | sort", "echo a >f; wc f", "uname -a", "id", "cat /etc/hosts", "expr 1 + 1", "mkdir d; du d", "env | cut -c1",
          "printf a | od", "echo b | tr b c"]
HIDDEN = "mkdir /tmp/.x; printf '#!/bin/sh\\n' >/tmp/.x/p; chmod +x /tmp/.x/p; /tmp/.x/p"
OPEN_LISTENER = "perl -MIO::Socket::INET -e 'IO::Socket::INET->new(Listen => 1, LocalPort => 4444)'"


def facts(image="lab.test/python:1", namespace="team-a"):
    return {"io.kubernetes.cri.image-name": image, "io.kubernetes.cri.sandbox-namespace": namespace}


def job(daemon, name, script, **where):
    """Returns the kinds of anomaly that it raised. One that ended before it was verified would have no image."""
    sandbox = daemon.run(name, f"read; {script}", annotations=facts(**where))
    eventually(lambda: daemon.query("SELECT 1 FROM sandboxes WHERE id = ? AND image IS NOT NULL", name))
    sandbox.go()
    assert sandbox.ended(within=120)
    daemon.await_end(name)
    return {alert["output_fields"]["anomaly.kind"] for alert in rows("alerts", "--db", daemon.db, "--sandbox", name) if alert["rule"] == "anomaly"}


def teach(daemon, scripts, prefix="lesson", **where):
    with ThreadPoolExecutor(3) as pool:
        assert not any(pool.map(lambda n: job(daemon, f"{prefix}{n}x", scripts[n], **where), range(len(scripts))))


def counts(daemon):
    return dict(daemon.query("SELECT baseline, sandboxes FROM baselines"))


def test_with_no_settings_an_odd_job_is_flagged_after_a_restart(start):
    daemon = start()
    teach(daemon, VARIED * 2)
    daemon.stop()
    daemon.start()
    assert job(daemon, "usual", "nproc; echo x >/dev/stderr; mkdir -p ~/.config; echo >~/.config/t", image="lab.test/python:2") == set()
    assert job(daemon, "odd", HIDDEN) == {"hidden-program", "hidden-write"}
    assert any("/tmp/.x/p; 0 of 25 sandboxes of this image did this" in alert["output"] for alert in daemon.alerts("anomaly"))
    assert "judged by a baseline, lab.test/python@team-a" in sandwatch("report", "odd", "--db", daemon.db).stdout
    assert daemon.query("SELECT profile FROM sandboxes WHERE id IN ('lesson0x', 'odd') ORDER BY id") == [(None,), ("lab.test/python@team-a",)]
    found = rows("backtest", "--baselines", "--db", daemon.db)
    assert [alert["output"] for alert in found] == [alert["output"] for alert in daemon.alerts()]


def test_one_tenant_teaches_nothing_by_repeating_and_an_operator_can(start):
    port = free_port()
    daemon = start("--listen", port)
    teach(daemon, ["for _ in {1..10000}; do : >/etc/planted; done", *["true"] * 19])
    teach(daemon, ["true"], prefix="other", namespace="team-b")
    assert job(daemon, "again", ": >/etc/planted") == {"system-write"}
    assert job(daemon, "new-program", "nproc") == {"rare-program"}
    eventually(lambda: counts(daemon) == {"lab.test/python@team-a": 22, "lab.test/python@team-b": 1})
    rare = [(row["kind"], row["name"], row["sandboxes"]) for row in rows("baselines", "team-a", "--db", daemon.db) if row["standing"] == "rare"]
    assert rare == [("system-write", "/etc/planted", 2), ("rare-program", "nproc", 1)]
    assert [row["name"] for row in neighbours.console_at(daemon, port).api("baselines", name="team-b")["rows"]] == ["bash"]
    assert "sandwatch_baselines_judging 1\n" in fetch(f"http://127.0.0.1:{port}/metrics")[1]

    daemon.control("baselines", "accept", daemon.alert("anomaly", "again")["uuid"], "--db", daemon.db)
    daemon.replace_worker()
    assert job(daemon, "accepted", ": >/etc/planted") == set()
    assert "several" in daemon.control("baselines", "reset", "python", "--db", daemon.db, status=1).stderr
    assert "whole name" in daemon.control("baselines", "reset", "team-a", "--db", daemon.db, status=1).stderr
    daemon.control("baselines", "reset", "lab.test/python@team-a", "--db", daemon.db)
    assert job(daemon, "afresh", HIDDEN) == set()
    eventually(lambda: counts(daemon) == {"lab.test/python@team-a": 1, "lab.test/python@team-b": 1})


def test_what_is_odd_is_seen_however_it_is_typed_and_whatever_came_before(start):
    daemon = start()
    teach(daemon, VARIED * 2)
    dropped = "mkdir .x; printf '#!/bin/sh\\n' | tee .x/a.py sol >/tmp/d; chmod +x sol /tmp/d; "
    for number, (script, kinds) in enumerate([
        ("for n in {1..300}; do : >/tmp/.f$n; done; : >/etc/planted", {"hidden-write", "system-write"}),
        (dropped + "python3 -u .x/a.py", {"hidden-program"}),
        (dropped + "cd /; nohup /tmp/d", {"detached-program"}),
        (dropped + "python3 -c 'import subprocess as s; s.run([\"./sol\"], start_new_session=True)'", set()),
        ("echo dHJ1ZQo= | base64 -d | sh", {"decoded-program"}),
        ("for p in {1..20} 1 2; do (: </dev/tcp/127.0.0.1/$p); done", set()),
        ("for n in {1..150}; do : >$n.py; : <$n.py; : >$n.py; done", set()),
        ("for n in {1..150}; do : >$n.doc; : <$n.doc; : >$n.doc.x7; done", {"many-files-replaced"}),
    ]):
        assert job(daemon, f"case{number}x", script) == kinds, script


def test_a_secret_in_a_programs_name_is_not_learned(start):
    daemon = start()
    daemon.run("box", 'sleep 1; cp /usr/bin/true "$A_PASSWORD"; "./$A_PASSWORD"', annotations=facts(),
               process={"env": ["PATH=/usr/bin", "A_PASSWORD=madeUpKq7xW2024"]})
    eventually(lambda: daemon.query("SELECT 1 FROM behaviours WHERE kind = 'disguised-program'"))
    assert not daemon.query("SELECT 1 FROM baseline WHERE body LIKE '%madeUp%'")


def test_what_a_rule_acts_on_never_becomes_common(start, folder):
    daemon = start("--audit", "--rules", write(folder / "r.yaml", [rule("strict", "evt.type = anomaly", action="kill", priority="notice")]))
    teach(daemon, ["true"] * 20)
    assert [job(daemon, f"odd{n}x", ": >/etc/planted") for n in range(12)] == [{"system-write"}] * 12


def test_a_few_long_conversations_are_enough_and_a_warning_takes_a_lesson_back(start):
    daemon = start("--audit")
    boxes = [daemon.run(f"talk{n}x", "read -t 300", annotations=facts()).name for n in range(6)]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda box: [call(daemon, ["true"], sandbox=box) for _ in range(42)], boxes))
    eventually(lambda: daemon.query("SELECT state, sandboxes, calls FROM baselines") == [("judging", 6, 252)])
    assert "judged by a baseline, lab.test/python@team-a" in daemon.control("status").stdout
    call(daemon, "cat /etc/shadow", sandbox=boxes[0])
    eventually(lambda: daemon.query("SELECT state, sandboxes, calls FROM baselines") == [("judging", 5, 210)])
    call(daemon, OPEN_LISTENER, "--call", "odd", sandbox=boxes[1])
    eventually(lambda: daemon.query("SELECT 1 FROM alerts WHERE call = 'odd' AND output LIKE '%open-listener: 0.0.0.0:4444; 0 of 5 %'"))


@pytest.mark.parametrize("options, annotations, note", [([], {}, "it has no image"), (["--no-baselines"], facts(), "no_baselines is set"),
                                                        ([], facts(), "the baseline lab.test/python@team-a was still learning")])
def test_it_says_why_nothing_judged_a_sandbox(start, options, annotations, note):
    daemon = start(*options)
    daemon.run("box", "read -t 100", annotations=annotations)
    eventually(lambda: f"not judged, since {note}: 1 running, such as box" in daemon.control("status").stdout)
    eventually(lambda: daemon.query("SELECT 1 FROM sandboxes WHERE profile_note = ?", note))
    assert f"not judged: {note}" in sandwatch("report", "box", "--db", daemon.db).stdout


def test_a_profile_takes_the_baselines_place_and_each_try_is_denied(start, folder):
    profile = write(folder / "p.yaml", [{"profile": "fixed", "programs": {"/bin/bash": [], "/usr/bin/bash": [], "/usr/bin/true": []}}])
    rules = write(folder / "r.yaml", [rule("unknown", "evt.type = anomaly and anomaly.kind = program", action="deny")])
    daemon = start("--profile", profile, "--rules", rules)
    daemon.run("box", "read -t 100", annotations=facts())
    assert [call(daemon, [program]).returncode for program in ("true", "nproc", "nproc", "nproc", "true")] == [0, 126, 126, 126, 0]
    eventually(lambda: daemon.query("SELECT count(*) FROM calls WHERE verdict = 'stopped'") == [(3,)])
    assert (len(daemon.alerts("anomaly")), daemon.query("SELECT profile FROM sandboxes"), counts(daemon)) == (1, [("fixed",)], {})


@pytest.mark.parametrize("number", [1, 2])
def test_a_released_store_has_no_baselines_until_it_is_migrated(start, folder, number):
    db = folder / "store.db"
    db.write_bytes(gzip.decompress((PROJECT / f"tests/fixtures/format-{number}.db.gz").read_bytes()))
    before = rows("sandboxes", "--db", db)
    assert rows("baselines", "--db", db) == [] and before and not any(row["profile"] for row in before)
    daemon = start("--max-age", "0", db=db)
    job(daemon, "first", "true")
    eventually(lambda: counts(daemon) == {"lab.test/python@team-a": 1})
    assert [row["id"] for row in rows("sandboxes", "--db", db)] == [*(row["id"] for row in before), "first"]
