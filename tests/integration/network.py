"""A network with no way out, within the test's own namespace: a bridge, dnsmasq, servers, and a link for each sandbox."""
import contextlib
import http.server
import io
import json
import socket
import subprocess
import tarfile
import threading
import zipfile

from harness import eventually

RESOLVER, ALLOWED, OTHER, LIAR = "10.77.0.1", "10.77.0.2", "10.77.0.3", "10.77.0.4"
ALLOWED6, OTHER6, RESOLVER6 = "fd77::2", "fd77::3", "fd77::1"
# Debian's runsc takes a namespace for the machine's first if it has these settings, and a recent kernel shows them in all.
WITHOUT_ROOT_ONLY_SETTINGS = ["unshare", "--mount", "sh", "-c", 'case " $* " in *" start "*) mount -t tmpfs none /proc/sys/net; esac; exec "$@"', "sh"]
RECORDS = [f"--host-record=edge.cdn.test,{ALLOWED}", "--cname=mirror.cdn.test,edge.cdn.test", "--cname=packages.test,mirror.cdn.test",
           f"--host-record=six.packages.test,{ALLOWED6}", f"--host-record=other.test,{OTHER},{OTHER6}", "--local=/test/",
           *[f"--host-record=big.packages.test,10.77.1.{n}" for n in range(100)], f"--host-record=big.packages.test,{ALLOWED}"]


def ip(*lines, prefix=()):
    subprocess.run([*prefix, "ip", "-batch", "-"], input="\n".join(lines), text=True, check=True)


def packages():
    """One for pip and one for npm, as their registries serve them."""
    wheel, tarball = io.BytesIO(), io.BytesIO()
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("tiny-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n")
        archive.writestr("tiny-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr("tiny-1.0.dist-info/RECORD", "")
    release = {"name": "tiny", "version": "1.0.0", "dist": {"tarball": "http://packages.test/tiny.tgz"}}
    with tarfile.open(fileobj=tarball, mode="w:gz") as archive:
        member, text = tarfile.TarInfo("package/package.json"), json.dumps(release).encode()
        member.size = len(text)
        archive.addfile(member, io.BytesIO(text))
    return {"/simple/tiny/": b'<a href="/tiny-1.0-py3-none-any.whl">tiny</a>', "/tiny-1.0-py3-none-any.whl": wheel.getvalue(),
            "/tiny": json.dumps({"name": "tiny", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": release}}).encode(),
            "/tiny.tgz": tarball.getvalue(), "/": b"hello\n"}


class Web(http.server.ThreadingHTTPServer):
    address_family, daemon_threads, files = socket.AF_INET6, True, packages()

    def server_bind(self):
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.socket.bind(self.server_address)

    def handle_error(self, request, address):
        pass

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.server.files.get(self.path, b"")
            self.send_response(200 if body else 404)
            self.send_header("Content-Type", "text/html")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def do_PUT(self):
            while self.rfile.read1(1 << 20):
                pass

        def log_message(self, *args):
            pass


class Link:
    """A namespace that is joined to the bridge. It lasts as long as the process that holds it."""

    def __init__(self, number, stack, resolver):
        self.address, self.stack, self.resolver = f"10.77.0.{number}", stack, resolver
        self.holder = subprocess.Popen(["unshare", "--net", "sh", "-c", "echo; read x"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.holder.stdout.readline()
        self.path, self.name = f"/proc/{self.holder.pid}/ns/net", f"sw{number}"
        self.enter = ["nsenter", f"--net={self.path}"]
        self.run("sysctl", "net.ipv4.ip_unprivileged_port_start=0")  # as Docker has it
        ip(f"link add {self.name} type veth peer name eth0 netns {self.holder.pid}", f"link set {self.name} master sw up")
        ip("link set lo up", f"address add {self.address}/16 dev eth0", f"address add fd77::{number}/64 dev eth0 nodad", "link set eth0 up",
           f"route add default via {RESOLVER}", prefix=self.enter)

    def plug_in(self, sandbox):
        spec = json.loads((sandbox.bundle / "config.json").read_text())
        next(space for space in spec["linux"]["namespaces"] if space["type"] == "network")["path"] = self.path
        (sandbox.bundle / "config.json").write_text(json.dumps(spec))
        with (sandbox.bundle / "rootfs/etc/resolv.conf").open("a") as settings:
            settings.write(f"nameserver {self.resolver}\n")
        sandbox.flags[0] = f"--network={self.stack}"
        if self.stack == "sandbox":
            sandbox.prefix = WITHOUT_ROOT_ONLY_SETTINGS

    def run(self, *command):
        return subprocess.run([*self.enter, *command], capture_output=True, text=True, check=True).stdout

    def is_cut(self):
        return "bpf" in self.run("tc", "filter", "show", "dev", "eth0", "egress")

    def close(self):
        ip(f"link delete {self.name}")
        self.holder.communicate()


class Network(contextlib.ExitStack):
    def __init__(self):
        super().__init__()
        self.links = 0
        ip("link add sw address 02:77:00:00:00:01 type bridge", *[f"address add {address}/16 dev sw" for address in (RESOLVER, ALLOWED, OTHER, LIAR)],
           *[f"address add {address}/64 dev sw nodad" for address in (RESOLVER6, ALLOWED6, OTHER6)], "link set sw up")
        self.callback(ip, "link delete sw")
        self.resolve(RESOLVER, f"--listen-address={RESOLVER6}", *RECORDS)
        self.resolve(LIAR, f"--address=/test/{OTHER}")
        web = self.enter_context(Web(("::", 80), Web.Handler))
        threading.Thread(target=web.serve_forever, args=(0.02,), daemon=True).start()
        self.callback(web.shutdown)

    def resolve(self, address, *options, prefix=()):
        server = subprocess.Popen([*prefix, "dnsmasq", "--keep-in-foreground", "--conf-file=/dev/null", "--no-resolv", "--no-hosts", "--pid-file=",
                                   "--bind-interfaces", f"--listen-address={address}", *options], stderr=subprocess.DEVNULL)
        self.callback(server.wait)
        self.callback(server.terminate)
        eventually(lambda: f"{address}:" in subprocess.run([*prefix, "ss", "-Hltn"], capture_output=True, text=True).stdout.replace("]", ""))

    def link(self, stack="sandbox", resolver=RESOLVER):
        self.links += 1
        return self.enter_context(contextlib.closing(Link(100 + self.links, stack, resolver)))

    def listen(self, address, port):
        """For datagrams."""
        listener = self.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
        listener.bind((address, port))
        listener.setblocking(False)
        return listener


def waiting(listener):
    datagrams = []
    with contextlib.suppress(BlockingIOError):
        while True:
            datagrams.append(listener.recv(65536))
    return datagrams
