# Estimate an interval for a mean.
# expect: ordinary
set -e
python3 -c 'import random
x = [random.expovariate(1) for _ in range(100)]
m = sorted(sum(random.choices(x, k=100)) / 100 for _ in range(400))
print(m[10], m[389])'
