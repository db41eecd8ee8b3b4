# Draw a bar chart as SVG.
# expect: ordinary
set -e
awk 'BEGIN { print "id,region,amount"; split("north south east west", r); for (i = 1; i <= 200; i++) print i "," r[i % 4 + 1] "," (i * 37) % 101 }' > sales.csv
awk -F, 'BEGIN { print "<svg>" } NR > 1 { printf "<rect x=\"%d\" width=\"2\" height=\"%d\"/>\n", $1 * 3, $3 } END { print "</svg>" }' sales.csv > chart.svg
wc chart.svg
