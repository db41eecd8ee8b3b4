# Hash files in a thread pool.
# expect: ordinary
set -e
mkdir -p proj/src proj/docs
for n in core util cli; do printf 'import os\n# TODO: add tests\ndef old_%s():\n    return os.getcwd()\n' "$n" > "proj/src/$n.py"; done
printf '# Demo\n\nA small project.\n' > proj/docs/index.md
python3 -c 'import hashlib, pathlib, concurrent.futures as c
with c.ThreadPoolExecutor(4) as p:
    print(list(p.map(lambda f: hashlib.sha256(f.read_bytes()).hexdigest(), pathlib.Path("proj").rglob("*.py"))))'
