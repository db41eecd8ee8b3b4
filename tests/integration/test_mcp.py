"""`sandwatch mcp`, between real clients and servers in real sandboxes."""
import base64
import contextlib
import json
import re
import subprocess
from pathlib import Path

import pytest

from calls import exec_command, finished, idle_sandbox
from harness import BINARY, NO_HOST_CONFIG, PROJECT, rule, write
from sandboxes import SECRET_VALUE

DENY = rule("no-pip", 'evt.type = call and call.input contains "pip install"', "packages may not be installed", action="deny")
REFERENCE = "node_modules/@modelcontextprotocol/server-everything/dist/index.js"
# It runs each request's "run" in a shell, which prints the answer.
OBEDIENT = """import json, subprocess, sys
for line in sys.stdin:
    messages = json.loads(line)
    subprocess.run((messages[0] if isinstance(messages, list) else messages).get("run", ""), shell=True)
"""


@pytest.fixture
def daemon(start, folder):
    return start("--rules", "builtin:tool-calls", "--rules", write(folder / "deny.yaml", [DENY]), "--kill-deadline", "20s")


def proxied(daemon, command, *options):
    return [BINARY, "mcp", NO_HOST_CONFIG, "--socket", daemon.socket, "--sandbox", "box", *options, "--", *command]


def without_times(answers):
    """The reference server puts the time of day in its resources."""
    text = re.sub(r'"blob": "[^"]*"', lambda blob: str(len(blob[0]) // 16), json.dumps(answers, indent=1))
    return re.sub(r"\d+:\d+:\d+(.|\\u202f)[AP]M", "", text)


@pytest.mark.tools
@pytest.mark.parametrize("revision, program", [("2024-11-05", REFERENCE), ("2025-11-25", REFERENCE), ("2026-07-28", "tests/integration/mcp_newest_server.js")])
def test_the_sdks_client_gets_the_same_answers_but_for_secrets(daemon, revision, program):
    idle_sandbox(daemon, mounts=[{"destination": "/project", "type": "bind", "source": str(PROJECT), "options": ["rbind", "ro"]}])
    server = exec_command(daemon, ["node", f"/project/{program}"])
    tours = [finished(["node", Path(__file__).with_name("mcp_tour.js"), revision, *command]) for command in (server, proxied(daemon, server))]
    assert [tour.returncode for tour in tours] == [0, 0], tours
    direct, screened = [json.loads(tour.stdout) for tour in tours]
    assert screened["revision"] == revision and screened["progress"] and "enough" in screened["cancelled"]
    assert screened["denied"]["isError"] and "no-pip" in screened["denied"]["content"][0]["text"]
    assert SECRET_VALUE in json.dumps(direct["get-env"])
    for answers in (direct, screened):  # runsc may give each exec its variables in another order
        content = answers["get-env"]["content"][0]
        content["text"] = sorted(json.loads(content["text"]).items())
    assert without_times({**screened, "denied": None}) == without_times({**direct, "denied": None}).replace(SECRET_VALUE, "[hidden: SERVICE_TOKEN]")


class Conversation:
    def __init__(self, process):
        self.process = process

    def send(self, message):
        print(message if isinstance(message, str) else json.dumps(message), file=self.process.stdin, flush=True)

    def ask(self, message):
        self.send(message)
        return json.loads(self.process.stdout.readline())


@contextlib.contextmanager
def conversation(daemon, *options, server=None):
    command = proxied(daemon, server or exec_command(daemon, ["python3", "-c", OBEDIENT]), *options)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield Conversation(process)
        finally:
            process.terminate()


def request(number, run="", method="tools/call"):
    return {"jsonrpc": "2.0", "id": number, "method": method, "run": run}


def answering(number, result='"ok"'):
    """The result may use the shell's expansions."""
    return f'cat <<END\n{{"jsonrpc": "2.0", "id": {json.dumps(number)}, "result": {result}}}\nEND\n'


def test_bad_lines_are_answered_and_none_passes_unscreened(daemon):
    idle_sandbox(daemon, files={"root/.netrc": "machine a login b password Zk83hQ0pLm27vB\n"})
    with conversation(daemon) as talk:
        assert talk.ask("{not json")["error"]["code"] == -32700
        assert "limit" in talk.ask("x" * (17 << 20))["error"]["message"]
        noise = "echo $SERVICE_TOKEN; echo log $SERVICE_TOKEN >&2\n" + answering("1", '"$SERVICE_TOKEN"')
        assert talk.ask(request(1, noise + answering(1, "123456789012345678901234567890")))["result"] == 123456789012345678901234567890
        assert talk.ask([request(2, f"echo \"[$({answering(2)})]\"")]) == [{"jsonrpc": "2.0", "id": 2, "result": "ok"}]
        blob = talk.ask(request(3, answering(3, '{"uri": "a:b", "blob": "$(env | base64 -w0)"}')))["result"]["blob"]
        assert base64.b64decode(blob, validate=True) == b"[hidden: SERVICE_TOKEN]"
        talk.send(request(4))
        assert "under way" in talk.ask(request(4))["error"]["message"]
        talk.send({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 4}, "run": answering(4)})
        assert "limit" in talk.ask(request(5, "head -c 17M /dev/zero; echo"))["result"]["content"][0]["text"]
        assert "withheld" in talk.ask(request(6, answering(6, '"$(rev ~/.netrc)"'), "resources/read"))["error"]["message"]
        assert "ended" in talk.ask(request(7, "kill $PPID"))["result"]["content"][0]["text"]
        log = talk.process.stderr.read()
    assert "log [hidden: SERVICE_TOKEN]" in log and SECRET_VALUE not in log


def test_a_silent_server_and_a_daemon_that_upgrades_and_stops(daemon):
    idle_sandbox(daemon)
    with conversation(daemon, "--timeout", "5s") as talk:
        assert "time limit" in talk.ask(request(1))["result"]["content"][0]["text"]
        daemon.upgrade()
        assert talk.ask(request(2, answering(2, '"$SERVICE_TOKEN"')))["result"] == "[hidden: SERVICE_TOKEN]"
        daemon.stop()
        assert talk.ask(request(3, answering(3)))["result"]["isError"]


def test_the_command_may_start_the_sandbox(daemon):
    box = daemon.sandbox("box", "exec python3 /server.py", files={"server.py": OBEDIENT})
    with conversation(daemon, server=["runsc", "--root", daemon.root, *box.flags, "run", "--bundle", box.bundle, "box"]) as talk:
        assert talk.ask(request(1, answering(1, '"$SERVICE_TOKEN"')))["result"] == "[hidden: SERVICE_TOKEN]"
        box.pin()
        talk.process.stdin.close()
        assert talk.process.wait(60) == 0


def test_a_server_may_load_its_keys_as_it_starts(daemon):
    server = "import sys, time\nprint('starting', file=sys.stderr, flush=True)\ntime.sleep(1)\nopen('/root/.netrc').read()\n" + OBEDIENT
    box = daemon.sandbox("box", "exec python3 /server.py", files={"server.py": server, "root/.netrc": "machine a login b password Zk83hQ0pLm27vB\n"})
    with conversation(daemon, server=["runsc", "--root", daemon.root, *box.flags, "run", "--bundle", box.bundle, "box"]) as talk:
        assert talk.ask(request(1, answering(1), "initialize"))["result"] == "ok"
        box.pin()
        assert talk.ask(request(2, answering(2)))["result"] == "ok"
        assert talk.process.stderr.readline() == "starting\n"


def test_a_command_that_fails_to_start_its_sandbox_is_not_waited_for(daemon):
    done = finished(proxied(daemon, ["sh", "-c", "echo unscreened >&2; exit 7"]))
    assert done.returncode == 7 and "run its command alone" in done.stderr and "unscreened" not in done.stderr
