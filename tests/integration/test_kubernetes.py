"""The chart, and what the daemon asks of a real API server."""
import shutil
import ssl
import subprocess
from pathlib import Path

import pytest
import yaml

from calls import IDLE, SECRET, finished, idle_sandbox, verdict, wrapped
from cluster import Cluster
from harness import BINARY, NO_HOST_CONFIG, PROJECT, certificate, conda_package, eventually, fetch, rule, sandwatch, stalled, write

pytestmark = pytest.mark.tools

PROGRAMS = Path("/var/tmp/sandwatch-kubernetes/bin")
ACCOUNT = "system:serviceaccount:kube-system:sandwatch"


THIEF = "cat /etc/shadow; read -t 100"
NOTEBOOKS = {"policy": "notebooks", "match": {"namespace": "team-a", "labels": {"tier": "notebook"}}, "actions": {SECRET: "pause"}}


def in_pod(name, **more):
    return {f"io.kubernetes.cri.{key}": value for key, value in {"sandbox-name": name, "sandbox-namespace": "team-a", **more}.items()}


def pod(name, container=None, **metadata):
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": "team-a", **metadata},
            "spec": {"nodeName": "node", "containers": [{"name": "main", "image": "box", **(container or {})}]}}


def test_the_manifest_is_the_charts():
    conda_package(PROGRAMS)
    made = subprocess.run([PROJECT / "scripts/manifest"], capture_output=True, check=True).stdout
    assert list(yaml.safe_load_all(made)) == list(yaml.safe_load_all((PROJECT / "deploy/kubernetes.yaml").read_text()))


@pytest.fixture
def cluster(folder):
    with Cluster(folder, conda_package(PROGRAMS)) as made:
        yield made.start()


def start_from_chart(start, cluster, rules, **values):
    folder = cluster.folder
    cluster.install_chart({"rules": {"p.yaml": rules}, "config": {"audit": False}, **values})
    write(folder / "token", cluster.kubectl("create", "token", "sandwatch", "--namespace=kube-system"))
    shutil.copy(cluster.ca, folder / "ca.crt")
    files = {name: write(folder / name, text) for kind in ("sandwatch", "sandwatch-rules")
             for name, text in cluster.get("configmap", kind, "--namespace=kube-system")["data"].items()}
    here = ["--config", files["sandwatch.yaml"], "--rules", files["p.yaml"], "--kubernetes", cluster.url, "--kubernetes-credentials", folder,
            "--user", "root", "--runsc", "runsc"]
    sandwatch("run", "--check", *here, "--socket", folder / "s")
    cluster.add_namespace("team-a")
    return start(*here)


def test_a_real_server_takes_the_chart_and_its_rights_suffice(start, cluster):
    def rights(account):
        return {" ".join(line.split()) for line in cluster.kubectl("auth", "can-i", "--list", f"--as={account}").splitlines()}

    def owner(kind, name):
        return [{"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": "1", "controller": True}]

    cluster.kubectl("apply", "--dry-run=server", "--filename", PROJECT / "deploy/kubernetes.yaml")
    daemon = start_from_chart(start, cluster, [NOTEBOOKS], secrets=["siem"], rulesConfigMaps=["more"], node={"setUpContainerd": True})
    assert rights(ACCOUNT) - rights(ACCOUNT + "-not") == {"pods [] [] [get watch]", "namespaces [] [] [get watch]", "events [] [] [create]"}
    cluster.create(pod("web", labels={"tier": "notebook", "pod-template-hash": "5d"}, ownerReferences=owner("ReplicaSet", "web-5d")),
                   pod("job", ownerReferences=owner("Job", "nightly-29456789")), pod("static", annotations={"kubernetes.io/config.mirror": "ab12"}))
    for name, more in (("web", {}), ("job", {}), ("static", {"sandbox-uid": "ab12"})):
        daemon.run(name, THIEF, annotations=in_pod(name, **more))
    alert = daemon.alert(SECRET, "web")
    assert [alert["sandbox"]["policy"], alert["sandbox"]["labels"]["tier"], alert["sandbox"]["owner"]] == ["notebooks", "notebook", "Deployment/web"]
    assert (alert["action"]["type"], alert["action"]["status"]) == ("pause", "done")
    assert daemon.alert(SECRET, "job")["sandbox"]["owner"] == "CronJob/nightly"
    for name, reason in (("web", "SandboxAction"), ("job", "SandboxKilled"), ("static", "SandboxKilled")):
        eventually(lambda: reason in cluster.kubectl("describe", "pod", name, "--namespace=team-a"))

    late = daemon.run("late", THIEF, annotations=in_pod("late"))
    assert daemon.alert(SECRET, "late")["action"]["type"] == "pause" and "incomplete-facts" in daemon.gaps("late")
    cluster.create(pod("late"))
    assert late.ended(within=90)


def test_labels_are_followed_and_probes_are_no_calls(start, cluster):
    labelled = rule("labelled", "evt.type = chdir and k8s.ns.label[owner] = data", "%k8s.pod.label[tier]")
    daemon = start_from_chart(start, cluster, [NOTEBOOKS, labelled])
    probe = {"env": [{"name": "FILE", "value": "/etc/passwd"}], "livenessProbe": {"exec": {"command": ["cat", "$(FILE)"]}}}
    cluster.create(pod("warm", probe))
    idle_sandbox(daemon, "warm", annotations=in_pod("warm", **{"container-type": "sandbox"}))
    daemon.run("main", IDLE, pod="warm", annotations=in_pod("warm", **{"container-type": "container", "container-name": "main", "sandbox-id": "warm"}))
    cluster.kubectl("label", "namespace", "team-a", "owner=data")
    cluster.kubectl("label", "pod", "warm", "--namespace=team-a", "tier=notebook")
    eventually(lambda: daemon.query("SELECT 1 FROM sandboxes WHERE policy = 'notebooks'"))

    def run(*command):
        return wrapped(daemon, "exec", "main", *command)

    declared = [BINARY, "call", NO_HOST_CONFIG, "--socket", daemon.socket]
    assert finished([*declared, "begin", "--call", "cell", "warm"]).returncode == 0
    assert run("cat", "/etc/passwd").returncode == 0
    assert finished([*declared, "end", "--call", "cell"]).returncode == 0
    with stalled(daemon.process.pid):
        assert run("cat", "/etc/passwd").stdout.startswith("root:")
    eventually(lambda: run("sh", "-c", "cd /").returncode == 0 and daemon.alerts("labelled"))
    assert "notebook" in daemon.alert("labelled")["output_fields"].values()
    eventually(lambda: daemon.query("SELECT count(*) FROM processes WHERE name = 'cat'") == [(2,)])
    assert daemon.query("SELECT call FROM processes WHERE name = 'cat'") == [(None,), (None,)]
    assert not daemon.query("SELECT 1 FROM calls WHERE cmdline LIKE 'cat%'") and verdict(daemon, "cell")["verdict"] == "clean"


def test_a_busy_api_server_is_asked_again(start, folder, receive):
    """A real one cannot be made to say 429 on cue."""
    def answer(request):
        if "watch" in request.path or len(server.requests) < 3:
            return 429, {}, {"Retry-After": "1"}
        return 200, pod("box", labels={"tier": "notebook"}), {}
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*certificate(folder, "ca"))
    server = receive(answer, tls=tls)
    write(folder / "token", "t")
    daemon = start("--rules", write(folder / "p.yaml", [NOTEBOOKS]), "--kubernetes", server.url, "--kubernetes-credentials", folder, "--facts-deadline=60s")
    daemon.run("box", THIEF, annotations=in_pod("box"))
    assert daemon.alert(SECRET)["sandbox"]["policy"] == "notebooks" and not daemon.gaps("box")


def test_no_kill_is_owed_for_a_match_that_rests_on_missing_labels(start, cluster):
    untrusted = rule("untrusted", "evt.type = chdir and not k8s.pod.label[trusted] exists", action="kill")
    daemon = start_from_chart(start, cluster, [NOTEBOOKS, untrusted])
    daemon.run("box", f"cd /; {IDLE}", annotations=in_pod("box"))
    assert daemon.alert("untrusted")["action"]["status"] == "refused"
    cluster.create(pod("box", labels={"tier": "notebook", "trusted": "yes"}))
    eventually(lambda: daemon.query("SELECT 1 FROM sandboxes WHERE policy = 'notebooks'"), within=90)
    assert wrapped(daemon, "exec", "box", "true").returncode == 0 and len(daemon.alerts("untrusted")) == 1


def test_the_chart_listens_on_both_kinds_of_address_under_any_name(start):
    made = subprocess.run([conda_package(PROGRAMS) / "helm", "template", "other", PROJECT / "deploy/chart", "--set", "serviceMonitor.enabled=true"],
                          capture_output=True, check=True).stdout
    objects = {(each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(made)}
    assert objects["ServiceMonitor", "other"]["spec"]["endpoints"][0]["relabelings"] == [{"targetLabel": "job", "replacement": "sandwatch"}]
    start("--listen", yaml.safe_load(objects["ConfigMap", "other"]["data"]["sandwatch.yaml"])["listen"])
    assert [fetch(f"http://{host}:8076/metrics")[0] for host in ("127.0.0.1", "[::1]")] == [200, 200]
