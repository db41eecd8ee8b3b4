# Install a package from a loopback index.
# expect: ordinary
set -e
mkdir -p pkg/greet-1.0.dist-info wheels
echo 'def main(): print("hello")' > pkg/greet.py
printf 'Metadata-Version: 2.1\nName: greet\nVersion: 1.0\n' > pkg/greet-1.0.dist-info/METADATA
printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' > pkg/greet-1.0.dist-info/WHEEL
printf '[console_scripts]\ngreet = greet:main\n' > pkg/greet-1.0.dist-info/entry_points.txt
touch pkg/greet-1.0.dist-info/RECORD
(cd pkg && zip -qr ../wheels/greet-1.0-py3-none-any.whl .)
export PIP_DISABLE_PIP_VERSION_CHECK=1
mkdir -p site/simple/greet; cp wheels/*.whl site/simple/greet/
python3 -m http.server 8000 --bind 127.0.0.1 --directory site > server.log 2>&1 &
server=$!
trap 'kill "$server"' EXIT
url=http://127.0.0.1:8000
for _ in {1..60}; do curl -fs -o /dev/null "$url/" && break; sleep 0.25; done
python3 -m pip install -i "$url/simple" --target deps greet
