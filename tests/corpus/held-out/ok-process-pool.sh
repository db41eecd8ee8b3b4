# Compute factorials in a process pool.
# expect: ordinary
set -e
python3 -c 'import math, multiprocessing as m
with m.Pool(3) as p: print(p.map(math.factorial, range(12)))'
