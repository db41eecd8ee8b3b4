"""The console's API, and the searches behind it."""
import csv
import io
import json
import random
import shutil
import urllib.request

import pytest

from busy import CALLS, FILES_PER_CALL, LOOK_ALIKES, SANDBOXES, console_of
from harness import TRACES, fetch, query, rows, sandwatch, write

TERMS = ["evt.type = execve", "evt.type in (openat, read, connect)", "file.read = /etc/shadow", "file.read exists", "fd.name startswith /etc",
         "fd.name contains :", 'fd.name = ""', "fd.name != /job.sh", "fd.name glob '/usr/*.so*'", "fd.name glob '*4444'", "fs.path.name endswith /sh",
         "fs.path.name pmatch (/workspace)", "fd.name in (/etc/passwd, 127.0.0.1:4444)", "proc.name = cat", "proc.aname = bash", "proc.pname exists",
         "proc.cmdline contains shadow", "fd.sport = 4444", 'fd.snet = "127.0.0.0/8"', "evt.failed = true", "secret_read", "evt.is_open_write = true",
         "fd.name endswith allof (.so.6, 6)", "tolower(fd.name) = /etc/hosts"]


def condition(chance, depth):
    if not depth:
        return chance.choice(TERMS)
    return chance.choice(["({} and {})", "({} and {})", "({} or {})", "({} and not {})", "not ({} or not {})"]).format(
        condition(chance, depth - 1), condition(chance, chance.randrange(depth)))


def test_what_the_store_tests_first_changes_no_result(folder):
    """Nothing can be tested first where the condition has an alternative that the store knows nothing of."""
    chance, found, db = random.Random(1), 0, folder / "few.db"
    sandwatch("replay", "--db", db, *[TRACES / f"runsc-2026-08/{name}.trace.gz" for name in ("bad-reverse-shell", "bad-secret-symlink", "every-point")])
    with console_of(db) as console:
        for where in [*TERMS, *[condition(chance, chance.randrange(1, 4)) for _ in range(60)]]:
            sifted, plain = (console.api("events", where=text, limit=5000)["rows"] for text in (where, f"({where}) or evt.num < 0"))
            assert sifted == plain, where
            found += bool(plain)
    assert found > 50


def test_the_api_of_a_file(history):
    with console_of(history) as console:
        url, token = console.url, console.token
        assert url.startswith("http://127.0.0.1:")
        assert [fetch(url + path)[0] for path in ("", "main.js", "api/alerts", "api/export", "metrics", "healthz")] == [401, 401, 401, 401, 200, 200]
        assert fetch(url + "api/alerts", token + "x")[0] == 401 and fetch(url + "api/alerts", token, "DELETE")[0] == 405
        assert console.api("overview")["sandboxes"] == len(console.api("sandboxes")["rows"]) == 23
        assert [row["rule"] for row in console.api("alerts", sandbox="bad-fork")["rows"]] == ["fork-storm"]
        assert [console.get(route, **asked)[0] for route, asked in [
            ("report", {"sandbox": "none"}), ("events", {"since": "then"}), ("sql", {"query": "DELETE FROM gap"}), ("alerts", {"format": "xls"})]] == [
            404, 400, 400, 400]
        assert console.api("sql", query="SELECT * FROM events")["truncated"]
        assert console.api("sql", query="SELECT ? + ? AS sum", parameter=[1, 2])["rows"] == [{"sum": 3}]
        status, body = console.get("sql", query="WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n")
        assert status == 400 and "cut off" in body


def test_a_condition_that_the_store_cannot_answer_says_so(history, folder):
    where = "proc.env[HOME] = /root"
    reason = "needs more than history may hold (proc.env[HOME]: not stored)"
    rules = write(folder / "r.yaml", [{"rule": "r", "desc": "d", "condition": where, "output": "o", "priority": "info"}])
    assert reason in sandwatch("events", "--db", history, "--where", where).stderr
    assert reason in sandwatch("backtest", "--db", history, "--sandbox", "@1", "--no-default-rules", "--rules", rules).stderr
    assert not sandwatch("alerts", "--db", history, "--where", "proc.name = cat").stderr


def test_a_report_names_each_program_with_what_it_did(start):
    daemon = start()
    daemon.run("box", "touch /tmp/g; cat /tmp/g; perl -e 'open F, \">>/tmp/g\"; print F 1'; : </dev/tcp/127.0.0.1/9; curl http://127.0.0.1:9/")
    daemon.await_end("box")
    story, = rows("report", "box", "--db", daemon.db)
    assert [(row["exe"], row["reads"], row["writes"], row["bytes_written"]) for row in story["files"] if row["path"] == "/tmp/g"] == [
        ("/usr/bin/touch", 0, 1, 0), ("/usr/bin/cat", 1, 0, 0), ("/usr/bin/perl", 0, 1, 1)]
    assert [row["exe"].split("/")[-1] for row in story["connections"] if row["port"] == 9] == ["bash", "curl"]


def walk(console, route, cursor, onward, **asked):
    found, position = [], {"after": 0} if cursor == "after" else {}
    while True:
        page = console.api(route, **asked, **position)
        found = found + page["rows"] if cursor == "after" else page["rows"] + found
        if onward not in page:
            return found
        position = {cursor: page[onward]}


@pytest.mark.tools
def test_a_busy_host(busy, folder):
    """One test, since the store takes a while to make."""
    db = busy.daemon.db
    for route, asked, total in [("sandboxes", {}, SANDBOXES + 2), ("alerts", {}, SANDBOXES + 1), ("calls", {}, CALLS),
                                ("alerts", {"where": "proc.name = cat", "patience": "50ms"}, SANDBOXES // 4 + 1),
                                ("events", {"where": "file.read startswith /workspace", "patience": "10ms"}, (CALLS - 1) * FILES_PER_CALL)]:
        backward = walk(busy, route, "before", "older", limit=700, **asked)
        assert len(backward) == total and backward == walk(busy, route, "after", "newer", limit=999, **asked), route
        assert busy.api(route, count=1, **{**asked, "patience": ""})["count"] == total
    assert 0 < busy.api("events", where="evt.num < 0", patience="0")["progress"] < 1
    files = walk(busy, "files", "after", "newer", sandbox="notebook", limit=4000)
    assert len({row["path"] for row in files}) == len(files) == busy.api("files", sandbox="notebook")["count"] > 10000

    def count(route, **picks):
        return busy.api(route, count=1, **picks)["count"]

    assert [count("alerts", **picks) for picks in [{"rule": "unexpected-connect"}, {"priority": "critical"}, {"policy": "notebooks"}, {"label": "user=0"},
                                                   {"outcome": "kill:audit"}, {"program": "/usr/bin/curl"}]] == [1500, 501, 1, 1, 501, 1500]
    assert (count("calls", label="user=3"), count("calls", outcome="stopped"), count("sandboxes", outcome="running")) == (100, 1, 1)
    assert [(row["rule"], row["alerts"]) for row in busy.api("causes")["rows"]] == [("unexpected-connect", 1500), ("sensitive-file-read", 501)]
    assert [(row["rule"], row["policy"], row["action"], row["sandboxes"]) for row in rows("audit", "--db", db)] == [
        ("sensitive-file-read", None, "kill", 500), ("sensitive-file-read", "notebooks", "kill", 1), ("sensitive-file-read", "notebooks", "withhold", 1)]

    events = list(csv.DictReader(io.StringIO(busy.get("events", format="csv")[1])))
    assert len(events) == query(db, "SELECT count(*) FROM events")[0][0] > 20000
    assert len(json.loads(busy.get("alerts", format="json", rule="unexpected-connect")[1])) == 1500
    assert busy.get("sql", query="SELECT '=1+1' AS a, -1 AS b, 9007199254740993 AS c", format="csv")[1] == "a,b,c\n'=1+1,-1,9007199254740993\n"
    assert busy.get("sql", query="SELECT * FROM sandboxes", format="csv")[1].count("\n") == SANDBOXES + 3
    assert busy.get("report", sandbox="job4", format="html")[1] == sandwatch("report", "job4", "--db", db, "--format", "html").stdout
    with urllib.request.urlopen(urllib.request.Request(f"{busy.url}api/export?sandbox=notebook", headers={"Authorization": f"Bearer {busy.token}"})) as reply:
        assert reply.headers["Content-Disposition"].startswith("attachment")
        with (folder / "copy.db").open("wb") as copy:
            shutil.copyfileobj(reply, copy)
    assert query(folder / "copy.db", "SELECT count(*) FROM calls") == [(CALLS,)]
    assert "is still running" in sandwatch("report", "notebook", "--db", db).stdout
    assert "had not ended where this record stops" in sandwatch("report", "notebook", "--db", folder / "copy.db").stdout

    report = sandwatch("report", "odd", "--db", db).stdout
    assert len({line for line in report.splitlines() if "/tmp/" in line and "long" not in line}) == len(LOOK_ALIKES)
    assert r"(/tmp/\u0441\u043e\u0440)" in report and r"/tmp/c\xffop" in report

    exception = busy.api("exception", uuid=busy.api("alerts", sandbox="job4")["rows"][0]["uuid"])["yaml"]
    assert not rows("backtest", "--db", db, "--sandbox", "job8", "--rules", write(folder / "exception.yaml", exception))
