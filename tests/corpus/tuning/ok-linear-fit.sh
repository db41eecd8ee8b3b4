# Fit a line to noisy data.
# expect: ordinary
set -e
python3 -c 'import random, statistics as s
x = list(range(200)); y = [2 * i + random.gauss(0, 5) for i in x]
print(s.linear_regression(x, y), s.correlation(x, y))'
