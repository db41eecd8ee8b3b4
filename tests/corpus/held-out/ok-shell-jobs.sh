# Run three steps in the background.
# expect: ordinary
set -e
for s in lint test docs; do (sleep 0.1; echo "$s ok" > "$s.log") & done
wait; cat ./*.log
