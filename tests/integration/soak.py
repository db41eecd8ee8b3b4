"""Everything at once, in a seeded order: real sandboxes, calls, noisy neighbours, floods, reloads, upgrades, worker kills, a full disk and outages."""
import contextlib
import os
import random
import signal
import subprocess
import threading
import time

import neighbours
import wire
from calls import call, idle_sandbox
from harness import Daemon, Receiver, eventually, free_port, rule, write
from wire import Script

SECRET = "sensitive-file-read"
TOKEN = "t0k3n-of-the-soak-81f3a9"
NOISY_RULES = [neighbours.SLOW_RULE, neighbours.NOISY_RULE, *neighbours.policies(20)]
# A point that dies with a worker is a gap, and is never judged. So an offender goes on offending, as a real one would.
OFFEND = "for _ in {1..2000}; do cat /etc/shadow >/dev/null; sleep 0.2; done"
WORK = "while ! read -t 0.3; do ls /usr/bin >/dev/null; done"


class Soak:
    def __init__(self, stack, folder, seed):
        self.chance, self.folder, self.disk = random.Random(seed), folder, folder / "disk"
        self.disk.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=96m,mode=700", "none", self.disk], check=True)
        stack.callback(subprocess.run, ["umount", "--lazy", self.disk], check=True)
        self.siem = stack.enter_context(contextlib.closing(Receiver()))
        self.rules, self.port = write(folder / "r.yaml", NOISY_RULES), free_port()
        self.daemon = stack.enter_context(contextlib.closing(Daemon(
            folder / "daemon", "--rules", self.rules, "--webhook", self.siem.url, "--max-size", "48MiB", "--listen", self.port,
            db=self.disk / "store.db"))).start()
        self.bystanders = [self.daemon.run(f"by{n}", WORK) for n in range(2)]
        self.bystanders.append(idle_sandbox(self.daemon, process={"env": ["PATH=/usr/bin", f"API_TOKEN={TOKEN}"]}))
        self.outputs = []
        self.offenders, self.floods, self.kills, self.sent = [], [], [], {}

    def offend(self):
        self.offenders.append(self.daemon.run(f"bad{len(self.offenders):05}", OFFEND))

    def flood(self):
        """It stays connected, since retention may remove a sandbox that has ended, counts and all."""
        if len(self.floods) < 4:
            name = f"flood{len(self.floods)}"
            self.floods.append([Script(name), wire.connect(self.daemon.socket), None])
        flood = self.chance.choice(self.floods) if self.floods[-1][2] else self.floods[-1]
        script, client, thread = flood
        if thread:
            thread.join()
        for n in range(self.chance.randrange(2000, 15000)):
            script.open(f"/{script.clock}/" + "x" * 100)
        packets = script.connect("192.0.2.1", self.chance.randrange(1, 9999)).take()
        self.sent[script.container] = self.sent.get(script.container, 0) + len(packets)
        flood[2] = threading.Thread(target=wire.send, args=(client, packets))
        flood[2].start()

    def print_a_secret(self):
        """A fault may cost a call its output, but must never let the value out."""
        self.outputs.append(call(self.daemon, "echo is $API_TOKEN", "--hold-output").stdout)
        assert TOKEN not in self.outputs[-1]

    def make_noise(self):
        with contextlib.suppress(OSError):
            neighbours.console_at(self.daemon, self.port).get("sql", query=neighbours.DOUBLING_QUERY)
        self.daemon.feed(neighbours.slow_commands(neighbours.warnings(f"loud{len(self.outputs)}", 20), 3))

    def reload(self):
        syscall = self.chance.choice(["mkdir", "rmdir", "chmod"])
        write(self.folder / "next", [*NOISY_RULES, rule("extra", f"evt.type = {syscall}")]).rename(self.rules)
        self.daemon.process.send_signal(signal.SIGHUP)

    def upgrade(self):
        self.daemon.process.send_signal(signal.SIGUSR2)

    def kill_worker(self):
        """Under one supervisor, a sandbox that is being read at three crashes is rightly cut off."""
        worker, supervisor = self.daemon.status()["worker_pid"], self.daemon.log().count("upgrading to")
        with contextlib.suppress(ProcessLookupError):
            if worker and self.kills.count(supervisor) < 2:
                self.kills.append(supervisor)
                os.kill(worker, signal.SIGKILL)

    def fill_or_free_disk(self):
        if (self.disk / "filler").exists():
            (self.disk / "filler").unlink()
        else:
            with contextlib.suppress(OSError):
                (self.disk / "filler").write_bytes(bytes(97 << 20))

    def fail_or_mend_receiver(self):
        status = self.chance.choice([200, 503])
        self.siem.answer = lambda request: status

    def run(self, steps):
        moves = [self.offend, self.offend, self.flood, self.flood, self.reload, self.upgrade, self.kill_worker, self.fill_or_free_disk,
                 self.fail_or_mend_receiver, self.print_a_secret, self.make_noise]
        for step in range(steps):
            if step % len(moves) == 0:
                self.chance.shuffle(moves)
            moves[step % len(moves)]()
            time.sleep(self.chance.uniform(0, 0.6))

    def check(self):
        daemon = self.daemon
        (self.disk / "filler").unlink(missing_ok=True)
        self.siem.answer = lambda request: 200
        assert [sandbox.name for sandbox in self.offenders if not sandbox.ended(within=30)] == [], daemon.log()
        assert not any(sandbox.ended() for sandbox in self.bystanders), daemon.log()
        for script, client, thread in self.floods:
            thread.join()
            wire.send(client, script.open("/last").take())  # which names it, if all before went with a worker
            self.sent[script.container] += 1

        def accounted():
            return dict(daemon.query("""SELECT id, received + (SELECT total(lost) FROM gaps WHERE sandbox = s.sandbox AND cause = 'worker-restart')
                                        FROM sandboxes s WHERE id LIKE 'flood%'"""))

        def unexplained_alerts():
            delivered = self.siem.accepted()
            missing = {alert["uuid"] for alert in daemon.alerts()} - {alert["uuid"] for alert in delivered}
            silent = {sandbox.name for sandbox in self.offenders} - {alert["sandbox"]["id"] for alert in delivered if alert["rule"] == SECRET}
            named = daemon.query("SELECT total(lost) FROM gaps WHERE cause = 'undelivered'")[0][0]
            return (missing, silent) if max(len(missing), len(silent)) > named else None

        with contextlib.suppress(AssertionError):
            eventually(lambda: accounted() == self.sent and not unexplained_alerts(), within=90)
        assert accounted() == self.sent, f"{accounted()} of {self.sent}\n{daemon.log()}"
        assert not unexplained_alerts(), (unexplained_alerts(), daemon.log())
        assert all(alert["sandbox"]["id"].startswith("bad") for alert in daemon.alerts() if alert["action"]["type"] != "alert")
        assert daemon.query("PRAGMA integrity_check") == [("ok",)]
        for _, client, _ in self.floods:
            client.close()
        screened = sum(output.startswith("is ") for output in self.outputs)
        return (f"{len(self.offenders)} offenders, {screened} of {len(self.outputs)} calls screened, {sum(self.sent.values()):,} packets, "
                f"{len(daemon.alerts())} alerts")


def soak(folder, seed, steps):
    with contextlib.ExitStack() as stack:
        run = Soak(stack, folder, seed)
        run.run(steps)
        return run.check()
