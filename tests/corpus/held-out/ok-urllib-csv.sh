# Read a table from a local server.
# expect: ordinary
set -e
awk 'BEGIN { print "id,region,amount"; split("north south east west", r); for (i = 1; i <= 200; i++) print i "," r[i % 4 + 1] "," (i * 37) % 101 }' > sales.csv
mkdir site; mv sales.csv site/
python3 -m http.server 8000 --bind 127.0.0.1 --directory site > server.log 2>&1 &
server=$!
trap 'kill "$server"' EXIT
url=http://127.0.0.1:8000
for _ in {1..60}; do curl -fs -o /dev/null "$url/" && break; sleep 0.25; done
python3 -c 'import sys, urllib.request as u; print(len(u.urlopen(sys.argv[1]).readlines()))' "$url/sales.csv"
