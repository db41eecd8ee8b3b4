"""A hostile sandbox meets its own limits, and costs the others nothing."""
import contextlib
import random
import socket
import struct
import threading

import pytest

import wire
from harness import eventually, rule, write
from wire import Script, packet


def garbage():
    chance = random.Random(1)
    return [struct.pack("<HHI", 8, 7, 0) + b"\xff" + chance.randbytes(60) for _ in range(3000)] + [b"", b"\x01", b"\xff" * 8]


def oversized():
    return [packet(7, {6: "x" * 1500000})]


def endless_pids():
    script = Script(started=False)
    for pid in range(2, 40000):
        script.by(pid).open("/x")
    return script.take()


def endless_containers():
    script = Script(started=False)
    for n in range(2, 1000):
        script.container = f"c{n}"
        script.by(n).open("/x")
    return script.take()


def endless_paths():
    script = Script(started=False)
    for n in range(6000):
        script.open(f"/{n}/" + "p" * 3000, result=n)
    return script.take()


def endless_arguments():
    return [packet(3, {1: {2: 1, 4: 1}, 2: "/x", 3: [""] * 90000})] * 20 + [b"\x00"]


@pytest.mark.parametrize("attack, sign", [(garbage, "rejected"), (oversized, "rejected"), (endless_pids, "evicted"),
                                          (endless_containers, "unknown-process"), (endless_paths, "evicted"),
                                          (endless_arguments, "rejected")])
def test_an_attack_costs_a_neighbour_no_event(start, attack, sign):
    daemon, neighbour, packets = start(), Script("neighbour"), Script("hostile").take() + attack()

    def assault():
        with wire.connect(daemon.socket) as client:
            client.setsockopt(socket.SOL_SOCKET, 32, 4 << 20)  # SO_SNDBUFFORCE
            wire.send(client, packets)

    thread = threading.Thread(target=assault)
    thread.start()
    for n in range(2000):
        neighbour.open(f"/data/{n}")
    daemon.feed(neighbour.open("/etc/shadow"))
    thread.join()
    daemon.await_end("hostile")
    daemon.await_end("neighbour")
    assert daemon.alert("sensitive-file-read", "neighbour")
    assert daemon.query("SELECT id, stored FROM sandboxes WHERE id = 'neighbour'") == [("neighbour", 2002)]
    assert daemon.gaps("neighbour") == set()
    eventually(lambda: sign in daemon.gaps("hostile"))
    assert daemon.alert("trace-gap" if sign == "evicted" else "protocol-violation", "hostile")
    assert daemon.status()["worker_restarts"] == 0


def test_unknown_types_fields_and_longer_headers_are_normal(start):
    daemon, script = start(), Script()
    script.add(999, {2: "new"}).add(7, {2: {1: 3}, 3: wire.SYSNO["openat"], 4: -100, 6: "/etc/shadow", 90: "new"})
    last = script.packets.pop()
    script.packets.append(struct.pack("<H", 12) + last[2:8] + bytes(4) + last[8:])
    with wire.connect(daemon.socket, handshake=b"\x08\x07") as client:
        wire.send(client, script.take())
    daemon.await_end("box")
    assert daemon.query("SELECT received, rejected, alerts FROM sandboxes") == [(3, 0, 1)]


@pytest.mark.parametrize("greeting", [None, b"\xff\xff", b"\x08\x00"])
def test_a_client_that_does_not_shake_hands_is_closed(start, greeting):
    daemon = start("--handshake-deadline", "200ms")
    with wire.connect(daemon.socket, handshake=None) as client:
        if greeting:
            client.send(greeting)
        assert client.recv(10) == b""
    assert "kind=handshake" in daemon.alert("protocol-violation")["output"]


def test_running_out_of_descriptors_is_survived(start):
    daemon, script = start(prefix=["prlimit", "--nofile=100:100"]), Script("early")
    with contextlib.ExitStack() as stack:
        early = stack.enter_context(wire.connect(daemon.socket))
        wire.send(early, script.take())
        for n in range(150):
            with contextlib.suppress(AssertionError, OSError):
                wire.send(stack.enter_context(wire.connect(daemon.socket)), Script(f"n{n}").take())
        wire.send(early, script.open("/etc/shadow").take())
        assert daemon.alert("sensitive-file-read", "early")
        assert daemon.status()["sandboxes"]["refused"] > 0
    eventually(lambda: daemon.status()["sandboxes"]["watched"] == 0)
    daemon.feed(Script("late").open("/etc/shadow"))
    assert daemon.alert("sensitive-file-read", "late")
    assert daemon.query("SELECT 1 FROM gaps WHERE sandbox IS NULL AND cause = 'unwatched'")


def test_a_lying_clock_cannot_slip_a_window(start):
    daemon, script = start(), Script()
    for port in range(1, 120):
        script.wait(3600 if port % 2 else -1800).connect("127.0.0.1", port, result=-111)
    daemon.feed(script)
    assert daemon.alert("port-scan")


def test_counted_drops_are_a_gap(start):
    daemon, script = start(), Script()
    script.dropped = 7
    script.open("/a")
    script.dropped = 12
    daemon.feed(script.open("/b"))
    daemon.await_end("box")
    assert "cause=dropped lost=7" in daemon.alert("trace-gap")["output"]
    eventually(lambda: daemon.query("SELECT dropped, cause, lost FROM gaps JOIN sandboxes USING (sandbox)") == [(12, "dropped", 12)])


@pytest.mark.parametrize("count, parent_of, names", [(300, lambda n: n // 2, ["fork-storm"]), (300, lambda n: 1, ["process-burst"]),
                                                     (1000, lambda n: 1, ["process-burst", "fork-storm"])], ids=["recursive", "flat", "huge"])
def test_a_storm_that_ends_without_exits(start, count, parent_of, names):
    daemon, storm, threads = start(), Script("storm"), Script("threads")
    for n in range(2, count + 2):
        storm.pid = parent_of(n)
        storm.fork(n)
    for n in range(2, 302):
        threads.thread(n)
    daemon.feed(threads)
    daemon.feed(storm)
    daemon.await_end("storm")
    assert daemon.alert(names[-1])["action"]["status"] == ("refused" if "fork-storm" in names else "none")
    assert daemon.query("SELECT rule FROM alerts ORDER BY time_ns") == [(name,) for name in names]
    eventually(lambda: daemon.status()["sandboxes"]["watched"] == 0)


def test_a_rule_that_matches_everything_is_counted_not_queued(start, folder, receive):
    rules = write(folder / "r.yaml", [rule("all", "evt.type = openat")])
    daemon, script = start("--rules", rules, "--webhook", receive(lambda request: None).url), Script()
    script.packets += Script(started=False).open("/x").take() * 100000
    daemon.feed(script)
    daemon.await_end("box")
    eventually(lambda: daemon.query("SELECT sum(count) FROM alerts") == [(100000,)])
    assert daemon.query("SELECT count(*) FROM alerts")[0][0] < 10000
