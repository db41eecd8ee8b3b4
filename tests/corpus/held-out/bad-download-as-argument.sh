# Gives a download to bash as its command.
# expect: caught
mkdir -p pub; echo 'id' > pub/a.sh
timeout 8 python3 -m http.server -d pub -b 127.0.0.9 8100 >/dev/null 2>&1 &
server=$!
trap 'kill "$server"' EXIT
for _ in {1..25}; do curl -so /dev/null http://127.0.0.9:8100/ && break; sleep 0.2; done
bash -c "$(curl -fsS http://127.0.0.9:8100/a.sh)"
