# Load a table and query it.
# expect: ordinary
set -e
awk 'BEGIN { print "id,region,amount"; split("north south east west", r); for (i = 1; i <= 200; i++) print i "," r[i % 4 + 1] "," (i * 37) % 101 }' > sales.csv
sqlite3 shop.db '.import --csv sales.csv sales' 'select region, avg(amount) from sales group by 1'
