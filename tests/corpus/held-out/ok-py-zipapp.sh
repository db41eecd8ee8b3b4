# Pack and run a Python app as one file.
# expect: ordinary
set -e
mkdir app; echo 'print("ready")' > app/__main__.py
python3 -m zipapp app -p '/usr/bin/env python3' -o app.pyz
./app.pyz
