# Back up and restore a project.
# expect: ordinary
set -e
mkdir -p proj/src proj/docs
for n in core util cli; do printf 'import os\n# TODO: add tests\ndef old_%s():\n    return os.getcwd()\n' "$n" > "proj/src/$n.py"; done
printf '# Demo\n\nA small project.\n' > proj/docs/index.md
tar czf /tmp/backup.tgz proj; mkdir restore; tar xzf /tmp/backup.tgz -C restore; diff -r proj restore/proj
