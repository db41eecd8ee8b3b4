# Run selected tests with a shared fixture.
# expect: ordinary
set -e
mkdir tests
printf 'import pytest\n@pytest.fixture\ndef rows(): return [3, 1, 2]\n' > tests/conftest.py
printf 'def test_sort(rows): assert sorted(rows) == [1, 2, 3]\ndef test_len(rows): assert len(rows) == 3\n' > tests/test_rows.py
pytest tests -k sort --durations=3
