"""The package, under its systemd unit, with each engine set up by `setup --apply` alone."""
import json
from pathlib import Path

import pytest

from guest import DEADLINES, IDLE, IMAGE, RULES, SHARE, THIEF, alert_for, attempt, patiently, run, sql

DOCKER_RUN = ["docker", "run", "--runtime=runsc", "--network=none", "--detach"]
CTR_RUN = ["ctr", "run", "--detach", "--null-io", "--runc-binary=/usr/bin/sandwatch-runsc"]


@pytest.fixture(scope="module", autouse=True)
def package(image):
    run("dpkg", "--install", SHARE / "sandwatch.deb")
    Path("/etc/sandwatch/rules.d/test.yaml").write_text(json.dumps(RULES))
    config = Path("/etc/sandwatch/sandwatch.yaml")
    config.write_text(config.read_text().replace("audit: actions", "\n".join(f"{key}: {value}" for key, value in DEADLINES.items())))
    run("systemctl", "reload", "sandwatch")
    for engine in ("docker", "containerd", "podman"):
        run("sandwatch", "setup", engine, "--apply")
    run("ctr", "images", "import", image)
    run("podman", "load", "--input", image)
    yield
    print(run("journalctl", "--unit=sandwatch", "--output=cat"))
    for sandbox in sql("SELECT id FROM sandboxes WHERE ended_ns IS NULL"):  # an idle one is costly under emulation
        attempt("sandwatch", "kill", sandbox["id"])
    run("dpkg", "--purge", "sandwatch")
    run("rm", "-rf", "/var/lib/sandwatch", "/run/sandwatch")


def status():
    return json.loads(run("sandwatch", "status", "--format=json"))


@pytest.mark.parametrize("engine", ["docker", "containerd", "podman"])
def test_doctor_proves_it(engine):
    assert "a sandbox was started, seen, named and killed" in run("sandwatch", "doctor", "--live", "--engine", engine)


@pytest.mark.parametrize("name, command", [
    ("by-docker", [*DOCKER_RUN, "--label=team=a", "--name=by-docker", IMAGE]),
    ("by-podman", ["podman", "run", "--network=none", "--detach", "--label=team=a", "--name=by-podman", IMAGE]),
    ("by-ctr", [*CTR_RUN, "--label=team=a", IMAGE, "by-ctr"])])
def test_an_offender_is_killed_and_named(name, command):
    run(*command, *THIEF)
    alert = alert_for("$.sandbox.container", name)
    assert (alert["action"]["type"], alert["action"]["status"]) == ("kill", "done")
    alert["sandbox"]["labels"].pop("io.containerd.image.config.stop-signal", None)  # ctr adds it
    assert (alert["sandbox"]["image"], alert["sandbox"]["labels"], alert["sandbox"].get("policy")) == (IMAGE, {"team": "a"}, None)


@pytest.mark.parametrize("name, command, execute", [
    ("docker-notebook", [*DOCKER_RUN, "--label=tier=notebook", "--name=docker-notebook", IMAGE], ["docker", "exec"]),
    ("ctr-notebook", [*CTR_RUN, "--label=tier=notebook", IMAGE, "ctr-notebook"], ["ctr", "tasks", "exec", "--exec-id=e"])])
def test_calls_are_judged_by_the_policy_of_the_label(name, command, execute):
    run(*command, *IDLE)
    denied = attempt(*execute, name, "echo", "nmap")
    assert denied.returncode != 0 and "no scanners here" in denied.stdout + denied.stderr
    assert attempt(*execute, name, *THIEF).returncode == 137
    alert = alert_for("$.sandbox.container", name)
    assert (alert["sandbox"]["policy"], alert["action"]["type"], alert["action"]["status"]) == ("notebooks", "kill-call", "done")
    assert run(*execute, name, "echo", "alive") == "alive"


def test_an_upgrade_and_a_restart_lose_no_sandbox():
    run(*DOCKER_RUN, "--name=docker-survivor", IMAGE)
    run(*CTR_RUN, IMAGE, "ctr-survivor")
    watched = len(patiently(lambda: sql("SELECT 1 FROM containers WHERE name = 'ctr-survivor'")) and sql("SELECT 1 FROM sandboxes WHERE ended_ns IS NULL"))
    for cause, command in (("upgrade", ["dpkg", "--install", SHARE / "sandwatch.deb"]), ("stopped", ["systemctl", "restart", "sandwatch"])):
        run(*command)
        patiently(lambda: len(sql(f"SELECT DISTINCT sandbox FROM gaps WHERE cause = '{cause}' AND sandbox")) == watched)
        patiently(lambda: status()["sandboxes"]["watched"] == watched)
    attempt("docker", "exec", "docker-survivor", *THIEF)
    attempt("ctr", "tasks", "exec", "--exec-id=e", "ctr-survivor", *THIEF)
    for name in ("docker-survivor", "ctr-survivor"):
        assert alert_for("$.sandbox.container", name)["action"]["status"] == "done"


def test_a_container_that_is_restarted_is_one_offender():
    run(*DOCKER_RUN, "--name=phoenix", "--restart=always", IMAGE, *THIEF)
    try:
        assert len(patiently(lambda: sql("SELECT * FROM offenders WHERE name = 'phoenix' AND kills > 1"))) == 1
    finally:
        run("docker", "rm", "--force", "phoenix")


def add_runtime_on_the_hosts_stack():
    """gVisor's own stack has its own loopback, and so cannot reach Docker's resolver."""
    path = Path("/etc/docker/daemon.json")
    config = json.loads(path.read_text())
    usual = config["runtimes"]["runsc"]
    config["runtimes"]["runsc-host"] = {**usual, "runtimeArgs": [*usual["runtimeArgs"], "--network=host"]}
    path.write_text(json.dumps(config))
    run("systemctl", "reload", "docker")
    patiently(lambda: "runsc-host" in run("docker", "info", "--format={{json .Runtimes}}"))


def test_names_come_from_dockers_resolver_and_the_unit_lets_it_isolate():
    add_runtime_on_the_hosts_stack()
    run("docker", "network", "create", "--internal", "inside")
    for name in ("mirror", "stranger"):
        run("docker", "run", "--detach", "--runtime=runc", "--network=inside", f"--name={name}", IMAGE, "httpd", "-f")
    box = run("docker", "run", "--detach", "--runtime=runsc-host", "--network=inside", "--label=tier=online", IMAGE)

    def fetch(host):
        return attempt("docker", "exec", box, "busybox", "timeout", "30", "wget", "-qO-", f"http://{host}/etc/shadow").stdout

    assert fetch("mirror") and not sql(f"SELECT rule FROM alerts WHERE container_id = '{box}'")
    fetch("stranger")
    alert, = patiently(lambda: sql(f"SELECT output, action, action_status FROM alerts WHERE container_id = '{box}'"))
    assert "connected to stranger:80" in alert["output"] and (alert["action"], alert["action_status"]) == ("isolate", "done")
    assert status()["isolated"] == [{"id": box}] and not fetch("mirror")
    run("sandwatch", "resume", box)
    assert fetch("mirror")
