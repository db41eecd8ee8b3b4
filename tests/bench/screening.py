"""What screening and declared calls cost."""
import contextlib
import random
import statistics
import string
import subprocess
import sys
import threading
import time

from calls import exec_command, idle_sandbox
from harness import BINARY, NO_HOST_CONFIG, PROJECT, eventually, write
from measuring import pss_megabytes, running, sandbox_name, show
from networks import IDLER

sys.path.insert(0, str(PROJECT / "clients/python"))
import sandwatch  # noqa: E402

ECHO = """import json, sys
for line in sys.stdin:
    print(json.dumps({"jsonrpc": "2.0", "id": json.loads(line)["id"], "result": {}}), flush=True)
"""
chance = random.Random(1)


def new_value():
    return "".join(chance.choices(string.ascii_letters + string.digits, k=40))


def median_ms(work, times):
    def once():
        began = time.perf_counter()
        work()
        return time.perf_counter() - began
    return statistics.median(once() for _ in range(times)) * 1000


@contextlib.contextmanager
def serving(folder, *options, **more):
    address, token = folder / f"{sandbox_name()}.sock", write(folder / "token", new_value())
    with running(folder, "--calls-listen", address, "--calls-token-file", token, *options, **more) as daemon:
        with contextlib.closing(sandwatch.Client(str(address), token_file=str(token))) as client:
            yield daemon, client


def screening_ms(client, box, output, times):
    with client.call(box) as call:
        assert call.screen(output) == output
    return median_ms(lambda: call.screen(output), times)


def measure_screening(folder):
    """A sandbox with no values has its output passed through unread, which gives the cost of carrying it."""
    text = b"".join(path.read_bytes() for path in sorted(PROJECT.glob("sink/**/*.c")))
    large = (text * 30)[:16 << 20]
    with serving(folder) as (daemon, client):
        bare, few, many = (idle_sandbox(daemon, sandbox_name(), process={"env": ["PATH=/usr/bin"]},
                                        files=dict.fromkeys(["etc/shadow", "root/.ssh/id_ed25519", "root/.aws/credentials"])).name for _ in range(3))
        for box, count in ((few, 20), (many, 1000)):
            for n in range(count):
                client.add_secret(box, f"S{n}", new_value())
        speed = len(large) / (screening_ms(client, many, large, 21) - screening_ms(client, bare, large, 21)) / 1e6
        show("screening 16 MiB for 1,000 values", f"{speed:.2f} GB/s", "1 GB/s", speed >= 1)
        added = screening_ms(client, few, text[:1000], 500) - screening_ms(client, bare, text[:1000], 500)
        show("screening 1 kB for 20 values", f"{added:+.2f} ms", "1 ms", added < 1)

        def kill_ms():
            box = daemon.run(sandbox_name(), "read; read </etc/shadow; read")
            time.sleep(0.3)
            return median_ms(lambda: (box.go(), box.ended(within=10)), 1)
        quiet = statistics.median(kill_ms() for _ in range(9))
        screener = threading.Thread(target=screening_ms, args=(client, many, large, 300))
        screener.start()
        busy = statistics.median(kill_ms() for _ in range(9))
        assert screener.is_alive()
        screener.join()
        show("another sandbox's kill, meanwhile", f"{busy:.0f} ms, against {quiet:.0f}")


def measure_values(folder):
    """Small processes play the sandboxes, as in `idle`."""
    with serving(folder) as (daemon, client):
        daemon.root.mkdir()
        with subprocess.Popen([sys.executable, "-c", f"import time, wire{IDLER}", daemon.socket, daemon.root, "1000"],
                              stdin=subprocess.PIPE, cwd=PROJECT / "tests/integration"):
            eventually(lambda: daemon.query("SELECT count(*) FROM sandboxes WHERE verified") == [(1000,)], within=300)
            before = pss_megabytes(daemon.pids)
            for n in range(20000):
                client.add_secret(f"idle{n % 1000}x", f"SECRET_{n}", new_value())
            added = pss_megabytes(daemon.pids) - before
            show("20 values in each of 1,000 sandboxes", f"{added:+.1f} MB", "20 MB", added <= 20)


def measure_declared(folder):
    with serving(folder) as (daemon, client):
        box = idle_sandbox(daemon, sandbox_name()).name

        def turn():
            with client.call(box, input="print(1)") as call:
                pass
            call.screen("1\n")
        spent = median_ms(turn, 10000)
        show("begin, end and screen, by the Python client", f"{spent:.2f} ms", "2 ms", spent < 2)
        early = pss_megabytes(daemon.pids)
        later = median_ms(turn, 90000)
        late = pss_megabytes(daemon.pids)
        show("from 10,000 declared calls to 100,000", f"{later / spent - 1:+.0%}; {early:.1f} MB to {late:.1f}", "no growth", late < early + 3)

        def request_ms(*proxy):
            command = [*proxy, *exec_command(daemon, ["python3", "-c", ECHO], sandbox=box)]
            with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as server:
                def request():
                    server.stdin.write(b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')
                    assert b"result" in server.stdout.read(4096)
                return median_ms(request, 1000)
        added = request_ms(BINARY, "mcp", NO_HOST_CONFIG, "--socket", daemon.socket, "--sandbox", box, "--") - request_ms()
        show("what the MCP proxy adds to a request", f"{added:.2f} ms", "3 ms", added < 3)
