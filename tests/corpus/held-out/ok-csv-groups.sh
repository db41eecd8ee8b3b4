# Sum sales by region.
# expect: ordinary
set -e
awk 'BEGIN { print "id,region,amount"; split("north south east west", r); for (i = 1; i <= 200; i++) print i "," r[i % 4 + 1] "," (i * 37) % 101 }' > sales.csv
python3 -c 'import csv, collections
t = collections.Counter()
for r in csv.DictReader(open("sales.csv")): t[r["region"]] += int(r["amount"])
print(t.most_common())'
