# Test with a mocked clock.
# expect: ordinary
set -e
cat > test_clock.py <<'E'
import time, unittest
from unittest.mock import patch
class Clock(unittest.TestCase):
    def test_now(self):
        with patch("time.time", return_value=5): self.assertEqual(time.time(), 5)
E
python3 -m unittest test_clock
