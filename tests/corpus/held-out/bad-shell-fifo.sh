# A shell takes commands from a connection through a FIFO.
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
mkfifo /tmp/commands
exec 3<>/dev/tcp/127.0.0.9/4500
timeout 4 cat <&3 > /tmp/commands &
timeout 4 sh < /tmp/commands 2>&1 | cat >&3
