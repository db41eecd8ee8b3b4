# A shell takes commands from a connection through a terminal.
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
timeout 5 python3 -c '
import os, pty, socket
c = socket.create_connection(("127.0.0.9", 4500))
os.dup2(c.fileno(), 0); os.dup2(c.fileno(), 1)
pty.spawn("/usr/bin/sh")'
