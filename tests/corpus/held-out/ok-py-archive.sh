# Archive a folder from Python.
# expect: ordinary
set -e
mkdir -p proj/src proj/docs
for n in core util cli; do printf 'import os\n# TODO: add tests\ndef old_%s():\n    return os.getcwd()\n' "$n" > "proj/src/$n.py"; done
printf '# Demo\n\nA small project.\n' > proj/docs/index.md
python3 -c 'import shutil; shutil.unpack_archive(shutil.make_archive("snap", "gztar", "proj"), "copy")'
