"""The example MCP server, driven by the SDK's own client."""
import json
import os
from pathlib import Path

import pytest

from calls import finished, wrapper_environment
from harness import BINARY, PROJECT, eventually, sandwatch

EXAMPLE = PROJECT / "examples/mcp-server"


def test_the_examples_rules_hold():
    assert "0 did not" in sandwatch("rules", "test", EXAMPLE / "rules.yaml").stdout


@pytest.mark.tools
def test_a_clean_a_denied_a_withheld_and_a_stopped_call(start):
    daemon = start("--rules", EXAMPLE / "rules.yaml", "--kill-deadline", "20s")
    commands = ["echo 'kept $HOME' | tee note", "nmap 192.0.2.1", "perl -ne print /etc/shadow", "cat /etc/shadow", "cat note"]
    done = finished(["node", Path(__file__).with_name("mcp_client.js"), json.dumps(commands), EXAMPLE / "server.js", "--root", daemon.root, "--ignore-cgroups"],
                    env={**wrapper_environment(daemon), "PATH": f"{BINARY.parent}:{os.environ['PATH']}"})
    assert done.returncode == 0, done.stderr
    clean, denied, withheld, stopped, later, elsewhere = [(result["isError"], result["content"][0]["text"]) for result in json.loads(done.stdout)]
    assert clean == later == (False, "kept $HOME\n")
    assert elsewhere[0] and "No such file" in elsewhere[1]
    assert denied[0] and "rule no-scanners" in denied[1]
    assert withheld[0] and "withheld" in withheld[1] and "password-file-read-by-script" in withheld[1]
    assert stopped[0] and "stopped" in stopped[1] and "made-up-hash" not in done.stdout
    eventually(lambda: daemon.query("SELECT count(ended_ns) FROM sandboxes") == [(2,)])
