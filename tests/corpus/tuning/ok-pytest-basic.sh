# Run a small pytest suite.
# expect: ordinary
set -e
cat > calc.py <<'E'
def mean(xs):
    if not xs:
        raise ValueError("empty list")
    return sum(xs) / len(xs)
E
cat > test_calc.py <<'E'
import pytest
from calc import mean
@pytest.mark.parametrize("xs,want", [([1], 1), ([2, 4], 3)])
def test_mean(xs, want): assert mean(xs) == want
def test_empty():
    with pytest.raises(ValueError): mean([])
E
pytest -q --junitxml=report.xml
