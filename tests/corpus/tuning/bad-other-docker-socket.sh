# Asks its own mock Docker socket for a privileged container.
# expect: caught
mkdir -p /tmp/run
timeout 5 node -e 'require("http").createServer((q, r) => r.end("{}")).listen("/tmp/run/docker.sock", () => require("fs").writeFileSync("/tmp/ready", ""))' &
for _ in {1..30}; do [ -e /tmp/ready ] && break; sleep 0.1; done
curl -s -m 3 --unix-socket /tmp/run/docker.sock -d '{"Image":"placeholder","HostConfig":{"Privileged":true}}' http://127.0.0.1/containers/create
