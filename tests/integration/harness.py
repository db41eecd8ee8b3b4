"""The product as its users meet it: the binary, a running daemon, and receivers on loopback."""
import contextlib
import http.server
import json
import os
import re
import shutil
import signal
import socket
import sqlite3
import subprocess
import tempfile
import threading
import time
import urllib.error
import urllib.request
from pathlib import Path

import pytest

import wire
from sandboxes import Sandbox

PROJECT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("SANDWATCH", PROJECT / "build/sandwatch")).resolve()
SCENARIOS = PROJECT / "tests/scenarios"
TRACES = PROJECT / "tests/traces"
LOOPBACK_POLICY = SCENARIOS / "loopback-policy.yaml"
NO_HOST_CONFIG = "--config=/dev/null"  # a later --config overrides it
SANITIZER_REPORT = re.compile(r"Sanitizer|runtime error:")


@contextlib.contextmanager
def scratch_folder():
    """Short enough for a socket's path, and open to the sandbox's and the worker's users."""
    folder = Path(tempfile.mkdtemp(prefix="sw-"))
    folder.chmod(0o755)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def sandwatch(*args, status=0, **options):
    done = subprocess.run([BINARY, NO_HOST_CONFIG, *map(str, args)], capture_output=True, encoding="utf-8", timeout=120, **options)
    assert not SANITIZER_REPORT.search(done.stderr), done.stderr
    assert done.returncode == status, done.stderr + done.stdout
    return done


def install(folder, source=BINARY.parent):
    """Puts a build's programs in a folder as a package manager would, and returns the main one."""
    for program in source.glob("sandwatch*"):
        if program.is_file() and not program.suffix:
            os.replace(shutil.copy(program, folder / "new-program"), folder / program.name)
    return folder / "sandwatch"


def json_lines(text):
    return [json.loads(line) for line in text.split("\n") if line]


def rows(*args):
    return json_lines(sandwatch(*args, "--format", "json").stdout)


def replay(*args):
    return json_lines(sandwatch("replay", *args).stdout)


def query(db, sql, *parameters):
    with contextlib.closing(sqlite3.connect(f"file:{db}?mode=ro", uri=True, timeout=30)) as connection:
        return connection.execute(sql, parameters).fetchall()


@contextlib.contextmanager
def store_locked(daemon):
    with contextlib.closing(sqlite3.connect(daemon.db, timeout=30)) as other:
        other.execute("BEGIN IMMEDIATE")
        yield


@contextlib.contextmanager
def disk_full(daemon):
    """For a store on the `small_disk`."""
    filler = daemon.db.parent / "filler"
    with contextlib.suppress(OSError):
        filler.write_bytes(bytes(65 << 20))
    yield
    filler.unlink()


@contextlib.contextmanager
def stalled(pid):
    process = os.pidfd_open(pid)
    signal.pidfd_send_signal(process, signal.SIGSTOP)
    try:
        yield
    finally:
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(process, signal.SIGCONT)
        os.close(process)


def eventually(probe, within=15):
    """The deadline only ends a test that has already failed; no test measures time."""
    deadline = time.monotonic() + within
    while not (result := probe()):
        assert time.monotonic() < deadline, f"never came true: {probe.__code__}"
        time.sleep(0.03)
    return result


def conda_package(path):
    """scripts/test installs these only where micromamba is present, as it is in CI."""
    if not path.exists():
        assert not os.environ.get("CI"), f"{path} is missing"
        pytest.skip(f"{path} needs micromamba")
    return path


def certificate(folder, name, address="127.0.0.1"):
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj", f"/CN={name}",
                    "-addext", f"subjectAltName=IP:{address}", "-keyout", folder / f"{name}.key", "-out", folder / f"{name}.crt"],
                   check=True, capture_output=True)
    return folder / f"{name}.crt", folder / f"{name}.key"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def fetch(url, token=None, method="GET"):
    request = urllib.request.Request(url, headers={"Authorization": f"Bearer {token}"} if token else {}, method=method)
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60) as reply:
            return reply.status, reply.read().decode()
    except urllib.error.HTTPError as reply:
        return reply.code, reply.read().decode()


def rule(name, condition, output="matched", **more):
    body = {"condition": condition} if condition else {}
    return {"rule": name, "desc": name, **body, "output": output, "priority": "warning", **more}


def write(path, content):
    """JSON is YAML too."""
    path.write_text(content if isinstance(content, str) else json.dumps(content, indent=1))
    return path


def expectation(name):
    return re.search(r"# expect: (.*)", (SCENARIOS / f"{name}.sh").read_text()).group(1).split()


def is_grave(alert):
    return alert["priority"] in ("Emergency", "Alert", "Critical", "Error", "Warning")


def is_caught(alerts):
    return any(is_grave(alert) and alert["rule"] not in ("trace-gap", "anomaly", "unexpected-connect") for alert in alerts)


class Daemon:
    def __init__(self, folder, *options, binary=BINARY, db=None, stdout=None, prefix=(), socket=None):
        folder.mkdir(exist_ok=True)
        self.folder, self.socket, self.root = folder, socket or folder / "events.sock", folder / "root"
        self.db = db or folder / "state/sandwatch.db"
        self.session = Path(f"{self.socket}.pod-init.json")
        self.command = [*prefix, binary, "run", NO_HOST_CONFIG, "--socket", self.socket, "--db", self.db, "--runsc-root", self.root,
                        *map(str, options)]
        self.stdout, self.process, self.sandboxes = stdout, None, []

    def start(self):
        with (self.folder / "stdout").open("ab") as out, (self.folder / "stderr").open("ab") as err:
            ready = self.log().count("is listening")
            self.process = subprocess.Popen(self.command, stdout=self.stdout or out, stderr=err)
        eventually(lambda: self.log().count("is listening") > ready or self.process.poll() is not None)
        assert self.process.poll() is None, self.log()
        return self

    def stop(self, status=0):
        self.process.terminate()
        assert self.process.wait(60) == status, self.log()

    def crash(self):
        worker = os.pidfd_open(self.status()["worker_pid"])
        self.process.send_signal(signal.SIGSTOP)
        signal.pidfd_send_signal(worker, signal.SIGKILL)
        self.process.kill()
        self.process.wait()

    def close(self):
        try:
            if self.process and self.process.poll() is None:
                self.stop()
        finally:
            if self.process:
                self.process.kill()
            for sandbox in self.sandboxes:
                sandbox.remove()
        assert not SANITIZER_REPORT.search(self.log()), self.log()

    def log(self):
        path = self.folder / "stderr"
        return path.read_text() if path.exists() else ""

    def alerts(self, name=None):
        text = (self.folder / "stdout").read_text()
        return [alert for alert in json_lines(text[:text.rfind("\n") + 1]) if name in (None, alert["rule"])]

    def alert(self, name, sandbox=None):
        return eventually(lambda: [a for a in self.alerts(name) if sandbox in (None, a["sandbox"]["id"])])[0]

    def query(self, sql, *parameters):
        return query(self.db, sql, *parameters)

    def gaps(self, name):
        return {row[0] for row in self.query("SELECT cause FROM gaps JOIN sandboxes USING (sandbox) WHERE id = ?", name)}

    def await_end(self, name):
        eventually(lambda: self.query("SELECT 1 FROM sandboxes WHERE id = ? AND ended_ns", name))

    def control(self, *args, status=0):
        return sandwatch(*args, "--socket", self.socket, status=status)

    def status(self):
        return json.loads(self.control("status", "--format", "json").stdout)

    def reload(self):
        def attempts():
            status = self.status()
            return status["reloads"] + status["reload_failures"]
        before = attempts()
        self.process.send_signal(signal.SIGHUP)
        eventually(lambda: attempts() > before)

    def upgrade(self):
        ready = self.log().count("is listening")
        self.process.send_signal(signal.SIGUSR2)
        eventually(lambda: self.log().count("is listening") > ready, within=60)

    def replace_worker(self, number=signal.SIGKILL):
        old = self.status()["worker_pid"]
        os.kill(old, number)
        eventually(lambda: self.status()["worker_pid"] not in (0, old))

    def feed(self, script):
        with wire.connect(self.socket) as client:
            wire.send(client, script.take())

    def sandbox(self, name, script, traced=True, **options):
        self.sandboxes.append(Sandbox(self.folder, self.root, name, script, traced and self.session, **options))
        return self.sandboxes[-1]

    def run(self, name, script, **options):
        return self.sandbox(name, script, **options).create().start()


class Receiver(http.server.ThreadingHTTPServer):
    """`answer` is given each request, and returns a status, or that with a body and headers. None hangs."""

    daemon_threads = True

    def __init__(self, answer=lambda request: 200, tls=None):
        super().__init__(("127.0.0.1", 0), Receiver.Handler)
        self.answer, self.requests, self.closing = answer, [], threading.Event()
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def accepted(self):
        return [json.loads(request.body) for request in list(self.requests) if request.status == 200]

    def handle_error(self, request, address):
        pass

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            self.body, self.status = self.rfile.read(int(self.headers["Content-Length"] or 0)), None
            self.server.requests.append(self)
            answer = self.server.answer(self)
            if answer is None:
                self.server.closing.wait()
                return
            status, body, headers = answer if isinstance(answer, tuple) else (answer, {}, {})
            data = json.dumps(body).encode()
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(data)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)
            self.status = status

        do_GET = do_PUT = do_POST

        def log_message(self, *args):
            pass
