"""What the witness costs, and how soon the cut comes. All of it runs in namespaces with no way out."""
import contextlib
import signal
import socket
import statistics
import struct
import subprocess
import sys
import time
from pathlib import Path

import wire
from harness import eventually, rule, write
from measuring import cpu_seconds, pss_megabytes, running, sandbox_name, show, spread
from network import ALLOWED, OTHER, Network
from test_network import do, python, serve, tell

SO_TIMESTAMPNS = 35
# Sends as fast as it can, and offends in the midst of that.
SENDER = python(f'[open("/etc/hosts") if n == 300 else udp.sendto(b"x", ("{ALLOWED}", 9)) for n in range(3000)]')
UPLOADER = python(f'tcp, block = socket.create_connection(("{ALLOWED}", 9)), bytes(1 << 20); [tcp.sendall(block) for n in range(99999)]')
# Joins the daemon as a sandbox that says little, from a namespace of its own with a link in it.
IDLER = """
import ctypes, json, os, socket, subprocess, sys
for n in range(int(sys.argv[3])):
    if not os.fork():
        assert ctypes.CDLL(None).unshare(0x40000000) == 0
        subprocess.run(["ip", "link", "add", "eth0", "up", "type", "veth", "peer", "name", "eth1"], check=True)
        with open(f"{sys.argv[2]}/idle{n}x_sandbox:idle{n}x.state", "w") as state:
            json.dump({"id": f"idle{n}x", "status": "running", "sandbox": {"pid": os.getpid()}, "spec": {}}, state)
        client = wire.connect(sys.argv[1])
        wire.send(client, wire.Script(f"idle{n}x").open("/etc/hosts").take())
        os.set_inheritable(client.fileno(), True)
        os.execlp("cat", "cat")
    time.sleep(0.02)
sys.stdin.read()
"""


def last_arrival(listener):
    """By the kernel's clock, once half a second has passed with no more."""
    last = 0
    listener.settimeout(0.5)
    with contextlib.suppress(TimeoutError):
        while True:
            seconds, nanoseconds = struct.unpack("qq", listener.recvmsg(16, 64)[1][0][2])
            last = seconds * 10**9 + nanoseconds
    return last


def time_the_cut(folder, network):
    rules = write(folder / "cut.yaml", [rule("mark", "evt.type = openat and fd.name = /etc/hosts", "%evt.rawtime", action="kill")])
    listener, delays = network.listen(ALLOWED, 9), []
    listener.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
    with running(folder, "--rules", rules) as daemon:
        for _ in range(31):
            box = serve(daemon, network.link(), sandbox_name())
            tell(box, SENDER)
            listener.settimeout(60)
            listener.recv(16)
            delays.append((last_arrival(listener) - daemon.alert("mark", box.name)["output_fields"]["evt.time"]) / 1e6)
    show("offending syscall to the last byte that leaves", f"{spread(delays)} ms", "5 ms", statistics.median(delays) < 5)


def time_bulk_tcp(folder, network):
    with running(folder) as watching, running(folder, "--no-witness") as blind, socket.create_server((ALLOWED, 9)) as server:
        server.settimeout(60)

        def rate(daemon):
            """With the host's stack: the rate of gVisor's own varies severalfold between sandboxes, which would hide the witness."""
            box = serve(daemon, network.link("host"), sandbox_name())
            tell(box, UPLOADER)
            with server.accept()[0] as connection:
                began, room, received = time.monotonic(), bytearray(1 << 20), 0
                while time.monotonic() < began + 2:
                    received += connection.recv_into(room)
                box.signal(signal.SIGKILL)
            return received * 8 / 2

        pairs = [{daemon: rate(daemon) for daemon in [watching, blind][::(-1) ** n]} for n in range(24)]
    slowdowns = [1 - pair[watching] / pair[blind] for pair in pairs]
    show("slowdown of bulk TCP by the witness", f"{spread(slowdowns, '+.1%')} of {statistics.median(pair[blind] for pair in pairs) / 1e9:.1f} Gbit/s",
         "3%", statistics.median(slowdowns) < 0.03)


def weigh_a_flood(folder, network):
    with running(folder) as daemon:
        box = serve(daemon, network.link("host"), sandbox_name())
        before = pss_megabytes(daemon.pids)
        question = 'bytes(5) + b"\\1" + bytes(6) + b"\\77%063d" % n * 3 + bytes(2) + b"\\1\\0\\1"'
        do(box, python(f'[udp.sendto({question}, ("{OTHER}", 53)) for n in range(200000)]'))
        show("memory taken by 200,000 long DNS questions", f"{pss_megabytes(daemon.pids) - before:.1f} MB")


def measure_network(folder):
    for measure in (time_the_cut, time_bulk_tcp, weigh_a_flood):
        with Network() as network:
            measure(folder, network)


def measure_idle(folder):
    """Small processes play the sandboxes, since a thousand real ones would not fit."""
    for count in (100, 1000):
        with running(folder) as daemon:
            daemon.root.mkdir()
            with subprocess.Popen([sys.executable, "-c", f"import time, wire{IDLER}", daemon.socket, daemon.root, str(count)],
                                  stdin=subprocess.PIPE, cwd=Path(wire.__file__).parent):
                eventually(lambda: time.sleep(1) or daemon.query("SELECT count(*) FROM sandboxes WHERE network = 'witnessed'") == [(count,)], within=300)
                time.sleep(10)
                before = cpu_seconds(daemon.pids)
                time.sleep(30)
                share = (cpu_seconds(daemon.pids) - before) / 30
                show(f"{count:,} idle sandboxes with witnesses", f"{share:.2%} of a core; {pss_megabytes(daemon.pids):.0f} MB", "1%", share < 0.01)
