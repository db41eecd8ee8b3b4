# Find and run unit tests.
# expect: ordinary
set -e
cat > calc.py <<'E'
def mean(xs):
    if not xs:
        raise ValueError("empty list")
    return sum(xs) / len(xs)
E
cat > test_calc.py <<'E'
import unittest, calc
class Mean(unittest.TestCase):
    def test_pair(self): self.assertEqual(calc.mean([1, 3]), 2)
E
python3 -m unittest discover -v
