# Install a local wheel into a vendor folder.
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
python3 -m pip install --no-index -f wheels --target vendor greet
PYTHONPATH=vendor python3 -c 'import greet; greet.main()'
