"""From an alert to the whole story."""
import collections
import csv
import io
import json
import os
import re
import select
import subprocess

import pytest

from harness import BINARY, LOOPBACK_POLICY, NO_HOST_CONFIG, PROJECT, SCENARIOS, TRACES, eventually, query, replay, rows, rule, sandwatch, write
from sandboxes import SECRET_VALUE, Sandbox
from wire import Script

HOSTILE = "=cmd|<img src=x onerror=alert(1)>\x1b[2J\x9b\u202e,\"\n"


def test_the_report_of_a_reverse_shell(start):
    daemon = start()
    daemon.run("job", (SCENARIOS / "bad-reverse-shell.sh").read_text() + "read -t 100")
    daemon.await_end("job")
    for form in ("text", "html"):
        text = sandwatch("report", "job", "--db", daemon.db, "--format", form).stdout
        for part in ("reverse-shell", "/usr/bin/dash", "from    1 bash /job.sh", "connect 127.0.0.1:4444", "Response: kill, done", "no gaps"):
            assert part in text
    story, = rows("report", "job", "--db", daemon.db)
    # The listener runs beside the shell, so its events fall anywhere among the shell's.
    lead_up = story["alerts"][0]["lead_up"]
    assert [event["type"] for event in lead_up if event["pid"] == lead_up[-1]["pid"]][-3:] == ["dup2", "dup2", "execve"]


def test_a_report_shows_each_reader_of_a_file_that_an_alert_names(folder):
    script = Script()
    for n in range(100):
        script.open(f"/data/{n}")
    for program in ("/usr/bin/cat", "/usr/bin/head"):
        script.exec(program).open("/etc/shadow")
    sandwatch("replay", "--db", folder / "db", script.save(folder / "trace"))
    text = sandwatch("report", "box", "--db", folder / "db").stdout
    assert re.findall(r"/etc/shadow .*(cat|head)", text[text.index("Files read"):]) == ["cat", "head"] and "and 40 more" in text


def test_tree(history):
    text = sandwatch("tree", "bad-secret-direct", "--db", history).stdout
    assert text == "1 bash /job.sh  [exit 0]\n└─ 2 cat /etc/shadow  [exit 0]  !! sensitive-file-read (kill: audit)\n"


def test_the_views_work_in_the_stock_shell(history):
    columns = {"sandboxes": "sandbox, id, verified, started_ns, ended_ns, received, dropped",
               "processes": "sandbox, container_id, pid, ppid, exe, cmdline, started_ns, ended_ns, exit_status",
               "events": "sandbox, container_id, time_ns, pid, exe, type, path, address, port, result",
               "alerts": "uuid, sandbox, container_id, time_ns, rule, priority, output, action, action_status",
               "gaps": "sandbox, from_ns, to_ns, cause, lost"}
    for view, names in columns.items():
        assert subprocess.check_output(["sqlite3", "-readonly", history, f"SELECT {names} FROM {view} LIMIT 1"]).strip()


def test_reads_are_folded_and_keep_the_real_path(start):
    daemon, script = start(), Script().open("link")
    for _ in range(5):
        script.read("/real", size=100)
        for _ in range(400):
            script.open("/other", result=-2)
    daemon.feed(script.close("/real"))
    daemon.await_end("box")
    assert daemon.query("SELECT path, typed_path, bytes, calls FROM events WHERE type = 'read'") == [("/real", "/workspace/link", 500, 5)]
    assert daemon.query("SELECT received, stored, folded, consumed, rejected FROM sandboxes") == [(2008, 2003, 4, 1, 0)]


@pytest.mark.parametrize("path", ["/job.sh", "/etc/passwd", "*/libc.so.6", "/usr/include/*.h", "*"])
def test_who_read_finds_each_read_that_the_events_show(history, path):
    found = collections.Counter()
    for row in rows("sql", "who-read", path, "--db", history):
        found[row["sandbox"], row["path"]] += row["times"]
    expected = query(history, "SELECT sandbox, path, count(*) FROM events WHERE is_read AND path GLOB ? GROUP BY 1, 2", path)
    assert expected and found == {(sandbox, name): count for sandbox, name, count in expected}


def test_filters(history):
    def ids(*args):
        return [row["id"] for row in rows("sandboxes", "--db", history, *args)]

    assert ids("--sandbox", "ok-n") == ids("--where", "proc.name = node") == ["ok-node"]
    assert ids("--limit", "2") == ids()[-2:]
    assert ids("--until", "2020-01-01") == [] and ids("--since", "2020-01-01T00:00:00+02:00") == ids()
    for test in ("alert.action = kill", "alert.priority = critical"):
        assert [a["sandbox"]["id"] for a in rows("alerts", "--db", history, "--where", f"{test} and proc.name = sh")] == ["bad-reverse-shell"]
    everything = rows("events", "--db", history, "--sandbox", "ok-lookalikes")
    assert rows("events", "--db", history, "--sandbox", "ok-lookalikes", "--limit", 3) == everything[-3:]
    assert rows("events", "--db", history, "--sandbox", "ok-lookalikes", "--since", everything[9]["time"]) == everything[9:]
    assert len(everything) == query(history, "SELECT count(*) FROM events WHERE sandbox = ?", everything[0]["sandbox"])[0][0]


@pytest.mark.parametrize("args, status, message", [
    (["events", "--sandbox", "ok-"], 1, "ambiguous"), (["report", "nothing"], 1, "no stored sandbox"),
    (["events", "--since", "2026-02-30"], 1, "is not a time"), (["events", "--where", "fd.naem = x"], 1, "did you mean 'fd.name'"),
    (["sql", "SELECT nope"], 1, "no such column: nope"), (["sql", "SELECT 1; SELECT 2"], 1, "one statement"),
    (["events", "--format", "xml"], 2, "format"), (["events", "--limit", "x"], 2, "--limit"), (["evnts"], 2, "did you mean 'events'"),
    (["tree"], 2, "usage"), (["alerts", "--audit"], 2, "does not apply"),
])
def test_a_bad_question_names_the_cause(history, args, status, message):
    assert message in sandwatch(*args, "--db", history, status=status).stderr


@pytest.mark.parametrize("statement", ["DELETE FROM alert", "DROP VIEW events", "PRAGMA user_version = 5", "ATTACH '{}' AS x",
                                       "VACUUM INTO '{}'", "CREATE TEMP TABLE t(x)", "DELETE FROM gap RETURNING *"])
def test_sql_changes_nothing(history, folder, statement):
    before = history.read_bytes()
    sandwatch("sql", statement.format(folder / "made"), "--db", history, status=1)
    assert history.read_bytes() == before and not (folder / "made").exists()


def test_saved_queries(history):
    assert {row["id"] for row in rows("sql", "who-read", "/root/.aws/*", "--db", history)} == {"bad-secret-symlink"}
    assert [row["port"] for row in rows("sql", "who-connected", "127.0.0.9", "--db", history)] == [4444]
    assert rows("sql", "SELECT DISTINCT address FROM events WHERE port = ? AND address = ?", "4444", "127.0.0.9", "--db", history)
    for saved in rows("sql"):
        found = rows("sql", saved["name"], *["*"] * bool(saved["parameter"]), "--db", history)
        assert bool(found) == (saved["name"] != "repeat-offenders")  # a replay kills nothing


def test_no_query_indexes_every_event(history):
    saved = [path.read_text().replace("?1", "'/x'") for path in (PROJECT / "schema/queries").glob("*.sql")]
    typed = [f"SELECT * FROM events WHERE sandbox = 1 AND {test}" for test in ("type = 'connect'", "path = '/x'", "pid = 2")]
    for statement in saved + typed:
        assert "AUTOMATIC" not in str(rows("sql", f"EXPLAIN QUERY PLAN {statement}", "--db", history)), statement


def test_an_export_tells_the_same_story(history, folder):
    sandwatch("export", "bad-reverse-shell", folder / "one.db", "--db", history)
    assert rows("report", "bad-rev", "--db", folder / "one.db") == rows("report", "bad-rev", "--db", history)
    assert query(folder / "one.db", "SELECT count(*) FROM sandboxes") == [(1,)]
    sandwatch("export", "ok-git", folder / "one.db", "--db", history, status=1)


def test_hostile_text_stays_text(folder):
    script = Script(HOSTILE).exec(HOSTILE, HOSTILE).open("/root/.ssh/id_" + HOSTILE).open(b"/\xff\x00", flags=1)
    replay(script.save(folder / "t"), "--db", folder / "db")
    for command in (["events"], ["alerts"], ["sandboxes"], ["tree", "@1"], ["report", "@1"], ["sql", "SELECT * FROM events"]):
        for form in ("table", "json", "html" if command[0] == "report" else "csv"):
            text = sandwatch(*command, "--db", folder / "db", "--format", form).stdout
            assert "onerror" in text and not {"\x1b", "\x9b", "\x00"} & set(text)
            assert form != "html" or "<img" not in text
            assert form != "csv" or not [cell for row in csv.reader(io.StringIO(text)) for cell in row if cell.startswith("=")]


def test_follow(start):
    daemon = start()
    daemon.feed(Script("first").open("/etc/shadow"))
    daemon.alert("sensitive-file-read")
    with subprocess.Popen([BINARY, "alerts", "--follow", "--db", daemon.db, "--format", "json"], stdout=subprocess.PIPE) as tail:
        for name in ("first", "second"):
            assert select.select([tail.stdout], [], [], 60)[0]
            assert json.loads(tail.stdout.readline())["sandbox"]["id"] == name
            daemon.feed(Script("second").open("/etc/shadow"))
        tail.terminate()


@pytest.mark.parametrize("version", ["runsc-2022-12", "runsc-2026-08"])
def test_backtest_finds_what_replay_does(folder, version):
    def essence(alerts):
        return [(alert["sandbox"], alert["rule"], alert["output"], alert["count"], alert["ancestry"]) for alert in alerts]

    traces, db = sorted((TRACES / version).glob("*.gz")), folder / "db"
    assert replay(*traces, "--no-default-rules", "--db", db) == []
    before = db.read_bytes()
    expected = essence(replay(*traces, "--rules", LOOPBACK_POLICY))
    assert essence(rows("backtest", "--db", db, "--rules", LOOPBACK_POLICY)) == expected and len(expected) > 13
    assert db.read_bytes() == before


def test_backtest_keeps_its_order_and_shows_progress_on_a_terminal(folder):
    traces = [Script(f"job{n}") for n in range(40)]
    for n, script in enumerate(traces):
        for file in range(3000 if n % 5 == 0 else 1):
            script.open(f"/{file}")
    replay(*[script.open("/etc/shadow").save(folder / script.container) for script in traces], "--db", folder / "db")
    ours, theirs = os.openpty()
    with open(ours, "rb", buffering=0) as terminal, open(theirs, "wb") as stderr:
        table = subprocess.check_output([BINARY, "backtest", NO_HOST_CONFIG, "--db", folder / "db"], stderr=stderr, text=True)
        percents = [int(number) for number in re.findall(rb"(\d+)%\r", terminal.read(4096))]
    assert [line.split()[2] for line in table.splitlines()[1:]] == [script.container for script in traces]
    assert [alert["sandbox"]["id"] for alert in rows("backtest", "--db", folder / "db")] == [script.container for script in traces]
    assert percents == sorted(set(percents)) and len(percents) > 40 and percents[-1] == 99


def test_backtest_names_rules_that_need_more(history, folder):
    rules = write(folder / "r.yaml", [rule("by-env", "evt.type = execve and proc.env contains X"), rule("closes", "evt.type = close"),
                                      rule("runs-git", "evt.type = execve and proc.name = git")])
    done = sandwatch("backtest", "--db", history, "--no-default-rules", "--rules", rules)
    assert "proc.env: not stored" in done.stderr and "close: not stored" in done.stderr and "runs-git" not in done.stderr
    assert [line.split()[2] for line in done.stdout.splitlines() if line.startswith("runs-git")] == ["ok-git"]


def test_a_cut_recording_keeps_what_it_has(folder):
    whole = Script().open("/etc/shadow").open("/x").save(folder / "t").read_bytes()
    (folder / "t").write_bytes(whole[:-5])
    done = sandwatch("replay", folder / "t", status=1)
    assert "sensitive-file-read" in done.stdout and "record 4" in done.stderr


def test_record_writes_what_replay_reads(folder):
    session = write(folder / "session.json", sandwatch("session-config", "--socket", folder / "s").stdout)
    with subprocess.Popen([BINARY, "record", folder / "out", "--socket", folder / "s"]) as recorder:
        eventually((folder / "s").exists)
        assert Sandbox(folder, folder / "root", "job", "cat /etc/shadow; echo", session).create().start().ended(within=60)
        recorder.terminate()
    assert [alert["rule"] for alert in replay(folder / "out/job.trace")] == ["sensitive-file-read"]
    assert SECRET_VALUE.encode() not in (folder / "out/job.trace").read_bytes()


def test_the_config_file(folder, history):
    config = write(folder / "c.yaml", f"\ufeffdb: {history}\r\nformat: CSV\r\n---\r\nlimit: 1\r\n")
    assert len(sandwatch("sandboxes", "--config", config).stdout.splitlines()) == 2
    assert len(rows("sandboxes", "--config", config, "--limit", 3)) == 3
    write(config, "audit: yes\nmax_sise: 1G\n")
    assert "c.yaml:2: unknown key 'max_sise'; did you mean 'max_size'?" in sandwatch("run", "--config", config, status=1).stderr
