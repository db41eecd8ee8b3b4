import contextlib
import ctypes
import os
import subprocess

import pytest

from busy import busy_host
from harness import LOOPBACK_POLICY, PROJECT, TRACES, Daemon, Receiver, sandwatch, scratch_folder

CLONE_NEWNET = 0x40000000

if os.environ.get("RUNSC"):  # the tests, the daemon and the wrapper all find it on PATH
    assert os.path.basename(os.environ["RUNSC"]) == "runsc" and os.access(os.environ["RUNSC"], os.X_OK), "RUNSC must be a program called runsc"
    os.environ["PATH"] = f"{os.path.dirname(os.path.abspath(os.environ['RUNSC']))}:{os.environ['PATH']}"


@pytest.fixture(scope="session", autouse=True)
def own_network():
    """Each test process gets a network of its own, with only loopback. That also keeps parallel tests apart:
    old runsc names a sandbox's abstract control socket by its id alone, whatever its root."""
    if os.geteuid() == 0:
        assert ctypes.CDLL(None).unshare(CLONE_NEWNET) == 0
        subprocess.run(["busybox", "ip", "link", "set", "lo", "up"], check=True)


def pytest_itemcollected(item):
    if {"start", "busy"} & set(item.fixturenames):
        item.add_marker("live")


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture
def folder():
    with scratch_folder() as path:
        yield path


@pytest.fixture
def small_disk(folder):
    (folder / "disk").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m,mode=700", "none", folder / "disk"], check=True)
    yield folder / "disk"
    subprocess.run(["umount", "--lazy", folder / "disk"], check=True)


@pytest.fixture
def start(folder):
    """Starts a daemon, which must later stop cleanly."""
    assert os.geteuid() == 0, "this test needs root; -m 'not live' leaves out those that do"
    with contextlib.ExitStack() as stack:
        def starter(*options, name="daemon", **more):
            daemon = Daemon(folder / name, *options, **more)
            stack.callback(daemon.close)
            return daemon.start()
        yield starter


@pytest.fixture
def receive():
    with contextlib.ExitStack() as stack:
        yield lambda *args, **more: stack.enter_context(contextlib.closing(Receiver(*args, **more)))


@pytest.fixture(scope="session")
def history():
    """A store of every recording from the newer gVisor."""
    with scratch_folder() as path:
        traces = sorted((TRACES / "runsc-2026-08").glob("*.gz"))
        sandwatch("replay", "--db", path / "history.db", "--rules", LOOPBACK_POLICY, *traces)
        yield path / "history.db"


@pytest.fixture(scope="module")
def busy():
    with scratch_folder() as path, busy_host(path) as console:
        yield console


@pytest.fixture
def released():
    """The folder of the last release's programs, which scripts/test builds."""
    path = PROJECT / "build-released/build"
    assert (path / "sandwatch").exists(), "run scripts/test first"
    return path


@pytest.fixture
def falco():
    path = PROJECT.parent / "shared/falco"
    if not path.is_dir():
        pytest.skip("Falco's own rule files are not beside the project")
    return path
