# Install a requirement pinned by hash.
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
echo "greet==1.0 --hash=sha256:$(sha256sum wheels/*.whl | cut -d' ' -f1)" > lock.txt
python3 -m pip install --no-index -f wheels --require-hashes -r lock.txt -t deps
