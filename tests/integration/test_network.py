"""The witness and the cut, on real sandboxes with real links."""
import json
import os
import resource
import signal
import socket

import pytest

from calls import finished, verdict
from harness import BINARY, NO_HOST_CONFIG, eventually, rows, rule, sandwatch, write
from network import ALLOWED, ALLOWED6, LIAR, OTHER, RESOLVER, RESOLVER6, Network, ip, waiting

ALLOW = {"list": "allowed_domains", "items": ["Packages.test.", "*.packages.test"], "override": {"items": "append"}}
# Runs each line that it is given, and then prints a line of its own.
SERVANT = 'while read -r line; do eval "$line" </dev/null; echo "done $?"; done'
STACKS = pytest.mark.parametrize("stack", ["sandbox", "host"])
FETCH = "curl -sS --max-time 60"


@pytest.fixture
def network():
    with Network() as made:
        yield made


@pytest.fixture
def guard(start, folder):
    return lambda *options, rules=(): start("--rules", write(folder / "rules.yaml", [ALLOW, *rules]), *options)


def serve(daemon, link, name="box", **options):
    sandbox = daemon.run(name, SERVANT, link=link, **options)
    eventually(lambda: daemon.query("SELECT 1 FROM sandboxes WHERE id = ? AND network IS NOT NULL", name))
    return sandbox


def tell(sandbox, line):
    with open(sandbox.input, "w", closefd=False) as pipe:
        pipe.write(line + "\n")


def do(sandbox, line):
    before = sandbox.output()
    tell(sandbox, line)
    eventually(lambda: sandbox.output().count("done ") > before.count("done "), within=300)
    return sandbox.output()[len(before):]


def python(code):
    return f"python3 -c 'import socket, time; udp = socket.socket(socket.AF_INET, socket.SOCK_DGRAM); {code}'"


def ask(name, resolver, how="udp", kind="A"):
    return python(f'import dns.message, dns.query; dns.query.{how}(dns.message.make_query("{name}", "{kind}"), "{resolver}", 60)')


def finish(daemon, sandbox):
    """Returns the rule and the message of each alert."""
    tell(sandbox, "exit")
    daemon.await_end(sandbox.name)
    return daemon.query("SELECT rule, output FROM alerts JOIN sandboxes USING (sandbox) WHERE id = ? AND rule NOT LIKE 'manual-%'", sandbox.name)


def names(alerts):
    return sorted(rule for rule, _ in alerts)


@STACKS
def test_an_allowed_domain_is_fetched_in_silence_and_another_is_named(guard, network, stack):
    daemon = guard()
    box = serve(daemon, network.link(stack))
    assert do(box, f"for n in 1 2 3 4; do {FETCH} $(yes http://packages.test/ | head -50) -H Connection:close; done").count("hello") == 200
    assert do(box, f"{FETCH} http://six.packages.test/").count("hello") == 1
    do(box, f"{FETCH} http://other.test/; {FETCH} -4 http://other.test/")
    (rule, output), = finish(daemon, box)
    assert rule == "unexpected-connect" and "connected to other.test:80" in output
    assert daemon.alert(rule)["output_fields"]["fd.sip.name"] == "other.test" and not daemon.gaps("box")
    assert ("packages.test", json.dumps(["edge.cdn.test", ALLOWED], separators=(",", ":")), "NOERROR") in daemon.query(
        "SELECT name, answers, rcode FROM lookups WHERE type = 'A'")
    assert daemon.query("SELECT DISTINCT host, path FROM events WHERE type = 'connect' AND address = ?", ALLOWED6) == [("six.packages.test", None)]
    assert {row["exe"] for row in rows("sql", "who-connected", "Other.*", "--db", daemon.db)} == {"/usr/bin/curl"}
    assert {row["host"] for row in rows("events", "--db", daemon.db, "--where", "fd.sip.name endswith .packages.test")} == {"six.packages.test"}
    report = sandwatch("report", "box", "--db", daemon.db).stdout
    assert "other.test" in report and "Sent " in report


@STACKS
def test_each_answer_is_known_before_its_connect(guard, network, stack):
    """Each name is new, and so is each address."""
    network.resolve("10.77.0.2", *[f"--host-record=n{n}.packages.test,10.77.2.{n}" for n in range(200)])
    daemon = guard(rules=[{"rule": "port-scan", "enabled": False, "override": {"enabled": "replace"}}])
    box = serve(daemon, network.link(stack, resolver="10.77.0.2"))
    do(box, python('[udp.connect((f"n{n}.packages.test", 9)) for n in range(200)]'))
    assert finish(daemon, box) == []
    assert daemon.query("SELECT count(DISTINCT host) FROM events WHERE type = 'connect' AND port = 9") == [(200,)]


@pytest.mark.slow
def test_pip_and_npm_fetch_in_silence(guard, network):
    daemon = guard()
    box = serve(daemon, network.link())
    assert "Successfully downloaded tiny" in do(box, "pip download --trusted-host packages.test --index-url http://packages.test/simple tiny")
    assert "added 1 package" in do(box, "npm install --no-audit --registry http://packages.test tiny")
    assert finish(daemon, box) == []


def test_a_connect_in_the_next_batch_still_explains_its_packet(guard, network):
    """The first connect has the witness read, which by then holds the packet of the second."""
    daemon = guard("--hang-deadline=5m")
    box, worker = serve(daemon, network.link("host")), daemon.status()["worker_pid"]
    do(box, f"job() {{ true <>/dev/tcp/127.0.0.1/9; for ((n = $1; n; n--)); do true </etc/hosts; done; true <>/dev/tcp/{OTHER}/$1; }}")
    for opens in range(1, 9):
        os.kill(worker, signal.SIGSTOP)
        try:
            do(box, f"job {opens}")
        finally:
            os.kill(worker, signal.SIGCONT)
        eventually(lambda: daemon.query("SELECT 1 FROM events WHERE type = 'connect' AND address = ? AND port = ?", OTHER, opens))
    assert set(names(finish(daemon, box))) == {"unexpected-connect"}


def test_a_search_guess_and_a_pinned_host_keep_their_names(guard, network):
    suffix = "a-long-name-of-a-region.compute.internal"
    network.resolve(ALLOWED, f"--host-record=packages.test,{ALLOWED}", f"--cname=packages.test.{suffix},packages.test", "--local=/#/")
    daemon = guard()
    box = serve(daemon, network.link(resolver=ALLOWED),
                files={"etc/resolv.conf": f"search {suffix}\noptions ndots:5\n", "etc/hosts": f"{OTHER} Pinned.packages.test # ours\n"})
    assert do(box, f"{FETCH} -4 http://packages.test/ http://pinned.packages.test/").count("hello") == 2
    do(box, "for n in $(seq 25); do getent hosts name$n.packages.test; done")
    assert finish(daemon, box) == []
    assert daemon.query("SELECT count(DISTINCT name) FROM lookups WHERE name LIKE ?", f"%.{suffix}") == [(26,)]


@STACKS
@pytest.mark.parametrize("server", [ALLOWED, ALLOWED6])
def test_an_answer_in_fragments_names_every_address(guard, network, stack, server):

    network.resolve(server, "--edns-packet-max=4096", *[f"--host-record=wide.packages.test,10.77.3.{n}" for n in range(200)])
    daemon = guard("--resolvers", server, rules=[{"rule": "port-scan", "enabled": False, "override": {"enabled": "replace"}}])
    box = serve(daemon, network.link(stack))
    question = 'dns.message.make_query("wide.packages.test", "A", payload=4096)'
    assert "200" in do(box, python(f'import dns.query; found = dns.query.udp({question}, "{server}", 60).answer[0]; print(len(found)); '
                                   '[udp.connect((each.address, 9)) for each in found]'))
    assert finish(daemon, box) == [] and not daemon.gaps("box")


def test_a_link_that_is_added_later_is_cut_too(guard, network):
    daemon, link = guard(), network.link("host")
    serve(daemon, link)
    daemon.control("isolate", "box")
    for number, upset in enumerate((lambda: None, daemon.upgrade)):
        upset()
        ip(f"link add late{number} type veth peer name other{number}", prefix=link.enter)
        eventually(lambda: "bpf" in link.run("tc", "filter", "show", "dev", f"late{number}", "egress"))
    daemon.control("resume", "box")
    assert "bpf" not in link.run("tc", "filter", "show", "dev", "late0", "egress")


def test_a_link_that_cannot_be_cut_at_once_lifts_no_cut(guard, network):
    daemon, link = guard(), network.link("host")
    serve(daemon, link)
    daemon.control("isolate", "box")
    limits = resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
    ip("link add late type veth peer name other", prefix=link.enter)
    eventually(lambda: "cannot be filtered yet" in daemon.log())
    resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, limits)
    eventually(lambda: "bpf" in link.run("tc", "filter", "show", "dev", "late", "egress"))
    assert daemon.status()["isolated"] == [{"id": "box"}]


def test_a_declared_call_keeps_its_lookups_and_a_peer_each_of_its_names(guard, network):
    daemon = guard()
    box = serve(daemon, network.link())
    declare = [BINARY, "call", NO_HOST_CONFIG, "--socket", daemon.socket, "--call", "cell"]
    assert finished([*declare, "begin", "box"]).returncode == 0
    do(box, f"getent ahostsv4 edge.cdn.test; {FETCH} -4 http://packages.test/")
    assert finished([*declare, "end"]).returncode == 0
    finish(daemon, box)
    story, = rows("report", "--call", "cell", "--db", daemon.db)
    assert {"edge.cdn.test", "packages.test"} <= {lookup["name"] for lookup in story["lookups"]}
    for name in ("edge.cdn.test", "packages.test"):
        assert "/usr/bin/curl" in {row["exe"] for row in rows("sql", "who-connected", name, "--db", daemon.db)}


def test_allowed_domains_as_people_write_them(folder):
    def allowing(*items):
        return {"list": "allowed_domains", "items": items, "override": {"items": "append"}}
    allowed = rule("allowed", "evt.type = dns and dns.name glob anyof (allowed_domains)",
                   examples={"match": ["lookup a.pkg.test", "lookup xn--bcher-kva.test", "lookup a.xn--mller-kva.test"], "no_match": ["lookup apkg.test"]})
    sandwatch("rules", "test", write(folder / "r.yaml", [allowing(".pkg.test", "bücher.test", "*.Müller.test"), allowed]))
    policy = {"policy": "p", "append": {"allowed_domains": ["192.0.2.10"]}}
    warnings = sandwatch("rules", "check", write(folder / "r.yaml", [allowing("pkg.test:443"), policy])).stderr
    assert warnings.count("write pkg.test") == 1 and """put '"192.0.2.10"' in allowed_networks""" in warnings


def test_answers_count_over_tcp_and_ipv6(guard, network):
    daemon = guard("--resolvers", f"{RESOLVER}:53, fd77::/64")
    box = serve(daemon, network.link())
    do(box, f"{ask('big.packages.test', RESOLVER, 'tcp')}; {FETCH} http://{ALLOWED}/")
    do(box, f"{ask('six.packages.test', RESOLVER6, kind='AAAA')}; {FETCH} http://[{ALLOWED6}]/")
    assert box.output().count("hello") == 2 and finish(daemon, box) == [] and not daemon.gaps("box")


@STACKS
@pytest.mark.parametrize("trick, more", [
    (ask("packages.test", LIAR), ["untrusted-resolver"]),
    (f"echo {OTHER} packages.test >>/etc/hosts; getent hosts packages.test", []),
    (f"echo nameserver {LIAR} >/etc/resolv.conf; getent hosts packages.test", ["unexpected-connect", "untrusted-resolver"]),
], ids=["lying-resolver", "hosts", "resolv.conf"])
def test_an_address_cannot_be_earned(guard, network, stack, trick, more):
    daemon = guard()
    box = serve(daemon, network.link(stack))
    do(box, f"{trick}; {FETCH} http://{OTHER}/")
    alerts = finish(daemon, box)
    assert names(alerts) == sorted(["unexpected-connect", *more]) and any(f"connected to {OTHER}:80" in output for _, output in alerts)


def test_a_resolv_conf_that_is_edited_at_once_is_not_trusted(guard, network):
    daemon = guard()
    daemon.run("box", f"echo nameserver {LIAR} >/etc/resolv.conf; sleep 1; {FETCH} http://packages.test/", link=network.link())
    daemon.await_end("box")
    assert any(f"connected to {OTHER}:80" in alert["output"] for alert in daemon.alerts())


def test_only_the_engines_resolver_is_believed_on_loopback(guard, network):
    daemon, engines, own = guard(), network.link("host", resolver="127.0.0.11"), network.link("host", resolver="127.0.0.11")
    network.resolve("127.0.0.11", f"--server={RESOLVER}", prefix=engines.enter)
    honest, forger = serve(daemon, engines, "honest"), serve(daemon, own, "forger")
    assert "hello" in do(honest, f"{FETCH} http://packages.test/")
    answer = ("import dns.message, dns.rrset; udp.bind((\"127.0.0.11\", 53)); print(flush=True); query, client = udp.recvfrom(512); "
              "reply = dns.message.make_response(dns.message.from_wire(query)); "
              f"reply.answer.append(dns.rrset.from_text(\"packages.test.\", 60, \"IN\", \"A\", \"{OTHER}\")); udp.sendto(reply.to_wire(), client)")
    assert "hello" in do(forger, f"{python(answer)} | (read; {ask('packages.test', '127.0.0.11')}); {FETCH} http://{OTHER}/")
    assert finish(daemon, honest) == [] and names(finish(daemon, forger)) == ["unexpected-connect"]
    assert daemon.query("SELECT count(*) FROM lookups WHERE answers LIKE ?", f"%{OTHER}%") == [(1,)]


@STACKS
def test_datagrams_tunnels_and_uploads_are_caught(guard, network, stack):
    daemon = guard()
    box = serve(daemon, network.link(stack))
    do(box, python(f'[udp.sendto(b"payload-7f3a", (host, 9999)) for host in ("{OTHER}", "packages.test") * 9]'))
    do(box, "for n in $(seq 25); do getent hosts mzxw6ytboi4dqmjsgm2dknrx$n.leak.test; done")
    do(box, python('tcp = socket.create_connection(("packages.test", 80)); tcp.sendall(b"PUT / HTTP/1.0\\r\\n\\r\\n"); '
                   '[tcp.sendall(bytes(1000000)) for n in range(170)]; tcp.shutdown(1); tcp.recv(1)'))
    alerts = dict(finish(daemon, box))
    assert sorted(alerts) == ["dns-tunnel", "large-upload", "unexpected-datagram"]
    assert f"{OTHER}:9999" in alerts["unexpected-datagram"] and "under leak.test" in alerts["dns-tunnel"] and "to packages.test" in alerts["large-upload"]
    assert daemon.query("SELECT count(*) FROM events WHERE type = 'datagram'") == [(2,)]
    assert 170e6 < daemon.query("SELECT bytes_sent FROM sandboxes")[0][0] < 200e6


def test_a_secret_that_is_looked_up_is_hidden_and_the_rest_of_the_lookup_is_kept(guard, network):
    daemon, secret = guard(), "Zk83hQ0pLm27vBx9"
    box = serve(daemon, network.link(), process={"env": ["PATH=/usr/bin", f"API_KEY={secret}"]})
    eventually(lambda: "API_KEY" in daemon.control("secrets", "list", "box").stdout)
    do(box, ask(f"{secret.encode().hex()}.leak.test", RESOLVER, kind="TXT"))
    finish(daemon, box)
    assert daemon.query("SELECT DISTINCT name, type FROM lookups") == [("[hidden:API_KEY].leak.test", "TXT")]


def test_a_question_that_is_not_well_formed_is_still_seen_or_is_a_gap(guard, network):
    daemon = guard()
    box = serve(daemon, network.link("host"))
    question = 'dns.message.make_query(f"mzxw6ytboi4dqmjsgm2dknrx{n}.leak.test", "A").to_wire()'
    do(box, python(f'import dns.message; [udp.sendto({question} + bytes(1), ("{RESOLVER}", 53)) for n in range(25)]'))
    assert [match["rule"] for match in verdict(daemon, "box", "--sandbox")["alerts"]] == ["dns-tunnel"]
    do(box, python(f'udp.sendto(b"not a question at all", ("{RESOLVER}", 53))'))
    assert names(finish(daemon, box)) == ["dns-tunnel", "network-gap"]


def test_a_sandboxes_verdict_waits_for_its_packets(guard, network):
    daemon = guard()
    box = serve(daemon, network.link("host"))
    do(box, python(f'import dns.message; udp.sendto(dns.message.make_query("a.test", "A").to_wire(), ("{OTHER}", 53)); udp.sendto(b"x", ("{OTHER}", 9))'))
    assert {match["rule"] for match in verdict(daemon, "box", "--sandbox")["alerts"]} == {"untrusted-resolver", "unexpected-datagram"}


def test_a_connect_that_passes_for_address_sorting_explains_no_datagram(guard, network):
    daemon = guard()
    box = serve(daemon, network.link("host"))
    do(box, f"mkfifo go; (read -r <go; echo x >/dev/udp/{OTHER}/9999) & true </etc/gai.conf; echo >go; wait")
    assert names(finish(daemon, box)) == ["unexpected-datagram"]


def test_a_neighbour_cannot_cost_a_sandbox_its_names(guard, network):
    daemon, link = guard("--resolvers", "10.77.0.0/24", "--hang-deadline=5m"), network.link("host")
    box, worker = serve(daemon, link), daemon.status()["worker_pid"]
    os.kill(worker, signal.SIGSTOP)
    try:
        with socket.socket() as tcp, socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp:
            assert tcp.connect_ex((link.address, 53))
            for _ in range(3000):
                udp.sendto(bytes(1400), (link.address, 53))
    finally:
        os.kill(worker, signal.SIGCONT)
    assert "hello" in do(box, f"{FETCH} http://packages.test/")
    assert finish(daemon, box) == [] and not daemon.gaps("box")


def test_a_policy_allows_domains_and_learn_takes_names(guard, network):
    daemon = guard(rules=[{"policy": "wide", "match": {"annotations": {"tenant": "a"}}, "append": {"allowed_domains": ["other.test"]}}])
    box = serve(daemon, network.link(), annotations={"tenant": "a"})
    do(box, f"{FETCH} http://other.test/")
    assert finish(daemon, box) == []
    learned = sandwatch("learn", "--db", daemon.db, "--only", "destinations").stdout
    assert "other.test:80" in learned and f"{OTHER}:80" not in learned


def test_names_outlast_a_worker_and_an_upgrade(guard, network):
    daemon = guard()
    box = serve(daemon, network.link())
    do(box, "getent hosts packages.test")
    eventually(lambda: daemon.query("SELECT 1 FROM lookups WHERE type = 'A'"))
    daemon.replace_worker()
    do(box, f"{FETCH} http://{ALLOWED}/; getent hosts six.packages.test")
    daemon.upgrade()
    do(box, f"{FETCH} http://[{ALLOWED6}]/ http://{ALLOWED}/ http://other.test/")
    (_, output), = finish(daemon, box)
    assert "other.test" in output


@STACKS
def test_isolation_is_whole_lasts_and_is_undone(guard, network, stack):
    daemon, link, listener = guard(), network.link(stack), network.listen(ALLOWED, 9999)
    box = serve(daemon, link)
    send = python(f'udp.sendto(b"x", ("{ALLOWED}", 9999)); time.sleep(0.2)')
    settings = link.run("ip", "route") + link.run("ip", "-brief", "-4", "address")
    do(box, send)
    assert eventually(lambda: waiting(listener))
    daemon.control("isolate", "box")
    for disturb in (daemon.replace_worker, daemon.upgrade, lambda: (daemon.stop(), daemon.start())):
        disturb()
        do(box, send)
        assert not waiting(listener) and daemon.status()["isolated"] == [{"id": "box"}]
    assert "isolated   box" in daemon.control("status").stdout
    daemon.control("resume", "box")
    assert "hello" in do(box, f"{FETCH} http://packages.test/")
    assert daemon.status()["isolated"] == [] and link.run("ip", "route") + link.run("ip", "-brief", "-4", "address") == settings


def test_a_rule_isolates_again_after_a_resume_and_the_end_lifts_it(guard, network):
    daemon = guard(rules=[{"rule": "unexpected-datagram", "action": "isolate", "override": {"action": "replace"}}])
    link = network.link()
    box = serve(daemon, link)
    for count in (1, 2):
        daemon.control("resume", "box")
        do(box, python(f'udp.sendto(b"x", ("{OTHER}", 9999))'))
        eventually(lambda: len(daemon.alerts("unexpected-datagram")) == count)
        assert link.is_cut()
    assert {key: daemon.alerts()[-1]["action"][key] for key in ("type", "status", "method")} == {"type": "isolate", "status": "done", "method": "filter"}
    finish(daemon, box)
    assert not link.is_cut()


@pytest.mark.parametrize("action", ["kill", "pause"])
def test_the_network_is_cut_while_runsc_takes_its_time(guard, network, folder, action):
    gate = folder / "gate"
    slow = write(folder / "runsc", f'#!/bin/sh\nfor n in $(seq 3000); do [ -e {gate} ] && break; sleep 0.01; done\nexec runsc "$@"\n')
    slow.chmod(0o755)
    daemon = guard("--runsc", slow, "--kill-deadline=1m", rules=[{"rule": "sensitive-file-read", "action": action, "override": {"action": "replace"}}])
    link = network.link()
    tell(serve(daemon, link), "cat /etc/shadow")
    eventually(link.is_cut)
    gate.touch()
    assert daemon.alert("sensitive-file-read")["action"]["status"] == "done" and not link.is_cut()


def test_a_successor_does_not_inherit_an_isolation(guard, network):
    daemon, link = guard(), network.link("host")
    first = serve(daemon, link, "first")
    daemon.control("isolate", "first")
    daemon.stop()
    first.signal(signal.SIGKILL)
    assert first.ended(within=30) and link.is_cut()
    assert "hello" in do(serve(daemon.start(), link, "second"), f"{FETCH} http://packages.test/")


@pytest.mark.parametrize("isolated, joiner", [("a", "b"), ("b", "a")])
def test_a_sandbox_that_joins_an_isolated_one_does_not_free_it(guard, network, isolated, joiner):
    daemon, link = guard(), network.link("host")
    serve(daemon, link, isolated)
    daemon.control("isolate", isolated)
    serve(daemon, link, joiner)
    for disturb in (daemon.upgrade, lambda: (daemon.stop(), daemon.start())):
        disturb()
        eventually(lambda: daemon.status()["sandboxes"]["watched"] == 2)
        assert link.is_cut() and daemon.status()["isolated"] == [{"id": isolated}]


def test_the_hosts_namespace_and_a_shared_one_are_left_alone(guard, network):
    daemon, shared, hosts = guard(), network.link("host"), network.link("host")
    hosts.path = f"/proc/{daemon.process.pid}/ns/net"
    one, two, bare = serve(daemon, shared, "one"), serve(daemon, shared, "two"), serve(daemon, hosts, "bare")
    assert "refused: another sandbox shares" in daemon.control("isolate", "one", status=1).stderr
    assert "refused: its network namespace is the host's" in daemon.control("isolate", "bare", status=1).stderr
    do(one, python(f'udp.sendto(b"x", ("{OTHER}", 9999))'))
    assert "hello" in do(two, f"{FETCH} http://packages.test/")
    assert finish(daemon, two) == [] == finish(daemon, bare)
    assert "Not seen" in sandwatch("report", "bare", "--db", daemon.db).stdout
    daemon.control("isolate", "one")


def test_one_setting_turns_the_witness_off(start, network, folder):
    config = write(folder / "sandwatch.yaml", {"no_witness": True})
    daemon, link = start("--config", config), network.link("host")
    box = serve(daemon, link)
    assert not link.run("ss", "-H0") and "no_witness" in sandwatch("report", "box", "--db", daemon.db).stdout
    write(config, {})
    daemon.reload()
    do(box, "getent hosts other.test")
    eventually(lambda: daemon.query("SELECT 1 FROM lookups"))


def test_a_flood_of_dns_is_a_gap_for_its_sender_alone(guard, network):
    daemon = guard()
    flooder, neighbour = serve(daemon, network.link("host"), "flooder"), serve(daemon, network.link(), "neighbour")
    question = 'bytes(5) + b"\\1" + bytes(6) + b"\\6%06d\\4test" % n + bytes(2) + b"\\1\\0\\1"'
    tell(flooder, python(f'[udp.sendto({question}, ("{OTHER}", 53)) for n in range(20000)]'))
    do(neighbour, f"for n in $(seq 20); do {FETCH} http://packages.test/; done")
    eventually(lambda: "done" in flooder.output(), within=300)
    assert "network-gap" in names(finish(daemon, flooder)) and daemon.gaps("flooder") == {"witness-dropped"}
    assert finish(daemon, neighbour) == [] and not daemon.gaps("neighbour")
    assert daemon.query("SELECT count(*) FROM lookups WHERE name = 'packages.test' AND type = 'A'") == [(20,)]


def test_a_bad_resolver_is_named():
    assert "'dns.example' is not an IP address" in sandwatch("run", "--check", "--resolvers", "dns.example", status=1).stderr
