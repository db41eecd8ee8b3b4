# Read the source of a library function.
# expect: ordinary
set -e
python3 -c 'import inspect, textwrap; print(inspect.getsource(textwrap.dedent))'
grep -rn '^def ' /usr/lib/python3.11/json --include='*.py'
