"""The syslog output, against a real rsyslog."""
import contextlib
import json
import socket
import subprocess

import pytest

from harness import certificate, eventually, free_port, json_lines, rule, sandwatch, write
from wire import Script

LONG = "x" * 3900
RULES = [rule("mark", "evt.type = openat", "%fd.name %proc.cmdline %proc.cmdline", priority="error")]


class Rsyslog:
    def __init__(self, folder, kind):
        self.folder, self.process, self.port = folder, None, free_port()
        self.output = {"type": "syslog", "url": f"unix://{folder}/log" if kind == "unix" else f"{kind}://127.0.0.1:{self.port}"}
        listener = f'module(load="imtcp")\ninput(type="imtcp" address="127.0.0.1" port="{self.port}")'
        settings = ""
        if kind == "unix":
            listener = f'module(load="imuxsock" SysSock.Use="off")\ninput(type="imuxsock" Socket="{folder}/log" UseSpecialParser="off")'
        elif kind == "tls":
            (server, key), (client, _) = certificate(folder, "server"), certificate(folder, "client")
            settings = f'DefaultNetstreamDriverCAFile="{client}" DefaultNetstreamDriverCertFile="{server}" DefaultNetstreamDriverKeyFile="{key}"'
            listener = listener.replace('"imtcp")', '"imtcp" StreamDriver.Name="gtls" StreamDriver.Mode="1" StreamDriver.AuthMode="x509/certvalid")')
            self.output["tls"] = {"ca": str(server), "certificate": str(client), "key": str(folder / "client.key")}
        write(folder / "rsyslog.conf", f"""global(maxMessageSize="128k" workDirectory="{folder}" {settings})
            {listener}
            template(name="line" type="string" string="%protocol-version% %pri-text% %app-name% %msg%\\n")
            if $app-name == "sandwatch" then action(type="omfile" file="{folder}/messages" template="line")
            """)

    def is_listening(self):
        if self.output["url"].startswith("unix"):
            return (self.folder / "log").exists()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    @contextlib.contextmanager
    def running(self):
        with subprocess.Popen(["/usr/sbin/rsyslogd", "-n", "-iNONE", "-f", self.folder / "rsyslog.conf"]) as process:
            try:
                eventually(self.is_listening)
                yield
            finally:
                process.terminate()

    def messages(self):
        path = self.folder / "messages"
        return [line.split(" ", 3) for line in (path.read_text() if path.exists() else "").split("\n")[:-1]]


@pytest.mark.parametrize("kind", ["tcp", "tls", "unix"])
def test_alerts_arrive_whole_across_an_outage(start, folder, kind):
    rsyslog = Rsyslog(folder, kind)
    config = write(folder / "c.yaml", {"outputs": [rsyslog.output]})
    daemon = start("--config", config, "--rules", write(folder / "r.yaml", RULES), "--user", "nobody")
    with rsyslog.running():
        daemon.feed(Script("before", args=["sh", LONG]).open("/é\n<1>1 forged"))
        eventually(lambda: len(rsyslog.messages()) == 1 and daemon.status()["outputs"][0]["delivered"])
    script = Script("during", args=["sh", LONG])
    for n in range(40):
        script.open(f"/{n}")
    daemon.feed(script)
    eventually(lambda: daemon.status()["outputs"][0]["state"] == "failing" and len(daemon.alerts()) == 41)
    with rsyslog.running():
        eventually(lambda: len(rsyslog.messages()) >= 41, within=40)
    assert {tuple(message[:3]) for message in rsyslog.messages()} == {("1", "daemon.err", "sandwatch")}
    assert {sent["uuid"]: sent for sent in (json.loads(message[3]) for message in rsyslog.messages())} == {
        alert["uuid"]: alert for alert in daemon.alerts()}


def test_a_refused_certificate_is_no_delivery(folder):
    rsyslog = Rsyslog(folder, "tls")
    stranger = dict(zip(("certificate", "key"), map(str, certificate(folder, "stranger"))))
    trust = {"ca": rsyslog.output["tls"]["ca"]}
    outputs = [{**rsyslog.output, "name": "known", "format": "ocsf"}, {**rsyslog.output, "name": "anonymous", "tls": trust},
               {**rsyslog.output, "name": "stranger", "tls": {**trust, **stranger}}]
    with rsyslog.running():
        done = sandwatch("outputs", "test", "--config", write(folder / "c.yaml", {"outputs": outputs}), "--format", "json", status=1)
        assert [json.loads(message[3])["class_uid"] for message in eventually(rsyslog.messages)] == [2004]
    assert [result["result"] for result in json_lines(done.stdout)] == ["delivered", "failed", "failed"]


@pytest.mark.parametrize("url, message", [("udp://127.0.0.1:514", "tcp://HOST:PORT"), ("unix://log", "unix:///PATH")])
def test_a_bad_address_is_explained(folder, url, message):
    config = write(folder / "c.yaml", {"outputs": [{"type": "syslog", "url": url}]})
    error = sandwatch("run", "--check", "--config", config, status=1).stderr
    assert "c.yaml:5:" in error and message in error
