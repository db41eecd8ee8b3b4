"""A real Kubernetes API server and its etcd, on this machine's own addresses."""
import contextlib
import json
import os
import subprocess

from harness import PROJECT, eventually, free_port, write


class Cluster(contextlib.ExitStack):
    def __init__(self, folder, programs, port=None, address="127.0.0.1"):
        super().__init__()
        self.folder, self.programs, self.port, self.address = folder, programs, port or free_port(), address
        self.url, self.ca = f"https://127.0.0.1:{self.port}", folder / "certificates/apiserver.crt"
        self.config = write(folder / "kubeconfig", {
            "current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c", "user": "admin"}}],
            "clusters": [{"name": "c", "cluster": {"server": self.url, "certificate-authority": str(self.ca)}}],
            "users": [{"name": "admin", "user": {"token": "admin-token"}}]})
        self.config.chmod(0o600)

    def launch(self, name, *options):
        with (self.folder / f"{name}.log").open("w") as log:
            process = self.enter_context(subprocess.Popen([self.programs / name, *map(str, options)], stdout=log, stderr=log))
        self.callback(process.kill)

    def start(self):
        etcd, peer, key = f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}", self.folder / "accounts.key"
        subprocess.run(["openssl", "ecparam", "-genkey", "-noout", "-name", "prime256v1", "-out", key], check=True)
        self.launch("etcd", f"--data-dir={self.folder}/etcd", f"--listen-client-urls={etcd}", f"--advertise-client-urls={etcd}",
                    f"--listen-peer-urls={peer}", "--unsafe-no-fsync")
        self.launch("kube-apiserver", f"--etcd-servers={etcd}", f"--cert-dir={self.ca.parent}", f"--bind-address={self.address}",
                    f"--secure-port={self.port}", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
                    "--service-cluster-ip-range=10.96.0.0/24", "--authorization-mode=RBAC",
                    f"--token-auth-file={write(self.folder / 'tokens', 'admin-token,admin,1,system:masters')}",
                    f"--service-account-key-file={key}", f"--service-account-signing-key-file={key}", "--service-account-issuer=test")
        eventually(lambda: self.run("kubectl", "get", "--raw=/readyz").returncode == 0, within=900)
        return self

    def run(self, program, *args, input=None):
        return subprocess.run([self.programs / program, *map(str, args)], input=input, capture_output=True, text=True,
                              env={**os.environ, "KUBECONFIG": str(self.config), "HOME": str(self.folder)})

    def kubectl(self, *args, input=None):
        done = self.run("kubectl", *args, input=input)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def get(self, *args):
        return json.loads(self.kubectl("get", *args, "--output=json"))

    def create(self, *objects):
        """kubectl first fetches the schema, which an emulated guest may take minutes to serve."""
        self.kubectl("create", "--request-timeout=10m", "--filename=-", input=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))

    def add_namespace(self, name):
        self.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
        self.run("kubectl", "create", "serviceaccount", "default", "--namespace", name)  # unless a controller has

    def install_chart(self, values):
        done = self.run("helm", "upgrade", "--install", "sandwatch", PROJECT / "deploy/chart", "--namespace=kube-system",
                        "--values", write(self.folder / "values.yaml", values))
        assert (done.returncode, done.stderr) == (0, ""), done.stderr
