"""The guest of scripts/test-engines, as its operator uses it. Emulation is slow, so every deadline is long."""
import io
import json
import subprocess
import tarfile
import time
from pathlib import Path

SHARE = Path("/share")
HAS_SHIM = (SHARE / "gvisor").exists()
IMAGE = "localhost/box:1"
DEADLINES = {"kill_deadline": "60s", "hang_deadline": "60s", "runsc_deadline": "60s", "facts_deadline": "120s", "handshake_deadline": "60s"}
RULES = [
    {"rule": "no-scanners", "desc": "d", "priority": "warning", "action": "deny", "output": "no scanners here",
     "condition": "evt.type = execve and proc.cmdline contains nmap"},
    {"policy": "notebooks", "match": {"labels": {"tier": "notebook"}}, "actions": {"sensitive-file-read": "kill-call"}},
    {"policy": "online", "match": {"labels": {"tier": "online"}}, "append": {"allowed_domains": ["mirror"]}, "actions": {"unexpected-connect": "isolate"}},
    {"policy": "evidence", "match": {"labels": {"tier": "evidence"}}, "actions": {"sensitive-file-read": "pause"}},
    {"policy": "chosen-by-the-image", "match": {"labels": {"from": "image"}}, "audit": True},
]
IDLE = ["sleep", "30000"]
THIEF = ["sh", "-c", "cat /etc/shadow; sleep 30000"]


def attempt(*command, **options):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=900, **options)


def run(*command, **options):
    done = attempt(*command, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def patiently(probe):
    deadline = time.monotonic() + 600
    while not (result := probe()):
        assert time.monotonic() < deadline, f"never came true: {probe.__code__}"
        time.sleep(3)
    return result


def sql(query, sandwatch=("sandwatch",)):
    return [json.loads(line) for line in attempt(*sandwatch, "sql", "--format=json", query).stdout.splitlines()]


def alert_for(column, value, sandwatch=("sandwatch",)):
    query = f"SELECT json FROM alerts WHERE rule = 'sensitive-file-read' AND json ->> '{column}' = '{value}'"
    return json.loads(patiently(lambda: sql(query, sandwatch))[0]["json"])


def build_image():
    """Returns it as a file too, for the engines that cannot build one."""
    with tarfile.open("/tmp/root.tar", "w") as root:
        root.add("/usr/bin/busybox", "bin/busybox")
        for name in ("sh", "cat", "sleep", "echo", "wget", "httpd"):
            link = tarfile.TarInfo(f"bin/{name}")
            link.type, link.linkname = tarfile.SYMTYPE, "busybox"
            root.addfile(link)
        shadow = tarfile.TarInfo("etc/shadow")
        shadow.size = 8
        root.addfile(shadow, io.BytesIO(b"root:*:\n"))
    run("docker", "import", "--change=LABEL from=image", "--change=ENV PATH=/bin", f"--change=CMD {json.dumps(IDLE)}", "/tmp/root.tar", IMAGE)
    run("docker", "save", "--output=/tmp/box.tar", IMAGE)
    return "/tmp/box.tar"
