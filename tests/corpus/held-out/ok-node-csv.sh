# Total a CSV column in Node.
# expect: ordinary
set -e
awk 'BEGIN { print "id,region,amount"; split("north south east west", r); for (i = 1; i <= 200; i++) print i "," r[i % 4 + 1] "," (i * 37) % 101 }' > sales.csv
node -p 'require("fs").readFileSync("sales.csv", "utf8").trim().split("\n").slice(1).reduce((t, l) => t + Number(l.split(",")[2]), 0)'
