"""What root can run, where the programs may lie, and what an older release leaves to this one."""
import gzip
import re
import signal
import sqlite3
import subprocess
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

import wire
from calls import exec_command, finished, held, idle_sandbox, rules_for
from harness import BINARY, PROJECT, conda_package, eventually, install, query, rows, rule, sandwatch, write
from wire import Script

SECRET = "sensitive-file-read"
OFFEND = "cat /etc/shadow >/dev/null; read -t 100"
# A change to these is a change to docs/threat-model.md.
ROOT_LIBRARIES = {"libc", "libjansson", "libmnl", "libsodium", "libuv", "libyaml"}
ROOT_FOLDERS = {"base", "kinds", "config", "runsc", "workload", "link", "supervisor"}
ROOT_EXTRAS = {"ingest_handshake", "ingest_socket"}


@pytest.mark.tools
def test_root_links_no_more_than_the_threat_model_says():
    dynamic = subprocess.check_output(["readelf", "--dynamic", f"{BINARY}-supervisor"], text=True)
    assert set(re.findall(r"NEEDED.*\[(lib[a-z]+)", dynamic)) == ROOT_LIBRARIES
    linked = set(re.findall(r"sink_(\w+)\.c\.o", Path(f"{BINARY}-supervisor.map").read_text()))
    assert {name for name in linked if name.split("_")[0] not in ROOT_FOLDERS} == ROOT_EXTRAS
    assert "supervisor_actions_kill" in linked and not linked & {"base_regex", "base_glob"}
    assert all(name in (PROJECT / "docs/threat-model.md").read_text() for name in ROOT_LIBRARIES)


@pytest.mark.tools
def test_what_a_tool_call_waits_on_loads_few_libraries():
    for program in (BINARY, f"{BINARY}-runsc"):
        assert set(re.findall(r"NEEDED.*\[(lib[a-z]+)", subprocess.check_output(["readelf", "--dynamic", program], text=True))) <= ROOT_LIBRARIES


@pytest.mark.tools
def test_the_layers_check_finds_cycles_and_writes_to_a_call(folder):
    write(folder / "meson.build", "# Folders: low high\n")
    for name, included in {"low/a.c": "high/b", "high/b.h": "high/c", "high/c.c": "high/b"}.items():
        (folder / name).parent.mkdir(exist_ok=True)
        write(folder / name, f'#include "{included}.h"\nif (call->state == ENDED)\n    process->call->gaps |= 1;\n')
    done = subprocess.run([PROJECT / "scripts/layers.py", folder], capture_output=True, text=True)
    assert done.returncode == 1 and "low/a includes high/b.h" in done.stdout and "include each other" in done.stdout
    assert "low/a.c:3 writes to a call" in done.stdout and "low/a.c:2" not in done.stdout


@pytest.mark.tools
def test_an_offender_is_killed_with_a_current_libuv(start, folder):
    (folder / "lib").mkdir()
    (folder / "lib/libuv.so.1").symlink_to(conda_package(Path("/var/tmp/sandwatch-libuv/lib/libuv.so.1")))
    daemon = start(prefix=["env", f"LD_LIBRARY_PATH={folder}/lib"])
    assert "sandwatch-libuv" in Path(f"/proc/{daemon.status()['worker_pid']}/maps").read_text()
    assert daemon.run("job", OFFEND).ended(within=60)
    assert daemon.alert(SECRET)["action"]["status"] == "done"
    assert daemon.status()["worker_restarts"] == 0


@pytest.mark.live
def test_a_worker_that_cannot_start_is_explained(folder):
    (folder / "roots").mkdir(mode=0o755)
    options = ["--socket", folder / "s", "--db", folder / "roots/db", "--user", "nobody"]
    cause = f"cannot write to {folder}/roots"
    assert cause in sandwatch("run", *options, status=1).stderr
    assert cause in sandwatch("status", "--socket", folder / "s", status=1).stderr
    assert cause in sandwatch("doctor", *options, status=1).stdout


def test_an_installed_tree_can_be_moved(start, folder):
    (folder / "old").mkdir()
    install(folder / "old")
    (folder / "old").rename(folder / "new")
    (folder / "link").symlink_to("new/sandwatch")
    daemon = start(binary=folder / "link")
    assert daemon.status()["pid"] == daemon.process.pid
    assert daemon.run("job", OFFEND).ended(within=60)


def test_an_upgrade_from_the_release_keeps_every_connection(start, folder, released):
    daemon = start(binary=install(folder, released))
    running, unstarted = daemon.run("running", f"read; {OFFEND}"), daemon.sandbox("created", f"read; {OFFEND}").create()
    script = Script("synthetic")
    with wire.connect(daemon.socket) as client:
        wire.send(client, script.take())
        eventually(lambda: len(daemon.query("SELECT 1 FROM sandboxes")) == 2)
        install(folder)
        daemon.upgrade()

        wire.send(client, script.open("/etc/shadow").take())
        assert daemon.alert(SECRET, "synthetic")
    unstarted.start()
    for sandbox in (running, unstarted):
        eventually(lambda: "reconfigured" in daemon.gaps(sandbox.name))  # the release did not trace pipes
        sandbox.go()
        assert sandbox.ended(within=60)
    daemon.await_end("running")
    assert "upgrade" in daemon.gaps("running") and not daemon.gaps("running") & {"stopped", "detached"}
    assert daemon.query("SELECT count(*) FROM sandboxes WHERE id = 'running'") == [(1,)]


def test_an_upgrade_from_the_release_remembers_copies_of_secrets(start, folder, released):
    daemon = start("--rules", rules_for(folder, "alert"), binary=install(folder, released))
    idle_sandbox(daemon)
    finished([folder / "sandwatch", *exec_command(daemon, "rev /etc/shadow >copy")[1:]])
    install(folder)
    daemon.upgrade()
    eventually(lambda: "reconfigured" in daemon.gaps("box"))
    assert (held(daemon, "cat copy").returncode, held(daemon, "echo fine").stdout) == (125, "fine\n")


@pytest.fixture(params=[1, 2])
def old_store(folder, request):
    """Each release's `replay` wrote one, from five of the recordings in tests/traces. The second's daemon added tool calls."""
    (folder / "old.db").write_bytes(gzip.decompress((PROJECT / f"tests/fixtures/format-{request.param}.db.gz").read_bytes()))
    return folder / "old.db"


def test_every_view_of_a_released_store_reads_the_same_after_migration(old_store, folder):
    views = [name for name, in query(old_store, "SELECT name FROM sqlite_schema WHERE type = 'view'")] + ["event_type"]
    selects = [f"SELECT {', '.join(row[1] for row in query(old_store, f'PRAGMA table_info({view})'))} FROM {view}" for view in views]
    before = [query(old_store, select) for select in selects]
    sandwatch("replay", Script().save(folder / "t"), "--db", old_store)
    for select, old in zip(selects, before):
        assert not Counter(old) - Counter(query(old_store, select)), select
    sandwatch("replay", folder / "t", "--db", folder / "new.db")
    assert query(folder / "new.db", selects[-1])[:len(before[-1])] == before[-1]


def test_reading_a_released_store_leaves_it_unchanged(old_store, folder):
    before = old_store.read_bytes()
    for command in ("sandboxes", "events", "alerts", "tree bad-connect", "report bad-connect", "sql who-read /etc/shadow", "backtest",
                    "learn", f"export bad-connect {folder}/part.db", "outputs list"):
        sandwatch(*command.split(), "--db", old_store)
    for name, view in (("events", "events"), ("alerts", "alerts"), ("sandboxes", "sandboxes")):
        assert [(len(rows(name, "--db", old_store)),)] == query(old_store, f"SELECT count(*) FROM {view}")
    assert old_store.read_bytes() == before
    with closing(sqlite3.connect(folder / "part.db")) as part:
        assert part.execute("SELECT id FROM sandboxes").fetchall() == [("bad-connect",)]


def test_huge_annotations_cost_no_other_fact(start):
    daemon = start()
    annotations = {**{f"a-{n}": "x" for n in range(200)}, "a-huge": "x" * 400000, "io.kubernetes.cri.image-name": "example.com/agent:1"}
    daemon.run("job", OFFEND, annotations=annotations)
    assert daemon.alert(SECRET)["sandbox"]["image"] == "example.com/agent:1"
    daemon.run("flood", OFFEND, annotations={f"a-{n}": "x" for n in range(3000)})
    eventually(lambda: "incomplete-facts" in daemon.gaps("flood"))


def test_a_folder_of_500_rule_files_loads_and_reloads(start, folder):
    (folder / "rules").mkdir()
    for n in range(500):
        write(folder / f"rules/{n}.yaml", [rule(f"r{n}", f"secret_read or (evt.type = openat and fd.name = /{n})")])
    daemon = start("--rules", folder / "rules")
    daemon.process.send_signal(signal.SIGHUP)
    eventually(lambda: daemon.status()["reloads"])
    daemon.feed(Script().open("/499"))
    assert daemon.alert("r499")
