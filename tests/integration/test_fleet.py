"""Two hosts ship to a real OpenSearch."""
import json
import re
import shutil
import subprocess
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

import pytest

from harness import conda_package, PROJECT, eventually, fetch, free_port, write
from wire import Script

PREFIX = Path("/var/tmp/sandwatch-opensearch")


class OpenSearch:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        shutil.copytree(PREFIX / "libexec/opensearch/config", folder / "config")
        (folder / "logs").mkdir()
        (PREFIX / "libexec/opensearch/plugins").mkdir(exist_ok=True)
        options = (folder / "config/jvm.options")
        options.write_text(options.read_text().replace("logs/", f"{folder}/logs/"))
        subprocess.run(["chown", "-R", "nobody", folder], check=True)

    def start(self):
        settings = {"discovery.type": "single-node", "network.host": "127.0.0.1", "http.port": self.port, "transport.port": free_port(),
                    "path.data": self.folder / "data", "path.logs": self.folder / "logs",
                    "cluster.routing.allocation.disk.threshold_enabled": "false"}
        environment = {"PATH": "/usr/bin:/bin", "OPENSEARCH_JAVA_HOME": PREFIX / "lib/jvm", "OPENSEARCH_PATH_CONF": self.folder / "config",
                       "OPENSEARCH_JAVA_OPTS": "-Xms512m -Xmx512m -XX:TieredStopAtLevel=1"}
        with (self.folder / "output").open("ab") as log:
            self.process = subprocess.Popen([PREFIX / "libexec/opensearch/bin/opensearch", *[f"-E{k}={v}" for k, v in settings.items()]],
                                            env=environment, user="nobody", stdout=log, stderr=log)
        eventually(self.is_up, within=300)

    def is_up(self):
        assert self.process.poll() is None, (self.folder / "output").read_text()
        try:
            return fetch(f"{self.url}/_cluster/health?wait_for_status=yellow")[0] == 200
        except OSError:
            return False

    def stop(self):
        self.process.terminate()
        self.process.wait(120)

    def search(self, index, **terms):
        fetch(f"{self.url}/_refresh", method="POST")
        body = {"size": 5000, "query": {"bool": {"filter": [{"term": {name: value}} for name, value in terms.items()]}}}
        request = urllib.request.Request(f"{self.url}/{index}/_search", json.dumps(body).encode(), {"Content-Type": "application/json"})
        try:
            with urllib.request.urlopen(request, timeout=60) as reply:
                return [hit["_source"] for hit in json.load(reply)["hits"]["hits"]]
        except urllib.error.HTTPError as error:
            if error.code != 503:  # a new index has no shard at first
                raise
            return []


@pytest.fixture
def opensearch(folder):
    conda_package(PREFIX / "libexec/opensearch")
    (folder / "search").mkdir()
    server = OpenSearch(folder / "search")
    try:
        server.start()
        yield server
    finally:
        server.process.kill()


@pytest.mark.tools
def test_one_query_hunts_across_hosts_through_an_outage(start, folder, opensearch):
    output = {"type": "opensearch", "url": opensearch.url, "batch_size": 50, "ship": {"events": "file.read startswith /data/"}}
    hosts = {name: start("--config", write(folder / "c.yaml", {"outputs": [output]}), "--hostname", name, name=name) for name in ("ant", "bee")}

    def work(batch):
        for daemon in hosts.values():
            script = Script(f"job{batch}").fork(2).by(2).exec("/usr/bin/tool").open("/data/payroll.csv").open("/etc/shadow")
            for n in range(200):
                script.open(f"/data/{batch}/{n}")
            daemon.feed(script.exit())
            daemon.await_end(f"job{batch}")

    work(0)
    eventually(lambda: opensearch.search("sandwatch-events-*"), within=120)
    work(1)
    opensearch.stop()
    work(2)
    hosts["ant"].crash()
    hosts["ant"].start()
    opensearch.start()
    eventually(lambda: len(opensearch.search("sandwatch-sandboxes-*", **{"event.action": "sandbox_end"})) == 6, within=120)
    eventually(lambda: len(opensearch.search("sandwatch-events-*")) >= 2 * 3 * 201, within=120)

    found = opensearch.search("sandwatch-events-*", **{"file.path": "/data/payroll.csv"})
    assert sorted((doc["host"]["name"], doc["container"]["id"]) for doc in found) == [(host, f"job{n}") for host in hosts for n in range(3)]
    assert len(opensearch.search("sandwatch-events-*")) == 2 * 3 * 201
    assert len(opensearch.search("sandwatch-processes-*", **{"process.executable": "/usr/bin/tool", "event.action": "execve"})) == 6
    hunts = dict(re.findall(r"^\| (.+) \| `(.*:.*)` \|$", (PROJECT / "docs/fleet.md").read_text(), re.MULTILINE))
    replies = {question: fetch(f"{opensearch.url}/sandwatch-*/_count?q={urllib.parse.quote(hunt)}") for question, hunt in hunts.items()}
    assert {status for status, _ in replies.values()} == {200}
    assert [json.loads(replies[question][1])["count"] for question in ("Who read this file?", "Which kills did not happen?")] == [6, 6]
    stored = [row[0] for daemon in hosts.values() for row in daemon.query("SELECT uuid FROM alerts")]
    assert sorted(doc["event"]["id"] for doc in opensearch.search("sandwatch-alerts-*")) == sorted(stored)
