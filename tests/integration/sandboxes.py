"""Real gVisor sandboxes, with no network unless they are given a link, each under a runsc root of its own choosing."""
import json
import os
import re
import select
import signal
import subprocess
from pathlib import Path

SECRET_VALUE = "placeholder-7f3a9c"
FILES = {
    "etc/passwd": "root:x:0:0:root:/root:/bin/bash\nagent:x:1000:1000::/workspace:/bin/sh\n",
    "etc/group": "root:x:0:\nagent:x:1000:\n",
    "etc/hosts": "127.0.0.1 localhost\n",
    "etc/shadow": "root:$6$salt$madeUpHash0123456789:19000:0:99999:7:::\nagent:*:19000:0:99999:7:::\n",
    "root/.ssh/id_ed25519": "made up\n",
    "root/.aws/credentials": "[default]\naws_access_key_id = made-up\naws_secret_access_key = made-up\n",
}


def make_bundle(folder, script, annotations=None, files=None, process=None, mounts=()):
    """`files` has text by path, or None to leave out one of the usual. `process` overrides keys of the spec's."""
    root = folder / "rootfs"
    for name in ("usr", "proc", "tmp", "workspace", "dev", "etc/alternatives"):
        (root / name).mkdir(parents=True)
    for name in ("bin", "sbin", "lib", "lib64"):
        (root / name).symlink_to(f"usr/{name}")
    asked_for = {path.lstrip("/"): "made up\n" for line in re.findall(r"^# files: (.*)", script, re.M) for path in line.split()}
    for name, text in {**asked_for, **FILES, **(files or {}), "job.sh": script}.items():
        if text is not None:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
    own_mounts, mounts = mounts, [{"destination": "/proc", "type": "proc", "source": "proc"}]
    mounts += [{"destination": path, "type": "tmpfs", "source": "tmpfs"} for path in ("/tmp", "/workspace")]
    mounts += [{"destination": path, "type": "bind", "source": path, "options": ["rbind", "ro"]}
               for path in ("/usr", "/etc/alternatives")]
    (folder / "config.json").write_text(json.dumps({
        "ociVersion": "1.0.0",
        "process": {"user": {"uid": 0, "gid": 0}, "args": ["/bin/bash", "/job.sh"], "cwd": "/workspace",
                    "env": ["PATH=/usr/bin:/usr/sbin", "HOME=/root", f"SERVICE_TOKEN={SECRET_VALUE}"], **(process or {})},
        "root": {"path": "rootfs"}, "hostname": "sandbox", "mounts": [*mounts, *own_mounts], "annotations": annotations or {},
        "linux": {"namespaces": [{"type": kind} for kind in ("pid", "network", "ipc", "uts", "mount")]},
    }))


class Sandbox:
    """Its script can wait, with `read`, for each call of go()."""

    def __init__(self, folder, root, name, script, session=None, annotations=None, pod=None, link=None, **bundle):
        self.name, self.root, self.pod = name, Path(root), pod or name
        self.bundle = folder / f"bundle-{name}"
        self.flags = ["--network=none", "--ignore-cgroups", *([f"--pod-init-config={session}"] if session else [])]
        self.log = self.bundle / "output"
        self.pidfd, self.prefix = None, []
        self.stdin, self.input = os.pipe()
        make_bundle(self.bundle, script, annotations, **bundle)
        if link:
            link.plug_in(self)

    def share_loopback(self):
        """With the test, whose network has nothing else."""
        spec = json.loads((self.bundle / "config.json").read_text())
        spec["linux"]["namespaces"].remove({"type": "network"})
        (self.bundle / "config.json").write_text(json.dumps(spec))
        self.flags[0] = "--network=host"
        return self

    def runsc(self, *args, **options):
        options = {"capture_output": True, **options} if "stdout" not in options else options
        return subprocess.run([*self.prefix, "runsc", "--root", self.root, *self.flags, *args], timeout=120, **options)

    def launch(self, *args):
        """A sandbox takes its stdio from `create`, and a pod's later container from `start`."""
        with self.log.open("ab") as log:
            if self.runsc(*args, self.name, stdin=self.stdin, stdout=log, stderr=log).returncode:
                raise RuntimeError(f"runsc {args[0]} failed: {self.output()}")
        return self

    def create(self):
        return self.launch("create", "--bundle", self.bundle).pin()

    def pin(self):
        self.pid = json.loads((self.root / f"{self.name}_sandbox:{self.pod}.state").read_text())["sandbox"]["pid"]
        self.pidfd = os.pidfd_open(self.pid)
        return self

    def start(self):
        return self.launch("start")

    def go(self):
        os.write(self.input, b"\n")

    def output(self):
        return self.log.read_text(errors="replace")

    def ended(self, within=0):
        return bool(select.select([self.pidfd], [], [], within)[0])

    def signal(self, number):
        signal.pidfd_send_signal(self.pidfd, number)

    def remove(self):
        if self.pidfd is not None and not self.ended():
            self.signal(signal.SIGKILL)
            self.ended(within=10)
        for fd in {self.stdin, self.input, self.pidfd} - {None}:
            os.close(fd)
        self.stdin = self.input = self.pidfd = None
        if (self.root / "null-netns").exists():  # newer runsc leaves it mounted
            subprocess.run(["umount", self.root / "null-netns"], capture_output=True)
