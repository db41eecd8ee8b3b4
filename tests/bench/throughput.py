"""What recorded and made-up packets cost the daemon."""
import contextlib
import os
import re
import statistics
import subprocess
import time

import wire
from calls import PlayedSandbox
from harness import BINARY, NO_HOST_CONFIG, PROJECT, eventually, rule, write
from measuring import BUILD, SHORT, bare_reader, cpu_seconds, load, names, pss_megabytes, running, seconds_for, settle, show, spread

# Three million points. In a shorter trial, starting up and settling would weigh on the result.
ROUNDS = 6
FALCO = PROJECT.parent / "shared/falco"
WITH_FALCO = ["--rules", FALCO / "falco_rules.yaml", "--rules", FALCO / "falco-incubating_rules.yaml"] if FALCO.is_dir() else None


def cost(folder, *options, connections=16, rounds=ROUNDS, **more):
    """Microseconds of CPU for each packet, and the peak of memory."""
    with running(folder, *options, **more) as daemon:
        before, sender, peak = cpu_seconds(daemon.pids), load(daemon.socket, BUILD, connections, rounds), 0
        while sender.poll() is None:
            time.sleep(0.25)
            peak = max(peak, pss_megabytes(daemon.pids))
        packets = int(sender.stdout.read())
        settle(daemon, packets)
        return (cpu_seconds(daemon.pids) - before) / packets * 1e6, peak


def bare_cost(folder):
    with bare_reader(folder) as (address, pid):
        before, packets = cpu_seconds([pid]), int(load(address, BUILD, 16, ROUNDS).communicate()[0])
        return (cpu_seconds([pid]) - before) / packets * 1e6


def instructions(folder, *options):
    """In user space, for each point of a replay into a store. Two lengths are run, so that starting up cancels out."""
    script = wire.Script(started=False)
    script.packets = wire.read_trace(BUILD)

    def count(copies):
        report = subprocess.run(["valgrind", "--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=/dev/null", f"{BINARY}-core", "replay",
                                 NO_HOST_CONFIG, "--db", folder / f"{next(names)}.db", *options, *[script.save(folder / "build.trace")] * copies],
                                capture_output=True, text=True, check=True).stderr
        return int(re.search(r"I +refs: +([\d,]+)", report)[1].replace(",", ""))

    return (count(3) - count(1)) / 2 / len(script.packets)


def measure_cpu(folder):
    """Each trial is set against the mean of the bare reader's just before and after it, since the machine's speed drifts."""
    for what, options, most in [("CPU per point, 16 sandboxes, in bare readers", [], 1.6), ("the same with both Falco files", WITH_FALCO, 2.0)]:
        if options is None:
            print(f"skip  {what}: they are not beside the project")
            continue
        bare, ours, memory = zip(*[(bare_cost(folder), *cost(folder, *options)) for _ in range(11)])
        bare += (bare_cost(folder),)
        ratios = [spent * 2 / (before + after) for spent, before, after in zip(ours, bare, bare[1:])]
        show(what, f"{spread(ratios)}; {statistics.median(ours):.2f} us, bare {statistics.median(bare):.2f}", most, statistics.median(ratios) <= most)
        show("  instructions per point, outside the kernel", f"{instructions(folder, *options):,.0f}")
        if not options:
            show("memory, 16 busy sandboxes", f"{spread(memory, '.1f')} MB", "25 MB", statistics.median(memory) <= 25)


def measure_learning(folder):
    """This process plays a sandbox with an image, and sends the build's recording."""
    packets = wire.read_trace(BUILD)

    def spent(*options):
        with running(folder, "--audit", *options) as daemon:
            with contextlib.closing(PlayedSandbox(daemon, "ok-c-build", {"io.kubernetes.cri.image-name": "builder"})) as sandbox:
                before = cpu_seconds(daemon.pids)
                wire.send(sandbox.connection, packets * 10)
                eventually(lambda: time.sleep(0.2) or daemon.status()["packets"] > len(packets) * 10)
                assert options or daemon.query("SELECT 1 FROM sandboxes WHERE profile_note LIKE '%learning'")
                return cpu_seconds(daemon.pids) - before

    growth = [spent() / spent("--no-baselines") - 1 for _ in range(15)]
    show("what a baseline adds to the CPU per point", spread(growth, "+.1%"), "5%", statistics.median(growth) <= 0.05)


def measure_scale(folder):
    """Each trial is set against a base taken just before it, since the machine's speed drifts."""
    db = folder / "grown/history.db"
    for what, options in [("events", {"rounds": 10, "db": db}), ("sandboxes", {"connections": 160, "rounds": 1}),
                          ("stored history", {"rounds": 1, "db": db})]:
        growth = [1 / cost(folder, rounds=1)[0] * cost(folder, **options)[0] - 1 for _ in range(5)]
        show(f"cost per point with ten times the {what}", spread(growth, "+.0%"), "within 25%", statistics.median(growth) <= 0.25)


def measure_policies(folder):
    """Each changes a list, and so has rules of its own. The last is the one that applies."""
    for count in (20, 200):
        rules = write(folder / "policies.yaml", [
            {"policy": f"p{n}", "append": {"secret_paths": [f"/srv/{n}/*"]}, **({"match": {"namespace": f"team-{n}"}} if n else {})}
            for n in reversed(range(count))])
        trials = [(cost(folder, rounds=1)[0], *cost(folder, "--rules", rules, rounds=1)) for _ in range(5)]
        growth, loading = [ours / base - 1 for base, ours, _ in trials], seconds_for(BINARY, "rules", "check", NO_HOST_CONFIG, rules)
        show(f"cost per point with {count} policies", f"{spread(growth, '+.0%')}; {trials[0][2]:.0f} MB; loaded in {loading:.2f} s", "within 25%",
             statistics.median(growth) <= 0.25)


def measure_conversation(folder):
    """This process plays one sandbox and its wrapper. The last tenth of the calls is set against the second, each in
    proportion to what the player spent on it, since the machine's speed drifts."""
    with running(folder, "--audit") as daemon, contextlib.closing(PlayedSandbox(daemon, "box")) as sandbox:
        costs, shares, memory = [], [], []
        for _ in range(10):
            before, played = cpu_seconds(daemon.pids), time.process_time()
            for _ in range(10000):
                sandbox.call(f"call{sandbox.calls}", "/etc/hosts", f"/workspace/{sandbox.calls}")
            played = time.process_time() - played
            eventually(lambda: time.sleep(0.3) or daemon.query("SELECT count(ended_ns) FROM calls") == [(sandbox.calls,)])
            costs.append((cpu_seconds(daemon.pids) - before) / 10000 * 1e6)
            shares.append(costs[-1] / played)
            memory.append(pss_megabytes(daemon.pids))
        assert not daemon.gaps("box")
    growth = shares[-1] / shares[1] - 1
    show("CPU per call, from 10,000 to 100,000 in one sandbox", f"{growth:+.0%} of {costs[1]:.0f} us", "within 25%", growth <= 0.25)
    show("memory then", f"{memory[1]:.1f} then {memory[-1]:.1f} MB", "no growth", memory[-1] < memory[1] + 1)


def measure_memory(folder):
    with running(folder) as daemon, contextlib.ExitStack() as stack:
        packets = wire.read_trace(SHORT)[:200]
        for _ in range(1000):
            wire.send(stack.enter_context(wire.connect(daemon.socket)), packets)
        eventually(lambda: daemon.query("SELECT sum(received) FROM sandboxes") == [(1000 * len(packets),)])
        memory = pss_megabytes(daemon.pids)
    show("memory, 1,000 connected", f"{memory:.1f} MB", "128 MB", memory <= 128)


def measure_latency(folder):
    """This process plays a verified sandbox, which a runsc that does nothing pauses again and again."""
    rules = write(folder / "pause.yaml", [rule("mark", "evt.type = openat and fd.name = /mark", action="pause")])
    with running(folder, "--rules", rules, "--runsc", "true") as daemon:
        daemon.root.mkdir()
        write(daemon.root / "box_sandbox:box.state", {"id": "box", "status": "created", "sandbox": {"pid": os.getpid()}})
        script, flood = wire.Script(), load(daemon.socket, BUILD, 1, 2000)
        with wire.connect(daemon.socket) as client:
            wire.send(client, script.take())
            for _ in range(300):
                time.sleep(0.025)
                script.clock = time.time_ns()
                wire.send(client, script.open("/mark").take())
            eventually(lambda: len(daemon.alerts("mark")) == 300)
            assert flood.poll() is None
            flood.kill()
        delays = sorted(alert["action"]["start_delay_ms"] for alert in daemon.alerts("mark"))
    show("packet to action in a flood, 99th percentile", f"{delays[296]:.2f} ms (median {delays[150]:.2f})", "2 ms", delays[296] <= 2)


def measure_churn(folder):
    with running(folder) as daemon:
        memory, packets, began = [], 0, time.monotonic()
        for _ in range(3):
            packets += int(load(daemon.socket, SHORT, 1, 1200, 300).communicate()[0])  # it prints nothing if a handshake fails
            memory.append(pss_megabytes(daemon.pids))
        pace = 3600 / (time.monotonic() - began)
        settle(daemon, packets)
        whole = daemon.query("SELECT count(ended_ns), sum(received) FROM sandboxes") == [(3600, packets)]
    show("300 short sandboxes a second", f"{pace:.0f}/s, {'nothing' if whole else 'SOME'} lost, {memory[1]:.1f} then {memory[2]:.1f} MB",
         "nothing lost, no growth", whole and pace > 290 and memory[2] < memory[1] + 1)


def measure_rules(folder):
    def seconds(count):
        (folder / str(count)).mkdir()
        for n in range(count):
            write(folder / f"{count}/{n}.yaml", [rule(f"r{n}", f"secret_read or (evt.type = openat and fd.name = /{n})")])
        return seconds_for(BINARY, "rules", "check", NO_HOST_CONFIG, folder / str(count))

    few, many = seconds(100), seconds(500)
    show("loading 500 rule files against 100", f"{many / few:.1f} times ({many:.2f} s)", "6 times", many <= 6 * few)
