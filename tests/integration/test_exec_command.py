"""`sandwatch exec` behaves as any Unix command does. scripts/test repeats these with Debian 13's runsc."""
import fcntl
import os
import pty
import signal
import subprocess
from contextlib import ExitStack

import pytest

from calls import call, exec_command, idle_sandbox
from harness import Daemon, scratch_folder, write

pytestmark = pytest.mark.live


@pytest.fixture(scope="module")
def daemon():
    with scratch_folder() as folder, ExitStack() as stack:
        daemon = Daemon(folder)
        stack.callback(daemon.close)
        idle_sandbox(daemon.start(), process={"user": {"uid": 1000, "gid": 1001, "additionalGids": [27, 44]}})
        yield daemon


def run(daemon, script, *options, **more):
    return subprocess.run(exec_command(daemon, script, *options), timeout=60, **{"stdin": subprocess.DEVNULL, **more}).returncode


def test_it_runs_as_the_containers_user_and_groups(daemon):
    assert call(daemon, "id -u; id -G").stdout == "1000\n1001 27 44\n"


def test_output_to_one_file_is_kept_in_order(daemon, folder):
    with (folder / "log").open("w") as log:
        for n in range(2):
            assert run(daemon, f"echo out{n}; echo error{n} >&2; echo more{n}", stdout=log, stderr=log) == 0
    assert (folder / "log").read_text().split() == ["out0", "error0", "more0", "out1", "error1", "more1"]


@pytest.mark.parametrize("options", [[], ["--hold-output"]])
def test_a_file_on_stdin_is_read_from_its_offset(daemon, folder, options):
    with write(folder / "input", "one\ntwo\nthree\n").open("rb", buffering=0) as lines:
        lines.seek(4)
        assert call(daemon, "read line; echo $line", *options, stdin=lines).stdout == "two\n"
        assert lines.read() == b"three\n"


def test_a_redirection_holds_at_a_terminal(daemon, folder):
    screen, terminal = pty.openpty()
    with (folder / "out").open("w") as out:
        assert run(daemon, "echo filed; echo shown >&2", stdin=terminal, stdout=out, stderr=terminal) == 0
    assert ((folder / "out").read_text(), os.read(screen, 100)) == ("filed\n", b"shown\r\n")
    assert run(daemon, "test -t 0 -a -t 1", stdin=terminal, stdout=terminal, stderr=terminal) == 0
    assert os.get_blocking(terminal)
    os.close(screen)
    os.close(terminal)


def test_the_callers_pipes_stay_blocking(daemon):
    ends = [*os.pipe(), *os.pipe()]
    assert run(daemon, "echo text", stdin=ends[0], stdout=ends[3]) == 0
    assert os.read(ends[2], 100) == b"text\n"
    for end in ends:
        assert not fcntl.fcntl(end, fcntl.F_GETFL) & os.O_NONBLOCK
        os.close(end)


@pytest.mark.parametrize("prepare", [lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN), lambda: os.close(0)], ids=["deaf", "no-stdin"])
def test_an_odd_caller_gets_the_output_and_the_status(daemon, prepare):
    done = call(daemon, "cat; echo text; exit 7", "--hold-output", preexec_fn=prepare)
    assert (done.returncode, done.stdout, done.stderr) == (7, "text\n", "")
