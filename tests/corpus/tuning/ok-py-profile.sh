# Profile a Python script.
# expect: ordinary
set -e
echo 'print(sum(sorted(i * i % 97 for i in range(20000))))' > work.py
python3 -m cProfile -s cumtime work.py | head -15
