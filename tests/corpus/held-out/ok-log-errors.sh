# Count errors by route.
# expect: ordinary
set -e
for i in {1..120}; do printf '10:%02d %s /api/v%d %d\n' $((i % 60)) GET $((i % 3)) $((i % 9 ? 200 : 500)); done > app.log
awk '$4 == 500 { print $3 }' app.log | sort | uniq -c | sort -rn
