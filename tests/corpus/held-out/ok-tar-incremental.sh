# Make an incremental backup.
# expect: ordinary
set -e
mkdir -p proj/src proj/docs
for n in core util cli; do printf 'import os\n# TODO: add tests\ndef old_%s():\n    return os.getcwd()\n' "$n" > "proj/src/$n.py"; done
printf '# Demo\n\nA small project.\n' > proj/docs/index.md
tar -g state.snar -cf full.tar proj; echo new > proj/NEWS; tar -g state.snar -cf inc.tar proj; tar tf inc.tar
