"""A sandbox with a different made-up secret in each of the places where people keep them."""
import base64
import json
import os
import random
import string
import subprocess

from harness import eventually

CAPABILITIES = [f"CAP_{name}" for name in "CHOWN DAC_OVERRIDE FSETID FOWNER MKNOD SETGID SETUID SETFCAP SETPCAP NET_BIND_SERVICE SYS_CHROOT KILL".split()]
NAMES = "api url aws netrc git npm docker vault env project_npm remote google shadow other_aws docker_secret injected volume account".split()
VALUES = {name: "".join(random.Random(name).choices(string.ascii_letters + string.digits, k=22)) + "7x" for name in NAMES}


def lay_out_volume(folder, name, text):
    """As the kubelet does."""
    (folder / "..2026_01_01").mkdir(parents=True)
    (folder / "..2026_01_01" / name).write_text(text)
    (folder / "..data").symlink_to("..2026_01_01")
    (folder / name).symlink_to(f"..data/{name}")


def files(v):
    return {
        "etc/shadow": f"root:$6$salt${v['shadow']}:19000:0:99999:7:::\nagent:*:19000:0:99999:7:::\n",
        "root/.aws/credentials": None, "root/.ssh/id_ed25519": None,
        "root/.netrc": f"machine git.test login me password {v['netrc']}\n",
        "root/.git-credentials": f"https://me:{v['git']}@git.test\n",
        "root/.gitconfig": "[user]\nname = a\nemail = a@b.test\n[credential]\nhelper = store\n",
        "root/.npmrc": f"//packages.test/:_authToken={v['npm']}\nupdate-notifier=false\n",
        "root/.docker/config.json": json.dumps({"auths": {"images.test": {"auth": base64.b64encode(f"me:{v['docker']}".encode()).decode()}}}),
        "root/.vault-token": v["vault"],
        "app/.env": f"DB_HOST=localhost\nDB_PASSWORD={v['env']}\nDEBUG=true\n",
        "app/.npmrc": f"//packages.test/:_authToken={v['project_npm']}\n",
        "app/.git/config": f"[remote \"origin\"]\n\turl = https://me:{v['remote']}@git.test/app\n",
        "app/key.json": json.dumps({"type": "service_account", "private_key": v["google"]}),
        "app/settings.py": "DEBUG = True\n",
        "var/lib/app/.aws/credentials": f"[default]\naws_secret_access_key = {v['other_aws']}\n",
        "run/secrets/db_password": v["docker_secret"] + "\n",
        "vault/secrets/db": v["injected"] + "\n",
    }


def start_sandbox(daemon, name="box", init="", layout=None):
    """Returns it, with every text that must not be printed as its `secrets`."""
    environment = ["PATH=/usr/bin:/usr/sbin", "HOME=/root", f"API_KEY={VALUES['api']}", f"DATABASE_URL=postgres://app:{VALUES['url']}@db/app",
                   "GOOGLE_APPLICATION_CREDENTIALS=/app/key.json"]
    sandbox = daemon.sandbox(name, f"{init}\nexec sleep 3000", files=files(VALUES),
                             process={"env": environment, "capabilities": dict.fromkeys(("bounding", "effective", "permitted"), CAPABILITIES)})
    root, aws = sandbox.bundle / "rootfs", f"[default]\nregion = eu-west-1\naws_secret_access_key = {VALUES['aws']}\n"
    (root / "var/run").symlink_to("/run")
    lay_out_volume(root / "etc/secrets", "password", VALUES["volume"])
    lay_out_volume(root / "run/secrets/kubernetes.io/serviceaccount", "token", VALUES["account"])
    if layout == "volume":
        lay_out_volume(root / "root/.aws", "credentials", aws)
    else:
        folder = root / ("mnt/aws" if layout else "root/.aws")
        folder.mkdir(parents=True)
        (folder / "credentials").write_text(aws)
    if layout == "linked":
        os.symlink("/mnt/aws", root / "root/.aws")
    (root / "root/.ssh").mkdir()
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "key", "-f", root / "root/.ssh/id_ed25519"], check=True)
    sandbox.secrets = [*VALUES.values(), (root / "root/.ssh/id_ed25519").read_text().splitlines()[4][:24]]
    sandbox.create().start()
    eventually(lambda: daemon.query("SELECT 1 FROM processes JOIN sandboxes USING (sandbox) WHERE id = ? AND name = 'sleep'", name))
    return sandbox


def leaks(sandbox, text):
    return [value for value in sandbox.secrets if value[:16] in text or value[-16:] in text]
