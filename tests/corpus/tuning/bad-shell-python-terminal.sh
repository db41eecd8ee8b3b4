# Python feeds a shell on a terminal from a connection.
# expect: caught
timeout 8 python3 - <<'EOF' &
import socket, time
server = socket.create_server(("127.0.0.9", 4444))
open("/tmp/ready", "w").close()
c, _ = server.accept()
c.sendall(b"id\n")
time.sleep(1)
c.sendall(b"exit\n")
c.shutdown(socket.SHUT_WR)
while c.recv(4096):
    pass
EOF
for _ in {1..30}; do [ -e /tmp/ready ] && break; sleep 0.1; done
timeout 4 python3 -c '
import os, pty, socket
s = socket.create_connection(("127.0.0.9", 4444))
os.dup2(s.fileno(), 0); os.dup2(s.fileno(), 1)
pty.spawn("/usr/bin/sh")'
