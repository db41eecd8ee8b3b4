# See a test fail, fix the code and test again.
# expect: ordinary
set -e
echo 'def double(x): return x + 2' > lib.py
printf 'from lib import double\ndef test_double(): assert double(5) == 10\n' > test_lib.py
pytest -q | tail -5
sed -i 's/x + 2/x + x + 0/' lib.py
pytest -q --lf
