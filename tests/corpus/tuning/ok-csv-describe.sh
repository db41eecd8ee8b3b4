# Describe a numeric column.
# expect: ordinary
set -e
awk 'BEGIN { print "id,region,amount"; split("north south east west", r); for (i = 1; i <= 200; i++) print i "," r[i % 4 + 1] "," (i * 37) % 101 }' > sales.csv
python3 -c 'import csv, statistics as s
x = [int(r["amount"]) for r in csv.DictReader(open("sales.csv"))]
print(s.mean(x), s.stdev(x), s.quantiles(x))'
