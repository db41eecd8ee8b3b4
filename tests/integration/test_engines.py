"""What engines add to a sandbox, on made-up copies of their files. tests/engines runs the engines themselves."""
import json
import os
import tomllib

import pytest

from calls import IDLE, WRAPPER, idle_sandbox
from harness import eventually, rule, sandwatch, write

SECRET = "sensitive-file-read"
THIEF = "cat /etc/shadow; read -t 100"
IMAGE_ID = "ab" * 32


def edit_spec(sandbox, change):
    spec = json.loads((sandbox.bundle / "config.json").read_text())
    change(spec)
    write(sandbox.bundle / "config.json", spec)
    return sandbox


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    return write(path, content)


def under_docker(daemon, name, script, labels):
    home = daemon.folder / "docker/containers" / name
    put(home / "config.v2.json", {"Name": f"/{name}-name", "Image": f"sha256:{IMAGE_ID}",
                                  "Config": {"Image": "example/box:1", "Labels": {"from": "image", **labels}}})
    put(daemon.folder / "docker/image/overlay2/imagedb/content/sha256" / IMAGE_ID, {"config": {"Labels": {"from": "image"}}})
    mount = {"source": str(put(home / "hosts", "")), "destination": "/etc/hosts", "type": "bind", "options": ["rbind"]}
    return edit_spec(daemon.sandbox(name, script), lambda spec: spec["mounts"].append(mount))


@pytest.fixture
def policies(folder):
    return write(folder / "p.yaml", [{"policy": "lenient", "match": {"labels": {"tier": "lenient"}}, "audit": True},
                                     {"policy": "by-image", "match": {"labels": {"from": "image"}}, "audit": True}])


def test_dockers_labels_choose_a_policy_and_an_images_do_not(start, policies):
    daemon = start("--rules", policies)
    under_docker(daemon, "spared", THIEF, {"tier": "lenient"}).create().start()
    under_docker(daemon, "killed", THIEF, {}).create().start()
    spared = daemon.alert(SECRET, "spared")
    assert (spared["action"]["status"], daemon.alert(SECRET, "killed")["action"]["status"]) == ("audit", "done")
    assert [spared["sandbox"][key] for key in ("container", "image", "labels", "policy")] == ["spared-name", "example/box:1", {"tier": "lenient"}, "lenient"]


def test_facts_that_come_late_are_a_gap_and_are_used_once_they_come(start, policies):
    daemon = start("--rules", policies, "--facts-deadline", "1s")
    sandbox = under_docker(daemon, "late", f"read; {THIEF}", {"tier": "lenient"})
    config = daemon.folder / "docker/containers/late/config.v2.json"
    hidden = config.rename(daemon.folder / "hidden")
    sandbox.create().start()
    eventually(lambda: "incomplete-facts" in daemon.gaps("late"))
    hidden.rename(config)
    eventually(lambda: daemon.query("SELECT 1 FROM sandboxes WHERE labels LIKE '%lenient%'"), within=60)
    sandbox.go()
    assert daemon.alert(SECRET)["action"]["status"] == "audit"


def test_a_container_that_is_started_again_is_one_offender(start):
    daemon = start()
    sandbox = daemon.sandbox("phoenix", THIEF)
    for kills in (1, 2):
        sandbox.create().start()
        eventually(lambda: len(daemon.alerts(SECRET)) == kills)
        sandbox.runsc("delete", "--force", "phoenix")
        daemon.replace_worker()
    assert [alert["action"]["kills"] for alert in daemon.alerts(SECRET)] == [1, 2]
    assert json.loads(sandwatch("sql", "repeat-offenders", "--db", daemon.db, "--format=json").stdout)["kills"] == 2


def test_a_later_container_of_a_pod_has_its_own_pids(start, folder):
    daemon = start("--rules", write(folder / "r.yaml", [rule("pids", "evt.type = openat and fd.name startswith /pid-", "%proc.vpid %fd.name")]))
    daemon.run("first", "/bin/true; /bin/true; read -t 100", annotations={"io.kubernetes.cri.container-type": "sandbox"})
    daemon.run("later", "python3 -c 'import os; open(\"/proc/self/environ\").read(); open(f\"/pid-{os.getpid()}\")'; read -t 100", pod="first",
               annotations={"io.kubernetes.cri.container-type": "container", "io.kubernetes.cri.sandbox-id": "first"})
    fields = daemon.alert("pids")["output_fields"]
    assert fields["fd.name"] == f"/pid-{fields['proc.vpid']}" and daemon.alerts("process-environment-read") == []


def test_a_users_name_comes_from_beneath_the_containers_root(start, folder):
    daemon = start("--rules", write(folder / "r.yaml", [rule("named", "evt.type = openat and fd.name = /mark", "%user.name")]))
    for name in ("plain", "linked"):
        sandbox = edit_spec(daemon.sandbox(name, "cat /mark; read -t 100"), lambda spec: spec["process"]["user"].update(uid=1000))
        if name == "linked":
            (sandbox.bundle / "rootfs/etc/passwd").unlink()
            (sandbox.bundle / "rootfs/etc/passwd").symlink_to(write(folder / "hosts-own", "host-user:x:1000:1000::/:\n"))
        sandbox.create().start()
    assert [daemon.alert("named", name)["output_fields"]["user.name"] for name in ("plain", "linked")] == ["agent", "<NA>"]


def test_flags_from_annotations_do_not_break_pause(start):
    daemon = start()
    sandbox = daemon.sandbox("box", IDLE, annotations={"dev.gvisor.flag.watchdog-action": "panic"})
    sandbox.flags.append("--allow-flag-override")
    sandbox.create().start()
    eventually(lambda: daemon.query("SELECT 1 FROM processes"))
    daemon.control("pause", "box")
    assert json.loads(sandbox.runsc("state", "box").stdout)["status"] == "paused"


def test_a_restored_sandbox_has_its_new_id_and_facts(start, folder):
    daemon = start()
    old = idle_sandbox(daemon, "old", annotations={"org.opencontainers.image.ref.name": "box:1"})
    assert old.runsc("checkpoint", "--image-path", folder / "image", "old").returncode == 0
    new = daemon.sandbox("new", IDLE, annotations={"org.opencontainers.image.ref.name": "box:1"})
    new.launch("restore", "--detach", "--image-path", folder / "image", "--bundle", old.bundle).pin()
    new.runsc("exec", "new", "/bin/cat", "/etc/shadow")
    alert = daemon.alert(SECRET)
    assert (alert["sandbox"]["id"], alert["container_id"], alert["sandbox"]["image"], alert["action"]["status"]) == ("new", "new", "box:1", "done")


def test_watch_files_follows_a_swapped_link_and_keeps_the_old_rules_on_an_error(start, folder):
    def publish(version, content):
        put(folder / "map" / version / "r.yaml", content)
        (folder / "map/..new").symlink_to(version)
        os.replace(folder / "map/..new", folder / "map/..data")
    publish("..1", [])
    (folder / "map/r.yaml").symlink_to("..data/r.yaml")
    daemon = start("--rules", folder / "map", "--watch-files")
    before = daemon.status()["rules"]
    publish("..2", [rule("added", "evt.type = chroot")])
    eventually(lambda: daemon.status()["rules"] == before + 1)
    publish("..3", "- rule: [")
    eventually(lambda: daemon.status()["reload_failures"] == 1)
    assert [daemon.status()[key] for key in ("rules", "reloads")] == [before + 1, 1]


def apply(engine, folder, status=0):
    return sandwatch("setup", engine, "--apply", "--sysroot", folder, "--socket", "/run/s", status=status)


def test_setup_keeps_dockers_settings_and_a_backup(folder):
    before = '\ufeff{"log-driver": "local",\r\n"runtimes": {"runsc": {"path": "runsc", "runtimeArgs": ["--pod-init-config", "old", "--debug"]}}}'
    path = put(folder / "etc/docker/daemon.json", before)
    apply("docker", folder)
    assert json.loads(path.read_text()) == {"log-driver": "local", "runtimes": {"runsc": {
        "path": WRAPPER, "runtimeArgs": ["--debug", "--pod-init-config=/run/s.pod-init.json"]}}}
    assert "already" in apply("docker", folder).stdout
    assert [backup.read_bytes() for backup in path.parent.glob("*.before-sandwatch*")] == [before.encode()]
    write(path, '{\n"a": 1,\n}')
    assert "daemon.json: line 3" in apply("docker", folder, status=1).stderr and path.read_text() == '{\n"a": 1,\n}'


@pytest.mark.parametrize("version, plugin", [(2, "io.containerd.grpc.v1.cri"), (3, "io.containerd.cri.v1.runtime")])
def test_setup_keeps_containerds_settings_and_comments(folder, version, plugin):
    if version == 2:
        put(folder / "usr/local/bin/containerd-shim-runsc-v1", "")
    main = put(folder / "etc/containerd/config.toml", f"version = {version}\n# mine\n[plugins.'{plugin}'.containerd.runtimes.runsc]\n  snapshotter = 'x'")
    shim = put(folder / "etc/containerd/runsc.toml", '[runsc_config]\ndebug = "true"\n')
    assert ("no pod can start" in apply("containerd", folder).stdout) == (version != 2)
    runtime = tomllib.loads(main.read_text())["plugins"][plugin]["containerd"]["runtimes"]["runsc"]
    assert (runtime["snapshotter"], runtime["options"]["ConfigPath"]) == ("x", "/etc/containerd/runsc.toml") and "# mine" in main.read_text()
    assert tomllib.loads(shim.read_text()) == {"binary_name": WRAPPER, "runsc_config": {"debug": "true", "pod-init-config": "/run/s.pod-init.json"}}
    assert "already" in apply("containerd", folder).stdout
