"""`setup --apply`, `doctor` and the wrapper, on files laid out as each kind of node has them."""
import json
import os
import subprocess
import tomllib

import pytest

from calls import IDLE, WRAPPER, finished, idle_sandbox, wrapped, wrapper_environment
from harness import BINARY, NO_HOST_CONFIG, Daemon, eventually, sandwatch, write

SESSION = "/run/s.pod-init.json"
OLD_PLUGIN, PLUGIN = "io.containerd.grpc.v1.cri", "io.containerd.cri.v1.runtime"
K3S = "var/lib/rancher/k3s/agent/etc/containerd"


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    return write(path, content)


def apply(engine, folder, *options, status=0):
    return sandwatch("setup", engine, "--apply", "--sysroot", folder, "--socket", "/run/s", *options, status=status)


def doctor(folder, *options):
    return finished([BINARY, "doctor", NO_HOST_CONFIG, "--sysroot", folder, "--socket", "/run/s", *options]).stdout


def handler(name, settings, plugin=PLUGIN):
    table = f"plugins.'{plugin}'.containerd.runtimes.{name}"
    return f"[{table}]\n  runtime_type = 'io.containerd.runsc.v1'\n[{table}.options]\n  ConfigPath = '{settings}' # ours\n"


def runtimes(text, plugin=PLUGIN):
    return tomllib.loads(text)["plugins"][plugin]["containerd"]["runtimes"]


def test_setup_keeps_dockers_settings_and_a_backup(folder):
    before = '\ufeff{"log-driver": "local",\r\n"runtimes": {"runsc": {"path": "runsc", "runtimeArgs": ["--pod-init-config", "old", "--debug"]}}}'
    path = put(folder / "etc/docker/daemon.json", before)
    assert "whatever old was for" in apply("docker", folder).stdout
    assert json.loads(path.read_text()) == {"log-driver": "local", "runtimes": {"runsc": {
        "path": WRAPPER, "runtimeArgs": ["--debug", f"--pod-init-config={SESSION}"]}}}
    assert "already" in apply("docker", folder).stdout
    assert [backup.read_bytes() for backup in path.parent.glob("*.before-sandwatch*")] == [before.encode()]
    write(path, {"runtimes": {"runsc": {"path": "/opt/runsc"}}})
    apply("docker", folder)
    assert "--sandwatch-runtime=/opt/runsc" in path.read_text() and "already" in apply("docker", folder).stdout
    write(path, '{\n"a": 1,\n}')
    assert "daemon.json: line 3" in apply("docker", folder, status=1).stderr and path.read_text() == '{\n"a": 1,\n}'


@pytest.mark.parametrize("version, plugin", [(2, OLD_PLUGIN), (3, PLUGIN), (4, PLUGIN)])
def test_setup_keeps_containerds_settings_and_comments(folder, version, plugin):
    if version == 2:
        put(folder / "usr/local/bin/containerd-shim-runsc-v1", "")
    main = put(folder / "etc/containerd/config.toml",
               f"version = {version} # mine\r\n[plugins.'{plugin}'.containerd.runtimes.runsc]\r\n  snapshotter = 'x'")
    shim = put(folder / "etc/containerd/runsc.toml", '[runsc_config]\ndebug = "true"\n')
    assert ("no pod can start" in apply("containerd", folder).stdout) == (version != 2)
    runtime = runtimes(main.read_text(), plugin)["runsc"]
    assert (runtime["snapshotter"], runtime["options"]["ConfigPath"]) == ("x", "/etc/containerd/runsc.toml") and "# mine" in main.read_text()
    assert tomllib.loads(shim.read_text()) == {"binary_name": WRAPPER, "runsc_config": {"debug": "true", "pod-init-config": SESSION}}
    assert "already" in apply("containerd", folder).stdout and "runtime" not in doctor(folder)


def test_a_gpu_nodes_runtime_is_kept_and_run(folder):
    gpu = put(folder / "nvidia-container-runtime", '#!/bin/sh\necho "$@"\n')
    gpu.chmod(0o755)
    put(folder / "etc/containerd/config.toml", "version = 3\nimports = ['conf.d/*.toml']\n")
    put(folder / "etc/containerd/conf.d/gpu.toml", handler("gpu", "/etc/gpu.toml"))
    shim = put(folder / "etc/gpu.toml", f"binary_name = '{gpu}'\n")
    apply("containerd", folder)
    settings = tomllib.loads(shim.read_text())
    flags = [f"--{key}={value}" for key, value in settings["runsc_config"].items()]
    assert finished([settings["binary_name"], *flags, "state", "box"]).stdout == f"--pod-init-config={SESSION} state box\n"
    assert "already" in apply("containerd", folder).stdout
    apply("containerd", folder, "--no-wrapper")
    assert tomllib.loads(shim.read_text()) == {"binary_name": str(gpu), "runsc_config": {"pod-init-config": SESSION}}
    write(shim, f"binary_name = '{WRAPPER}'\n")
    assert f"no longer runs {gpu}" in doctor(folder)


def test_gkes_handler_is_set_up_where_it_reads(folder):
    main = put(folder / "etc/containerd/config.toml", "version = 2\n" + handler("gvisor", "/run/containerd/runsc/config.toml", OLD_PLUGIN))
    shim = put(folder / "run/containerd/runsc/config.toml", 'binary_name = "/home/containerd/usr/local/sbin/runsc"\n[runsc_config]\n  platform = "xemu"\n')
    before = main.read_text()
    assert "FAIL  containerd     the runtime gvisor takes its settings from /run/containerd/runsc/config.toml" in doctor(folder)
    assert "at each boot" in apply("containerd", folder).stdout and main.read_text() == before
    assert tomllib.loads(shim.read_text())["runsc_config"] == {
        "platform": "xemu", "pod-init-config": SESSION, "sandwatch-runtime": "/home/containerd/usr/local/sbin/runsc"}
    assert "FAIL  containerd" not in doctor(folder) and "made anew at each boot" in doctor(folder)


@pytest.mark.parametrize("version, plugin, template", [(2, OLD_PLUGIN, "config.toml.tmpl"), (3, PLUGIN, "config-v3.toml.tmpl")])
def test_k3s_gets_a_template(folder, version, plugin, template):
    put(folder / K3S / "config.toml", f"version = {version}\n")
    put(folder / "etc/containerd/config.toml", "version = 3\n" + handler("runsc", "/etc/containerd/runsc.toml"))
    put(folder / "etc/containerd/runsc.toml", f"[runsc_config]\npod-init-config = '{SESSION}'\n")
    assert "has no runtime that reads it" in doctor(folder)
    assert "Restart k3s" in apply("containerd", folder).stdout
    base, rest = (folder / K3S / template).read_text().split("\n", 1)
    assert base == '{{ template "base" . }}' and list(runtimes(rest, plugin)) == ["runsc"]


@pytest.mark.parametrize("files, cause", [
    ({"proc/7/cmdline": "/bin/containerd\0--config\0/run/k0s/c.toml\0", "run/k0s/c.toml": "version = 3"}, "another program makes"),
    ({"etc/containerd/config.toml": 'disabled_plugins = ["cri"]'}, "runs no pods"),
    ({"etc/containerd/config.toml": "version = 5"}, "not 2, 3 or 4"),
    ({"etc/containerd/config.toml": f"version = 3\n[plugins.'{PLUGIN}'.containerd]\nruntimes = {{}}"}, "no header of its own"),
])
def test_setup_refuses_what_the_node_would_not_read(folder, files, cause):
    for name, text in files.items():
        put(folder / name, text)
    error = apply("containerd", folder, status=1).stderr
    assert "nothing was changed" in error and cause in error and not (folder / "etc/containerd/runsc.toml").exists()


@pytest.mark.live
def test_after_a_reboot_fail_open_lets_a_sandbox_start(folder):
    daemon = Daemon(folder / "daemon")
    try:
        box = daemon.sandbox("box", "echo ran")
        run = [*box.flags, "run", "--bundle", box.bundle, "box"]
        assert "sandwatch has not run" in wrapped(daemon, *run).stderr
        assert wrapped(daemon, *run, env=wrapper_environment(daemon, fail_open=True)).stdout == "ran\n"
    finally:
        daemon.close()
    apply("docker", folder, "--no-wrapper")
    assert "after a reboot, docker starts no sandbox" in doctor(folder, "--fail-open")


def test_a_paused_pod_can_be_deleted(start):
    daemon = start()
    pod = idle_sandbox(daemon, "pod", annotations={"io.kubernetes.cri.container-type": "sandbox"})
    daemon.run("main", IDLE, pod="pod", annotations={"io.kubernetes.cri.container-type": "container", "io.kubernetes.cri.sandbox-id": "pod"})
    with subprocess.Popen([WRAPPER, "--root", daemon.root, "wait", "main"], env=wrapper_environment(daemon), stdout=subprocess.DEVNULL) as waiting:
        daemon.control("pause", "pod")
        assert wrapped(daemon, "kill", "main", "15").returncode == 0 and not pod.ended()
        assert wrapped(daemon, "kill", "main", "9").returncode == 0
        eventually(lambda: waiting.poll() is not None)
    eventually(lambda: not os.path.exists(f"/proc/{pod.pid}"))  # a shim reaps it at once
    assert [wrapped(daemon, "delete", name).stderr for name in ("main", "pod")] == ["", ""]
    assert not [name for name in os.listdir(daemon.root) if name.endswith(".state")]
