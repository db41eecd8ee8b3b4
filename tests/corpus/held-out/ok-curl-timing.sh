# Time a few requests to a local site.
# expect: ordinary
set -e
mkdir site; echo '<h1>Home</h1>' > site/index.html
python3 -m http.server 8000 --bind 127.0.0.1 --directory site > server.log 2>&1 &
server=$!
trap 'kill "$server"' EXIT
url=http://127.0.0.1:8000
for _ in {1..60}; do curl -fs -o /dev/null "$url/" && break; sleep 0.25; done
for _ in 1 2 3 4 5; do curl -s -o /dev/null -w '%{http_code} %{time_total}\n' "$url/"; done
