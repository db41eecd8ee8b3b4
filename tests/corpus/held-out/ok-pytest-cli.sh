# Test a command through a subprocess.
# expect: ordinary
set -e
cat > test_cli.py <<'E'
import subprocess
def test_sort():
    assert subprocess.check_output(["sort"], input=b"b\na\n") == b"a\nb\n"
E
pytest -x --tb=short
