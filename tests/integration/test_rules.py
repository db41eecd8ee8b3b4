"""The rule language, and the tools for those who write it."""
import json

import pytest

from harness import PROJECT, TRACES, eventually, query, replay, rows, rule, sandwatch, write
from wire import Script

GOOD = """\
- list: names
  items: [cat]
- rule: r
  desc: d
  condition: evt.type = openat and proc.name in (names)
  output: o
  priority: warning
  action: kill
"""


def cat():
    return Script().fork(2).by(2).exec("/usr/bin/cat", "-nf", "in put", "L2V0Yw==", env=["KEY=hidden-value"])


def fired(folder, script, *rules, options=()):
    return replay(script.save(folder / "t"), "--no-default-rules", "--rules", write(folder / "r.yaml", list(rules)), *options)


def complaint(folder, text):
    return sandwatch("rules", "check", write(folder / "r.yaml", text), status=1).stderr


HOLDS = """fd.name = /etc/a.conf | fd.name == "/etc/a.conf" | fd.name != /x | fd.nameraw = ../etc/a.conf | fd.num >= 3
fd.name contains a.c | fd.name icontains A.C | fd.name startswith /etc | fd.name endswith .conf | fd.directory = /etc
fd.name glob /*.con[e-g] | fd.name iglob /ETC/?.CONF | fd.name regex "/etc/[a-z]+[.]conf" | fd.name pmatch (/x, /e*)
proc.name in (ls, cat) | proc.name intersects (cat) | fd.name endswith anyof (.a, .conf) | fd.name contains allof (etc, conf)
fd.name contains oneof (etc, usr) | proc.pname exists | not proc.aname[5] = sh | proc.aname = sh | proc.aname[0] = cat
toupper(proc.name) = CAT | tolower(toupper(proc.name)) = cat | basename(fd.name) = a.conf | len(proc.name) = 3
b64(proc.args[2]) = /etc | concat(fd.directory, "/", fd.filename) = val(fd.name) | join("-", (proc.pname, proc.name)) = sh-cat
getopt(proc.args, "nf:") intersects (n) | getopt(proc.args, "nf:")[f] = in | getopt(("-a", "-bc"), "ab:") in (a, b, c)
proc.cmdline = "cat -nf in put L2V0Yw==" | proc.args[1] = 'in put' | proc.env contains "KEY=" | proc.env[KEY] = hidden-value
evt.arg.flags = "O_RDONLY" | evt.arg.fd = "<f>/etc/a.conf" | evt.res = SUCCESS | evt.is_open_read = true | user.name = root
proc.cwd = /workspace/ | container.id != host | proc.name = "\\x63at" | proc.pid > val(proc.ppid) | not(fd.num<0)
proc.name = x and fd.num = 0 or fd.num = 3 | fd.types intersects (file) | proc.vpid != 1"""

FAILS = """fd.name regex etc | fd.name pmatch (/et) | fd.name contains oneof (etc, conf) | fd.name contains allof () | proc.name in ()
proc.aname[5] != sh | proc.aname = cat | fd.sip != 192.0.2.1 | k8s.ns.name != x | proc.name = proc.name | evt.num = 0
proc.name = x and (fd.num = 0 or fd.num = 3) | not proc.is_exe_writable = true | proc.exe_sha256 != abc | evt.buffer bcontains 00
getopt(proc.args, "nf:") in (n) | evt.is_open_write = true | container.privileged = false"""


def conditions(text):
    return [condition.strip() for line in text.splitlines() for condition in line.split(" | ")]


def test_operators_transformers_and_missing_fields(folder):
    rules = [rule(condition, f"evt.type = openat and ({condition})") for condition in conditions(HOLDS) + conditions(FAILS)]
    assert [alert["rule"] for alert in fired(folder, cat().open("../etc//a.conf"), *rules)] == conditions(HOLDS)


def test_network_fields(folder):
    holds = ["fd.sip = 192.0.2.7", "fd.snet in (192.0.2.0/25)", "fd.ip != 0.0.0.0", "fd.port = 22", "fd.l4proto = tcp",
             "fd.snet != ::/0", "fd.name = 192.0.2.7:22", "evt.res = ECONNREFUSED"]
    fails = ["fd.snet = 192.0.2.128/25", "fd.cip exists", "evt.res = EINPROGRESS", "fd.sip.name != example.com"]
    rules = [rule(condition, f"evt.type = connect and {condition}") for condition in holds + fails]
    assert [alert["rule"] for alert in fired(folder, cat().connect("::ffff:192.0.2.7", 22, result=-111), *rules)] == holds


@pytest.mark.parametrize("result", [0, -111, None])
def test_a_connect_is_one_event_however_it_ends(folder, result):
    rules = [rule("plain", "evt.type = connect", "%fd.sip"), rule("by-result", "evt.type = connect and evt.res exists", "%fd.sip")]
    alerts = fired(folder, cat().connect("192.0.2.7", 22, result), *rules, options=["--db", folder / "db"])
    assert [(alert["rule"], alert["output_fields"]["fd.sip"]) for alert in alerts] == [(r["rule"], "192.0.2.7") for r in rules]
    assert query(folder / "db", "SELECT address, port, result FROM events WHERE type = 'connect'") == [("192.0.2.7", 22, result)]


def test_host_names_are_looked_up_only_when_asked(start, folder):
    rules = write(folder / "r.yaml", [rule("named", "evt.type = connect and fd.sip.name = localhost", "%fd.sip.name")])
    unasked = start("--rules", rules, name="unasked")
    unasked.feed(Script().connect("127.0.0.1", 80))
    unasked.await_end("box")
    assert not unasked.alerts("named")
    daemon = start("--rules", rules, "--resolve-names")
    eventually(lambda: daemon.feed(Script().connect("127.0.0.1", 80)) or daemon.alerts("named"))
    assert daemon.alert("named")["output_fields"]["fd.sip.name"] == "localhost"


@pytest.mark.parametrize("exception, exempt", [
    ({"fields": "proc.name", "values": ["cat"]}, True),
    ({"fields": "fd.name", "comps": "pmatch", "values": ["/var"]}, False),
    ({"fields": ["proc.name", "fd.name"], "values": [["ls", "/etc/x"], ["cat", "/etc/x"]]}, True),
    ({"fields": ["proc.name", "fd.name"], "comps": ["in", "startswith"], "values": [[["cat", "ls"], "/var"]]}, False),
    ({"fields": ["toupper(proc.name)"], "comps": ["in"], "values": [["loud"]]}, True),
    ({"fields": ["proc.name"]}, False),
])
def test_exceptions(folder, exception, exempt):
    items = [{"list": "loud", "items": ["CAT"]}, rule("r", "evt.type = openat", exceptions=[{"name": "e", **exception}])]
    assert len(fired(folder, cat().open("/etc/x"), *items)) == (0 if exempt else 1)


def test_output_template(folder):
    output = "*%6proc.name|%2proc.name|%fd.name. %proc.aname[4] %toupper(proc.pname) %container.info%proc.env"
    alert, = fired(folder, cat().open("/x"), rule("r", "evt.type = openat", output))
    assert alert["output"].split(" ", 1)[1] == "Warning cat   |ca|/x. <NA> SH <withheld> container_id=box"
    assert (alert["output_fields"]["proc.aname[4]"], alert["output_fields"]["proc.pname"]) == (None, "sh")


def test_secrets_are_masked_after_matching(folder):
    arguments = ["--password", "hunter2", "API_TOKEN=hunter2", "https://me:hunter2@host/", "-H", "Authorization: Bearer hunter2", "pin42"]
    script = Script().exec("/usr/bin/curl", *arguments, env=["KEPT=shown", "OTHER=hunter2"])
    options = ["--db", folder / "db", "--mask", r"pin(\d+)", "--keep-env", "KEPT"]
    output = "%proc.cmdline %evt.args %tolower(proc.args) %proc.args[1] %proc.env[KEPT] %proc.env[OTHER]"
    alert, = fired(folder, script, rule("r", "evt.type = execve and proc.args contains hunter2", output), options=options)
    assert "hunter2" not in json.dumps(alert) and b"hunter2" not in (folder / "db").read_bytes()
    assert "https://me:***@host/" in alert["output"] and "pin***" in alert["output"] and "shown <withheld>" in alert["output"]


def test_a_new_secret_is_one_line_and_counts_once_per_descriptor(folder):
    rules = write(folder / "r.yaml", [{"list": "secret_paths", "items": ["/srv/*.key"], "override": {"items": "append"}}])
    script = cat().open("/srv/link.key").read("/srv/real.key").read("/srv/real.key").close("/srv/real.key")
    alert, = replay(script.save(folder / "t"), "--rules", rules)
    assert (alert["rule"], alert["count"]) == ("sensitive-file-read", 1)


def test_the_strict_pack_kills_on_a_gap(folder):
    alert, = replay(Script().twin("openat").close("/x").save(folder / "t"), "--rules", "builtin:strict")
    assert (alert["rule"], alert["action"]["type"]) == ("trace-gap", "kill")


@pytest.mark.parametrize("addresses, pause, sandboxes, alerts", [(20, 0, 1, 1), (1, 0, 1, 0), (20, 0, 2, 0), (20, 3, 1, 0)])
def test_threshold_of_distinct_values(folder, addresses, pause, sandboxes, alerts):
    scripts = [Script(f"s{n}") for n in range(sandboxes)]
    for n in range(20):
        scripts[n % sandboxes].wait(pause).connect(f"192.0.2.{n % addresses + 1}", 80)
    rules = write(folder / "r.yaml", [rule("r", "evt.type = connect", threshold={"count": 20, "within": "10s", "distinct": ["fd.sip"]})])
    assert len(replay(*[s.save(folder / s.container) for s in scripts], "--no-default-rules", "--rules", rules)) == alerts


@pytest.mark.parametrize("steps, alerts", [("1a 1b 1c", 1), ("1b 1a 1c", 0), ("1a 2b 1c", 0), ("1a - - 1b 1c", 0), ("1a - 1a - 1b 1c", 1)])
def test_sequence(folder, steps, alerts):
    script = Script().fork(2)
    for step in steps.split():
        script.wait(6) if step == "-" else script.by(int(step[0])).open("/" + step[1])
    sequence = {"within": "10s", "by": ["proc.pid"], "steps": [f"evt.type = openat and fd.name = /{name}" for name in "abc"]}
    assert len(fired(folder, script, rule("r", None, sequence=sequence))) == alerts


def test_endless_keys_are_evicted_and_that_is_a_gap(folder):
    script = Script()
    for n in range(6000):
        script.open(f"/{n}")
    fired(folder, script, rule("r", "evt.type = openat", threshold={"count": 2, "within": "1h", "by": "fd.name"}), options=["--db", folder / "db"])
    assert query(folder / "db", "SELECT cause FROM gaps") == [("evicted",)]


def test_repeats_are_counted_on_one_alert_for_each_sandbox(folder):
    many = Script("many")
    for pid in range(2, 1002):
        many.by(1).fork(pid).by(pid).open("/etc/shadow").exit()
    alerts = replay(many.save(folder / "a"), Script("one").open("/etc/shadow").save(folder / "b"), "--db", folder / "db")
    assert [(alert["sandbox"]["id"], alert["count"]) for alert in alerts] == [("many", 1000), ("one", 1)]
    assert query(folder / "db", "SELECT count FROM alerts") == [(1000,), (1,)]


def test_a_start_with_no_arguments(folder):
    assert len(replay(Script(args=()).open("/etc/shadow").save(folder / "t"), "--db", folder / "db")) == 1
    assert query(folder / "db", "SELECT cmdline FROM processes") == [("",)]


def test_container_ids_are_kept_whole(folder):
    ids = ["my_job", "a", "0123456789abX", "0123456789abY"]
    alerts = replay(*[Script(name).open("/etc/shadow").save(folder / name) for name in ids], "--db", folder / "db")
    assert [row[0] for row in query(folder / "db", "SELECT id FROM sandboxes ORDER BY sandbox")] == [alert["container_id"] for alert in alerts] == ids
    assert alerts[3]["output_fields"]["container.id"] == "0123456789ab"


def test_an_unknown_folder_invents_no_path(folder):
    script = Script().open("shadow", dirfd=9, folder="[err: FD not found]")
    assert replay(script.save(folder / "t"), "--db", folder / "db") == []
    assert query(folder / "db", "SELECT path, unresolved FROM events WHERE type = 'openat'") == [("shadow", 1)]


def test_a_long_name_is_cut_and_its_path_is_not(folder):
    alert, = fired(folder, Script().exec("/usr/bin/unattended-upgrade"), rule("r", "proc.name = unattended-upgr and evt.type = execve", "%proc.exepath"))
    assert alert["output_fields"]["proc.exepath"] == "/usr/bin/unattended-upgrade"


def test_odd_bytes_survive_as_one_line_of_json(folder):
    alerts = fired(folder, Script().open(b"/a\x80z").open('/"\n日本語'), rule("r", "evt.type = openat", "%fd.name"))
    assert [alert["output_fields"]["fd.name"] for alert in alerts] == ["/a\ufffdz", '/"\n日本語']


def points(*options):
    return {point["name"]: point for point in json.loads(sandwatch("session-config", *options).stdout)["trace_session"]["points"]}


def test_the_session_asks_for_what_rules_need_and_no_more(folder):
    hashed = rule("r", f"evt.type = execve and proc.exe_sha256 = {'ab' * 32}")
    bare = points("--no-default-rules")
    more = points("--no-default-rules", "--rules", write(folder / "r.yaml", [hashed, rule("s", "evt.type = eventfd2"), rule("t", "fd.name = /x")]))
    assert set(more) - set(bare) == {"syscall/eventfd2/exit"}
    assert "binary_sha256" in set(more["sentry/execve"]["optional_fields"]) - set(bare["sentry/execve"]["optional_fields"])
    assert not {"cwd", "process_name"} & {field for point in points().values() for field in point["context_fields"]}
    assert len(fired(folder, Script().exec("/a").exec("/b", sha256=b"\xab" * 32), hashed)) == 1


@pytest.mark.parametrize("change", [
    lambda text: "\ufeff" + text, lambda text: text.replace("\n", "\r\n"), lambda text: text.replace("- rule", "---\n- rule"),
    lambda text: text.replace("warning", "WaRnInG").replace("kill", "KILL"),
    lambda text: text.replace("desc: d", "desc: &a o").replace("output: o", "output: *a"),
    lambda text: text.replace("  priority: warning\n", "  <<: {priority: warning}\n"),
])
def test_files_load_as_people_save_them(folder, change):
    (folder / "r.yaml").write_bytes(change(GOOD).encode())
    alert, = replay(cat().open("/x").save(folder / "t"), "--rules", folder / "r.yaml")
    assert (alert["priority"], alert["action"]["type"]) == ("Warning", "kill")


@pytest.mark.parametrize("old, new, message", [
    ("  desc", "\tdesc", "r.yaml:4: a tab"), ("  output: o", "  desc: e", "r.yaml:6: duplicate key 'desc'"),
    ("desc: ", "desc:\xa0", "r.yaml:4: a no-break space"), ("action", "acton", "r.yaml:8: unknown key 'acton'; did you mean 'action'?"),
    ("proc.name", "proc.nmae", "r.yaml:5: rule 'r': unknown field 'proc.nmae'; did you mean 'proc.name'?"),
    ("openat", "opnat", "did you mean 'openat'?"), ("warning", "loud", "r.yaml:7: 'priority' must be one of"),
    ("(names)", "(names", "expected ',' or ')'"), ("proc.name in (names)", "fd.sport = high", "not a valid port"),
    ("proc.name in (names)", "gap.cause = droped", "gap.cause is never 'droped'; did you mean 'dropped'?"),
    ("action: kill", "cooldown: 60", "r.yaml:8: 'cooldown' must be a duration"),
])
def test_a_mistake_is_named_with_its_line(folder, old, new, message):
    assert message in complaint(folder, GOOD.replace(old, new))


def test_a_caret_points_at_the_mistake(folder):
    source, caret = complaint(folder, GOOD.replace("proc.name", "proc.nmae")).splitlines()[1:3]
    assert source.index("proc.nmae") == caret.index("^")


@pytest.mark.parametrize("text", [
    "- &a0 [x, x]\n" + "".join(f"- &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 30)), "[" * 5000, "#" * (9 << 20),
    [{"macro": f"m{n}", "condition": f"m{n - 1} or m{n - 1}" if n else "fd.num = 1"} for n in range(40)],
    [{"list": f"l{n}", "items": [f"l{n + 1}"] * 9} for n in range(30)] + [rule("r", "proc.name in (l0)")],
    [rule("r", "(" * 9000 + "fd.num = 1" + ")" * 9000)],
], ids=["aliases", "nesting", "size", "macros", "lists", "parentheses"])
def test_bombs_are_refused(folder, text):
    assert "limit" in complaint(folder, text)


def test_text_built_to_exhaust_a_pattern_gets_its_verdict_or_is_a_gap(folder):
    rules = [rule("regex", 'fd.name regex "/((a+)+b|a+c)"'), rule("glob", f'fd.name glob "{"*a" * 40}*b"')]
    script = Script().open("/" + "a" * 40 + "c").open("/" + "a" * 4000 + "c")
    assert [alert["rule"] for alert in fired(folder, script, *rules, rule("gap", "evt.type = gap"))] == ["regex", "gap"]


def test_a_misspelt_list_is_doubted(folder):
    rules = write(folder / "r.yaml", [rule("r", "file.read glob anyof (secret_path)")])
    assert "'secret_path' is not a list; did you mean 'secret_paths'?" in sandwatch("rules", "check", rules).stderr


def test_every_shipped_rule_has_examples_that_hold():
    assert "no examples" not in sandwatch("rules", "test", "builtin:strict").stdout
    for listed in (each for each in rows("rules", "list") if each["action"] != "mark"):
        assert any(tag.startswith("T") for tag in listed["tags"])
        assert f"`{listed['rule']}`" in (PROJECT / "docs/default-pack.md").read_text()


def test_a_failing_example_is_explained(folder):
    rules = write(folder / "r.yaml", GOOD + "  examples:\n    match: [exec /bin/ls; open /x]\n")
    assert "no    proc.name in (cat)   [proc.name is ls]" in sandwatch("rules", "test", rules, status=1).stdout


def test_explain_a_stored_event(history):
    event, = rows("events", "--db", history, "--sandbox", "ok-perl", "--where", "file.read = /etc/shadow")
    text = sandwatch("rules", "explain", "sensitive-file-read", "--db", history, "--event", event["event"]).stdout
    assert "[file.is_account_lookup is true]" in text and "does not match" in text


def test_check_says_what_gvisor_cannot_feed(folder):
    text = sandwatch("rules", "check", write(folder / "r.yaml", [
        rule("dead", "evt.type = unlinkat and evt.arg.name = /x"), rule("blind", "evt.type = execve and not proc.vmsize > 1"),
        rule("weak", "evt.type = execve and proc.name = x and not user.loginuid = 0")])).stdout
    assert "'dead' can never fire: it needs evt.arg.name" in text and "'blind' can never fire" in text
    assert "'weak' loses an exemption: gVisor cannot feed user.loginuid" in text


def test_falcos_verdicts_are_matched(falco):
    for line in (falco / "conformance/verdicts.tsv").read_text().splitlines():
        name, verdict = line.split("\t")
        sandwatch("rules", "check", "--no-default-rules", falco / "conformance" / name, status=int(verdict != "loads"))


def test_every_name_of_falcos_loads(folder, falco):
    fields, events = (part.split() for part in (falco / "names.txt").read_text().split("fields:")[1].split("events:"))
    assert set(fields) <= {field["field"] for field in rows("rules", "fields")}
    sandwatch("rules", "check", write(folder / "r.yaml", [rule("r", f"evt.type in ({', '.join(events)})")]))


@pytest.mark.parametrize("version", ["runsc-2022-12", "runsc-2026-08"])
def test_falcos_own_rules_work(falco, version):
    stable, incubating = falco / "falco_rules.yaml", falco / "falco-incubating_rules.yaml"
    for files in ([incubating, "--no-default-rules"], [stable, incubating]):
        sandwatch("rules", "check", *files)

    def raised(name):
        return {alert["rule"] for alert in replay(TRACES / version / f"{name}.trace.gz", "--no-default-rules", "--rules", stable)}

    assert "Read sensitive file untrusted" in raised("bad-secret-direct")
    assert "Redirect STDOUT/STDIN to Network Connection in Container" in raised("bad-reverse-shell")
    assert raised("ok-c-build") == set()
