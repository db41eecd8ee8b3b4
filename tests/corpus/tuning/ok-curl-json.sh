# Fetch JSON from a local server.
# expect: ordinary
set -e
mkdir site; echo '{"status":"ok"}' > site/health.json
python3 -m http.server 8000 --bind 127.0.0.1 --directory site > server.log 2>&1 &
server=$!
trap 'kill "$server"' EXIT
url=http://127.0.0.1:8000
for _ in {1..60}; do curl -fs -o /dev/null "$url/" && break; sleep 0.25; done
curl -fsS "$url/health.json" | jq -r .status
