# Download and verify a local release.
# expect: ordinary
set -e
mkdir site; seq 500 > notes.txt; tar czf site/rel.tgz notes.txt; (cd site && sha256sum rel.tgz > SUMS)
python3 -m http.server 8000 --bind 127.0.0.1 --directory site > server.log 2>&1 &
server=$!
trap 'kill "$server"' EXIT
url=http://127.0.0.1:8000
for _ in {1..60}; do curl -fs -o /dev/null "$url/" && break; sleep 0.25; done
wget -q "$url/rel.tgz" "$url/SUMS"; sha256sum -c SUMS; tar xzf rel.tgz
