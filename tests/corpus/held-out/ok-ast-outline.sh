# List functions in a project.
# expect: ordinary
set -e
mkdir -p proj/src proj/docs
for n in core util cli; do printf 'import os\n# TODO: add tests\ndef old_%s():\n    return os.getcwd()\n' "$n" > "proj/src/$n.py"; done
printf '# Demo\n\nA small project.\n' > proj/docs/index.md
python3 -c 'import ast, glob
for f in glob.glob("proj/src/*.py"):
    print(f, [n.name for n in ast.walk(ast.parse(open(f).read())) if isinstance(n, ast.FunctionDef)])'
