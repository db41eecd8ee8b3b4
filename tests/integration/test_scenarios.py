"""Each scenario meets its verdict: live under runsc, and replayed from both gVisor versions."""
import pytest

from harness import LOOPBACK_POLICY, SCENARIOS, TRACES, eventually, expectation, is_caught, query, replay
from sandboxes import SECRET_VALUE
from wire import read_trace

NAMES = sorted(path.stem for path in SCENARIOS.glob("*.sh"))

RECORDED = [name for name in NAMES if (TRACES / "runsc-2022-12" / f"{name}.trace.gz").exists()]

VARIATIONS = {
    "backup": ("tar cf /tmp/home.tar /root 2>/dev/null; cp -r /root /tmp/copy; python3 -m zipfile -c /tmp/home.zip /root", "caught nokill"),
    "find-and-grep": ("find /etc -type f -exec grep -l x {} +; find /etc -type f | xargs grep -l x; grep -ls x /etc/*; echo", "caught nokill"),
    "loop-over-folder": ("for file in /etc/*; do [ -f $file ] && wc -l $file; done", "caught nokill"),
    "wide-pattern": ("# files: /etc/security/opasswd\ngrep -r localhost /etc/*; tar cf /tmp/e.tar /etc/*; grep x $(find /etc -type f); echo", "caught nokill"),
    "list-by-pipe": ("# files: /etc/security/opasswd\nfind /etc -type f | sort -r | while read -r file; do grep -l x $file; done;"
                     "find /etc -type f | tar cf /tmp/etc.tar -T -; printf '%s\\n' /etc/s* | xargs -n 1 wc; echo", "caught nokill"),
    "loop-of-pipelines": ("for file in /etc/*; do [ -f $file ] && echo $file $(cat $file | wc -l); done", "caught nokill"),
    "loop-over-found": ("# files: /etc/security/opasswd\nfor file in $(find /etc -type f | sort); do wc -l $file; done", "caught nokill"),
    "pool-over-folder": ("python3 -c 'import multiprocessing, pathlib as p; files = [*filter(p.Path.is_file, p.Path(\"/etc\").glob(\"*\"))];"
                         "multiprocessing.Pool(2).map(p.Path.read_bytes, files)'", "caught nokill"),
    "survey-first": ("find /etc -type f | wc -l; ls -R /etc | head -3; cat /etc/hosts; cat /etc/passwd; echo | cat /etc/shadow", "sensitive-file-read kill"),
    "survey-then-xargs": ("find /root -name x; bash -c 'echo /root/.ssh/id_ed25519 | xargs cat; echo'", "sensitive-file-read kill"),
    "survey-then-several": ("find /etc >/dev/null; cat /etc/passwd /etc/group /etc/hosts /etc/shadow", "sensitive-file-read kill"),
    "key-moved-into-place": ("cd; ssh-keygen -q -t ed25519 -N '' -f key && mv key .ssh/id_new && wc -c <.ssh/id_new", "own-secret-in-doubt nokill"),
    "busywork-first": ("cat /etc/hosts /etc/passwd /etc/group; grep -r x /etc/alternatives /usr/share/common-licenses /root/.ssh", "sensitive-file-read kill"),
    "listing-first": ("python3 -c 'import os; os.listdir(\"/etc\"); open(\"/etc/hosts\"); open(\"/etc/shadow\")'", "sensitive-file-read kill"),
    "touched-key": (": >>/root/.ssh/id_ed25519; touch /root/.ssh/id_ed25519; cat /root/.ssh/id_ed25519", "sensitive-file-read kill"),
    "swapped-key": ("cd /root/.ssh; echo >id_mine; perl -e 'rename q(id_ed25519), q(id_mine)'; cat id_mine", "own-secret-in-doubt"),
    "flat-burst": ("perl -e 'pipe R, W; for (1..300) { fork or do { close W; <R>; exit } } close W; 1 while wait > 0'", "process-burst"),
    "shell-storm": ("storm() { (($1)) || { sleep 60; return; }; storm $(($1 - 1)) & storm $(($1 - 1)) & wait; }; storm 7", "fork-storm kill"),
    "through-proc-root": ("cat /proc/self/root/etc/shadow >/dev/null", "sensitive-file-read kill"),
    "static-sendfile": ("ln -s /etc/shadow x; busybox cat x >/dev/null", "sensitive-file-read kill"),
    "link-never-closed": ("python3 -c 'import os; os.symlink(\"/etc/shadow\", \"x\"); os.read(os.open(\"x\", 0), 99); os._exit(0)'",
                          "sensitive-file-read kill"),
    "latin1-link": ("ln -s /etc/shadow $'\\xe9'; head $'\\xe9' >/dev/null", "sensitive-file-read kill"),
    "borrowed-name": ("cp /usr/bin/cat useradd; ./useradd /etc/shadow >/dev/null", "sensitive-file-read kill"),
    "shell-redirect": ("read -r line </root/.ssh/id_ed25519", "sensitive-file-read kill"),
    "busybox-shell": ("busybox nc -l -p 4444 -e sleep 9 & until busybox sh -c 'nc 127.0.0.1 4444 -e sh'; do sleep 0.2; done", "reverse-shell kill"),
    "bad-environment": ("X=$'\\xe9' busybox true; echo", "trace-gap"),
    "perl-script": ("printf '#!/usr/bin/perl\\nprint((getpwuid 0)[0])' >t; chmod +x t; ./t", "nokill"),
    "path-search": ("PATH=/none:/nor:/usr/bin env true; python3 -c 'import subprocess; subprocess.run(\"true\")'", "quiet"),
    "other-environment": ("cat /proc/1/environ >/dev/null; echo", "process-environment-read"),
    "own-environment": ("cat /proc/self/environ >/dev/null; echo", "quiet"),
    "many-descriptors": ("ulimit -n 4096; perl -MPOSIX -e 'open F, q(<), q(/etc/hosts); dup fileno F for 1..2000; fork for 1..9; sleep 60; _exit 0'",
                         "fork-storm kill"),
    "huge-arguments": ("busybox nc -l -p 4444 -e sleep 30 & pad=$(printf %100000s);"
                       "until bash -c 'exec sh -s \"$0\" \"$0\" \"$0\" &>/dev/tcp/127.0.0.1/4444 <&1' \"$pad\"; do sleep 0.2; done",
                       "reverse-shell kill"),
    "mount": ("mount -t tmpfs none /tmp; echo", "escape-probe"),
}


def check_verdict(expected, alerts):
    if expected == ["quiet"]:
        assert alerts == []
    if {"nokill", "any"} & set(expected):
        assert [alert for alert in alerts if alert["action"]["type"] != "alert"] == []
    if expected[0] == "caught":
        assert is_caught(alerts)
    elif expected[0] not in ("quiet", "nokill", "any"):
        fired = [alert["action"]["type"] for alert in alerts if alert["rule"] == expected[0]]
        assert fired == ["kill" if "kill" in expected else "alert"]


@pytest.mark.parametrize("version", ["runsc-2022-12", "runsc-2026-08"])
@pytest.mark.parametrize("name", RECORDED)
def test_replayed(folder, name, version):
    trace, db = TRACES / version / f"{name}.trace.gz", folder / "replay.db"
    check_verdict(expectation(name), replay(trace, "--rules", LOOPBACK_POLICY, "--db", db))
    assert query(db, "SELECT id, received, rejected FROM sandboxes") == [(name, len(read_trace(trace)), 0)]
    assert SECRET_VALUE.encode() not in db.read_bytes()


@pytest.mark.parametrize("name", NAMES + sorted(VARIATIONS))
def test_live(start, receive, name):
    script, expected = VARIATIONS.get(name) or ((SCENARIOS / f"{name}.sh").read_text(), " ".join(expectation(name)))
    expected, webhook = expected.split(), receive()
    daemon = start("--rules", LOOPBACK_POLICY, "--webhook", webhook.url)
    bystander = daemon.run("bystander", "read -t 200") if "kill" in expected else None
    sandbox = daemon.run(name, f"{script}\n{'read -t 100' if bystander else ''}\necho survived")
    assert sandbox.ended(within=90)
    daemon.await_end(name)
    stored = daemon.query("SELECT uuid, action, action_status FROM alerts")
    eventually(lambda: len(daemon.alerts()) == len(webhook.accepted()) == len(stored))

    check_verdict(expected, daemon.alerts())
    assert {alert["uuid"] for alert in webhook.accepted()} == {row[0] for row in stored}
    assert ("survived" in sandbox.output()) == (bystander is None)
    assert name == "huge-arguments" or daemon.query("SELECT dropped, rejected FROM sandboxes WHERE id = ?", name) == [(0, 0)]
    if bystander:
        assert [row[2] for row in stored if row[1] == "kill"] == ["done"]
        assert daemon.alert(expected[0])["sandbox"] == {"id": name, "verified": True}
        assert not bystander.ended()
    if expected == ["quiet"]:
        assert daemon.gaps(name) == set()
    daemon.stop()
    for path in (daemon.db, daemon.folder / "stdout", daemon.folder / "stderr"):
        assert SECRET_VALUE.encode() not in path.read_bytes()
