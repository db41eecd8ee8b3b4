# Build a repeatable archive.
# expect: ordinary
set -e
mkdir -p proj/src proj/docs
for n in core util cli; do printf 'import os\n# TODO: add tests\ndef old_%s():\n    return os.getcwd()\n' "$n" > "proj/src/$n.py"; done
printf '# Demo\n\nA small project.\n' > proj/docs/index.md
tar --sort=name --mtime=@0 --owner=0 --group=0 -cf - proj | gzip -n > src.tgz; sha256sum src.tgz
