"""Synthetic trace points, encoded with no help from the product's schema, and a client that sends them."""
import gzip
import platform
import socket
import struct
import time

ARM64 = platform.machine() == "aarch64"
SYSNO = dict(zip(
    "read write close openat socket connect execve chdir dup3 mount".split(),
    (63, 64, 57, 56, 198, 203, 221, 49, 24, 40) if ARM64 else (0, 1, 3, 257, 41, 42, 59, 80, 292, 165)))
AT_FDCWD = -100
CLONE_THREAD = 0x10000


def varint(number):
    number &= (1 << 64) - 1
    out = bytearray()
    while number > 127:
        out.append(number & 127 | 128)
        number >>= 7
    return bytes(out + bytes([number]))


def encode(fields):
    out = []
    for number, values in fields.items():
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, int):
                out.append(varint(number << 3) + varint(value))
            elif value is not None:
                data = encode(value) if isinstance(value, dict) else value.encode() if isinstance(value, str) else value
                out.append(varint(number << 3 | 2) + varint(len(data)) + data)
    return b"".join(out)


def packet(kind, fields, dropped=0):
    return struct.pack("<HHI", 8, kind, dropped) + encode(fields)


def outcome(result):
    return {1: result} if result >= 0 else {2: -result}


def sockaddr(host, port):
    if ":" in host:
        return struct.pack("=H", socket.AF_INET6) + struct.pack("!HI", port, 0) + socket.inet_pton(socket.AF_INET6, host)
    return struct.pack("=H", socket.AF_INET) + struct.pack("!H", port) + socket.inet_aton(host) + bytes(8)


class Script:
    """The packets of one made-up sandbox. Each method adds some, and returns the script."""

    def __init__(self, container="box", args=("/bin/sh",), started=True):
        self.container, self.pid, self.dropped, self.clock = container, 1, 0, time.time_ns()
        self.packets = []
        if started:
            self.add(1, {2: container, 3: "/workspace", 4: list(args)})

    def add(self, kind, fields):
        self.clock += 1000
        context = {1: self.clock, 2: self.pid, 4: self.pid, 6: self.container, 7: {}}
        self.packets.append(packet(kind, {1: context, **fields}, self.dropped))
        return self

    def by(self, pid):
        self.pid = pid
        return self

    def wait(self, seconds):
        self.clock += int(seconds * 1e9)
        return self

    def fork(self, pid):
        return self.add(2, {3: pid, 4: pid})

    def thread(self, tid):
        return self.add(2, {3: tid, 4: self.pid, 6: CLONE_THREAD})

    def exec(self, path, *args, env=(), sha256=None):
        return self.add(3, {2: path, 3: [path, *args], 4: list(env), 8: sha256})

    def exit(self, status=0):
        return self.add(4, {2: status << 8})

    def open(self, path, result=3, flags=0, dirfd=AT_FDCWD, folder=None):
        return self.add(7, {2: outcome(result), 3: SYSNO["openat"], 4: dirfd, 5: folder, 6: path, 7: flags})

    def read(self, path, fd=3, size=10):
        return self.add(9, {2: outcome(size), 3: SYSNO["read"], 4: fd, 5: path})

    def close(self, path, fd=3):
        return self.add(8, {3: SYSNO["close"], 4: fd, 5: path})

    def connect(self, host, port, result=0, fd=5):
        """A result of None is a connect that hangs."""
        self.add(12, {2: outcome(fd), 3: SYSNO["socket"], 4: socket.AF_INET6 if ":" in host else socket.AF_INET, 5: 1})
        fields = {3: SYSNO["connect"], 4: fd, 6: sockaddr(host, port)}
        self.add(10, fields)
        return self if result is None else self.add(10, {2: outcome(result), **fields})

    def twin(self, name):
        return self.add(6, {4: SYSNO[name]})

    def take(self):
        packets, self.packets = self.packets, []
        return packets

    def save(self, path):
        records = [b'{"version":1}', *self.packets]
        path.write_bytes(b"tracereplay file" + b"".join(struct.pack("<Q", len(r)) + r for r in records))
        return path


def read_trace(path):
    data = path.read_bytes()
    data = gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data
    records, at = [], 16
    while at < len(data):
        size, = struct.unpack_from("<Q", data, at)
        records.append(data[at + 8:at + 8 + size])
        at += 8 + size
    return records[1:]


def connect(path, handshake=b"\x08\x01"):
    client = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    client.settimeout(60)
    client.connect(str(path))
    if handshake:
        client.send(handshake)
        assert client.recv(64) == b"\x08\x01"
    return client


def send(client, packets):
    for data in packets:
        client.send(data)
