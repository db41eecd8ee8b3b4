"""What a responder is told is right, or says that it is partial; and the command line, the API and SQL agree."""
import contextlib
import csv
import datetime
import json
import random


import pytest

import neighbours
from busy import console_of
from calls import PlayedSandbox, call, idle_sandbox, rules_for
from harness import eventually, free_port, query, replay, rows, rule, sandwatch, write
from sandboxes import SECRET_VALUE
from wire import Script


def stored(folder, *scripts, options=()):
    replay(*[script.save(folder / script.container) for script in scripts], "--db", folder / "db", *options)
    return folder / "db"


def await_calls(daemon, count):
    eventually(lambda: daemon.query("SELECT count(output_status) FROM calls") == [(count,)])


def test_each_call_says_what_became_of_it_and_why(start, folder):
    daemon = start("--rules", rules_for(folder), "--kill-deadline", "20s")
    idle_sandbox(daemon)
    call(daemon, "echo hi", "--hold-output", "--call", "plain", "--label", "user=ann")
    call(daemon, "echo $SERVICE_TOKEN", "--hold-output", "--call", "leaky")
    call(daemon, "cat /etc/shadow; sleep 20", "--hold-output", "--call", "thief")
    call(daemon, "sleep 20", "--hold-output", "--call", "slow", "--timeout", "1s")
    outcomes = {"plain": "released", "leaky": "redacted", "thief": "killed, withheld", "slow": "timed out, released"}
    eventually(lambda: {row["call"]: row["outcome"] for row in rows("calls", "--db", daemon.db)} == outcomes)
    for option, value, name in (("--outcome", "redacted", "leaky"), ("--outcome", "timeout", "slow"), ("--rule", "sensitive-file-read", "thief"),
                                ("--label", "user=ann", "plain")):
        assert [row["call"] for row in rows("calls", "--db", daemon.db, option, value)] == [name]
    assert "killed, withheld: sensitive-file-read" in sandwatch("report", "--call", "thief", "--db", daemon.db).stdout
    assert "user=ann" in sandwatch("report", "--call", "plain", "--db", daemon.db).stdout


@pytest.mark.parametrize("mode, outcome", [("true", "would have been stopped, and withheld"), ("actions", "would have been stopped, withheld")])
def test_audit_mode_stops_no_call(start, folder, mode, outcome):
    port = free_port()
    daemon = start(f"--audit={mode}", "--rules", rules_for(folder), "--listen", port)
    idle_sandbox(daemon)
    call(daemon, "cat /etc/shadow", "--hold-output")
    await_calls(daemon, 1)
    assert [(row["outcome"], row["audit"]) for row in rows("calls", "--db", daemon.db)] == [(outcome, mode)]
    assert json.dumps(neighbours.console_at(daemon, port).api("pulse")["audit"]).strip('"') == mode


def test_each_call_keeps_its_own_evidence_and_exports_alone(start, folder):
    daemon = start("--audit")
    idle_sandbox(daemon)
    for name, path in (("first", "/etc/shadow"), ("second", "/root/.ssh/id_ed25519")):
        call(daemon, f"cat {path} {path}; echo {name}-word", "--call", name, "--label", f"user={name}")
    await_calls(daemon, 2)
    eventually(lambda: daemon.query("SELECT call, count FROM alerts WHERE rule = 'sensitive-file-read'") == [("first", 2), ("second", 2)])
    uuid = daemon.alerts("sensitive-file-read")[1]["uuid"]
    assert uuid in sandwatch("alerts", "--db", daemon.db).stdout
    report = sandwatch("report", uuid[:8], "--db", daemon.db).stdout
    assert "read the secret /root/.ssh/id_ed25519" in report and "Call       second" in report

    sandwatch("export", "--call", "second", folder / "one.db", "--db", daemon.db)
    assert b"first-word" not in (folder / "one.db").read_bytes() and b"/etc/shadow" not in (folder / "one.db").read_bytes()
    events = rows("events", "--db", daemon.db, "--call", "second")
    assert rows("events", "--db", folder / "one.db") == events and len(rows("alerts", "--db", folder / "one.db")) == 1
    with console_of(folder / "one.db") as console:
        assert console.api("events", count=1)["count"] == len(events)
    assert [(row["label"], row["calls"]) for row in rows("audit", "--by", "label:user", "--db", daemon.db) if row["action"] == "kill"] in (
        [("first", 1), ("second", 1)], [("second", 1), ("first", 1)])


def test_several_sandboxes_export_together(folder):
    db = stored(folder, *(Script(name).open(f"/{name}") for name in ("a", "b", "c")))
    sandwatch("export", "a", "c", "a", folder / "two.db", "--db", db)
    assert query(folder / "two.db", "SELECT path FROM events WHERE type = 'openat'") == [("/a",), ("/c",)]


def test_arguments_keep_their_boundaries(folder):
    script = Script().exec("/bin/sh", "-c", "a b").exec("/bin/sh", "-c", "a", "b").exec("/bin/x", "--password", "hunter 2", "", "it's")
    rules = write(folder / "r.yaml", [rule("whole", 'evt.type = execve and proc.args[1] = "a b"')])
    db = stored(folder, script, options=["--rules", rules])
    assert [row["detail"] for row in rows("events", "--db", db, "--where", "evt.type = execve")] == [
        "sh", "sh -c 'a b'", "sh -c a b", "x --password '***' '' 'it'\\''s'"]
    assert "sh -c 'a b'  =>  sh -c a b" in sandwatch("tree", "box", "--db", db).stdout
    assert len(rows("backtest", "--db", db, "--rules", rules)) == len(rows("alerts", "--db", db)) == 1
    assert json.loads(query(db, "SELECT arguments FROM processes")[0][0]) == ["--password", "***", "", "it's"]


@pytest.mark.parametrize("ending", ["", "open('/etc/shadow').read(); import time; time.sleep(20)"])
def test_a_long_command_and_its_stdin_are_kept_masked(start, ending):
    daemon, filler = start(), "x" * 10000
    idle_sandbox(daemon)
    code = f"print('on stdin'); key = '{SECRET_VALUE}'\n{ending}\n"
    call(daemon, ["python3", "-", filler, "the end"], "--record-input", "--hold-output", "--call", "c", input=code)
    kept, = eventually(lambda: daemon.query("SELECT input FROM calls WHERE input LIKE '%on stdin%'"))[0]
    assert json.loads(kept) == ["python3", "-", filler, "the end", {"stdin": code.replace(SECRET_VALUE, "***")}]
    report = sandwatch("report", "--call", "c", "--db", daemon.db).stdout
    assert f"{filler} 'the end'" in report and "print('on stdin')" in report


def test_the_decisive_alert_and_its_process_are_never_what_is_cut(folder):
    script = neighbours.warnings("box", 150)
    for pid in range(2, 50100):
        script.by(1).fork(pid).by(pid).exit()
    script.by(1).fork(60000).by(60000).exec("/usr/bin/thief").open("/etc/shadow")
    rules = write(folder / "r.yaml", [neighbours.NOISY_RULE])
    report = sandwatch("report", "box", "--db", stored(folder, script, options=["--rules", rules])).stdout
    assert "read the secret /etc/shadow" in report and "and 50 more; see `sandwatch alerts`" in report
    assert "60000 thief" in report.split("Processes")[1] and "later ones that raised no alert" in report


def spared_by_exception(daemon, folder, alert, *rules):
    text = sandwatch("rules", "except", alert["uuid"], "--db", daemon.db, *rules).stdout
    write(folder / "rules" / "0-first.yaml", text)
    left = {each["sandbox"]["id"] for each in rows("backtest", "--db", daemon.db, "--rules", folder / "rules") if each["rule"] == alert["rule"]}
    return {each["sandbox"]["id"] for each in daemon.alerts(alert["rule"])} - left, text


def test_an_exception_spares_little_and_loads_before_its_rule(start, folder):
    (folder / "rules").mkdir()
    write(folder / "rules" / "mine.yaml", [rule("mine", "evt.type = openat and fd.name = /etc/group", "%fd.name")])
    daemon = start("--audit", "--rules", folder / "rules")
    serve = "perl -MIO::Socket::INET -e '$s = IO::Socket::INET->new(Listen => 1, LocalAddr => \"127.0.0.1:{0}\"); mkdir \"ready\"; close $s->accept' &"
    serve += " until [ -e ready ]; do sleep 0.1; done;"
    shell = serve + " dash <>/dev/tcp/127.0.0.1/{0} >&0; perl -e 'open F, \"/etc/group\"; {1}'"
    boxes = [daemon.run(name, shell.format(*values)) for name, values in {"first": (4001, 1), "same": (4001, 1), "other": (4002, 2)}.items()]
    for box in boxes:
        assert box.ended(within=60)
        daemon.await_end(box.name)
    for name in ("reverse-shell", "mine"):
        spared, text = spared_by_exception(daemon, folder, daemon.alert(name, "first"), "--rules", folder / "rules")
        assert spared == {"first", "same"} and "would spare: 1." in text, text


def test_the_console_knows_the_daemons_lists_and_no_others(start, folder):
    port, rules = free_port(), write(folder / "r.yaml", [{"list": "my_list", "items": ["/a"]}])
    daemon = start("--listen", port, "--rules", rules)
    daemon.feed(Script().open("/a").open("/b"))
    daemon.await_end("box")
    console = neighbours.console_at(daemon, port)
    assert [row["path"] for row in console.api("events", where="fd.name in (my_list)")["rows"]] == ["/a"]
    write(rules, [{"list": "my_list", "items": ["/b"]}])
    daemon.reload()
    assert [row["path"] for row in console.api("events", where="fd.name in (my_list)")["rows"]] == ["/b"]
    status, body = console.get("events", where="fd.name in (/a, my_lsit)")
    assert status == 400 and json.loads(body)["error"].splitlines() == [
        "where: there is no list 'my_lsit'; did you mean 'my_list'?", "    fd.name in (/a, my_lsit)", " " * 20 + "^"]
    assert "no list 'my_list'" in sandwatch("events", "--db", daemon.db, "--where", "fd.name in (my_list)", status=1).stderr


def test_saved_queries_take_values_as_people_type_them(folder):
    db = stored(folder, Script("web").exec("/usr/bin/curl").connect("192.0.2.1", 443).open("/srv/a[1].txt").open("/srv/out", flags=0o1101),
                Script("py").exec("/usr/bin/python3", "-u", "tools/job.py").connect("2001:db8::1", 80),
                Script("viewer").exec("/usr/bin/cat", "tools/job.py").connect("192.0.3.1", 80))
    names = dict(query(db, "SELECT sandbox, id FROM sandboxes"))
    for name, value, found in [
            ("who-ran", "curl", "web"), ("who-ran", "/usr/bin/curl ", "web"), ("who-ran", "job.py", "py"), ("who-ran", "/workspace/tools/job.py", "py"),
            ("who-ran", "url", ""), ("who-connected", "192.0.2.1:443", "web"), ("who-connected", "192.0.2.1:80", ""),
            ("who-connected", "192.0.2.0/24", "web"), ("who-connected", "192.0.*", "web viewer"), ("who-connected", "[2001:DB8:0::1]:80", "py"),
            ("who-connected", " https://192.0.2.1/x", "web"), ("who-read", "a[1].txt", "web"), ("who-read", "/srv/*.txt ", "web"),
            ("who-wrote", "out", "web")]:
        assert [names[row["sandbox"]] for row in rows("sql", name, value, "--db", db)] == found.split(), (name, value)


@pytest.mark.parametrize("test, value, count", [
    ("type = 'connect' AND port = ?", "443", 1), ("substr(path, 2) = ?", "123", 1), ("substr(path, 2)=:id", "123", 1), ("substr(path, 2) = ?1", "0123", 1),
    ("path > '' AND type = 'openat' AND substr(path, 2) <> ?", "123", 1), ("port > ?", "99", 1), ("port = ? + 1 AND '= ?' > ''", "442", 1)])
def test_a_parameter_of_digits_is_a_number_or_a_text_as_needed(folder, test, value, count):
    db = stored(folder, Script().connect("192.0.2.1", 443).open("/123").open("/0123"))
    assert rows("sql", f"SELECT count(*) AS n FROM events WHERE {test}", value, "--db", db) == [{"n": count}]


@pytest.mark.parametrize("until, count", [("2026-01-31 14:05 UTC", 2), ("2026-01-31 14:05:30 UTC", 1), ("2026-01-31 UTC", 3),
                                          ("2026-01-31 23:04 Asia/Tokyo", 0)])
def test_until_takes_in_all_of_what_it_names(folder, until, count):
    script = Script(started=False)
    script.clock = int(datetime.datetime(2026, 1, 31, 14, 5, 30, tzinfo=datetime.timezone.utc).timestamp()) * 10**9
    db = stored(folder, script.open("/a").wait(29).open("/b").wait(2).open("/c"))
    assert len(rows("events", "--db", db, "--until", until, "--where", "evt.type = openat")) == count


def test_text_is_neither_obeyed_nor_confused(folder):
    paths = ["/a\u202eb", "/a\nb", "/a\\nb"]
    db = stored(folder, Script().open(paths[0]).open(paths[1]).open(paths[2]))
    asked = ["events", "--db", db, "--where", "evt.type = openat"]
    assert "\u202e" not in sandwatch(*asked, "--format", "json").stdout and [row["path"] for row in rows(*asked)] == paths
    assert [row["path"] for row in csv.DictReader(sandwatch(*asked, "--format", "csv").stdout.splitlines())] == ["/a\\u202eb", "/a\\nb", "/a\\\\nb"]


PATHS, PROGRAMS = ["/etc/shadow", "/etc/hosts", "/srv/a b", "/srv/x.key", "/tmp/1"], ["/usr/bin/cat", "/usr/bin/curl", "/bin/sh"]
FILTERS = [*((f'evt.type = openat and fd.name = "{path}"', f"type = 'openat' AND path = '{path}'") for path in PATHS),
           *((f"proc.exepath = {program}", f"exe = '{program}'") for program in PROGRAMS),
           ("evt.type = connect and fd.sport = 443", "type = 'connect' AND port = 443"),
           ("evt.type = openat and fd.name startswith /srv", "type = 'openat' AND path GLOB '/srv*'")]
RULES = [rule("key", "evt.type = openat and fd.name endswith .key", "%fd.name %proc.args[0]", cooldown="1h"),
         rule("spaced", 'evt.type = execve and proc.args[0] = "a b"', "%proc.cmdline"),
         rule("busy", "evt.type = connect", "%fd.sport", threshold={"count": 3, "within": "1h"})]


def random_work(chance, script):
    for _ in range(chance.randrange(40)):
        chance.choice([lambda: script.open(chance.choice(PATHS)), lambda: script.connect("192.0.2.1", chance.choice([80, 443])),
                       lambda: script.exec(chance.choice(PROGRAMS), *chance.choices(["a", "b", "a b", ""], k=chance.randrange(3)))])()
    return script


@pytest.mark.parametrize("seed", range(3))
def test_every_way_of_asking_gives_the_same_rows(start, folder, seed):
    chance, port, rules = random.Random(seed), free_port(), write(folder / "r.yaml", RULES)
    daemon = start("--audit", "--listen", port, "--rules", rules)
    for n in range(6):
        daemon.feed(random_work(chance, Script(f"job{n}x")))
        daemon.await_end(f"job{n}x")
    with contextlib.closing(PlayedSandbox(daemon, "talk")) as talk:
        for n in range(30):
            talk.call(f"c{chance.randrange(20)}", *chance.choices(PATHS, k=chance.randrange(4)))
        eventually(lambda: daemon.query("SELECT count(*) FROM events WHERE type = 'procexit' AND call NOT NULL") == [(30,)])
        await_calls(daemon, 30)
        console = neighbours.console_at(daemon, port)
        for condition, test in chance.sample(FILTERS, 6):
            scope, value = chance.choice([("sandbox", f"job{chance.randrange(6)}x"), ("call", daemon.query("SELECT call FROM calls")[3][0]), ("since", "1d")])
            within = {"sandbox": "sandbox = (SELECT sandbox FROM sandboxes WHERE id = ?)", "call": "call = ?", "since": "? NOT NULL"}[scope]
            for name, column in (("events", "event"), ("calls", "call")):
                by_command = rows(name, "--db", daemon.db, "--where", condition, f"--{scope}", value)
                assert console.api(name, where=condition, limit=5000, **{scope: value})["rows"] == by_command
                by_sql = daemon.query(f"SELECT {column} FROM events WHERE {test} AND {within} AND {column} NOT NULL", value)
                assert {row[column] for row in by_command} == {row[0] for row in by_sql}, (name, condition, scope)

        def gist(alerts):
            return sorted((alert["sandbox"]["id"], alert["output"], alert["count"], alert.get("call", "")) for alert in alerts)
        replayed = gist(rows("backtest", "--db", daemon.db, "--rules", rules))
        with contextlib.suppress(AssertionError):
            eventually(lambda: gist(rows("alerts", "--db", daemon.db)) == replayed, within=5)
        assert gist(rows("alerts", "--db", daemon.db)) == replayed and len(replayed) > 10
