"""The chart, and what the daemon asks of a real API server."""
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from cluster import Cluster
from harness import PROJECT, conda_package, eventually, sandwatch, write

pytestmark = pytest.mark.tools

PROGRAMS = Path("/var/tmp/sandwatch-kubernetes/bin")
ACCOUNT = "system:serviceaccount:kube-system:sandwatch"


def test_the_manifest_is_the_charts():
    conda_package(PROGRAMS)
    made = subprocess.run([PROJECT / "scripts/manifest"], capture_output=True, check=True).stdout
    assert list(yaml.safe_load_all(made)) == list(yaml.safe_load_all((PROJECT / "deploy/kubernetes.yaml").read_text()))


def test_a_real_server_takes_the_chart_and_its_rights_suffice(start, folder):
    policy = {"policy": "notebooks", "match": {"namespace": "team-a", "labels": {"tier": "notebook"}}, "actions": {"sensitive-file-read": "pause"}}
    with Cluster(folder, conda_package(PROGRAMS)) as cluster:
        cluster.start()
        cluster.kubectl("apply", "--dry-run=server", "--filename", PROJECT / "deploy/kubernetes.yaml")
        cluster.install_chart({"rules": {"p.yaml": [policy]}, "config": {"audit": False}, "secrets": ["siem"], "rulesConfigMaps": ["more"],
                               "node": {"setUpContainerd": True}})

        def rights(account):
            return {" ".join(line.split()) for line in cluster.kubectl("auth", "can-i", "--list", f"--as={account}").splitlines()}
        assert rights(ACCOUNT) - rights(ACCOUNT + "-not") == {"pods [] [] [get]", "events [] [] [create]"}

        write(folder / "token", cluster.kubectl("create", "token", "sandwatch", "--namespace=kube-system"))
        shutil.copy(cluster.ca, folder / "ca.crt")
        files = {name: write(folder / name, text) for kind in ("sandwatch", "sandwatch-rules")
                 for name, text in cluster.get("configmap", kind, "--namespace=kube-system")["data"].items()}
        here = ["--config", files["sandwatch.yaml"], "--rules", files["p.yaml"], "--kubernetes", cluster.url, "--kubernetes-credentials", folder,
                "--user", "root", "--runsc", "runsc"]
        sandwatch("run", "--check", *here, "--socket", folder / "s")
        daemon = start(*here)

        cluster.add_namespace("team-a")
        cluster.create({"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [{"name": "main", "image": "box"}]}, "metadata": {
            "name": "web-5d-x", "namespace": "team-a", "labels": {"tier": "notebook", "pod-template-hash": "5d"},
            "ownerReferences": [{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-5d", "uid": "1", "controller": True}]}})
        for name, pod in (("known", "web-5d-x"), ("other", "absent")):
            daemon.run(name, "cat /etc/shadow; read -t 100",
                       annotations={"io.kubernetes.cri.sandbox-name": pod, "io.kubernetes.cri.sandbox-namespace": "team-a"})
        alert = daemon.alert("sensitive-file-read", "known")
        assert [alert["sandbox"]["policy"], alert["sandbox"]["labels"]["tier"], alert["sandbox"]["owner"]] == ["notebooks", "notebook", "Deployment/web"]
        assert (alert["action"]["type"], alert["action"]["status"]) == ("pause", "done")
        assert daemon.alert("sensitive-file-read", "other")["action"]["type"] == "kill" and "incomplete-facts" in daemon.gaps("other")

        def events():
            return {event["involvedObject"]["name"]: event["reason"] for event in cluster.get("events", "--namespace=team-a")["items"]}
        eventually(lambda: events() == {"web-5d-x": "SandboxAction", "absent": "SandboxKilled"})
