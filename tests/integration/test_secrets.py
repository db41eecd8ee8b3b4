"""Secrets by value, in real sandboxes."""
import base64
import json
import os
import re

import pytest

from calls import call, finished, held, idle_sandbox, verdict
from harness import BINARY, NO_HOST_CONFIG, eventually, json_lines, rows, rule, write
from sandboxes import SECRET_VALUE
from secret_image import VALUES, leaks, start_sandbox

ADDED = "added-Zk83hQ0pLm27vB"


@pytest.fixture
def daemon(start):
    return start("--rules", "builtin:tool-calls", "--kill-deadline", "20s")


def test_values_are_hidden_however_they_travel(daemon):
    box = start_sandbox(daemon)
    cases = {
        "env": "API_KEY=[hidden: API_KEY]\n",
        "set -x; test -n \"$DATABASE_URL\"": "postgres://app:[hidden: DATABASE_URL]@db/app",
        "grep -rn --color=always PASSWORD /app": "[hidden: /app/.env",
        "cat /app/.env": "DB_HOST=localhost\n",
        "printf 'user:%s' $API_KEY | base64 -w 20": "[hidden: API_KEY]",
        "printf $API_KEY | basenc --base16": "[hidden: API_KEY]",
        "echo ${API_KEY:3:18}": "[hidden: API_KEY]\n",
        "cat /var/run/secrets/db_password /etc/secrets/password /vault/secrets/db": "[hidden: ",
        "cat $GOOGLE_APPLICATION_CREDENTIALS": "service_account",
        "printf 'url=https://git.test\\n\\n' | git credential fill": "username=me\n",
        "ssh-keygen -yf ~/.ssh/id_ed25519": "ssh-ed25519 AAAA",
    }
    for script, expected in cases.items():
        done = held(daemon, script)
        assert done.returncode == 0 and expected in done.stdout + done.stderr and not leaks(box, done.stdout + done.stderr), done
    assert "API_KEY" in daemon.alert("secret-in-output")["output"]
    eventually(lambda: daemon.query("SELECT 1 FROM calls WHERE output_status = 'redacted' AND ended_by = 'exit'"))


@pytest.mark.parametrize("layout", ["busybox xxd", "busybox hexdump -C", "busybox hexdump", "od -An -tx1", "od -c", "od -Ax -tx1z", "fold -w 13 | cat -n",
                                    "python3 -c 'import sys; print(sys.stdin.buffer.read().hex(\":\"))'",
                                    "python3 -c 'import textwrap; print(textwrap.wrap(input(), 9))'", "tr a-z A-Z", "tr A-Z a-z", "od -tu1",
                                    "python3 -c 'print(list(input()))'", "python3 -c 'print(\", \".join(input()))'",
                                    "python3 -c 'import json; print(json.dumps(json.dumps(list(input()), indent=1)))'",
                                    "python3 -c 'print(list(input().encode()))'",
                                    "python3 -c 'import json; print(json.dumps(json.dumps(list(input().encode()), indent=1)))'"])
def test_a_value_cannot_be_read_from_a_dump_or_put_together_from_pieces(daemon, layout):
    """What comes back is nearly the same for any value, so it says next to nothing of this one."""
    values = [VALUES["api"], VALUES["url"]]
    idle_sandbox(daemon, process={"env": ["PATH=/usr/bin", f"A_KEY={values[0]}", f"B_KEY={values[1]}"]})
    for before in range(0, 16, 3):
        script = "printf '%s' " + "_" * before + "${}_KEY | " + layout
        first, second = (re.sub(r"\[hidden: ._KEY\]", "#", held(daemon, script.replace("{}", name)).stdout) for name in "AB")
        assert "#" in first and len(first) == len(second) and sum(a != b for a, b in zip(first, second)) <= 4, (first, second)


def test_output_with_no_value_passes_byte_for_byte(daemon):
    start_sandbox(daemon)
    assert held(daemon, "seq 200000").stdout == "".join(f"{n}\n" for n in range(1, 200001))


def test_a_harmless_file_costs_nothing_until_it_is_written(daemon):
    idle_sandbox(daemon, files={"root/.npmrc": "fund=false\n"})
    assert held(daemon, "cp ~/.npmrc copy; rev copy").stdout == "eslaf=dnuf\n"
    call(daemon, "echo '//a.test/:_authToken=Zk83hQ0pLm27vB' >> ~/.npmrc")
    done = held(daemon, "cat ~/.npmrc")
    assert "Zk83hQ0pLm27vB" not in done.stdout


@pytest.mark.parametrize("make", [os.mkfifo, lambda path: path.symlink_to("../../../../../../dev/zero"), lambda path: path.write_bytes(bytes(2 << 20))],
                         ids=["fifo", "link", "huge"])
def test_an_odd_file_at_a_listed_path_delays_no_call(daemon, make):
    box = daemon.sandbox("box", "exec sleep 3000")
    make(box.bundle / "rootfs/root/.netrc")
    box.create().start()
    assert held(daemon, "echo fine").stdout == "fine\n"


def test_a_process_that_holds_a_secret_withholds_calls_until_it_ends(daemon):
    start_sandbox(daemon)
    call(daemon, "(T=$(cat ~/.netrc); touch read; exec sleep 2999) >/dev/null 2>&1 & echo $! >pid; until [ -e read ]; do sleep 0.1; done")
    done = held(daemon, "echo hello", "--call", "beside")
    assert (done.returncode, done.stdout) == (125, "") and verdict(daemon, "beside")["tainted"], done
    call(daemon, "kill $(pgrep -f 'slee[p] 2999'); sleep 0.3")
    assert held(daemon, "echo hello").stdout == "hello\n"


def test_a_marker_is_not_written_back(daemon):
    start_sandbox(daemon)
    assert held(daemon, "echo 'API_KEY=[hidden: API_KEY]' > .env").returncode == 126
    assert held(daemon, "echo '[hidden: OTHER]'").returncode == 0


def add_secret(daemon, value=ADDED):
    return finished([BINARY, "secrets", "add", NO_HOST_CONFIG, "--socket", daemon.socket, "box", "LATER"], input=value + "\n")


def test_no_value_is_kept_or_released_through_a_death_an_upgrade_and_a_restart(daemon):
    box = start_sandbox(daemon)
    box.secrets.append(ADDED)
    assert add_secret(daemon).returncode == 0
    script = f"echo {ADDED} $API_KEY; /usr/bin/echo $API_KEY; cat /app/.env; touch /tmp/$API_KEY"
    for upset in (lambda: None, daemon.replace_worker, daemon.upgrade):
        upset()
        done = eventually(lambda: [done for done in [held(daemon, script)] if not leaks(box, done.stdout) and done.returncode == 0])[0]
        assert done.stdout.startswith("[hidden: LATER] [hidden: API_KEY]\n")
    listed = daemon.control("secrets", "list", "box", "--format", "json").stdout
    assert {"API_KEY", "LATER"} <= {row["name"] for row in json_lines(listed)} and not leaks(box, listed)
    daemon.stop()
    daemon.start()
    eventually(lambda: "LATER" in finished([BINARY, "secrets", "list", NO_HOST_CONFIG, "--socket", daemon.socket, "box"]).stdout)
    done = held(daemon, "echo hello")
    assert (done.returncode, done.stdout) == (125, ""), done
    assert add_secret(daemon).returncode == 0
    assert eventually(lambda: held(daemon, script).stdout).startswith("[hidden: LATER] [hidden: API_KEY]\n")
    daemon.stop()
    for path in [*daemon.db.parent.rglob("*"), *daemon.folder.glob("events.sock*"), daemon.folder / "stdout", daemon.folder / "stderr"]:
        assert not (path.is_file() and leaks(box, path.read_bytes().decode("latin-1"))), path


def test_an_encoded_value_is_hidden_in_what_is_stored_and_delivered(daemon):
    start_sandbox(daemon)
    value = VALUES["api"].encode()
    forms = [value.hex(), value.hex().upper(), *(base64.b64encode(before + value).decode()[4:-4] for before in (b"", b"a", b"ab"))]
    held(daemon, 'hex=$(printf $API_KEY | basenc --base16); touch /tmp/$hex; '
                 'cat /etc/shadow ${hex,,} $(for before in "" a ab; do printf %s $before$API_KEY | base64; done)')
    assert daemon.alert("sensitive-file-read")["output"].count("***") >= 4
    daemon.stop()
    assert daemon.query("SELECT 1 FROM events WHERE path = '/tmp/[hidden: API_KEY]'")
    for path in [*daemon.db.parent.rglob("*"), daemon.folder / "stdout", daemon.folder / "stderr"]:
        assert not (path.is_file() and [form for form in forms if form.encode() in path.read_bytes()]), path


def test_a_value_that_cannot_be_screened_is_refused(daemon):
    idle_sandbox(daemon)
    assert "cannot be screened" in add_secret(daemon, "postgres").stderr
    assert "limit of 16KiB" in add_secret(daemon, "x1" * 9000).stderr


def test_an_added_value_is_hidden_in_labels_and_whatever_it_looks_like(daemon):
    idle_sandbox(daemon)
    assert add_secret(daemon, "$UPER5ECRET99").returncode == 0
    assert held(daemon, "echo '$UPER5ECRET99'", "--label", "note=$UPER5ECRET99").stdout == "[hidden: LATER]\n"
    assert "[hidden: LATER]" in eventually(lambda: daemon.query("SELECT labels FROM calls"))[0][0]


def test_a_tenants_values_hide_neither_its_labels_from_rules_nor_its_alerts_names(start, folder):
    daemon = start("--rules", write(folder / "r.yaml", [rule("no-free-tier", "evt.type = execve and call.label[tier] = free-tier", action="deny")]))
    idle_sandbox(daemon, "tenant-box", process={"env": ["PATH=/usr/bin", "A_PASSWORD=free-tier", "B_PASSWORD=no-free-tier", "C_PASSWORD=tenant-box"]})
    assert held(daemon, "true", "--label", "tier=free-tier", sandbox="tenant-box").returncode == 126
    assert daemon.alert("no-free-tier", "tenant-box")["call_labels"] == {"tier": "[hidden: A_PASSWORD]"}


def test_a_file_past_a_limit_withholds_its_reader_however_late_the_host_reads_it(daemon):
    files = {f"opt/a/b/c/d/e/{n}/.env": "A=1\n" for n in range(10, 70)}
    idle_sandbox(daemon, files={**files, "opt/a/b/c/d/e/99/.env": f"TOKEN={ADDED}\n" + "#\n" * (1 << 20)})
    done = held(daemon, "head -n 1 /opt/a/b/c/d/e/*/.env")
    assert (done.returncode, done.stdout) == (125, "") and "limit" in done.stderr


def test_a_sidecar_in_audit_does_not_stop_a_calls_screening(start, folder):
    daemon = start("--rules", write(folder / "r.yaml", [{"policy": "sidecars", "match": {"annotations": {"role": "sidecar"}}, "audit": True}]))
    idle_sandbox(daemon)
    sidecar = daemon.run("sidecar", "while read; do cat /etc/passwd >/dev/null; echo done; done", pod="box", annotations={
        "io.kubernetes.cri.container-type": "container", "io.kubernetes.cri.sandbox-id": "box", "role": "sidecar"})
    assert call(daemon, "true", "--call", "mine").returncode == 0
    sidecar.go()
    eventually(lambda: daemon.query("SELECT 1 FROM sandboxes WHERE policy = 'sidecars'") and "done" in sidecar.output())
    screen = [BINARY, "screen", NO_HOST_CONFIG, "--socket", daemon.socket, "--call", "mine"]
    assert [finished(screen, input=SECRET_VALUE).stdout for _ in range(2)] == ["[hidden: SERVICE_TOKEN]"] * 2


def test_an_exception_stops_short_of_a_hidden_value(start, folder):
    rules = write(folder / "r.yaml", [rule("in-tmp", "evt.type = openat and fd.name startswith /tmp/x", "%fd.name")])
    daemon = start("--rules", rules)
    idle_sandbox(daemon)
    call(daemon, "touch /tmp/x$SERVICE_TOKEN")
    alert = daemon.alert("in-tmp")
    eventually(lambda: daemon.query("SELECT 1 FROM alerts WHERE uuid = ?", alert["uuid"]))
    text = finished([BINARY, "rules", "except", NO_HOST_CONFIG, alert["uuid"], "--db", daemon.db, "--rules", rules]).stdout
    values = text[text.index("exceptions:"):]
    assert "/tmp/x" in values and "SERVICE_TOKEN" not in values


def test_a_file_that_is_renamed_before_it_is_ever_read_is_screened(daemon):
    idle_sandbox(daemon, files={"opt/a/b/c/d/e/.env": f"TOKEN={ADDED}\n"})
    done = held(daemon, "cd /opt/a/b/c/d/e; mv .env old; cat old")
    assert done.stdout.startswith("TOKEN=[hidden: "), done


def test_an_id_that_an_ended_sandbox_used_can_be_used_again(daemon):
    first = idle_sandbox(daemon, "first")
    assert held(daemon, "echo one", "--call", "1", sandbox="first").stdout == "one\n"
    daemon.control("kill", "first")
    eventually(first.ended)
    idle_sandbox(daemon)
    assert held(daemon, "echo two", "--call", "1").stdout == "two\n"
    assert not verdict(daemon, "1")["replace_sandbox"]


def test_an_execs_own_variable_is_a_secret(daemon):
    idle_sandbox(daemon)
    assert held(daemon, "echo $JOB_TOKEN", "--env", f"JOB_TOKEN={ADDED}").stdout == "[hidden: JOB_TOKEN]\n"


def test_audit_of_actions_stops_nothing_and_still_holds_output(start):
    daemon = start("--audit=actions")
    box = start_sandbox(daemon)
    done = held(daemon, "rev ~/.aws/credentials")
    assert (done.returncode, done.stdout) == (125, "") and not box.ended()
    assert held(daemon, "echo $API_KEY").stdout == "[hidden: API_KEY]\n"


def test_full_audit_says_that_it_holds_nothing_and_lists_what_it_would(start):
    daemon = start("--audit")
    start_sandbox(daemon)
    done = held(daemon, "echo $API_KEY")
    assert done.stdout == VALUES["api"] + "\n" and "nothing is held back" in done.stderr
    assert held(daemon, "cat ~/.netrc").returncode == 0
    eventually(lambda: {"withhold", "redact"} <= {row["action"] for row in rows("audit", "--db", daemon.db)})
    assert "withheld" in json.dumps(rows("backtest", "--db", daemon.db))
