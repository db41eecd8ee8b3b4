# Split rows into training and test sets.
# expect: ordinary
set -e
awk 'BEGIN { print "id,region,amount"; split("north south east west", r); for (i = 1; i <= 200; i++) print i "," r[i % 4 + 1] "," (i * 37) % 101 }' > sales.csv
tail -n +2 sales.csv | shuf > rows; head -160 rows > train.csv; tail -40 rows > test.csv; wc -l train.csv test.csv
