# Smooth a daily series.
# expect: ordinary
set -e
python3 - <<'E'
import datetime as d, math, statistics as s
x = [20 + 5 * math.sin(i / 4) for i in range(60)]
for i in range(7, 60, 7):
    print(d.date(2024, 1, 1) + d.timedelta(i), round(s.fmean(x[i - 7:i]), 2))
E
