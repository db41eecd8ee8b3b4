"""Tenants' policies, a rule's `audit` and `cooldown_by`, marks, and the way from an alert to its exception."""
import json

import pytest

from calls import SECRET, held, idle_sandbox, verdict
from harness import LOOPBACK_POLICY, eventually, rows, rule, sandwatch, write

NAMESPACE = "io.kubernetes.cri.sandbox-namespace"
LABELS = "io.kubernetes.cri-o.Labels"
THEFT = "cat /etc/shadow >/dev/null; read -t 100"
TENANTS = [
    {"policy": "notebooks", "match": {"namespace": "team-a", "labels": {"tier": "notebook"}}, "audit": True},
    {"policy": "team-a", "match": {"namespace": "team-a"}, "actions": {SECRET: "pause"}},
    {"policy": "trusted", "match": {"namespace": "team-b"}, "append": {"trusted_secret_readers": ["/usr/bin/cat"]},
     "withhold": {"sensitive-file-read-by-tool": False}, "disable": ["fileless-exec"]},
]


def tenant(namespace, **labels):
    return {"annotations": {NAMESPACE: namespace, LABELS: json.dumps(labels)}}


def outcome(alert):
    return alert["sandbox"].get("policy"), alert["action"]["type"], alert["action"]["status"]


def test_tenants_get_different_outcomes_for_the_same_job(start, folder):
    path = write(folder / "tenants.yaml", TENANTS)
    daemon = start("--rules", path)
    places = {"notebook": tenant("team-a", tier="notebook"), "batch": tenant("team-a"), "trusted": tenant("team-b"), "stranger": tenant("other")}
    boxes = {name: daemon.run(name, THEFT, **place) for name, place in places.items()}
    assert [outcome(daemon.alert(SECRET, name)) for name in ("notebook", "batch", "stranger")] == [
        ("notebooks", "kill", "audit"), ("team-a", "pause", "done"), (None, "kill", "done")]
    assert outcome(daemon.alert("sensitive-file-read-by-tool", "trusted")) == ("trusted", "alert", "none")
    assert [name for name, box in boxes.items() if box.ended()] == ["stranger"]
    assert daemon.alert(SECRET, "notebook")["sandbox"]["labels"] == {"tier": "notebook"}

    eventually(lambda: daemon.query("SELECT policy, labels FROM sandboxes WHERE id = 'notebook'") == [("notebooks", '{"tier":"notebook"}')])
    assert "notebooks (audit), for namespace=team-a, label tier=notebook: 1 running, such as notebook" in daemon.control("status").stdout
    assert "team-a, which matches namespace=team-a" in sandwatch("report", "batch", "--db", daemon.db).stdout
    again = {(alert["sandbox"]["id"], alert["rule"], alert["action"]["type"]) for alert in rows("backtest", "--db", daemon.db, "--rules", path)}
    assert again == {("notebook", SECRET, "kill"), ("batch", SECRET, "pause"), ("stranger", SECRET, "kill"),
                     ("trusted", "sensitive-file-read-by-tool", "alert")}


def test_a_policy_decides_what_is_withheld_and_follows_a_reload(start, folder):
    path = write(folder / "tenants.yaml", TENANTS)
    daemon = start("--rules", path)
    idle_sandbox(daemon, "notebook", **tenant("team-a", tier="notebook"))
    idle_sandbox(daemon, "trusted", **tenant("team-b"))
    for name, expected in (("notebook", "stopped"), ("trusted", "alerted")):
        assert held(daemon, ["cat", "/etc/shadow"], "--call", name, sandbox=name).stdout.startswith("root:")
        assert verdict(daemon, name)["verdict"] == expected
    write(path, TENANTS[:2])
    daemon.reload()
    eventually(lambda: held(daemon, ["cat", "/etc/shadow"], sandbox="trusted").returncode == 137)


def test_a_wide_pattern_does_not_shadow_a_later_narrow_one(start, folder):
    policies = [{"policy": pattern, "match": {"namespace": pattern}} for pattern in ("*", "team-?", "team-*", "team-a")]
    daemon = start("--rules", write(folder / "p.yaml", policies))
    for namespace, expected in (("team-a", "team-a"), ("team-b", "team-?"), ("team-bc", "team-*"), ("other", "*")):
        daemon.run(namespace + "0", THEFT, **tenant(namespace))
        assert daemon.alert(SECRET, namespace + "0")["sandbox"]["policy"] == expected


def test_one_tenant_cannot_use_up_the_hosts_kill_limit(start, folder):
    policy = {"policy": "noisy", "match": {"namespace": "noisy"}, "max_kills_per_minute": 1}
    daemon = start("--rules", write(folder / "p.yaml", [policy]), "--max-kills-per-minute", "2")
    statuses = []
    for name, namespace in (("a", "noisy"), ("b", "noisy"), ("c", "noisy"), ("d", "calm"), ("e", "calm")):
        daemon.run(name, THEFT, **tenant(namespace))
        statuses.append(daemon.alert(SECRET, name)["action"]["status"])
    assert statuses == ["done", "audit", "audit", "done", "audit"]
    assert "policy noisy" in daemon.alert(SECRET, "b")["action"]["detail"]


@pytest.mark.parametrize("items, message", [
    ([{"policy": "a", "match": {"image": "x"}}, {"policy": "b", "match": {"image": "x"}}], "the same 'match' as policy 'a'"),
    ([{"policy": "a"}, {"policy": "a", "match": {"image": "x"}}], "the same name"),
    ([{"policy": "a", "append": {"secret_path": ["/x"]}}], "no list 'secret_path'; did you mean 'secret_paths'"),
    ([{"policy": "a", "append": {"allowed_networks": ["nonsense"]}}], "with the lists of policy 'a'"),
    ([{"policy": "a", "disable": ["fork-strom"]}], "did you mean 'fork-storm'"),
    ([{"policy": "a", "actions": {SECRET: "kil"}}], "kill"),
    ([{"policy": "a", "actions": {"secret-made": "kill"}}], "only marks"),
    ([{"policy": "a", "audt": True}], "audit"),
    ([{"polcy": "a"}], "policy"),
    ([rule("r", "evt.type = open", mark={"name": "x"})], "needs a 'target'"),
    ([rule("r", "evt.type = open", mark={"name": "x", "target": "everything"})], "target"),
])
def test_a_bad_policy_or_mark_names_its_place_and_cause(folder, items, message):
    error = sandwatch("rules", "check", write(folder / "bad.yaml", items), status=1).stderr
    assert "bad.yaml:" in error and message in error


def test_a_file_for_falcos_gvisor_plugin_runs(folder):
    items = [{"required_engine_version": "0.65.0"}, {"required_plugin_versions": [{"name": "gvisor", "version": "0.1.0"}]},
             rule("r", "evt.type = execve and proc.name = id", source="gvisor", examples={"match": ["exec /usr/bin/id"]})]
    done = sandwatch("rules", "test", "--no-default-rules", write(folder / "r.yaml", items))
    assert "1 held, 0 did not" in done.stdout and done.stderr == ""
    assert "does not follow prctl" in sandwatch("rules", "fields").stdout


def test_a_mark_that_nothing_sets_is_doubted(folder):
    assert "tests the mark 'mdae'" in sandwatch("rules", "check", write(folder / "r.yaml", [rule("r", "file.marked[mdae] = true")])).stderr


@pytest.mark.parametrize("target, field, match, no_match", [
    ("process", "proc", "open /a; fork; open /b", "open /a; fork; exec /usr/bin/cat; open /b"),
    ("descendants", "proc", "open /a; fork; exec /usr/bin/cat; open /b", "fork; open /a; exit; open /b"),
    ("sandbox", "sandbox", "fork; open /a; exit; open /b", "open /a; wait 2m; open /b"),
    ("file", "file", "open /a; close; open /a", "open /a; open /b"),
    ("connection", "connection", "listen 127.0.0.1:80; connect 127.0.0.1:80", "listen 127.0.0.1:80; connect 127.0.0.1:81"),
])
def test_marks_reach_as_far_and_as_long_as_they_say(folder, target, field, match, no_match):
    items = [{"rule": "sets", "desc": "d", "condition": "file.read = /a or evt.type = listen", "mark": {"name": "m", "target": target, "for": "1m"}},
             rule("tests", f"evt.type in (openat, connect) and {field}.marked[m] = true", examples={"match": [match], "no_match": [no_match]})]
    assert "2 held, 0 did not" in sandwatch("rules", "test", "--no-default-rules", write(folder / "r.yaml", items)).stdout


@pytest.mark.parametrize("upset", ["replace_worker", "upgrade"])
def test_a_key_that_the_sandbox_made_stays_its_own(start, upset):
    daemon = start()
    box = daemon.run("box", "echo mine >/root/.ssh/id_mine; echo made; read; cat /root/.ssh/id_mine; grep -r x /etc")
    eventually(lambda: "made" in box.output() and daemon.query("SELECT 1 FROM events WHERE path = '/root/.ssh/id_mine'"))
    getattr(daemon, upset)()
    box.go()
    assert box.ended(within=60)
    daemon.await_end("box")
    for alerts in (eventually(daemon.alerts), rows("backtest", "--db", daemon.db)):
        assert [alert["rule"] for alert in alerts] == ["secret-swept-up"]


def test_a_rule_on_trial_stops_and_withholds_nothing(start, folder):
    daemon = start("--rules", write(folder / "r.yaml", [rule("trial", "program_started and proc.name = id", action="kill", priority="critical", audit=True)]))
    box = idle_sandbox(daemon)
    assert held(daemon, ["id", "-u"]).stdout == "0\n"
    assert outcome(daemon.alert("trial")) == (None, "kill", "audit")
    assert held(daemon, ["cat", "/etc/shadow"]).returncode == 137 and box.ended(within=30)


def test_padding_hides_no_argument_of_a_call(start, folder):
    daemon = start("--rules", write(folder / "r.yaml", [rule("no", "program_started and proc.cmdline contains nmap", action="deny")]))
    idle_sandbox(daemon)
    assert held(daemon, ["echo", "x" * 60000, "nmap"]).returncode == 126
    assert daemon.alert("no")["ancestry"][0]["cmdline"].endswith("x [cut]")
    assert eventually(lambda: daemon.query("SELECT cmdline FROM processes WHERE name = 'echo'"))[0][0].endswith("x [cut]")


def test_each_destination_has_its_own_cooldown(start):
    daemon = start("--rules", LOOPBACK_POLICY)
    assert daemon.run("box", "for to in 8/1 9/1 8/1 8/2 8/1; do : </dev/tcp/127.0.0.$to; done").ended(within=60)
    daemon.await_end("box")
    assert [(alert["output_fields"]["fd.sip"], alert["output_fields"]["fd.sport"], alert["count"]) for alert in
            (json.loads(row[0]) for row in daemon.query("SELECT json FROM alerts ORDER BY time_ns"))] == [
        ("127.0.0.8", 1, 3), ("127.0.0.9", 1, 1), ("127.0.0.8", 2, 1)]


def test_an_exception_spares_its_alert_and_no_more(start, folder):
    daemon = start("--audit")
    odd = "cp /usr/bin/cat '/tmp/a\" or secret_paths \\ #x'; /tmp/a* /etc/shadow"
    for name, script in (("first", odd), ("same", odd), ("other", "cat /etc/shadow")):
        assert daemon.run(name, script + " >/dev/null; echo").ended(within=60)
        daemon.await_end(name)
    text = sandwatch("rules", "except", daemon.alert(SECRET, "first")["uuid"][:8], "--db", daemon.db).stdout
    assert "would spare: 1." in text and "same" in text and "other" not in text.replace("Other", "")
    left = rows("backtest", "--db", daemon.db, "--rules", write(folder / "exception.yaml", text))
    assert [alert["sandbox"]["id"] for alert in left] == ["other"]
    assert "no alert has that uuid" in sandwatch("rules", "except", "0" * 8, "--db", daemon.db, status=1).stderr


@pytest.mark.parametrize("filler", ["é" * 300, "--password=hunter2"], ids=["long", "masked"])
def test_an_exception_keeps_as_much_of_a_command_as_can_be_matched(start, folder, filler):
    daemon = start()
    for name, file in (("first", "a"), ("same", "a"), ("other", "b")):
        assert daemon.run(name, f"touch {file}; perl -e 'chmod 04755, shift' {file} {filler}; echo").ended(within=60)
        daemon.await_end(name)
    text = sandwatch("rules", "except", daemon.alert("setuid-bit-set", "first")["uuid"], "--db", daemon.db).stdout
    assert "Only the start of proc.cmdline" in text and "would spare: 1." in text
    left = rows("backtest", "--db", daemon.db, "--rules", write(folder / "exception.yaml", text))
    assert [alert["sandbox"]["id"] for alert in left] == ["other"]


def test_a_profile_of_varied_jobs_holds_only_what_is_steady(start, folder):
    daemon = start()
    programs = ["id", "date", "uname", "nproc", "whoami", "pwd", "tty", "arch", "printenv"]

    def run(name, script):
        assert daemon.run(name, script).ended(within=60)
        daemon.await_end(name)

    for name in programs:
        run(name, f"mkdir {name}; env {name} >{name}/out; echo")
    profile = write(folder / "profile.yaml", sandwatch("learn", "--db", daemon.db).stdout)
    assert "programs is left out" in profile.read_text()
    assert "nothing matched" in sandwatch("backtest", "--db", daemon.db, "--profile", profile).stderr
    only = sandwatch("learn", "--db", daemon.db, "--only", "programs,listens").stdout
    assert "/usr/bin/printenv" in only and "listens" in only and "writes" not in only
    run("ordinary", "mkdir new; seq 3 >new/file; echo")
    run("strange", "echo >/etc/planted; : </dev/tcp/127.0.0.1/1")
    flagged = rows("backtest", "--db", daemon.db, "--profile", profile)
    assert {(alert["sandbox"]["id"], alert["output_fields"]["anomaly.kind"]) for alert in flagged} == {("strange", "write"), ("strange", "destination")}


@pytest.mark.parametrize("condition, example", [
    ('proc.name regex "caf."', "exec /tmp/café"),
    ('proc.aargs = "-u job.py"', "exec /usr/bin/python3 -u job.py; run /usr/bin/id"),
    ('proc.name = id or container.label[a] = b or k8s.pod.label[a] = b or k8s.ns.label[a] = b or k8s.deployment.name = d', "exec /usr/bin/id"),
])
def test_what_third_party_rule_files_use(folder, condition, example):
    items = [rule("r", f"evt.type = execve and ({condition})", "%evt.arg.nonesuch %container.labels", examples={"match": [example]})]
    assert "1 held, 0 did not" in sandwatch("rules", "test", "--no-default-rules", write(folder / "r.yaml", items)).stdout
