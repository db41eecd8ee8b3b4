"""What a tenant, a responder or a rule file can do at the others' cost. The tests, the benchmark and the soak share it."""
from busy import Console
from harness import rule
from wire import Script

SLOW_RULE = rule("piped-download", r'evt.type = execve and proc.cmdline regex ".*curl(?!.*localhost).*[|].*sh"')
NOISY_RULE = rule("noise", "evt.type = openat and fd.name startswith /noise/", "%fd.name", cooldown="0s")
DOUBLING_QUERY = "with t0(x) as (select 1)" + "".join(f", t{n + 1}(x) as (select x+x from t{n})" for n in range(23)) + " select x from t23"


def slow_commands(script, count=1):
    for _ in range(count):
        script.exec("/bin/sh", "sh", "-c", "| " + "curl " * 24000 + "sh localhost")
    return script


def warnings(name, count=1000):
    script = Script(name)
    for n in range(count):
        script.open(f"/noise/{n}")
    return script


def policies(count=256, list_name="secret_paths"):
    item = "team-{}.test" if list_name == "allowed_domains" else "/srv/{}/*"
    return [{"policy": f"p{n}", "match": {"namespace": f"team-{n}"}, "append": {list_name: [item.format(n)]}} for n in range(count)]


def long_list(count=70000):
    return [{"list": "long", "items": [f"/{n:x}" for n in range(count)]}, rule("in-long", "evt.type = openat and fd.name in (long)")]


def regexes(count=20000):
    return [rule(f"r{n}", "evt.type = openat and (" + " or ".join(f'fd.name regex "a{n}x{m}+"' for m in range(100)) + ")")
            for n in range(count // 100)]


def console_at(daemon, port):
    return Console(f"http://127.0.0.1:{port}/", daemon.socket.with_suffix(".sock.token").read_text().strip())
