"""Learning a workload, and flagging what departs from it."""
import pytest
import yaml

import wire
from harness import SCENARIOS, eventually, expectation, replay, rows, rule, sandwatch, write
from wire import Script

HEAVY = {"ok-c-build", "ok-git", "ok-many-short-processes", "ok-many-test-servers", "ok-many-threads", "ok-node", "ok-python-analysis"}
QUIET = [pytest.param(path.stem, marks=[pytest.mark.slow] * (path.stem in HEAVY))
         for path in sorted(SCENARIOS.glob("*.sh")) if expectation(path.stem) == ["quiet"]]
DEPARTURES = {"program": "/usr/bin/nproc", "destination": "127.0.0.1:4444", "write": "/etc/planted"}
DEPART = "nproc; : </dev/tcp/127.0.0.1/4444; echo >/etc/planted"


def run_to_end(daemon, name, script):
    assert daemon.run(name, script).ended(within=200)
    daemon.await_end(name)


@pytest.mark.tools
@pytest.mark.parametrize("name", QUIET)
def test_five_runs_teach_a_workload(start, folder, name):
    script = (SCENARIOS / f"{name}.sh").read_text()
    learner = start(name="learner")
    for n in range(5):
        run_to_end(learner, f"lesson{n}", script)
    profile = sandwatch("learn", "--db", learner.db).stdout
    assert len(profile.splitlines()) <= 100
    daemon = start("--profile", write(folder / "profile.yaml", profile))
    for n in range(5):
        run_to_end(daemon, f"usual{n}", script)
    assert daemon.query("SELECT output FROM alerts") == [], profile

    run_to_end(daemon, "odd", f"{script}\n{DEPART}")
    found = [(a["output_fields"]["anomaly.kind"], a["output_fields"]["anomaly.value"]) for a in rows("alerts", "--db", daemon.db)]
    assert set(DEPARTURES.items()) <= set(found)
    assert "new program: /usr/bin/nproc" in sandwatch("report", "odd", "--db", daemon.db).stdout


def job(n, *extra):
    script = Script(f"run{n}").fork(2).by(2).exec("/usr/bin/tool").connect("127.0.0.1", 30000 + n * 17)
    for path in ("/etc/tool.conf", f"/proc/{n + 2}/status", "/data/[a]*: #x/in", *extra):
        script.open(path)
    return script.open(f"/tmp/job-{n * 7919 % 9973:04x}Zq{n}x.tmp", flags=0o1101)


def learn(folder, scripts, *options):
    replay(*[script.save(folder / script.container) for script in scripts], "--db", folder / "db")
    done = sandwatch("learn", "--db", folder / "db", *options)
    return write(folder / "profile.yaml", done.stdout), done.stderr


def anomalies(folder, script, profile, *options):
    return [alert["output_fields"].get("anomaly.value", alert["rule"])
            for alert in replay(script.save(folder / "t"), "--profile", profile, *options)]


def test_what_varies_is_generalised_and_no_more(folder):
    profile, log = learn(folder, [job(n) for n in range(6)])
    assert "too few" not in log and anomalies(folder, job(9), profile) == []
    new = ["/etc/other.conf", "/data/ab: #x/in", "/proc/7/maps", "/tmp/notes"]
    assert anomalies(folder, job(9, *new, *new), profile) == new
    assert anomalies(folder, job(9).fork(3).by(3).exec("/usr/bin/tool"), profile) == ["/usr/bin/tool started by /usr/bin/tool"]


def test_ceilings(folder):
    profile, _ = learn(folder, [job(n) for n in range(3)])
    script = job(5)
    for pid in range(3, 60):
        script.fork(pid)
    for _ in range(2500):
        script.open("/etc/tool.conf")
    assert [value.split(" ", 1)[1] for value in anomalies(folder, script, profile)] == ["live processes", "events in a second"]


def test_suspect_runs_are_left_out_and_few_runs_are_doubted(folder):
    gappy = job(2, "/etc/unseen").by(77)
    profile, log = learn(folder, [job(0), job(1, "/etc/shadow"), gappy.open("/x")])
    assert "1 with alerts, 1 with gaps" in log and "too few runs" in log
    assert "shadow" not in profile.read_text() and "unseen" not in profile.read_text()


def test_extend_keeps_edits(folder):
    old = write(folder / "old.yaml", [{"profile": "mine", "runs": 4, "reads": ["/opt/**", "/etc/*.conf"]}])
    profile, _ = learn(folder, [job(0, "/srv/new/file")], "--extend", old)
    extended, = yaml.safe_load(profile.read_text())
    assert (extended["profile"], extended["runs"], "programs" in extended) == ("mine", 5, False)
    assert {"/opt/**", "/etc/*.conf", "/srv/new/*"} <= set(extended["reads"]) and "/etc/tool.conf" not in extended["reads"]


def test_rules_choose_by_kind_and_score_and_backtest_agrees(folder):
    profile, _ = learn(folder, [job(n) for n in range(3)])
    rules = write(folder / "r.yaml", [rule("grave", "evt.type = anomaly and anomaly.score >= 80 and anomaly.kind = program", action="kill")])
    script = job(7, "/etc/new").exec("/usr/bin/other")
    assert anomalies(folder, script, profile, "--rules", rules) == ["/etc/new", "/usr/bin/other", "grave"]
    replay(folder / "t", "--db", folder / "db")
    assert [a["rule"] for a in rows("backtest", "--db", folder / "db", "--profile", profile, "--rules", rules)] == ["anomaly", "anomaly", "grave"]


def test_profiles_are_per_image_and_reload(start, folder):
    def run(name, image, script):
        assert daemon.run(name, script, annotations={"io.kubernetes.cri.image-name": image}).ended(within=60)
        daemon.await_end(name)

    profile = write(folder / "p.yaml", [{"profile": "unchecked"}])
    daemon = start("--profile", profile)
    run("a1", "example.com/a:1", "nproc; echo")
    run("b1", "example.com/b:1", "uname; echo")
    write(profile, sandwatch("learn", "--db", daemon.db).stdout)
    assert [entry["match"] for entry in yaml.safe_load(profile.read_text())] == [{"image": "example.com/a"}, {"image": "example.com/b"}]
    daemon.reload()
    write(profile, "- profile: x\n  raeds: []\n")
    daemon.reload()
    assert "p.yaml:2: unknown key 'raeds' in a profile; did you mean 'reads'?" in daemon.log()
    for name, image in (("b2", "example.com/b:2"), ("c1", "example.com/c"), ("a2", "example.com/a:2")):
        run(name, image, "uname; echo")
    eventually(lambda: {alert["sandbox"]["id"] for alert in daemon.alerts()} == {"a2"})


def test_what_learn_prints_always_loads(folder):
    long_path = "/opt/" + "é" * 900
    many = Script("many")
    for n in range(1100):
        many.exec(f"/opt/tools/{chr(97 + n % 26)}{chr(97 + n // 26 % 26)}{'x' * (n // 676)}")
    profile, _ = learn(folder, [Script("long").exec(long_path)])
    assert anomalies(folder, Script().exec(long_path).exec("/opt/other"), profile)[-1] == "/opt/other"
    profile, log = learn(folder, [many])
    assert "programs is left out" in log and anomalies(folder, many, profile) == []


def test_a_services_socket_is_never_widened_to_its_neighbours(folder):
    def caller(n, path):
        script = Script(f"run{n}").exec(f"/usr/bin/tool-{'abcdefghijklm'[n]}").add(12, {2: wire.outcome(5), 3: wire.SYSNO["socket"], 4: 1, 5: 1})
        return script.add(10, {2: wire.outcome(0), 3: wire.SYSNO["connect"], 4: 5, 6: b"\1\0" + path.encode() + b"\0"})
    profile, _ = learn(folder, [*(caller(n, "/var/run/nscd/socket") for n in range(10)), caller(10, "/var/run/once.sock")])
    assert anomalies(folder, caller(11, "/var/run/nscd/socket"), profile) == []
    assert "unix:/var/run/docker.sock" in anomalies(folder, caller(12, "/var/run/docker.sock"), profile)


def test_extending_keeps_comments_and_counts_each_run_once(folder):
    profile, _ = learn(folder, [job(n) for n in range(3)])
    text = profile.read_text().replace("  reads:", "  # reviewed in March\n  reads:").replace("- /etc/tool.conf", "- /etc/tool.conf  # its settings")
    mine = write(folder / "mine.yaml", f"{text}# the end\n")
    extended, _ = learn(folder, [job(3, "/etc/extra")], "--extend", mine)
    assert "  # reviewed in March\n  reads:" in extended.read_text() and "    # its settings\n    - /etc/tool.conf" in extended.read_text()
    assert extended.read_text().count("# ") == mine.read_text().count("# ") and "/etc/extra" in extended.read_text()
    assert yaml.safe_load(extended.read_text())[0]["runs"] == 4
    assert sandwatch("learn", "--db", folder / "db", "--extend", extended).stdout == extended.read_text()


def test_learning_by_label(start):
    daemon = start()
    for team in ("red", "blue"):
        assert daemon.run(team, "true", annotations={"io.kubernetes.cri-o.Labels": f'{{"team": "{team}"}}'}).ended(within=60)
        daemon.await_end(team)
    learned = yaml.safe_load(sandwatch("learn", "--db", daemon.db, "--by", "label:team").stdout)
    assert [profile["match"] for profile in learned] == [{"labels": {"team": team}} for team in ("red", "blue")]
