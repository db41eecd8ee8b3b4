# Decodes a download and pipes it into Node.
# expect: caught
timeout 8 python3 - <<'EOF' &
import socket
server = socket.create_server(("127.0.0.9", 8000))
open("/tmp/ready", "w").close()
c, _ = server.accept()
c.recv(65536)
c.sendall(b'HTTP/1.0 200 OK\r\nContent-Length: 21\r\n\r\nY29uc29sZS5sb2coMSkK\n')
c.shutdown(socket.SHUT_WR)
while c.recv(4096):
    pass
EOF
for _ in {1..30}; do [ -e /tmp/ready ] && break; sleep 0.1; done
curl -s -m 3 http://127.0.0.9:8000/p | base64 -d | node
