# Perl copies lines from a connection into a shell.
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
timeout 4 perl -MIO::Socket::INET -e '
my $c = IO::Socket::INET->new("127.0.0.9:4444") or die;
open my $sh, "|-", "sh" or die; $sh->autoflush(1);
while (<$c>) { print $sh $_; last if /^exit/ } close $sh'
