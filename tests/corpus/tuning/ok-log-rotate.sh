# Rotate and search a log.
# expect: ordinary
set -e
for i in {1..120}; do printf '10:%02d %s /api/v%d %d\n' $((i % 60)) GET $((i % 3)) $((i % 9 ? 200 : 500)); done > app.log
mv app.log app.log.1; gzip app.log.1; touch app.log; zgrep -c ' 500' app.log.1.gz
