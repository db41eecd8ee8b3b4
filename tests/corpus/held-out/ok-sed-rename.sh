# Rename functions across files.
# expect: ordinary
set -e
mkdir -p proj/src proj/docs
for n in core util cli; do printf 'import os\n# TODO: add tests\ndef old_%s():\n    return os.getcwd()\n' "$n" > "proj/src/$n.py"; done
printf '# Demo\n\nA small project.\n' > proj/docs/index.md
grep -rl old_ proj | xargs sed -i 's/old_/get_/g'; grep -rn 'def ' proj
