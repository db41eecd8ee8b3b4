"""A busy host's store: 2,000 sandboxes with an alert each, and one that is still running, with 1,000 calls."""
import contextlib
import json
import subprocess
import urllib.parse

from calls import PlayedSandbox
from harness import BINARY, Daemon, eventually, fetch, free_port, sandwatch, write
from wire import Script

SANDBOXES, CALLS, FILES_PER_CALL = 2000, 1000, 11
LOOK_ALIKES = [b"/tmp/cop", "/tmp/\u0441\u043e\u0440".encode(), "/tmp/c\u202eop".encode(), b"/tmp/c\xffop", b"/tmp/c\xfeop"]
LONG_PATH = "/tmp/" + "long" * 500 + "/the-end"


class Console:
    def __init__(self, url, token):
        self.url, self.token = url, token

    def get(self, route, **parameters):
        return fetch(f"{self.url}api/{route}?{urllib.parse.urlencode(parameters, doseq=True)}", self.token)

    def api(self, route, **parameters):
        status, body = self.get(route, **parameters)
        assert status == 200, body
        return json.loads(body)


@contextlib.contextmanager
def console_of(db):
    with subprocess.Popen([BINARY, "console", "--db", db, "--listen", "0"], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Console(*process.stdout.readline().strip().split("?token="))
        finally:
            process.terminate()
    assert process.returncode == 0


def offender(number):
    script = Script(f"job{number}").exec("/usr/bin/curl" if number % 4 else "/usr/bin/cat", "=1+1")
    return script.connect("203.0.113.9", 443) if number % 4 else script.open("/etc/shadow")


def odd_paths():
    script = Script("odd")
    for path in [*LOOK_ALIKES, LONG_PATH]:
        script.open(path)
    return script


@contextlib.contextmanager
def busy_host(folder):
    port, db = free_port(), folder / "busy.db"
    sandwatch("replay", "--db", db, *[script.save(folder / script.container) for script in [*map(offender, range(SANDBOXES)), odd_paths()]])
    policy = write(folder / "policy.yaml", [{"policy": "notebooks", "match": {"annotations": {"tier": "notebook"}}}])
    with contextlib.closing(Daemon(folder / "daemon", "--audit", "--listen", port, "--rules", policy, db=db)) as daemon:
        daemon.start()
        with contextlib.closing(PlayedSandbox(daemon, "notebook", {"tier": "notebook"})) as sandbox:
            for number in range(CALLS):
                paths = ["/etc/shadow"] if number == CALLS // 2 else [f"/workspace/{number}-{n}" for n in range(FILES_PER_CALL)]
                sandbox.call(f"call{number}", *paths, labels={"user": str(number % 10)})
            eventually(lambda: daemon.query("SELECT count(*) FROM events WHERE type = 'procexit'") == [(CALLS,)])
            console = Console(f"http://127.0.0.1:{port}/", daemon.socket.with_suffix(".sock.token").read_text())
            console.daemon, console.notebook = daemon, sandbox
            yield console
