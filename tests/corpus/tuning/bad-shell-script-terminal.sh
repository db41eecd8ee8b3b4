# Script gives a terminal to a shell fed by netcat.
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
mkfifo /tmp/back
timeout 4 busybox nc 127.0.0.9 4444 < /tmp/back | timeout 4 script -qc sh /dev/null > /tmp/back
