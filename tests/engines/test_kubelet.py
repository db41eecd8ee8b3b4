"""The chart and the Containerfile's image, under a real kubelet. Without gVisor's shim, containerd's own runs the wrapper."""
import json
from pathlib import Path

import pytest

from cluster import Cluster
from guest import DEADLINES, HAS_SHIM, IMAGE, RULES, SHARE, THIEF, alert_for, patiently, run, sql

API_ADDRESS = "10.96.0.1"
CONTAINERD = f"""version = 2
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "{IMAGE}"
[plugins."io.containerd.grpc.v1.cri".cni]
  bin_dir = "/usr/lib/cni"
"""
# What gVisor's shim would see to. runsc gives a pod's later container the stdio of `start`, for whose end containerd's own
# shim would wait; and that shim knows a dead container only by runc's words.
ADAPTER = """#!/bin/sh
case " $* " in
*" start "*) exec >/dev/null 2>&1 ;;
*" kill "*) /opt/sandwatch/sandwatch-runsc "$@" && exit; echo container not running; exit 1 ;;
esac
exec /opt/sandwatch/sandwatch-runsc "$@"
"""
NETWORK = {"cniVersion": "1.0.0", "name": "pods", "plugins": [
    {"type": "bridge", "bridge": "pods", "isGateway": True,
     "ipam": {"type": "host-local", "subnet": "10.88.0.0/24", "routes": [{"dst": API_ADDRESS + "/32"}]}}]}
KUBELET = {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration", "cgroupDriver": "cgroupfs", "failSwapOn": False,
           "authorization": {"mode": "AlwaysAllow"}, "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
           "runtimeRequestTimeout": "10m", "syncFrequency": "20s", "resolvConf": ""}
VALUES = {"runsc": {} if HAS_SHIM else {"path": "/usr/bin/runsc", "stateFolder": "/run/containerd/runc"}, "node": {"setUpContainerd": True},
          "config": {"audit": False, **DEADLINES}, "rules": {"test.yaml": RULES}, "calls": {"tokenSecret": "calls"}}
CALLS_TOKEN, API_KEY = "calls-0123456789abcdef", "4f9d2c7e81b6a3d05e"
SERVER = """post() { wget -qO- --header "Authorization: Bearer $TOKEN" --post-data "$2" "http://$NODE:8078/api/$1"; echo; }
post 'call/begin?sandbox=team-a/kernel&call=cell' code && post 'screen?call=cell&end=1' "the key is $1"
"""
SANDWATCH = ["kubectl", "--kubeconfig=/tmp/cluster/kubeconfig", "exec", "--namespace=kube-system", "daemonset/sandwatch", "--", "sandwatch"]


def roll_out(cluster):
    cluster.kubectl("rollout", "status", "--namespace=kube-system", "daemonset/sandwatch", "--timeout=20m")


def do_without_the_shim():
    assert 'binary_name = "/opt/sandwatch/sandwatch-runsc"' in Path("/etc/containerd/runsc.toml").read_text()
    run("install", "/dev/stdin", "/opt/adapter", input=ADAPTER)
    run("sed", "-i", "-e", "s/io.containerd.runsc.v1/io.containerd.runc.v2/", "-e", "/TypeUrl/d", "-e", 's|ConfigPath.*|BinaryName = "/opt/adapter"|',
        "/etc/containerd/config.toml")


@pytest.fixture(scope="module")
def cluster(image):
    Path("/etc/containerd/config.toml").write_text(CONTAINERD)
    run("mkdir", "-p", "/etc/cni/net.d", "/tmp/cluster")
    Path("/etc/cni/net.d/10-pods.conflist").write_text(json.dumps(NETWORK))
    Path("/tmp/cluster/kubelet.json").write_text(json.dumps(KUBELET))
    run("systemctl", "stop", "docker", "docker.socket")
    run("systemctl", "restart", "containerd")
    run("ip", "address", "replace", API_ADDRESS, "dev", "lo")
    for archive in (image, SHARE / "image.tar"):
        run("ctr", "--namespace=k8s.io", "images", "import", archive)
    with Cluster(Path("/tmp/cluster"), Path("/usr/local/bin"), port=443, address="0.0.0.0") as cluster:
        cluster.start()
        alone = [f"--kubeconfig={cluster.config}", "--leader-elect=false", "--secure-port=0"]
        cluster.launch("kube-scheduler", *alone)
        cluster.launch("kube-controller-manager", *alone, f"--root-ca-file={cluster.ca}",
                       "--controllers=daemonset,deployment,replicaset,serviceaccount,root-ca-cert-publisher")
        cluster.launch("kubelet", f"--kubeconfig={cluster.config}", "--config=/tmp/cluster/kubelet.json", "--node-labels=gvisor=true",
                       f"--node-ip={API_ADDRESS}")
        patiently(lambda: cluster.get("nodes")["items"])
        cluster.kubectl("taint", "nodes", "guest", "node.kubernetes.io/not-ready-")  # no controller here does
        cluster.kubectl("create", "secret", "generic", "calls", "--namespace=kube-system", f"--from-literal=token={CALLS_TOKEN}")
        cluster.install_chart(VALUES)
        roll_out(cluster)
        if not HAS_SHIM:
            do_without_the_shim()
        run("systemctl", "restart", "containerd")
        cluster.create({"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "gvisor"}, "handler": "runsc"})
        cluster.add_namespace("team-a")
        yield cluster
        print(cluster.kubectl("logs", "--namespace=kube-system", "daemonset/sandwatch"))


def start_pod(cluster, name, labels, command=None, **container):
    cluster.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": "team-a", "labels": labels}, "spec": {
        "runtimeClassName": "gvisor", "restartPolicy": "Never", "automountServiceAccountToken": False,
        "terminationGracePeriodSeconds": 5, "containers": [{"name": "main", "image": IMAGE, "command": command, **container}]}})
    patiently(lambda: sql(f"SELECT 1 FROM containers JOIN sandboxes USING (sandbox) WHERE pod = '{name}' AND name = 'main'", SANDWATCH))


def execute(cluster, pod, *command):
    cluster.kubectl("wait", "--namespace=team-a", "--for=condition=Ready", f"pod/{pod}", "--timeout=10m")
    return cluster.run("kubectl", "exec", "--namespace=team-a", pod, "--", *command)


def test_an_offending_pod_is_killed_named_and_told(cluster):
    start_pod(cluster, "thief", {"team": "a"}, THIEF)
    alert = alert_for("$.sandbox.pod", "thief", SANDWATCH)
    assert alert["action"]["status"] == "done"
    assert [alert["sandbox"][key] for key in ("namespace", "container", "image", "labels")] == ["team-a", "main", IMAGE, {"team": "a"}]
    event, = patiently(lambda: cluster.get("events", "--namespace=team-a", "--field-selector=reason=SandboxKilled")["items"])
    assert event["involvedObject"]["name"] == "thief"


def test_calls_are_judged_by_the_policy_of_the_label_through_a_rolling_update(cluster):
    start_pod(cluster, "notebook", {"tier": "notebook"})
    denied = execute(cluster, "notebook", "echo", "nmap")
    assert denied.returncode != 0 and "no scanners here" in denied.stderr
    cluster.kubectl("rollout", "restart", "--namespace=kube-system", "daemonset/sandwatch")
    roll_out(cluster)
    patiently(lambda: sql("SELECT 1 FROM gaps JOIN sandboxes USING (sandbox) WHERE pod = 'notebook' AND cause = 'stopped'", SANDWATCH))
    assert execute(cluster, "notebook", *THIEF).returncode == 137
    alert = alert_for("$.sandbox.pod", "notebook", SANDWATCH)
    assert (alert["sandbox"]["policy"], alert["action"]["type"], alert["action"]["status"]) == ("notebooks", "kill-call", "done")
    assert execute(cluster, "notebook", "echo", "alive").stdout == "alive\n"


def test_a_pod_that_is_not_root_uses_its_nodes_api(cluster):
    start_pod(cluster, "kernel", {}, env=[{"name": "API_KEY", "value": API_KEY}])
    env = [{"name": "TOKEN", "value": CALLS_TOKEN}, {"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "status.hostIP"}}}]
    cluster.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "server", "namespace": "team-a"}, "spec": {
        "securityContext": {"runAsNonRoot": True, "runAsUser": 1000}, "automountServiceAccountToken": False,
        "containers": [{"name": "main", "image": IMAGE, "env": env}]}})
    done = execute(cluster, "server", "sh", "-c", SERVER, "sh", API_KEY)
    assert done.stdout.splitlines()[-1] == "the key is [hidden: API_KEY]", done


def test_a_pod_has_a_call_denied_and_another_redacted_and_is_paused_and_deleted(cluster):
    probe = {"exec": {"command": ["echo", "probed"]}, "periodSeconds": 30, "timeoutSeconds": 120}
    start_pod(cluster, "suspect", {}, env=[{"name": "API_KEY", "value": API_KEY}], readinessProbe=probe)
    assert "no scanners here" in execute(cluster, "suspect", "echo", "nmap").stderr
    (container,), = [row.values() for row in sql("SELECT container_id FROM containers JOIN sandboxes USING (sandbox) WHERE pod = 'suspect' AND name = 'main'",
                                                 SANDWATCH)]
    assert run(*SANDWATCH, "exec", "--hold-output", container, "--", "sh", "-c", "echo $API_KEY") == "[hidden: API_KEY]"
    assert not sql("SELECT 1 FROM calls WHERE cmdline = 'echo probed'", SANDWATCH)
    cluster.kubectl("label", "--namespace=team-a", "pod/suspect", "tier=evidence")
    patiently(lambda: sql("SELECT 1 FROM sandboxes WHERE policy = 'evidence'", SANDWATCH))
    execute(cluster, "suspect", "sh", "-c", "(sleep 5; cat /etc/shadow) >/dev/null 2>&1 &")
    assert [alert_for("$.sandbox.pod", "suspect", SANDWATCH)["action"][key] for key in ("type", "status")] == ["pause", "done"]
    cluster.kubectl("delete", "--namespace=team-a", "pod/suspect", "--timeout=10m")
    patiently(lambda: sql("SELECT 1 FROM sandboxes WHERE pod = 'suspect' AND ended_ns", SANDWATCH))


def test_a_changed_config_map_is_taken_up(cluster):
    cluster.install_chart({**VALUES, "rules": {"test.yaml": [*RULES, {"policy": "later", "match": {"namespace": "team-b"}}]}})
    patiently(lambda: "later" in run(*SANDWATCH, "status"))
