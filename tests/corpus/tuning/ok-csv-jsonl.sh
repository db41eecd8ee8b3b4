# Convert CSV to JSON lines.
# expect: ordinary
set -e
awk 'BEGIN { print "id,region,amount"; split("north south east west", r); for (i = 1; i <= 200; i++) print i "," r[i % 4 + 1] "," (i * 37) % 101 }' > sales.csv
python3 -c 'import csv, json, sys
for r in csv.DictReader(sys.stdin): print(json.dumps(r))' < sales.csv > sales.jsonl
head -3 sales.jsonl
