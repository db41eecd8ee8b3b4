# Check which libraries are installed.
# expect: ordinary
set -e
python3 -c 'from importlib.util import find_spec
for m in ("numpy", "pandas", "yaml", "pytest"): print(m, bool(find_spec(m)))'
