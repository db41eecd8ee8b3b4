"""What an operator installs and points at the daemon."""
import json
import os
import pty
import select
import shlex
import shutil
import subprocess
import tarfile
import urllib.parse

import pytest
import yaml

from calls import WRAPPER, finished, rules_for, verdict
from harness import PROJECT, eventually, fetch, free_port, sandwatch, write

pytestmark = pytest.mark.tools


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def podman_with_an_image(daemon, folder):
    instructions = sandwatch("setup", "podman", "--socket", daemon.socket, "--runsc-root", daemon.root).stdout
    told = shlex.split(next(line for line in instructions.splitlines() if line.strip().startswith("podman ")))
    with tarfile.open(folder / "image.tar", "w") as image:
        image.add(shutil.which("busybox"), "bin/busybox")
        image.add(write(folder / "shadow", "root:*::\n"), "etc/shadow")
    podman = ["podman", "--root", folder / "store", "--runroot", folder / "run", "--tmpdir", folder / "tmp", "--storage-driver", "vfs",
              "--cgroup-manager", "cgroupfs", "--events-backend", "none", *told[1:told.index("run")],
              "--runtime-flag", "network=none", "--runtime-flag", "ignore-cgroups"]
    run(*podman, "import", "--change", "LABEL from=image", folder / "image.tar", "localhost/box")
    return podman


RUN_BOX = ["run", "--detach", "--network", "none", "--ulimit", "nofile=1024:1024", "--ulimit", "nproc=1024:1024", "localhost/box", "/bin/busybox"]


def test_podman_set_up_from_our_instructions(start, folder):
    daemon = start()
    podman = podman_with_an_image(daemon, folder)
    name = run(*podman, "run", "--name=thief", "--label=team=a", *RUN_BOX[1:], "sh", "-c", "/bin/busybox cat /etc/shadow; /bin/busybox sleep 60").strip()
    try:
        alert = daemon.alert("sensitive-file-read", name)
        assert alert["action"]["status"] == "done" and alert["sandbox"]["digest"].startswith("sha256:")
        assert [alert["sandbox"][key] for key in ("container", "image", "labels")] == ["thief", "localhost/box:latest", {"team": "a"}]
        assert run(*podman, "wait", name).strip() != "0"
    finally:
        run(*podman, "rm", "--force", name)


def test_podman_can_use_and_remove_what_we_paused(start, folder):
    daemon = start()
    podman = podman_with_an_image(daemon, folder)
    name = run(*podman, *RUN_BOX, "sleep", "600").strip()
    try:
        eventually(lambda: daemon.query("SELECT 1 FROM processes"))
        daemon.control("pause", name)
        daemon.control("resume", name)
        assert run(*podman, "exec", name, "busybox", "echo", "alive") == "alive\n"
        daemon.control("pause", name)
    finally:
        run(*podman, "rm", "--force", "--time", "0", name)
    daemon.await_end(name)


def test_podman_exec_through_the_wrapper(start, folder):
    daemon = start("--rules", rules_for(folder), "--kill-deadline", "20s")
    podman = podman_with_an_image(daemon, folder)
    name = run(*podman, *RUN_BOX, "sleep", "600").strip()
    try:
        denied = finished([*podman, "exec", name, "busybox", "echo", "nmap"])
        assert (denied.returncode, denied.stdout) == (126, "") and "no-scanners" in denied.stderr
        killed = finished([*podman, "exec", "-e", "SANDWATCH_CALL=thief", name, "busybox", "sh", "-c", "busybox cat /etc/shadow; busybox sleep 100"])
        assert killed.returncode == 137 and daemon.alert("sensitive-file-read", name)["call"] == "thief"

        ours, theirs = pty.openpty()
        with subprocess.Popen([*podman, "exec", "-it", "-e", "SANDWATCH_CALL=shell", name, "busybox", "sh"],
                              stdin=theirs, stdout=theirs, stderr=theirs) as shell:
            screen = b""
            for prompt, typed in ((b"#", b"[ -t 0 ] && echo sum=$((6 * 7))\n"), (b"sum=42", b"exit 3\n")):
                while prompt not in screen:
                    assert select.select([ours], [], [], 30)[0] or shell.kill(), screen
                    screen += os.read(ours, 4096)
                os.write(ours, typed)
            assert shell.wait(60) == 3
        os.close(ours)
        os.close(theirs)
        assert verdict(daemon, "shell")["verdict"] == "clean"
        eventually(lambda: daemon.query("SELECT exit_status FROM calls WHERE call = 'shell'") == [(3,)])
        assert daemon.gaps(name) == set()
    finally:
        run(*podman, "rm", "--force", "--time", "0", name)


def test_the_other_engines_instructions_parse(folder):
    docker = sandwatch("setup", "docker", "--socket", folder / "s").stdout
    runtime = json.loads(docker[docker.index("{"):docker.rindex("}") + 1])["runtimes"]["runsc"]
    assert runtime["runtimeArgs"] == [f"--pod-init-config={folder}/s.pod-init.json"]
    assert runtime["path"] == WRAPPER and WRAPPER not in sandwatch("setup", "docker", "--no-wrapper").stdout
    assert f'binary_name = "{WRAPPER}"' in sandwatch("setup", "containerd").stdout
    assert f'pod-init-config = "{folder}/s.pod-init.json"' in sandwatch("setup", "containerd", "--socket", folder / "s").stdout


def test_doctor(start, folder):
    daemon = start()
    options = ["--socket", daemon.socket, "--db", daemon.db, "--runsc-root", daemon.root]
    daemon.run("fresh", "read -t 100")
    assert "FAIL" not in sandwatch("doctor", *options).stdout
    daemon.session = write(folder / "copy.json", sandwatch("session-config", "--no-default-rules", "--socket", daemon.socket).stdout)
    daemon.run("stale", "read -t 100")
    assert "copy.json, which is a stale copy" in sandwatch("doctor", *options, status=1).stdout
    daemon.stop()
    text = sandwatch("doctor", *options, "--runsc", "/none", status=1).stdout
    assert "FAIL  socket" in text and "FAIL  runsc" in text and text.count("fix:") >= text.count("FAIL")


def test_prometheus_scrapes_and_answers_the_dashboard(start, folder, receive):
    port, ours = free_port(), free_port()
    daemon = start("--listen", ours, "--webhook", receive().url)
    daemon.run("job", "cat /etc/shadow; read -t 100")
    daemon.alert("sensitive-file-read")
    metrics = fetch(f"http://127.0.0.1:{ours}/metrics")[1]
    assert 'sandwatch_actions_total{action="kill",status="done"} 1' in metrics
    run("promtool", "check", "metrics", input=metrics)
    alerts = PROJECT / "dashboards/prometheus-alerts.yaml"
    run("promtool", "check", "rules", alerts)
    config = write(folder / "p.yaml", {"global": {"scrape_interval": "1s"}, "rule_files": [str(alerts)], "scrape_configs": [
        {"job_name": "sandwatch", "static_configs": [{"targets": [f"127.0.0.1:{ours}"]}]}]})

    def ask(expression):
        expression = expression.replace("$__rate_interval", "1m").replace("$instance", ".*")
        try:
            status, body = fetch(f"http://127.0.0.1:{port}/api/v1/query?{urllib.parse.urlencode({'query': expression})}")
        except OSError:
            return None
        assert status in (200, 503), body
        return status == 200 and json.loads(body)["data"]["result"]

    with subprocess.Popen(["prometheus", f"--config.file={config}", f"--storage.tsdb.path={folder}/data",
                           f"--web.listen-address=127.0.0.1:{port}"], stderr=subprocess.DEVNULL) as prometheus:
        try:
            eventually(lambda: ask("rate(sandwatch_packets_total[1m])"), within=90)
            panels = json.loads((PROJECT / "dashboards/grafana.json").read_text())["panels"]
            assert [target["expr"] for panel in panels for target in panel["targets"] if not ask(target["expr"])] == []
        finally:
            prometheus.terminate()
    for entry in yaml.safe_load(alerts.read_text())["groups"][0]["rules"]:
        assert all(word.rstrip("[") in metrics for word in entry["expr"].replace("(", " ").replace("[", " ").replace("{", " ").split()
                   if word.startswith("sandwatch_"))


def test_the_package_does_the_main_job_without_the_checkout(start, folder):
    source = folder / "source"
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=PROJECT).splitlines():
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(PROJECT / name, source / name)
    run(source / "scripts/package", folder, env={**os.environ, "DEB_BUILD_OPTIONS": "noopt parallel=2"})
    shutil.rmtree(source)
    package, = folder.glob("sandwatch_*.deb")
    run("lintian", "--fail-on", "error", package)
    run("dpkg-deb", "--extract", package, folder / "host")
    binary = folder / "host/usr/bin/sandwatch"
    for path in ("usr/share/man/man1/sandwatch.1.gz", "usr/share/bash-completion/completions/sandwatch"):
        assert (folder / "host" / path).exists()
    unit = write(folder / "sandwatch.service", (folder / "host/lib/systemd/system/sandwatch.service").read_text().replace("/usr/bin/sandwatch", str(binary)))
    run("systemd-analyze", "verify", "--man=no", unit)
    assert "StartLimitIntervalSec=0" in unit.read_text()
    assert (folder / "host/usr/bin/sandwatch-runsc").exists()
    daemon = start("--config", folder / "host/etc/sandwatch/sandwatch.yaml", "--audit=false", "--user", "nobody", binary=binary)
    daemon.run("job", "cat /etc/shadow; read -t 100")
    assert daemon.alert("sensitive-file-read")["action"]["status"] == "done"
