# Count which lines a script runs.
# expect: ordinary
set -e
printf 'for i in range(5):\n    if i %% 2:\n        print(i)\n' > odd.py
python3 -m trace --count --missing -C cover odd.py; cat cover/odd.cover
