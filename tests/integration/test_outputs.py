"""Delivery that loses nothing, against each receiver's documented contract."""
import base64
import itertools
import json
import os
import ssl
import subprocess
import time
from pathlib import Path

import jsonschema
import pytest
import yaml

from harness import BINARY, PROJECT, certificate, eventually, json_lines, rows, rule, sandwatch, write
from wire import Script

TOKEN = "tok-5f1c9e-secret"


def offend(daemon, *names):
    for name in names:
        daemon.feed(Script(name).open("/etc/shadow"))
        daemon.alert("sensitive-file-read", name)


def configure(folder, *outputs, **more):
    write(folder / "token", TOKEN + "\n")
    return write(folder / "c.yaml", {"outputs": list(outputs), **more})


def ids(receiver):
    return [alert["sandbox"]["id"] for alert in receiver.accepted()]


def test_every_alert_arrives_through_outages_and_a_sigkill(start, folder, receive):
    answers = itertools.chain([None, (429, {}, {"Retry-After": 1}), 503], itertools.repeat(503))
    siem = receive(lambda request: next(answers))
    daemon = start("--config", configure(folder, {"url": siem.url, "timeout": "1s"}))
    assert daemon.run("real", "cat /etc/shadow; read -t 100").ended(within=60)
    offend(daemon, "a", "b")
    eventually(lambda: len(siem.requests) >= 3)
    daemon.crash()
    daemon.start()
    offend(daemon, "c")
    siem.answer = lambda request: 200
    eventually(lambda: len(siem.accepted()) == 4)
    assert [alert["uuid"] for alert in siem.accepted()] == [row[0] for row in daemon.query("SELECT uuid FROM alerts")]
    assert siem.requests[0].headers["webhook-id"] == siem.accepted()[0]["uuid"]


def test_outputs_filter_and_do_not_wait_for_each_other(start, folder, receive):
    hung, grave, network = receive(lambda request: None), receive(), receive()
    daemon = start("--config", configure(folder, {"name": "hung", "url": hung.url, "timeout": "10m"},
                                         {"name": "grave", "url": grave.url, "min_priority": "ERROR"},
                                         {"name": "network", "url": network.url, "tags": ["network"], "headers": {"X-Team": "red"}}))
    daemon.feed(Script("talker").connect("192.0.2.1", 80))
    offend(daemon, "reader")
    eventually(lambda: (ids(grave), ids(network)) == (["reader"], ["talker"]))
    assert network.requests[0].headers["X-Team"] == "red"


def test_a_rejected_alert_is_set_aside_and_can_be_resent(start, receive):
    siem = receive(lambda request: 400 if b'"id":"bad"' in request.body else 200)
    daemon = start("--webhook", siem.url)
    offend(daemon, "bad", "good")
    eventually(lambda: ids(siem) == ["good"] and "set aside" in sandwatch("outputs", "list", "--db", daemon.db).stdout)
    siem.answer = lambda request: 200
    daemon.control("outputs", "resend")
    eventually(lambda: ids(siem) == ["good", "bad"] and not daemon.query("SELECT 1 FROM set_aside"))


def test_splunk_pauses_on_a_bad_token_and_finds_the_bad_event(start, folder, receive):
    def hec(request):
        assert request.path == "/services/collector/event"
        if request.headers["Authorization"] != "Splunk renewed":
            return 403, {"code": 4, "text": f"Invalid token {TOKEN}"}, {}
        return (400, {"code": 6}, {}) if b'"id":"bad"' in request.body else (200, {"code": 0}, {})

    splunk = receive(hec)
    daemon = start("--config", configure(folder, {"type": "splunk", "url": splunk.url, "token": {"file": "token"}, "index": "main"}))
    offend(daemon, "a", "bad", "c")
    eventually(lambda: daemon.status()["outputs"][0]["state"] == "paused")
    assert TOKEN not in daemon.log() + daemon.control("status").stdout
    write(folder / "token", "renewed")
    daemon.reload()
    eventually(lambda: len(splunk.accepted()) == 2 and daemon.query("SELECT count(*) FROM set_aside") == [(1,)])
    assert [(sent["index"], sent["event"]["sandbox"]["id"]) for sent in splunk.accepted()] == [("main", "a"), ("main", "c")]


def test_bulk_items_are_settled_one_by_one(start, folder, receive):
    statuses, tries = {"fine": [201], "there": [409], "busy": [429, 201], "wrong": [400]}, []

    def bulk(request):
        names = [doc["container"]["id"] for doc in json_lines(request.body.decode())[1::2]] if request.path == "/_bulk" else []
        tries.extend(names)
        return 200, {"items": [{"create": {"status": statuses[name].pop(0)}} for name in names]}, {}

    search = receive(lambda request: 503)
    daemon = start("--config", configure(folder, {"type": "opensearch", "url": search.url}))
    offend(daemon, *statuses)
    search.answer = bulk
    eventually(lambda: daemon.query("SELECT waiting, set_aside FROM outputs") == [(0, 1)])
    assert sorted(tries) == ["busy", "busy", "fine", "there", "wrong"]


@pytest.mark.parametrize("status, kind", [(400, "validation_exception"), (403, "cluster_block_exception"), (404, "index_not_found_exception")])
def test_a_bulk_item_that_the_cluster_fails_is_kept(start, folder, receive, status, kind):
    search = receive(lambda request: (200, {"items": [{"create": {"status": status, "error": {"type": kind}}}]}, {}))
    daemon = start("--config", configure(folder, {"type": "opensearch", "url": search.url}))
    offend(daemon, "job")
    eventually(lambda: kind in daemon.status()["outputs"][0]["error"])
    assert daemon.query("SELECT waiting, set_aside FROM outputs") == [(1, 0)]


def test_splunk_delivers_only_what_the_collector_confirms(folder, receive):
    acknowledged = iter([False, True])

    def collector(request):
        return 200, {"acks": {"7": next(acknowledged)}} if request.path.endswith("/ack") else {"code": 0, "ackId": 7}, {}

    sign_in, acknowledging = receive(lambda request: (200, "<html>Sign in</html>", {})), receive(collector)
    config = configure(folder, *({"name": name, "type": "splunk", "url": server.url, "token": {"file": "token"}}
                                 for name, server in (("page", sign_in), ("hec", acknowledging))))
    results = json_lines(sandwatch("outputs", "test", "--config", config, "--format", "json", status=1).stdout)
    assert [result["result"] for result in results] == ["failed", "delivered"]
    assert [request.path.rsplit("/", 1)[1] for request in acknowledging.requests] == ["event", "ack", "ack"]


def test_a_users_header_replaces_ours(folder, receive):
    siem = receive()
    sandwatch("outputs", "test", "--config", configure(folder, {"url": siem.url, "headers": {"content-type": "application/x-alert"}}))
    assert siem.requests[0].headers.get_all("Content-Type") == ["application/x-alert"]


def test_one_connection_carries_many_alerts(start, receive, monkeypatch):
    siem = receive()
    monkeypatch.setattr(siem.RequestHandlerClass, "protocol_version", "HTTP/1.1")
    offend(start("--webhook", siem.url), "a", "b", "c")
    eventually(lambda: len(siem.requests) == 3)
    assert len({request.client_address for request in siem.requests}) == 1


def test_the_usual_proxy_variables_are_obeyed(receive):
    proxy = receive()
    sandwatch("outputs", "test", "--webhook", "http://127.0.0.1:1/hook", env={**os.environ, "http_proxy": proxy.url, "no_proxy": ""})
    assert proxy.requests[0].path == "http://127.0.0.1:1/hook"


def test_a_redirect_is_not_followed(receive):
    elsewhere = receive()
    siem = receive(lambda request: (307, {}, {"Location": elsewhere.url}))
    assert "redirect" in sandwatch("outputs", "test", "--webhook", siem.url, status=1).stdout
    assert elsewhere.requests == []


def test_an_independent_verifier_accepts_the_signatures(folder, receive):
    secrets = ["whsec_" + base64.b64encode(os.urandom(size)).decode() for size in (32, 25, 24)]
    siem = receive()
    config = configure(folder, {"url": siem.url, "signing_secret": [{"env": "NEW"}, {"env": "OLD"}]})
    sandwatch("outputs", "test", "--config", config, env={**os.environ, "NEW": secrets[0], "OLD": secrets[1]})
    request, = siem.requests
    verifier = ["node", Path(__file__).with_name("verify_signature.js")]
    assert [subprocess.run([*verifier, secret, request.body, json.dumps(dict(request.headers))], capture_output=True).returncode
            for secret in secrets] == [0, 0, 1]


def test_tls(start, folder, receive):
    def server(name, address="127.0.0.1"):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*certificate(folder, name, address))
        context.load_verify_locations(folder / "client.crt")
        context.verify_mode = ssl.CERT_REQUIRED
        return receive(tls=context)

    certificate(folder, "client")
    right, misnamed, identity = server("right"), server("misnamed", "127.0.0.2"), {"certificate": "client.crt", "key": "client.key"}
    config = configure(folder, {"name": "good", "url": right.url, "tls": {"ca": "right.crt", **identity}},
                       {"name": "untrusted", "url": right.url, "tls": identity},
                       {"name": "misnamed", "url": misnamed.url, "tls": {"ca": "misnamed.crt", **identity}},
                       {"name": "anonymous", "url": right.url, "tls": {"ca": "right.crt"}})
    results = json_lines(sandwatch("outputs", "test", "--config", config, "--format", "json", status=1).stdout)
    assert [result["result"] for result in results] == ["delivered", "failed", "failed", "failed"]
    offend(start("--config", config, "--user", "nobody"), "job")
    eventually(lambda: len(right.accepted()) == 2)
    assert misnamed.requests == []


def test_a_secret_in_the_config_file_is_refused_and_not_repeated(folder):
    error = sandwatch("run", "--check", "--config", configure(folder, {"url": "http://127.0.0.1:1", "token": TOKEN}), status=1).stderr
    assert "c.yaml:5: 'token' must be {file: PATH} or {env: NAME}" in error and TOKEN not in error


def test_heartbeats_leave_room_for_alerts(start, receive):
    slow = receive(lambda request: time.sleep(0.3) or 200)
    offend(start("--webhook", slow.url, "--heartbeat", "100ms"), "job")
    eventually(lambda: {sent["rule"] for sent in slow.accepted()} == {"heartbeat", "sensitive-file-read"})


def test_ocsf_and_the_heartbeat(start, folder, receive):
    siem = receive()
    offend(start("--config", configure(folder, {"url": siem.url.replace("127.0.0.1", "localhost"), "format": "ocsf"}, heartbeat="200ms")), "job")
    eventually(lambda: [sent["finding_info"]["title"] for sent in siem.accepted()].count("heartbeat") >= 2)
    finding = eventually(lambda: [sent for sent in siem.accepted() if sent["severity_id"] == 5])[0]
    assert [finding[key] for key in ("category_uid", "class_uid", "activity_id", "type_uid")] == [2, 2004, 1, 200401]
    assert 1e12 < finding["time"] < 1e13 and finding["metadata"]["version"] == "1.8.0"
    assert finding["metadata"]["product"]["vendor_name"] and finding["finding_info"]["uid"]
    assert finding["finding_info"]["analytic"] == {"type_id": 1, "name": "sensitive-file-read"}


def schema(name):
    return json.loads((PROJECT / f"schema/{name}.schema.json").read_text())


def test_the_schemas_fit_real_output_and_the_shipped_files(start, history, receive):
    siem = receive()
    daemon = start("--webhook", siem.url, "--heartbeat", "1h")
    daemon.run("job", "cat /etc/shadow; read -t 100")
    sandwatch("outputs", "test", "--webhook", siem.url)
    eventually(lambda: len(siem.accepted()) == 3)
    for alert in siem.accepted() + rows("alerts", "--db", history):
        jsonschema.validate(alert, schema("alert"))
    for path in (PROJECT / "rules").glob("*.yaml"):
        jsonschema.validate(yaml.safe_load(path.read_text()), schema("rules"))
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate([rule("r", "x", action="explode")], schema("rules"))
    jsonschema.validate(yaml.safe_load((PROJECT / "deploy/sandwatch.yaml").read_text()), schema("config"))
    helps = "".join(subprocess.check_output([BINARY, command, "--help"], text=True) for command in ("run", "events"))
    options = {line.split()[0][2:].replace("-", "_") for line in helps.splitlines() if line.startswith("  --")}
    assert set(schema("config")["properties"]) == options - {"config", "check", "follow"} | {"outputs"}
