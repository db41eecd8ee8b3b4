"""What engines add to a sandbox, on made-up copies of their files. tests/engines runs the engines themselves."""
import base64
import contextlib
import json
import os
import sqlite3
import time

import pytest

import wire
from calls import IDLE, PlayedSandbox, call, held, idle_sandbox, verdict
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


@pytest.mark.parametrize("tier, later", [("lenient", []), ("other", ["done"])])
def test_an_offence_waits_for_the_facts_that_might_excuse_it(start, policies, tier, later):
    daemon = start("--rules", policies, "--facts-deadline", "1s")
    sandbox = under_docker(daemon, "box", IDLE, {"tier": tier})
    config = daemon.folder / "docker/containers/box/config.v2.json"
    hidden = config.rename(daemon.folder / "hidden")
    sandbox.create().start()
    done = eventually(lambda: [done for done in [held(daemon, "rev /etc/shadow")] if SECRET in done.stderr])[0]
    assert (done.returncode, done.stdout, daemon.alert(SECRET)["action"]["status"], sandbox.ended()) == (125, "", "refused", False)
    hidden.rename(config)
    eventually(lambda: daemon.query("SELECT 1 FROM sandboxes WHERE labels LIKE '%tier%'"), within=60)
    eventually(lambda: [alert["action"]["status"] for alert in daemon.alerts(SECRET)][1:] == later)
    assert sandbox.ended(within=30) if later else held(daemon, "echo alive").stdout == "alive\n"


def test_missing_facts_give_the_mildest_action_and_the_strictest_withholding(start, folder):
    daemon = start("--rules", write(folder / "p.yaml", [
        {"policy": "all", "audit": True},
        {"policy": "strict", "match": {"labels": {"tier": "strict"}}, "append": {"secret_paths": ["/data"]}}]))
    sandbox = under_docker(daemon, "box", IDLE, {})
    write(sandbox.bundle / "rootfs/data", "Zk83hQ0pLm27vB\n")
    (daemon.folder / "docker/containers/box/config.v2.json").unlink()
    sandbox.create().start()
    eventually(lambda: held(daemon, "echo ready").stdout)
    assert held(daemon, "rev /data").returncode == 125 and not sandbox.ended()


def test_dockers_labels_under_its_containerd_image_store(start, policies):
    daemon = start("--rules", policies)
    sandbox = under_docker(daemon, "box", THIEF, {"tier": "lenient"})
    blobs, container = daemon.folder / "docker/containerd/daemon/io.containerd.content.v1.content/blobs/sha256", daemon.folder / "docker/containers/box"
    (daemon.folder / "docker/image").rename(daemon.folder / "unused")
    put(blobs / ("cd" * 32), {"config": {"digest": "sha256:" + "ef" * 32}})
    put(blobs / ("ef" * 32), {"rootfs": {}, "config": {"Labels": {"from": "image"}}})
    write(container / "config.v2.json", {**json.loads((container / "config.v2.json").read_text()), "ImageManifest": {"digest": "sha256:" + "cd" * 32}})
    sandbox.create().start()
    assert [daemon.alert(SECRET)["sandbox"][key] for key in ("labels", "digest")] == [{"tier": "lenient"}, f"sha256:{IMAGE_ID}"]


@pytest.mark.parametrize("bundles, database, images", [("run", "run", "graph"), ("graph", "static", "graph"), ("graph", "graph", "more")],
                         ids=["transient_store", "static_dir", "additionalimagestores"])
def test_podmans_labels_wherever_its_settings_put_them(start, folder, policies, monkeypatch, bundles, database, images):
    monkeypatch.setenv("CONTAINERS_CONF", str(write(folder / "containers.conf", f"[engine]\nstatic_dir = '{folder}/static' # mine\n")))
    storage = write(folder / "storage.conf", f'[storage.options]\nadditionalimagestores = [\n# "/a",\n"{folder}/more",\n]')
    monkeypatch.setenv("CONTAINERS_STORAGE_CONF", str(storage))
    daemon = start("--rules", policies)
    put(folder / images / "vfs-images/images.json", [{"id": IMAGE_ID}])
    put(folder / images / "vfs-images" / IMAGE_ID / ("=" + base64.b64encode(f"sha256:{IMAGE_ID}".encode()).decode()), {"config": {"Labels": {"from": "image"}}})
    config = {"name": "n", "rootfsImageID": IMAGE_ID, "labels": {"from": "image", "tier": "lenient"},
              "staticDir": f"{folder}/graph/vfs-containers/box/userdata"}
    with sqlite3.connect(put(folder / database / "db.sql", "")) as db:
        db.execute("CREATE TABLE ContainerConfig AS SELECT 'box' AS ID, ? AS JSON", [json.dumps(config)])
    sandbox = daemon.sandbox("box", THIEF, annotations={"io.container.manager": "libpod"})
    (folder / bundles / "vfs-containers/box").mkdir(parents=True)
    sandbox.bundle = sandbox.bundle.rename(folder / bundles / "vfs-containers/box/userdata")
    sandbox.log = folder / "output"
    sandbox.create().start()
    assert daemon.alert(SECRET)["sandbox"]["labels"] == {"tier": "lenient"}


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


@pytest.mark.parametrize("upset", ["nothing", "replace_worker"])
def test_a_restored_sandbox_releases_its_first_call_and_no_copy(start, folder, upset):
    daemon = start("--audit=actions", "--runsc-deadline", "20s")
    old = idle_sandbox(daemon, "old")
    assert held(daemon, "rev /etc/shadow >/tmp/copy", sandbox="old").stdout == ""
    assert old.runsc("checkpoint", "--image-path", folder / "image", "old").returncode == 0
    daemon.await_end("old")
    getattr(daemon, upset, lambda: None)()
    daemon.sandbox("box", IDLE).launch("restore", "--detach", "--image-path", folder / "image", "--bundle", old.bundle).pin()
    assert held(daemon, "echo first", "--call", "first").stdout == "first\n" and verdict(daemon, "first")["verdict"] == "clean"
    assert call(daemon, "test -s /tmp/copy").returncode == 0
    done = held(daemon, "cat /tmp/copy")
    assert (done.returncode, done.stdout, daemon.gaps("box")) == (125, "", set())


def test_a_restored_sandbox_whose_forebear_cannot_be_learned_releases_no_copy(start, folder):
    runsc = write(folder / "runsc", '#!/bin/sh\ncase "$*" in *procfs*) exit 1;; esac\nexec runsc "$@"\n')
    runsc.chmod(0o755)
    daemon = start("--audit=actions", "--runsc", runsc)
    old = idle_sandbox(daemon, "old")
    assert held(daemon, "rev /etc/shadow >/tmp/copy", sandbox="old").stdout == ""
    assert old.runsc("checkpoint", "--image-path", folder / "image", "old").returncode == 0
    daemon.await_end("old")
    daemon.sandbox("box", IDLE).launch("restore", "--detach", "--image-path", folder / "image", "--bundle", old.bundle).pin()
    assert [held(daemon, "cat /tmp/copy").returncode for _ in range(2)] == [125, 125]


def test_a_state_file_that_is_being_rewritten_is_waited_for(start):
    daemon = start("--audit", "--facts-deadline", "60s")
    with contextlib.closing(PlayedSandbox(daemon, "pod")) as pod:
        state = write(daemon.root / "inner_sandbox:pod.state", '{"id": "inner", "sta')
        wire.send(pod.connection, wire.Script("inner").open("/etc/shadow").take())
        time.sleep(0.5)
        write(state, {"id": "inner", "status": "running", "sandbox": {"pid": os.getpid()},
                      "spec": {"annotations": {"org.opencontainers.image.ref.name": "box:1"}}})
        assert daemon.alert(SECRET)["sandbox"]["image"] == "box:1"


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
